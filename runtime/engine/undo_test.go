package engine_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// brokenUndo returns a compensation that fails with errOutage until it is mended.
func (w *world) brokenUndo(step string, mended *atomic.Bool) *bind.Compensation {
	return undoDoing(func(context.Context) error {
		if !mended.Load() {
			return errOutage
		}
		w.note("undo " + step)
		return nil
	})
}

// hardToUndo returns a step with a brokenUndo.
func (w *world) hardToUndo(name string) (bind.Step[string], *atomic.Bool) {
	s, mended := w.step(name), new(atomic.Bool)
	s.Compensation = w.brokenUndo(name, mended)
	return s, mended
}

// slowToUndo returns a step whose compensation waits at a gate, and then takes effect unless its context has ended.
func (w *world) slowToUndo(name string) (bind.Step[string], *gate) {
	g := w.gate()
	return w.stepUndoneBy(name, func(ctx context.Context) error {
		if g.pass(); ctx.Err() == nil {
			w.note("undo " + name)
		}
		return saga.Reject(ctx.Err())
	}), g
}

func TestAFailingUndoStopsTheRunWithBothErrorsAndRetryDoesTheRest(t *testing.T) {
	w := newWorld(t)
	x, mended := w.hardToUndo("x")
	r := w.worker(sequence("a", "x", "b", "refuse"), x).start()
	r.stops("undo_failed", errSoldOut, errOutage)
	equal(w, "the endings", r.endings("x"), []string{"step success", "compensation failure", "compensation failure", "compensation failure"})
	r.owes("x", "a")
	w.expect("a", "x", "b", "undo b")
	mended.Store(true)
	r.act(engine.Retry)
	r.compensates(errSoldOut)
	w.expect("a", "x", "b", "undo b", "undo x", "undo a")
}

func TestARejectedUndoIsNotRetried(t *testing.T) {
	w := newWorld(t)
	x := w.stepUndoneBy("x", func(context.Context) error { return saga.Reject(errOutage) })
	r := w.worker(sequence("x", "refuse"), x).start()
	r.stops("undo_failed", errOutage)
	equal(w, "the endings", r.endings("x"), []string{"step success", "compensation rejection"})
}

func TestAnUndoThatPanicsIsRetried(t *testing.T) {
	w := newWorld(t)
	x := w.stepUndoneBy("x", func(ctx context.Context) error {
		if saga.Attempt(ctx) == 1 {
			panic("boom")
		}
		w.note("undo x")
		return nil
	})
	w.worker(sequence("x", "refuse"), x).start().compensates(errSoldOut)
	w.expect("x", "undo x")
}

func TestOnUndoErrorContinueUndoesTheRestBeforeItStops(t *testing.T) {
	w := newWorld(t)
	x, mended := w.hardToUndo("x")
	main := sequence("a", "x", "b", "refuse")
	main.ContinueOnUndoError = true
	r := w.worker(main, x).start()
	r.stops("undo_failed", errSoldOut, errOutage)
	w.expect("a", "x", "b", "undo b", "undo a")
	mended.Store(true)
	r.act(engine.Retry)
	r.compensates(errSoldOut)
	w.expect("a", "x", "b", "undo b", "undo a", "undo x")
}

func TestOrderSplitsAnUnwindingIntoGroupsLowestFirst(t *testing.T) {
	w := newWorld(t)
	early, late := w.step("early"), w.step("late")
	early.Compensation.Order, late.Compensation.Order = -1, 1
	w.worker(sequence("early", "a", "late", "b", "refuse"), early, late).start().compensates(errSoldOut)
	w.expect("early", "a", "late", "b", "undo early", "undo b", "undo a", "undo late")
}

func TestParallelUndosOverlapWithinAGroupOnly(t *testing.T) {
	w := newWorld(t)
	x, gx := w.slowToUndo("x")
	y, gy := w.slowToUndo("y")
	late := w.step("late")
	late.Compensation.Order = 1
	main := sequence("x", "y", "late", "refuse")
	main.ParallelCompensation = true
	r := w.worker(main, x, y, late).start()
	gx.reached()
	gy.reached()
	equal(w, "the status", r.describe().Status, engine.Compensating)
	gx.open()
	w.awaitEffect("undo x")
	gy.open()
	r.compensates(errSoldOut)
	w.expect("x", "y", "late", "undo x", "undo y", "undo late")
}

func TestParallelUndosAreAllAwaitedAndEveryErrorIsKept(t *testing.T) {
	w := newWorld(t)
	slow, g := w.slowToUndo("slow")
	x := w.stepUndoneBy("x", func(context.Context) error { return saga.Reject(errOutage) })
	y := w.stepUndoneBy("y", func(context.Context) error { return saga.Reject(errFlaky) })
	main := sequence("slow", "x", "y", "refuse")
	main.ParallelCompensation = true
	r := w.worker(main, slow, x, y).start()
	r.attemptEnded("x", "rejection")
	r.attemptEnded("y", "rejection")
	equal(w, "the status", r.describe().Status, engine.Compensating)
	g.open()
	r.stops("undo_failed", errSoldOut, errOutage, errFlaky)
	r.owes("y", "x")

	// An answer to one stop leaves the other.
	w.must(r.tryAct(engine.Action{Kind: engine.Skip, Op: operation(r.describe(), "x").Op}))
	equal(w, "the step that is left", r.stops("undo_failed", errFlaky).Name, "y")
	r.act(engine.Confirm)
	r.compensates(errSoldOut)
	w.expect("slow", "x", "y", "undo slow")
}

