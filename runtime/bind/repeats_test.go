package bind_test

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

func (s *system) exec(query string) {
	s.Helper()
	_, err := s.pool.Exec(s.ctx, query)
	s.must(err)
}

// sender makes one delivery, and returns its error's text once it is told to go on.
func sender(deliver func(saga.Context) error) bind.Definition {
	return bind.Workflow[bind.None, string]{Name: "Sender", Run: func(ctx saga.Context, _ bind.None) (text string, err error) {
		if err := deliver(ctx); err != nil {
			text = err.Error()
		}
		_, err = bind.Await[int](ctx, "Go", saga.Forever)
		return text, err
	}}
}

// sentUnrecorded leaves a sender as if its worker had died just after the delivery. Mail wakes it.
func (s *system) sentUnrecorded(eng *engine.Engine) *bind.Run {
	s.Helper()
	run := s.start(eng, "Sender", "sender", nil)
	s.until("the sender is parked", func() bool { return s.count("live", "id = 'sender' AND status = 'waiting' AND worker IS NULL") == 1 })
	s.exec("DELETE FROM " + s.config.Schema + ".history WHERE (uid, pos) = (SELECT uid, max(pos) FROM " +
		s.config.Schema + ".history JOIN " + s.config.Schema + ".live USING (uid) WHERE id = 'sender' GROUP BY uid)")
	return run
}

func (s *system) repeats(sender *bind.Run) {
	s.Helper()
	s.must(sender.Send(s.ctx, "Go", new(1), nil))
	if got := result[string](s, sender); got != "" {
		s.Errorf("the repeat of a delivery that had arrived gave: %s", got)
	}
}

func (s *system) retain() {
	s.config.Shards, s.config.Poll, s.config.Retention = 1, 20*time.Millisecond, time.Millisecond
}

// wholePass waits until a pass of retention that began after the call has ended.
func (s *system) wholePass() {
	s.Helper()
	for range 2 {
		var now int64
		s.must(s.pool.QueryRow(s.ctx, "SELECT (extract(epoch FROM now()) * 1e6)::bigint").Scan(&now))
		s.until("a pass", func() bool {
			return s.count("passes", "extract(epoch FROM ended_at) * 1e6 > "+strconv.FormatInt(now, 10)) > 0
		})
	}
}

func TestRepeatedSignalFromARunDoesNotReachTheNextRunWithTheID(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.config.Shards = 1
	eng := s.worker(sum(), sender(func(ctx saga.Context) error { return bind.Signal(ctx, "Sum", "id", "Add", new(3)) }))
	finish := func(run *bind.Run) int {
		s.must(run.Send(s.ctx, "Add", new(0), nil))
		return result[int](s, run)
	}
	first := s.start(eng, "Sum", "id", new(0))
	sent := s.sentUnrecorded(eng)
	total := finish(first)
	total += finish(s.start(eng, "Sum", "id", new(0), engine.Restart()))
	last := s.start(eng, "Sum", "id", new(0), engine.Restart())
	s.repeats(sent)
	if total += finish(last); total != 3 {
		t.Errorf("a signal of 3 added %d", total)
	}
}

func TestRepeatedStartFindsAChildThatHasGivenUpItsID(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.config.Shards = 1
	eng := s.worker(append(s.job(), sender(func(ctx saga.Context) error {
		_, err := bind.Child[time.Time](ctx, s.pkg, "Job", new(false), []saga.ChildOption{saga.ChildID("id"), saga.Detached()})
		return err
	}))...)
	sent := s.sentUnrecorded(eng)
	result[time.Time](s, bind.Get(eng, s.pkg, "Job", "id"))
	result[time.Time](s, s.start(eng, "Job", "id", new(false), engine.Restart()))
	s.repeats(sent)
	s.wantNotes("id", "id")
}

