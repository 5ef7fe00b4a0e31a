package engine_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// callX is a workflow that takes step a, and returns what step x gives.
var callX = returning(func(ctx saga.Context) (string, error) {
	if err := do(ctx, "a"); err != nil {
		return "", err
	}
	return call(ctx, "x", new("seat 4A"))
})

func TestAProbeThatFindsTheEffectGivesItsResult(t *testing.T) {
	w := newWorld(t)
	x := idempotent(w.lostReply("x"))
	x.Probe = w.probeFor("x")
	w.worker(callX, x).start().returns("found")
	w.expect("a", "x")
}

func TestAnEffectThatAProbeFoundIsUndoneWithTheProbesResult(t *testing.T) {
	w := newWorld(t)
	x := w.lostReply("x")
	x.Probe = w.probeFor("x")
	x.Compensation.Do = func(_ context.Context, in bind.Input) (any, error) {
		w.note("undo " + bind.Result[string](in))
		return nil, nil
	}
	w.worker(sequence("x", "refuse"), x).start().compensates(errSoldOut)
	w.expect("x", "undo found")
}

func TestAnIdempotentStepInDoubtIsRepeatedWithItsKey(t *testing.T) {
	w := newWorld(t)
	x := idempotent(w.stepDoing("x", func(ctx context.Context) error {
		if w.noteOnce(saga.Key(ctx), "x"); saga.Attempt(ctx) < 3 {
			return errHTTP500
		}
		return nil
	}))
	w.worker(callX, x).start().returns("x")
	w.expect("a", "x")
}

func TestARejectedRepeatSettlesDoubt(t *testing.T) {
	w := newWorld(t)
	x := idempotent(w.stepDoing("x", func(ctx context.Context) error {
		return []error{errHTTP500, errSoldOut}[saga.Attempt(ctx)-1]
	}))
	w.worker(callX, x).start().compensates(errSoldOut)
	w.expect("a", "undo a")
}

func TestAStepIsNotRepeatedOnceTheProviderMayHaveForgottenItsKey(t *testing.T) {
	w := newWorld(t)
	x := idempotent(w.lostReply("x"))
	x.KeyLife, x.Retry.Timeout = time.Millisecond, time.Minute
	r := w.worker(callX, x).start()
	r.stops("in_doubt")
	r.until("the key to be forgotten", func(d engine.Run) bool { return !slices.Contains(d.Actions, engine.Retry) })
	r.refuses(engine.Action{Kind: engine.Retry}, "could double its effect")
	w.expect("a", "x")
}

func TestAStepIsRepeatedWhileTheProviderRemembersItsKey(t *testing.T) {
	w := newWorld(t)
	x := idempotent(w.stepDoing("x", func(ctx context.Context) error { return []error{errHTTP500, nil}[saga.Attempt(ctx)-1] }))
	x.KeyLife = 24 * time.Hour
	w.worker(callX, x).start().returns("x")
}

func TestAProbeIsAskedAgainWhileTheRequestMayStillLand(t *testing.T) {
	w := newWorld(t)
	x := w.stepDoing("x", func(context.Context) error { w.note("request"); return errHTTP500 })
	x.Settle = time.Hour
	x.Probe = probeDoing(func(ctx context.Context) (bool, error) { return saga.Attempt(ctx) > 5, nil })
	w.worker(callX, x).start().returns("found")
	w.expect("a", "request")
}

func TestNotFoundSettlesDoubtOnlyAfterTheSettleTime(t *testing.T) {
	w := newWorld(t)
	x := w.stepDoing("x", func(ctx context.Context) error { return []error{errHTTP500, nil}[saga.Attempt(ctx)-1] })
	x.Settle, x.Probe = 200*time.Millisecond, w.probeFor("x")
	x.Probe.Retry.MaxBackoff = time.Second
	r := w.worker(callX, x).start()
	r.returns("x")
	attempts := operation(r.describe(), "x").Attempts
	if last := attempts[len(attempts)-2]; last.Ending != "not_found" || last.StartedAt.Sub(attempts[0].EndedAt) < x.Settle {
		t.Errorf("the step was tried again too soon: %+v", attempts)
	}
}

