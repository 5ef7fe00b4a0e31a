package engine_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// An interruption is a cancel or a deadline, which must have the same effects.
type interruption struct {
	deadline time.Duration
	err      error
}

func forEachInterruption(t *testing.T, test func(*world, interruption)) {
	t.Helper()
	t.Parallel()
	t.Run("cancel", func(t *testing.T) { test(newWorld(t), interruption{0, saga.ErrCanceled}) })
	t.Run("deadline", func(t *testing.T) { test(newWorld(t), interruption{200 * time.Millisecond, saga.ErrDeadline}) })
}

// flow shields the first part, so that it happens even if a busy machine has used up the deadline.
func (i interruption) flow(first []string, rest func(saga.Context) error) workflow {
	main := flow(func(ctx saga.Context) error {
		if err := do(saga.Shield(ctx), first...); err != nil {
			return err
		}
		return rest(ctx)
	})
	main.Deadline = i.deadline
	return main
}

// happen returns once the run has been cancelled, or its deadline has passed.
func (i interruption) happen(r *run) {
	r.w.t.Helper()
	if i.deadline == 0 {
		r.cancel()
		return
	}
	r.until("the deadline", func(d engine.Run) bool { return !d.Deadline.IsZero() && r.w.now().After(d.Deadline.Add(i.deadline)) })
}

func (w *world) now() (now time.Time) {
	w.t.Helper()
	w.must(w.db.QueryRow(w.ctx, "SELECT clock_timestamp()").Scan(&now))
	return now
}

func TestAnInterruptionEndsEveryKindOfWaitAndUndoesTheRun(t *testing.T) {
	t.Parallel()
	for name, wait := range map[string]func(saga.Context) error{
		"signal":  doing("wait"),
		"sleep":   func(ctx saga.Context) error { return saga.Sleep(ctx, time.Hour) },
		"backoff": doing("later"),
		"child":   doing("child"),
		"branch":  func(ctx saga.Context) error { _, err := branch(ctx, "wait").Get(ctx); return err },
	} {
		t.Run(name, func(t *testing.T) {
			forEachInterruption(t, func(w *world, i interruption) {
				later := w.stepDoing("later", func(context.Context) error { return saga.RetryAfter(errFlaky, time.Hour) })
				r := w.worker(i.flow([]string{"a", "b"}, wait), later, named("child", doing("wait"))).start()
				r.attemptEnded("b", "success")
				i.happen(r)
				r.compensates(i.err)
				w.expect("a", "b", "undo b", "undo a")
			})
		})
	}
}

func TestAnInterruptionLetsARunningAttemptFinishAndUndoesIt(t *testing.T) {
	forEachInterruption(t, func(w *world, i interruption) {
		x, g := w.gated("x")
		r := w.worker(i.flow([]string{"a", "x"}, doing("b")), x).start()
		g.reached()
		i.happen(r)
		g.open()
		r.compensates(i.err)
		w.expect("a", "x", "undo x", "undo a")
	})
}

func TestACancelDoesNotEndTheContextOfAnUnshieldedAttempt(t *testing.T) {
	w := newWorld(t)
	x, g := w.gated("x")
	r := w.worker(flow(func(ctx saga.Context) error {
		branch(ctx, "wait")
		return do(ctx, "x", "b")
	}), x).start()
	g.reached()
	r.cancel()
	r.until("the wait to be interrupted", func(d engine.Run) bool { return !slices.Contains(d.Current, "signal Go") })
	g.open()
	_, err := r.ends(engine.Compensated, saga.ErrCanceled)
	w.says(err.Error(), "no longer wanted")
	w.expect("x", "undo x")
}

func TestAnInterruptionNeverInterruptsAnUndo(t *testing.T) {
	forEachInterruption(t, func(w *world, i interruption) {
		x, g := w.slowToUndo("x")
		r := w.worker(i.flow([]string{"a", "x", "refuse"}, doing()), x).start()
		g.reached()
		i.happen(r)
		g.open()
		r.compensates(errSoldOut)
		w.expect("a", "x", "undo x", "undo a")
	})
}

func TestShieldedWorkGoesOnAndTheReturnValueDecides(t *testing.T) {
	forEachInterruption(t, func(w *world, i interruption) {
		r := w.worker(i.flow([]string{"a"}, func(ctx saga.Context) error {
			if !errors.Is(saga.Sleep(ctx, saga.Forever), i.err) || !errors.Is(do(ctx, "b"), i.err) {
				return errGiveUp
			}
			return saga.Scope(saga.Shield(ctx), doing("c", "wait", "d"))
		})).start()
		i.happen(r)
		r.waits()
		r.send("")
		r.completes()
		w.expect("a", "c", "d")
	})
}

func TestAnInterruptionOutlastsContinueAsNew(t *testing.T) {
	forEachInterruption(t, func(w *world, i interruption) {
		main := twoHistories(func(ctx saga.Context) error { return do(saga.Shield(ctx), "a", "wait") }, doing("b"))
		main.Deadline = i.deadline
		r := w.worker(main).start()
		r.waits()
		i.happen(r)
		r.send("")
		r.compensates(i.err)
		w.expect("a", "undo a")
	})
}

func TestARunCancelledBeforeItExecutesTakesNoStep(t *testing.T) {
	w := newWorld(t)
	r := w.client().start()
	r.cancel()
	r.cancel()
	equal(w, "the reason", r.describe().CancelReason, "no longer wanted")
	w.worker(sequence("a"))
	r.compensates(saga.ErrCanceled)
	w.expect()
}

func TestAFinishedRunCannotBeCancelled(t *testing.T) {
	w := newWorld(t)
	r := w.worker(sequence("a")).start()
	r.completes()
	w.is(r.Cancel(w.ctx, "late"), engine.ErrTooLate)
}

func TestACancelDoesNotSettleDoubt(t *testing.T) {
	w := newWorld(t)
	r := w.worker(sequence("a", "x", "b"), w.lostReply("x")).start()
	r.stops("in_doubt")
	r.cancel()
	r.stops("in_doubt")
	r.confirm(`"x"`)
	r.compensates(saga.ErrCanceled)
	w.expect("a", "x", "undo x", "undo a")
}
