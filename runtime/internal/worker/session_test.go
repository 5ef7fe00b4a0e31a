package worker

import (
	"log/slog"
	"testing"
	"time"

	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// After a takeover, a parent delivers its child's start again while the same worker claims that child.
func TestAClaimMayOvertakeARepeatedStartOfItsRun(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, logger := t.Context(), slog.New(slog.DiscardHandler)
	st, err := store.Open(ctx, pgtest.Pool(t), store.Config{Schema: pgtest.Schema(t), Poll: time.Second, Logger: logger})
	must(err)
	defer st.Close()
	c := client.New(exec.Env{Journal: st, Logger: logger})
	must(c.Register([]*exec.Workflow{{Name: exec.Name{Name: "child"}, Version: 1, Oldest: 1,
		Run: func(exec.Context, []byte) (any, error) { return nil, nil }}}, nil, nil))
	w := &Worker{Config: Config{Lease: time.Minute, MaxRuns: 100}, env: c.Env(), store: st, offers: c.Env().Registry.Offers(),
		ctx: ctx, sessions: map[history.UID]*session{}}
	must(w.join(ctx))
	defer w.leave()

	for id := range byte(20) {
		run := journal.Ref{Key: journal.Key{Workflow: "child", ID: string('a' + id)}, UID: history.UID{1, id}}
		started := history.Event{Kind: history.Started}
		_, err := c.Env().Start(ctx, run, started)
		must(err)
		lease := journal.Lease{Worker: w.term.Load().id, Token: random()}
		found, err := st.Claim(ctx, store.Scan{Offers: w.offers, Lease: lease, Most: 1})
		must(err)

		w.Start(&journal.Start{Ref: run}, []history.Event{started})
		w.adopt(lease.Token, found.Claims)
		w.held.Wait()
		if row, err := st.Find(ctx, run.Key); err != nil || row.Status != history.Completed {
			t.Fatalf("the run is %q, %v", row.Status, err)
		}
	}
}