func TestAfterADeathTheSettleTimeCountsFromTheAttemptsDeadline(t *testing.T) {
	w := newWorld(t)
	dying := w.lastWords("x")
	dying.Probe = w.probeFor("never")
	old := w.mortal(callX, dying)
	old.start()
	w.awaitEffect("x")
	old.kill()

	// The attempt had an hour, so "not found" proves nothing yet, whatever this build's timeout is.
	x := w.step("x")
	x.Retry.Timeout = 10 * time.Millisecond
	x.Probe = probeDoing(func(ctx context.Context) (bool, error) { return saga.Attempt(ctx) > 5, nil })
	w.worker(callX, x).get("main", "r").returns("found")
	w.expect("a", "x")
}

func TestAProbeThatKeepsFailingLeavesTheStepInDoubt(t *testing.T) {
	w := newWorld(t)
	var mended atomic.Bool
	x := w.lostReply("x")
	x.Probe = probeDoing(func(context.Context) (bool, error) {
		if mended.Load() {
			return true, nil
		}
		return false, errOutage
	})
	r := w.worker(callX, x).start()
	r.stops("in_doubt", errOutage)
	equal(w, "the endings", r.endings("x"), []string{"step in_doubt", "probe failure", "probe failure", "probe failure"})
	mended.Store(true)
	r.act(engine.Retry)
	r.returns("found")
	w.expect("a", "x")
}

func TestABeforeCompensationRunsAfterTheSettleTimeAndTheWorkflowGetsTheError(t *testing.T) {
	w := newWorld(t)
	x := w.stepDoing("x", func(context.Context) error { w.note("x"); return errFlaky })
	x.Settle, x.Compensation.Before = 150*time.Millisecond, true
	r := w.worker(callX, x).start()
	r.compensates(errFlaky)
	w.expect("a", "x", "undo x", "undo a")
	if a := operation(r.describe(), "x").Attempts; a[1].StartedAt.Sub(a[0].EndedAt) < x.Settle {
		t.Errorf("the compensation ran too soon: %+v", a)
	}
}

func TestABeforeCompensationDoesNotRunAfterARejection(t *testing.T) {
	w := newWorld(t)
	x := w.stepDoing("x", func(context.Context) error { return errSoldOut })
	x.Compensation.Before = true
	w.worker(callX, x).start().compensates(errSoldOut)
	w.expect("a", "undo a")
}

func TestAStepIsNeverRepeatedOnceItsBeforeCompensationHasBegun(t *testing.T) {
	w := newWorld(t)
	var mended atomic.Bool
	x := idempotent(w.lostReply("x"))
	x.Retry.Attempts = 1
	x.Compensation = w.brokenUndo("x", &mended)
	x.Compensation.Before = true
	r := w.worker(callX, x).start()
	r.stops("undo_failed", errOutage)
	mended.Store(true)
	r.act(engine.Retry)
	r.compensates()
	w.expect("a", "x", "undo x", "undo a")
}

func TestANoUndoStepInDoubtGivesErrUnknownOutcome(t *testing.T) {
	w := newWorld(t)
	w.worker(flow(func(ctx saga.Context) error {
		if err := do(ctx, "x"); !errors.Is(err, saga.ErrUnknownOutcome) {
			return errGiveUp
		}
		return do(ctx, "b")
	}), noUndo(w.lostReply("x"))).start().completes()
	w.expect("x", "b")
}

func TestDoubtThatNothingSettlesStopsTheRunAndSaysHowToSettleIt(t *testing.T) {
	w := newWorld(t)
	r := w.worker(callX, w.lostReply("x")).start()
	stop := r.stops("in_doubt", saga.ErrUnknownOutcome)
	x := operation(r.describe(), "x")
	w.says(stop.Text, x.Key, "confirm", "deny")
	equal(w, "the step's state", x.State, "in_doubt")
	equal(w, "the open actions", stop.Actions, []engine.ActionKind{engine.Confirm, engine.Deny, engine.Terminate})
	r.owes("a")
	w.expect("a", "x")
}

