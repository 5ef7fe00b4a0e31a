package engine_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// soldOutUntil returns a step that is rejected until it is restocked.
func (w *world) soldOutUntil(name string) (bind.Step[string], *atomic.Bool) {
	restocked := new(atomic.Bool)
	return w.stepDoing(name, func(context.Context) error {
		if !restocked.Load() {
			return errSoldOut
		}
		w.note(name)
		return nil
	}), restocked
}

func TestAnErrorAfterAPivotStopsTheRunAndRetryGoesForward(t *testing.T) {
	w := newWorld(t)
	x, restocked := w.soldOutUntil("x")
	r := w.worker(sequence("a", "ship", "b", "x", "c"), x).start()
	r.stops("after_pivot", errSoldOut)
	r.act(engine.Retry)
	r.stops("after_pivot", errSoldOut)
	restocked.Store(true)
	r.act(engine.Retry)
	r.completes()
	w.expect("a", "ship", "b", "x", "c")
}

func TestARunThatFailedAfterAPivotCanGoForwardThoughABranchWasWaiting(t *testing.T) {
	w := newWorld(t)
	x, restocked := w.soldOutUntil("x")
	r := w.worker(flow(func(ctx saga.Context) error {
		branch(ctx, "wait")
		return do(ctx, "a", "ship", "x")
	}), x).start()
	r.stops("after_pivot", errSoldOut)
	restocked.Store(true)
	r.act(engine.Retry)
	r.completes()
	w.expect("a", "ship", "x")
}

func TestAnOperatorMayUnwindPastAPivot(t *testing.T) {
	w := newWorld(t)
	r := w.worker(sequence("a", "ship", "b", "refuse")).start()
	r.stops("after_pivot")
	r.act(engine.Unwind)
	r.compensates(errSoldOut)
	w.expect("a", "ship", "b", "undo b", "undo a")
}

func TestARejectedPivotProtectsNothing(t *testing.T) {
	w := newWorld(t)
	x, _ := w.soldOutUntil("x")
	w.worker(sequence("a", "x"), pivot(x)).start().compensates(errSoldOut)
	w.expect("a", "undo a")
}

func TestAScopeBegunAfterAPivotMayStillBeUndone(t *testing.T) {
	w := newWorld(t)
	w.worker(flow(func(ctx saga.Context) error {
		_ = do(ctx, "a", "ship")
		_ = saga.Scope(ctx, doing("b", "refuse"))
		return do(ctx, "c")
	})).start().completes()
	w.expect("a", "ship", "b", "undo b", "c")
}

func TestAPivotedRunCannotBeCancelled(t *testing.T) {
	w := newWorld(t)
	r := w.worker(sequence("a", "ship", "wait", "b")).start()
	equal(w, "Pivoted", r.waits().Pivoted, true)
	w.is(r.Cancel(w.ctx, "late"), engine.ErrTooLate)
	r.send("")
	r.completes()
}

func TestACancelOrDeadlineDuringAPivotThatSucceedsNoLongerApplies(t *testing.T) {
	w := newWorld(t)
	x, g := w.gated("x")
	main := flow(func(ctx saga.Context) error {
		// The shield lets the pivot begin even if a busy machine has used up the deadline.
		return errors.Join(do(saga.Shield(ctx), "a", "x"), saga.Sleep(ctx, 200*time.Millisecond), do(ctx, "b"))
	})
	main.Deadline = 100 * time.Millisecond
	r := w.worker(main, pivot(x)).start()
	g.reached()
	r.cancel()
	g.open()
	r.completes()
	w.expect("a", "x", "b")
}

// failBesidePivot is a workflow whose scope fails on a signal, while a branch beside it does the given step.
func failBesidePivot(step string) workflow {
	return flow(func(ctx saga.Context) error {
		began := saga.Go(ctx, func(ctx saga.Context) (string, error) {
			_, err := bind.Await[string](ctx, "Pivot", saga.Forever)
			return "", errors.Join(err, do(ctx, step))
		})
		_ = saga.Scope(ctx, doing("a", "wait", "refuse"))
		_, err := began.Get(ctx)
		return err
	})
}

func TestNoUndoStartsWhileAPivotIsRunning(t *testing.T) {
	t.Parallel()
	for _, where := range []string{"x", "child"} {
		for _, outcome := range []error{nil, errSoldOut, errHTTP500} {
			t.Run(where+" gives "+errorText(outcome), func(t *testing.T) {
				w := newWorld(t)
				g := w.gate()
				x := pivot(w.stepDoing("x", func(context.Context) error { g.pass(); return outcome }))
				r := w.worker(failBesidePivot(where), named("child", doing("x")), x).start()
				r.waits()
				w.must(r.Send(w.ctx, "Pivot", new(""), nil))
				g.reached()
				r.send("")
				r.attemptEnded("refuse", "rejection")
				equal(w, "the attempts at a", r.endings("a"), []string{"step success"})
				g.open()
				if errors.Is(outcome, errSoldOut) {
					r.compensates(errSoldOut)
					w.expect("a", "undo a")
				} else {
					_, _ = r.ends(engine.NeedsReview)
					w.expect("a")
				}
			})
		}
	}
}

func errorText(err error) string {
	if err == nil {
		return "no error"
	}
	return err.Error()
}

func TestAPivotInAChildProtectsItsParent(t *testing.T) {
	w := newWorld(t)
	r := w.worker(sequence("a", "child", "wait", "refuse"), named("child", doing("b", "ship"))).start()
	r.waits()
	w.is(r.Cancel(w.ctx, "late"), engine.ErrTooLate)
	r.send("")
	r.stops("after_pivot", errSoldOut)
	w.expect("a", "b", "ship")
	r.owes("b", "a")
}

func TestAPivotProtectsABranchThatWasBegunBeforeIt(t *testing.T) {
	t.Parallel()
	for _, work := range []string{"x", "child"} {
		t.Run(work, func(t *testing.T) {
			w := newWorld(t)
			x, g := w.gated("x")
			r := w.worker(flow(func(ctx saga.Context) error {
				f := branch(ctx, work)
				err := do(ctx, "wait", "ship")
				_, got := f.Get(ctx)
				return errors.Join(err, got, f.Cancel(ctx))
			}), named("child", doing("x")), x).start()
			g.reached()
			r.send("")
			r.attemptEnded("ship", "success")
			g.open()
			r.stops("after_pivot")
			w.expect("ship", "x")
		})
	}
}

func TestAPivotOutlastsContinueAsNew(t *testing.T) {
	w := newWorld(t)
	r := w.worker(twoHistories(doing("a", "ship"), doing("refuse"))).start()
	r.stops("after_pivot", errSoldOut)
	w.expect("a", "ship")
}

// twoHistories returns a workflow that does first, continues as new, and does second.
func twoHistories(first, second func(saga.Context) error) workflow {
	return workflow{Name: "main", Run: func(ctx saga.Context, in string) (string, error) {
		if in != "" {
			return in, second(ctx)
		}
		if err := first(ctx); err != nil {
			return "", err
		}
		return bind.Continue[string](ctx, "main", new("again"))
	}}
}
