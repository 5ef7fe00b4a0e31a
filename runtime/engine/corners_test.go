package engine_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// refusedOnce returns a step that is rejected the first time.
func (w *world) refusedOnce(name string) bind.Step[string] {
	var tried atomic.Bool
	return w.stepDoing(name, func(context.Context) error {
		if !tried.Swap(true) {
			return errSoldOut
		}
		w.note(name)
		return nil
	})
}

func TestARetryAfterAPivotReopensABranchThatFailedWithTheRun(t *testing.T) {
	w := newWorld(t)
	r := w.worker(w.refusedOnce("label"), flow(func(ctx saga.Context) error {
		if err := do(ctx, "ship"); err != nil {
			return err
		}
		label := branch(ctx, "label")
		dependent := saga.Go(ctx, func(ctx saga.Context) (string, error) {
			if _, err := label.Get(ctx); err != nil {
				return "", err
			}
			return call(ctx, "b")
		})
		if err := saga.Sleep(ctx, 0); err != nil { // So the branch is the first to wait for the label.
			return err
		}
		if _, err := label.Get(ctx); err != nil {
			return err
		}
		_, err := dependent.Get(ctx)
		return err
	})).start()
	r.stops("after_pivot", errSoldOut)
	r.act(engine.Retry)
	r.completes()
	w.expect("ship", "label", "b")
}

func TestUnwindingSendsNothingThatTheStopHadHeldBack(t *testing.T) {
	w := newWorld(t)
	n := w.worker(named("child", doing("ship")), flow(func(ctx saga.Context) error {
		saga.Go(ctx, func(ctx saga.Context) (string, error) { return child(ctx, saga.ChildID("kid"), saga.Detached()) })
		return saga.Escalate(ctx, "looks like fraud")
	}))
	r := n.start()
	r.stops("escalated")
	_, err := n.Describe(w.ctx, "child", "kid")
	w.is(err, engine.ErrNotFound)
	r.act(engine.Unwind)
	r.compensates(saga.ErrUnwound)
	_, err = n.Describe(w.ctx, "child", "kid")
	w.is(err, engine.ErrNotFound)
}

func TestAStepMayBeGivenForeverAsItsTimeout(t *testing.T) {
	w := newWorld(t)
	r := w.worker(flow(func(ctx saga.Context) error {
		return do(saga.WithRetry(ctx, saga.RetryPolicy{Timeout: saga.Forever}), "a")
	})).start()
	w.eventually("the step, or a history that grows without it", func() bool {
		return w.has("a") || w.number("SELECT count(*) FROM {schema}.history") > 20
	})
	w.expect("a")
	r.completes()
}

func TestAHeartbeatDoesNotInterruptARepeatThatSettlesDoubt(t *testing.T) {
	w := newWorld(t)
	g := w.gate()
	upload := idempotent(w.stepDoing("upload", func(ctx context.Context) error {
		if w.noteOnce(saga.Key(ctx), "upload"); saga.Attempt(ctx) == 1 {
			g.pass()
			return errHTTP500
		}
		return saga.Reject(bind.Heartbeat(ctx, new(1)))
	}))
	r := w.worker(upload, sequence("a", "upload", "b")).start()
	g.reached()
	r.cancel()
	g.open()
	r.compensates(saga.ErrCanceled)
	w.expect("a", "upload", "undo upload", "undo a")
}

func TestATimeoutSeenByAHeartbeatIsNoRejection(t *testing.T) {
	w := newWorld(t)
	upload := idempotent(w.stepDoing("upload", func(ctx context.Context) error {
		for first := !w.has("upload"); first; {
			w.noteOnce(saga.Key(ctx), "upload")
			if err := bind.Heartbeat(ctx, new(1)); err != nil {
				return saga.Reject(err)
			}
		}
		return nil
	}))
	upload.Retry.Timeout = 200 * time.Millisecond
	w.worker(upload, sequence("upload")).start().completes()
	w.expect("upload")
}