func TestCleanFailuresDoNotClearTheDoubtThatADeathLeft(t *testing.T) {
	w := newWorld(t)
	old := w.mortal(callX, idempotent(w.lastWords("x")))
	old.start()
	w.awaitEffect("x")
	old.kill()
	r := w.worker(callX, idempotent(w.stepDoing("x", func(context.Context) error { return errRefusedDial }))).get("main", "r")
	w.says(r.stops("in_doubt").Error, "worker died", "connection refused")
	equal(w, "the endings", r.endings("x"), []string{"step worker_died", "step failure", "step failure", "step failure"})
	w.expect("a", "x")
}

func TestALaterBuildCannotMakeARecordedAttemptSafeToRepeat(t *testing.T) {
	t.Parallel()
	for name, claim := range map[string]func(bind.Step[string]) bind.Step[string]{"idempotent": idempotent, "readonly": readOnly, "no-undo": noUndo} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			old := w.mortal(callX, w.lastWords("x"))
			old.start()
			w.awaitEffect("x")
			old.kill()
			w.worker(callX, claim(w.step("x"))).get("main", "r").stops("in_doubt")
			w.expect("a", "x")
		})
	}
}

func TestARepeatUsesTheRecordedOptionsArgumentsAndKey(t *testing.T) {
	w := newWorld(t)
	old := w.mortal(callX, idempotent(w.lastWords("x")))
	old.start()
	w.awaitEffect("x")
	old.kill()

	x := w.step("x")
	x.Do = func(ctx context.Context, in bind.Input) (string, error) {
		w.noteOnce(saga.Key(ctx), "x")
		return bind.Arg[string](in, 0), nil
	}
	later := returning(func(ctx saga.Context) (string, error) {
		_ = do(ctx, "a")
		return call(ctx, "x", new("seat 9C"))
	})
	w.worker(later, x).get("main", "r").returns("seat 4A")
	w.expect("a", "x")
}

func TestACancelledRunRepeatsAStepOnlyToSettleItsDoubt(t *testing.T) {
	w := newWorld(t)
	g := w.gate()
	x := idempotent(w.stepDoing("x", func(ctx context.Context) error {
		w.noteOnce(saga.Key(ctx), "x")
		g.pass()
		return []error{errHTTP500, nil}[saga.Attempt(ctx)-1]
	}))
	r := w.worker(sequence("x", "b"), x).start()
	g.reached()
	r.cancel()
	g.open()
	r.compensates(saga.ErrCanceled)
	w.expect("x", "undo x")
}

// dieInside starts the run, and kills that many workers in a row inside step x.
func dieInside(w *world, deaths int, kind func(bind.Step[string]) bind.Step[string]) {
	w.t.Helper()
	w.client().start()
	for range deaths {
		x, g := w.gated("x")
		x.Retry.Attempts = 1
		n := w.mortal(callX, kind(x))
		g.reached()
		n.kill()
	}
}

func TestDeathsDoNotUseUpAttempts(t *testing.T) {
	w := newWorld(t)
	dieInside(w, 4, idempotent)
	x := idempotent(w.step("x"))
	x.Retry.Attempts = 1
	w.worker(callX, x).get("main", "r").returns("x")
	w.expect("a", "x")
}

func TestFiveDeathsInsideOneStepStopTheRun(t *testing.T) {
	w := newWorld(t)
	dieInside(w, 5, idempotent)
	r := w.worker(callX, idempotent(w.step("x"))).get("main", "r")
	w.says(r.stops("worker_deaths").Text, "5 workers", "step x")
	w.expect("a")
	r.act(engine.Retry)
	r.returns("x")
}
