package exec_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/memory"
)

// slowInbox lets things happen between a write and the read of the inbox that follows it.
type slowInbox struct {
	*memory.Journal
	meanwhile func()
}

func (j *slowInbox) Inbox(ctx context.Context, run journal.Ref, after int) ([]journal.InboxRow, error) {
	j.meanwhile()
	return j.Journal.Inbox(ctx, run, after)
}

func TestASessionThatLostItsRunDoesNotReadTheNextOwnersMail(t *testing.T) {
	ctx, j := t.Context(), &slowInbox{Journal: memory.New(history.TimeOf(time.Now()))}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	registry, err := exec.NewRegistry().With([]*exec.Workflow{{Name: exec.Name{Name: "nap"}, Version: 1,
		Run: func(c exec.Context, _ []byte) (any, error) { return nil, c.Sleep(time.Millisecond) }}}, nil, nil)
	must(err)
	env := &exec.Env{Journal: j, Registry: registry, Logger: slog.Default()}
	run, lease := journal.Ref{Key: journal.Key{Workflow: "nap", ID: "id"}, UID: history.UID{1}}, journal.Lease{Worker: 1, Token: 1}
	s := exec.NewSession(env, run)
	defer s.Close()
	s.Linger = true
	s.Create(&journal.Start{Ref: run, Lease: lease}, history.Event{Kind: history.Started})
	must(s.Turn(ctx))

	must(env.Send(ctx, &journal.Mail{Ref: run}, history.Event{Kind: history.Signaled, Name: "any"}))
	j.meanwhile = func() {
		j.Release(run, lease, 0)
		must(env.Send(ctx, &journal.Mail{Ref: run}, history.Event{Kind: history.Reported, Op: 7}))
	}
	s.Poke()
	must(s.Turn(ctx))
	if err := s.Turn(ctx); !errors.Is(err, journal.ErrFenced) {
		t.Errorf("its next write gave %v", err)
	}
}
