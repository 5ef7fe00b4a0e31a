package sagatest

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/memory"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// driven is the journal as the client sees it. The worker has no goroutine: the
// test's own calls drive it from here, which makes a test repeat exactly.
type driven struct {
	*memory.Journal
	env *Env
}

type workerKey struct{}

// working is the context of the worker's own calls.
var working = context.WithValue(context.Background(), workerKey{}, true)

func byWorker(ctx context.Context) bool { return ctx.Value(workerKey{}) != nil }

func (j driven) Start(ctx context.Context, s *journal.Start) (history.UID, error) {
	e := j.env
	env := e.client.Env()
	if err := env.Registry.Check(); err != nil {
		return history.UID{}, err
	}
	if byWorker(ctx) {
		events, err := env.Format.Decode(nil, s.Data)
		if err != nil || events[0].Link != nil && events[0].Name == "" { // A child's UID comes from its parent's.
			return j.Journal.Start(ctx, s)
		}
	}
	// Keys and the jitter of back-offs come from the UID, so the run does not get the caller's random one.
	own, n := *s, e.starts.Add(1)
	sum := sha256.Sum256(fmt.Append(nil, e.t.Name(), s.Key))
	own.UID = history.UID(sum[:16]).At(j.Now())
	binary.BigEndian.PutUint32(own.UID[7:], n) // A queue takes the runs of one instant by UID.
	uid, err := e.create(ctx, &own)
	if uid == own.UID {
		uid = s.UID
	}
	return uid, j.settle(ctx, s.Tx, err)
}

func (j driven) Write(ctx context.Context, w *journal.Write) (int, error) {
	mail, err := j.Journal.Write(ctx, w)
	if w.Seize && err == nil {
		j.env.narrate(w.Key, w.Data)
		j.env.poke(w.Key)
	}
	return mail, j.settle(ctx, nil, err)
}

func (j driven) Send(ctx context.Context, m *journal.Mail) error {
	e := j.env
	err := e.send(ctx, m)
	if err == nil {
		e.poke(m.Ref.Key)
	}
	if byWorker(ctx) && exec.TaskOf(ctx) == nil {
		return err
	}
	if err != nil {
		if errors.Is(err, value.ErrTooLate) && e.derailed() {
			return nil
		}
		return err
	}
	if mail := e.narrate(m.Ref.Key, m.Data); mail.Kind == history.Signaled &&
		e.choose(point{name: mail.Name, faults: []Fault{DuplicateSignal}}) == DuplicateSignal {
		e.note(m.Ref.Key, "FAULT: signal "+mail.Name+" is sent again")
		err = e.send(ctx, m)
	}
	return j.settle(ctx, m.Tx, err)
}

// settle follows a change by the test, and runs what it made possible. It leaves
// that to whoever is driving already, and to a later call if a transaction is open.
func (j driven) settle(ctx context.Context, tx journal.Tx, err error) error {
	e := j.env
	if err != nil || tx != nil || byWorker(ctx) {
		return err
	}
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
		return e.runUntil(ctx, j.Now())
	default:
		return nil
	}
}

func (j driven) Await(ctx context.Context, key journal.Key) (journal.Row, error) {
	return j.AwaitReply(ctx, journal.Ref{Key: key}, journal.End)
}

// AwaitReply moves the clock until the run has an outcome or a reply.
func (j driven) AwaitReply(ctx context.Context, run journal.Ref, pos int) (journal.Row, error) {
	e, key, grace := j.env, run.Key, 10*j.env.patience
	if e.derailed() {
		grace = 0
	}
	for ticks := 0; ticks < maxTicks; {
		select {
		case e.turn <- struct{}{}:
		case <-ctx.Done():
			return journal.Row{}, ctx.Err()
		}
		row, over, idle, err := j.tick(ctx, key, pos)
		if over || err != nil || run.Replaced(row) {
			return row, err
		}
		if idle == nil {
			ticks++
			continue
		}
		// Another goroutine of the test may be about to send what the run waits for.
		select {
		case <-idle:
		case <-ctx.Done():
			return row, ctx.Err()
		case <-time.After(grace):
			if !e.land() {
				return row, e.stuck(key, "nothing is left to happen")
			}
		}
	}
	return journal.Row{}, e.stuck(key, fmt.Sprintf("it goes on after %d timers", maxTicks))
}

// tick runs what is due and, unless the run has an outcome, moves the clock on. If there
// is nothing to move it to, idle is closed by any change since tick began. It gives up the turn.
func (j driven) tick(ctx context.Context, key journal.Key, pos int) (row journal.Row, over bool, idle <-chan struct{}, err error) {
	defer func() { <-j.env.turn }()
	changed := j.Changed()
	next, err := j.env.runDue(ctx)
	if err == nil {
		row, over, err = j.Outcome(ctx, key, pos)
	}
	if over || err != nil || next == history.Never {
		return row, over, changed, err
	}
	j.SetNow(next)
	return row, false, nil, nil
}

// stuck says what a run waits for.
func (e *Env) stuck(key journal.Key, why string) error {
	if e.client.Env().Registry.Workflows[key.Workflow] == nil {
		return fmt.Errorf("%w: workflow %s is not registered: call RegisterSagas", ErrStuck, key.Workflow)
	}
	return fmt.Errorf("%w: %s %q is at %s, and %s", ErrStuck, key.Workflow, key.ID, e.whereabouts(key), why)
}

func (e *Env) whereabouts(key journal.Key) string {
	run, err := e.Describe(working, key.Workflow, key.ID)
	if err != nil {
		return err.Error()
	}
	places := run.Current
	for _, op := range run.Operations {
		if op.Child != nil && op.State == "waiting" {
			places = append(places, fmt.Sprintf("in %s at %s", op.Name, e.whereabouts(journal.Key(*op.Child))))
		}
	}
	if len(places) == 0 {
		return "status " + string(run.Status)
	}
	return strings.Join(places, ", ")
}
