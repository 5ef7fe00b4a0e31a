package store_test

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/goleak"

	"github.com/sagagen/sagagen/internal/faultproxy"
	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store"
)

func TestMain(m *testing.M) { pgtest.Main(m, func() error { return goleak.Find() }) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func behindProxy(t *testing.T) (*store.Store, *faultproxy.Proxy) {
	t.Helper()
	proxy, err := faultproxy.Start(pgtest.URL(t))
	must(t, err)
	t.Cleanup(proxy.Close)
	pool, err := pgxpool.New(t.Context(), proxy.URL())
	must(t, err)
	t.Cleanup(pool.Close)
	st, err := store.Open(t.Context(), pool, store.Config{Schema: pgtest.Schema(t), Poll: time.Second, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(st.Close)
	return st, proxy
}

func TestEveryKindOfWriteLandsOnceWhenItsConnectionBreaks(t *testing.T) {
	t.Parallel()
	for name, cut := range map[string]func(*faultproxy.Proxy, faultproxy.Match) <-chan struct{}{
		"request lost": (*faultproxy.Proxy).CutBefore, "reply lost": (*faultproxy.Proxy).CutAfter,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			st, proxy := behindProxy(t)
			ctx, lease := t.Context(), journal.Lease{Worker: 1, Token: 1}
			run := journal.Ref{Key: journal.Key{Workflow: "w", ID: "r"}, UID: history.UID{1}}
			var cuts []<-chan struct{}
			doomed := func(data string) []byte {
				cuts = append(cuts, cut(proxy, faultproxy.Containing(data)))
				return []byte(data)
			}
			write := func(w journal.Write) error {
				w.Ref = run
				_, err := st.Write(ctx, &w)
				return err
			}

			_, err := st.Start(ctx, &journal.Start{Ref: run, Summary: journal.Summary{Status: history.Running}, Lease: lease, Data: doomed("<start>")})
			must(t, err)
			must(t, write(journal.Write{Lease: lease, Pos: 1, Data: doomed("<append>")}))
			must(t, st.Send(ctx, &journal.Mail{Ref: run, Data: doomed("<mail>")}))
			must(t, write(journal.Write{Lease: lease, Pos: 2, Data: doomed("<park>"), Park: true, Summary: &journal.Summary{Status: history.Waiting}}))
			if err := write(journal.Write{Lease: lease, Pos: 3, Data: doomed("<stale>")}); !errors.Is(err, journal.ErrFenced) {
				t.Errorf("a write after the lease was given up gave %v", err)
			}
			lease.Token++
			must(t, write(journal.Write{Lease: lease, Pos: 3, Data: doomed("<seize>"), Seize: true, Summary: &journal.Summary{Status: history.Running}}))
			must(t, write(journal.Write{Lease: lease, Pos: 4, Data: doomed("<end>"), Summary: &journal.Summary{Status: history.Completed}}))

			for _, happened := range cuts {
				<-happened
			}
			rows, err := st.History(ctx, run, 0, journal.End, nil)
			must(t, err)
			inbox, err := st.Inbox(ctx, run, 0)
			must(t, err)
			if got, want := fmt.Sprintf("%s %d", rows, len(inbox)), "[<start> <append> <park> <seize> <end>] 1"; got != want {
				t.Errorf("the history and the size of the inbox are %s, want %s", got, want)
			}
		})
	}
}

func TestMailThatArrivesBeforeAParkMakesTheRunDueAtOnce(t *testing.T) {
	t.Parallel()
	st, _ := behindProxy(t)
	ctx, lease := t.Context(), journal.Lease{Worker: 1, Token: 1}
	run := journal.Ref{Key: journal.Key{Workflow: "w", ID: "r"}, UID: history.UID{1}}
	_, err := st.Start(ctx, &journal.Start{Ref: run, Summary: journal.Summary{Status: history.Running}, Lease: lease, Data: []byte("start")})
	must(t, err)
	must(t, st.Send(ctx, &journal.Mail{Ref: run, Data: []byte("mail")}))
	_, err = st.Write(ctx, &journal.Write{Ref: run, Lease: lease, Pos: 1, Park: true, Due: history.Never, Summary: &journal.Summary{Status: history.Waiting}})
	must(t, err)
	if row, err := st.Find(ctx, run.Key); err != nil || row.Due > st.Now() || row.Worker != 0 {
		t.Errorf("the run's row is %+v, %v; want it free and due", row, err)
	}
}