func TestStepsAreUndoneByCompletionNotByCall(t *testing.T) {
	w := newWorld(t)
	x, g := w.gated("x")
	r := w.worker(flow(func(ctx saga.Context) error {
		slow := branch(ctx, "x")
		_, err := branch(ctx, "a").Get(ctx)
		_, slowErr := slow.Get(ctx)
		return errors.Join(err, slowErr, errGiveUp)
	}), x).start()
	r.attemptEnded("a", "success")
	g.open()
	r.compensates(errGiveUp)
	w.expect("a", "x", "undo x", "undo a")
}

func TestAnUndoIsRepeatedWithItsKeyAfterADeathAndNeedsNoWorkflowCode(t *testing.T) {
	w := newWorld(t)
	old := w.mortal(sequence("a", "x", "b", "refuse"), w.stepUndoneBy("x", func(ctx context.Context) error {
		w.noteOnce(saga.Key(ctx), "undo x")
		<-w.ctx.Done()
		return nil
	}))
	old.start()
	w.awaitEffect("undo x")
	old.kill()

	rewritten := flow(func(saga.Context) error { panic("the code must not run") })
	rewritten.Version, rewritten.Oldest = 2, 2
	r := w.worker(rewritten, w.stepUndoneBy("x", func(ctx context.Context) error {
		w.noteOnce(saga.Key(ctx), "undo x")
		return nil
	})).get("main", "r")
	r.compensates(errSoldOut)
	w.expect("a", "x", "b", "undo b", "undo x", "undo a")
	equal(w, "the endings", r.endings("x"), []string{"step success", "compensation worker_died", "compensation success"})
}

func TestALaterBuildDoesNotChangeWhatIsOwedOrInWhatOrder(t *testing.T) {
	w := newWorld(t)
	main := sequence("mail", "x", "a", "wait", "refuse")
	old := w.worker(main, noUndo(w.step("mail")), w.step("x"))
	old.start().waits()
	old.stop()
	x := w.step("x")
	x.Compensation.Order = -1
	r := w.worker(main, w.step("mail"), x).get("main", "r")
	r.send("")
	r.compensates(errSoldOut)
	w.expect("mail", "x", "a", "undo a", "undo x")
}

func TestAFailedScopeUndoesOnlyItsOwnSteps(t *testing.T) {
	w := newWorld(t)
	r := w.worker(flow(func(ctx saga.Context) error {
		_ = do(ctx, "a")
		if err := saga.Scope(ctx, doing("b", "c", "refuse")); !errors.Is(err, errSoldOut) {
			return errFlaky
		}
		return errors.Join(saga.Scope(ctx, doing("d")), do(ctx, "wait"), errGiveUp)
	})).start()
	r.waits()
	w.expect("a", "b", "c", "undo c", "undo b", "d")
	r.send("")
	r.compensates(errGiveUp)
	w.expect("a", "b", "c", "undo c", "undo b", "d", "undo d", "undo a")
}

func TestAScopeWhoseUndoFailsDoesNotTryAnotherWay(t *testing.T) {
	w := newWorld(t)
	x, mended := w.hardToUndo("x")
	r := w.worker(flow(func(ctx saga.Context) error {
		_ = saga.Scope(ctx, doing("x", "refuse"))
		return do(ctx, "b")
	}), x).start()
	r.stops("undo_failed", errOutage, errSoldOut)
	w.expect("x")
	mended.Store(true)
	r.act(engine.Retry)
	r.completes()
	w.expect("x", "undo x", "b")
}

func TestCommitForgivesWhatIsOwedSoFar(t *testing.T) {
	w := newWorld(t)
	w.worker(flow(func(ctx saga.Context) error {
		_ = do(ctx, "a")
		return saga.Scope(ctx, func(ctx saga.Context) error {
			_ = do(ctx, "b")
			saga.Commit(ctx)
			return do(ctx, "c", "refuse")
		})
	})).start().compensates(errSoldOut)
	w.expect("a", "b", "c", "undo c")
}

func TestCommitLeavesWhatARunningBranchOwes(t *testing.T) {
	w := newWorld(t)
	r := w.worker(flow(func(ctx saga.Context) error {
		_ = do(ctx, "a")
		saga.Go(ctx, func(ctx saga.Context) (string, error) {
			return "", errors.Join(do(ctx, "b"), saga.Sleep(ctx, saga.Forever))
		})
		_ = do(ctx, "wait")
		saga.Commit(ctx)
		return errGiveUp
	})).start()
	r.at("sleep")
	r.send("")
	r.compensates(errGiveUp)
	w.expect("a", "b", "undo b")
}
