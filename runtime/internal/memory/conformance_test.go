package memory_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/memory"
	"github.com/sagagen/sagagen/runtime/internal/store"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// subject is a journal with what a worker needs beside it, and the test that has it.
type subject struct {
	*testing.T
	journal.Journal
	ctx context.Context

	lease   func(offers []journal.Offer, lease journal.Lease) []journal.Claim
	release func(journal.Ref, journal.Lease, history.Time)
	admit   func(mail []byte)
}

func inMemory(t *testing.T) *subject {
	j := memory.New(history.TimeOf(time.Now()))
	return &subject{T: t, Journal: j, ctx: t.Context(), release: j.Release,
		admit: func(mail []byte) { j.Admit(mail) },
		lease: func(offers []journal.Offer, lease journal.Lease) []journal.Claim {
			claims, _ := j.Claim(offers, lease)
			return claims
		}}
}

func onPostgres(t *testing.T) *subject {
	st, err := store.Open(t.Context(), pgtest.Pool(t),
		store.Config{Schema: pgtest.Schema(t), Shards: 1, Poll: 50 * time.Millisecond, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(st.Close)
	s := &subject{T: t, Journal: st, ctx: t.Context()}
	s.lease = func(offers []journal.Offer, lease journal.Lease) []journal.Claim {
		s.catchUp()
		found, err := st.Claim(s.ctx, store.Scan{Offers: offers, Lease: lease, Most: 100})
		s.is(err, nil)
		return found.Claims
	}
	s.release = func(run journal.Ref, lease journal.Lease, due history.Time) {
		s.is(errorOf(st.Release(s.ctx, 0, []store.Held{{UID: run.UID, Token: lease.Token}}, due, 0)), nil)
	}
	s.admit = func(mail []byte) { s.is(errorOf(st.Admit(s.ctx, mail)), nil) }
	return s
}

// catchUp waits until the store's estimate of the time has passed all that the database has stamped.
func (s *subject) catchUp() {
	for until := history.TimeOf(time.Now()); s.Now() < until; {
		time.Sleep(time.Millisecond)
	}
}

// both holds the two journals to one behaviour.
func both(t *testing.T, test func(*subject)) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) *subject{"memory": inMemory, "postgres": onPostgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(open(t))
		})
	}
}

func errorOf[T any](_ T, err error) error { return err }

func (s *subject) is(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("got the error %v, want %v", err, want)
	}
}

func (s *subject) equal(got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Fatalf("got %+v, want %+v", got, want)
	}
}

var (
	mine, theirs = journal.Lease{Worker: 1, Token: 11}, journal.Lease{Worker: 2, Token: 22}
	offers       = []journal.Offer{{Workflow: "Trip", Oldest: 1, Version: 1}}

	running   = journal.Summary{Status: history.Running, Version: 1, Replays: 1, Needs: 1}
	waiting   = journal.Summary{Status: history.Waiting, Version: 1, Replays: 1, Needs: 1}
	completed = journal.Summary{Status: history.Completed, Version: 1, Replays: 1, Needs: 1, Flags: journal.NoSignals | journal.NoCancel}
)

func ref(id string) journal.Ref {
	run := journal.Ref{Key: journal.Key{Workflow: "Trip", ID: id}}
	copy(run.UID[:], id)
	return run
}

// start creates a run whose first row is "0". Unless change says otherwise, it has the lease mine.
func (s *subject) start(id string, change ...func(*journal.Start)) journal.Ref {
	s.Helper()
	start := &journal.Start{Ref: ref(id), Summary: running, Data: []byte("0"), Lease: mine}
	for _, f := range change {
		f(start)
	}
	uid, err := s.Start(s.ctx, start)
	s.is(err, nil)
	s.equal(uid, start.UID)
	return start.Ref
}

func dueAt(due history.Time) func(*journal.Start) {
	return func(s *journal.Start) { s.Lease, s.Due = journal.Lease{}, due }
}

func (s *subject) write(w journal.Write) (mail int) {
	s.Helper()
	mail, err := s.Write(s.ctx, &w)
	s.is(err, nil)
	return mail
}

func (s *subject) fenced(w journal.Write) {
	s.Helper()
	s.is(errorOf(s.Write(s.ctx, &w)), journal.ErrFenced)
}

func (s *subject) end(run journal.Ref) {
	s.Helper()
	s.write(journal.Write{Ref: run, Lease: mine, Pos: 1, Data: []byte("end"), Summary: &completed})
}

func (s *subject) send(run journal.Ref, key, data string) error {
	return s.Send(s.ctx, &journal.Mail{Ref: run, Key: key, Data: []byte(data), Veto: journal.NoSignals})
}

func (s *subject) find(run journal.Ref) journal.Row {
	s.Helper()
	row, err := s.Find(s.ctx, run.Key)
	s.is(err, nil)
	return row
}

func (s *subject) rows(run journal.Ref, from, to int) string {
	s.Helper()
	rows, err := s.History(s.ctx, run, from, to, nil)
	s.is(err, nil)
	return fmt.Sprintf("%s", rows)
}

func (s *subject) inbox(run journal.Ref, after int) string {
	s.Helper()
	inbox, err := s.Inbox(s.ctx, run, after)
	s.is(err, nil)
	return texts(inbox)
}

func texts(inbox []journal.InboxRow) string {
	var data []string
	for _, l := range inbox {
		data = append(data, string(l.Data))
	}
	return strings.Join(data, " ")
}

// claim leases what is due, and returns the ids.
func (s *subject) claim(lease journal.Lease) string {
	s.Helper()
	var ids []string
	for _, c := range s.lease(offers, lease) {
		ids = append(ids, c.ID)
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}