func TestRetentionKeepsASubscriberWhileItsEventMayBeEmittedAgain(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.config.Shards = 1
	defs := append(s.subscriber("Bill"), sender(func(ctx saga.Context) error { return bind.Emit(ctx, "Placed", new("order")) }))
	sent := s.sentUnrecorded(s.worker(defs...))
	s.until("the subscriber has finished", func() bool { return s.count("live", "true") == 1 })
	s.retain()
	retaining := s.worker(defs...)
	s.wholePass()
	retaining.Close()
	s.repeats(sent)
	s.until("all have finished", func() bool { return s.count("live", "true") == 0 })
	s.wantNotes("Bill order")
	s.worker(defs...)
	s.until("all are deleted", func() bool { return s.count("runs", "true") == 0 })
}

func TestRetentionKeepsATicksRunWhileTheTickMayBeRepeated(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.retain()
	var lose atomic.Bool
	s.config.Hooks = []engine.Hooks{{Middleware: func(ctx context.Context, call engine.Call, next func(context.Context) error) error {
		err := next(ctx)
		if call.Step == "tick" && lose.Swap(false) {
			s.exec("UPDATE " + s.config.Schema + ".live SET worker = NULL, token = 0, due = NULL WHERE id = 'schedule'")
		}
		return err
	}}}
	eng := s.worker(s.ticking(bind.Schedule{Cron: "0 0 29 2 *"})...)
	s.planned(eng)
	lose.Store(true)
	s.trigger(eng)
	s.until("the run has finished", func() bool { return len(s.notes()) == 1 && !lose.Load() && s.count("live", "true") == 1 })
	s.wholePass()
	s.trigger(eng)
	s.until("all are deleted", func() bool {
		return s.count("live", "worker IS NULL AND seen = mail") == 1 && s.count("runs", "true") == 1
	})
	if got := s.notes(); len(got) != 2 {
		t.Errorf("two triggers ran as %q", got)
	}
}

// failing is a codec that stops encoding when it has no rows left.
type failing struct {
	engine.Codec
	left *atomic.Int64
}

func (c failing) Encode(data []byte) ([]byte, error) {
	if c.left.Add(-1) < 0 {
		return nil, errors.New("the key service is down")
	}
	return c.Codec.Encode(data)
}

func TestFailedRestartLeavesTheIDTaken(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	codec, err := engine.Encrypt(make([]byte, 32))
	s.must(err)
	s.config.Codec = codec
	eng := s.worker(s.job()...)
	result[time.Time](s, s.start(eng, "Job", "id", new(false)))

	var left atomic.Int64
	left.Store(1)
	s.config.Codec = failing{codec, &left}
	if _, err := bind.Start(s.ctx, s.caller(), s.pkg, "Job", "id", new(true), []engine.Option{engine.Restart()}); err == nil {
		t.Fatal("the restart did not fail")
	}
	result[time.Time](s, s.start(eng, "Job", "id", new(false)))
	s.wantNotes("id")
}

// pausing is a codec that calls a function before it decodes a row.
type pausing struct {
	engine.Codec
	before func()
}

func (c pausing) Decode(data []byte) ([]byte, error) {
	c.before()
	return c.Codec.Decode(data)
}

func TestAskGetsItsReplyFromARunThatHasGivenUpItsID(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	codec, err := engine.Encrypt(make([]byte, 32))
	s.must(err)
	s.config.Codec = codec
	eng := s.worker(sum())
	run := s.start(eng, "Sum", "id", new(0))

	// The asker reads the inbox between its send and its wait.
	var done atomic.Bool
	s.config.Codec = pausing{codec, func() {
		if !done.Swap(true) {
			s.must(run.Send(s.ctx, "Add", new(0), nil))
			result[int](s, run)
			s.start(eng, "Sum", "id", new(0), engine.Restart())
		}
	}}
	if total, err := bind.Ask[int](s.ctx, bind.Get(s.caller(), s.pkg, "Sum", "id"), "Add", new(3), keyed("k")); total != 3 || err != nil {
		t.Errorf("got %d, %v", total, err)
	}
}
