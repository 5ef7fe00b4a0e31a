package engine_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// descendant runs a workflow as a child whose id is its name.
func descendant(workflow string) func(saga.Context) error {
	return func(ctx saga.Context) error {
		_, err := bind.Child[string](ctx, pkg, workflow, new(""), []saga.ChildOption{saga.ChildID(workflow)})
		return err
	}
}

func (n *node) descendant(workflow string) *run {
	n.w.t.Helper()
	n.w.eventually(workflow+" to start", func() bool {
		_, err := n.Describe(n.w.ctx, workflow, workflow)
		return err == nil
	})
	return n.get(workflow, workflow)
}

func TestAPivotHoldsBackUndosInEveryRunAboveItThoughThoseBetweenHaveNoWorker(t *testing.T) {
	t.Parallel()
	for _, outcome := range []error{nil, errSoldOut} {
		t.Run(errorText(outcome), func(t *testing.T) {
			w := newWorld(t)
			g := w.gate()
			x := pivot(w.stepDoing("x", func(context.Context) error { g.pass(); return outcome }))
			between := []bind.Definition{named("child", descendant("grandchild")), named("grandchild", descendant("last"))}
			absent := w.worker(between...)
			r := w.worker(failBesidePivot("child"), named("last", doing("wait", "x")), x).start()
			r.waits()
			w.must(r.Send(w.ctx, "Pivot", new(""), nil))
			last := r.descendant("last")
			last.waits()
			absent.stop()

			last.send("")
			g.reached()
			r.send("")
			r.attemptEnded("refuse", "rejection")
			equal(w, "the attempts at a", r.endings("a"), []string{"step success"})
			g.open()
			if outcome == nil {
				r.stops("after_pivot")
				w.expect("a")
				return
			}
			w.awaitEffect("undo a")
			w.worker(between...)
			r.compensates(errSoldOut)
		})
	}
}

func TestAPivotUnderACompensatingWorkflowProtectsNothingAbove(t *testing.T) {
	w := newWorld(t)
	w.worker(sequence("a", "child"), named("child", doing("x", "refuse")), undoneByRefund(w.step("x")),
		named("refund", descendant("last")), named("last", doing("ship"))).start().compensates(errSoldOut)
	w.expect("a", "x", "ship", "undo a")
}

func TestAChildThatIsTerminatedWithItsPivotInDoubtProtectsItsParent(t *testing.T) {
	w := newWorld(t)
	r := w.worker(sequence("a", "child"), named("child", doing("x")), pivot(w.lostReply("x"))).start()
	r.stops("child_stopped")
	r.kid().act(engine.Terminate)
	r.until("the child's end", func(d engine.Run) bool { return d.Error != "" })
	r.stops("after_pivot", saga.ErrTerminated)
	w.expect("a", "x")
}

func TestACancelDuringAPivotReachesChildrenOnlyIfThePivotFails(t *testing.T) {
	t.Parallel()
	for _, outcome := range []error{nil, errSoldOut} {
		t.Run(errorText(outcome), func(t *testing.T) {
			w := newWorld(t)
			g := w.gate()
			x := pivot(w.stepDoing("x", func(context.Context) error { g.pass(); return outcome }))
			r := w.worker(flow(func(ctx saga.Context) error {
				f := branch(ctx, "child")
				// The end of this wait shows that the cancel has been taken.
				saga.Go(ctx, func(ctx saga.Context) (string, error) {
					_ = saga.Sleep(ctx, saga.Forever)
					return "", do(saga.Shield(ctx), "look")
				})
				err := do(ctx, "wait", "x")
				_, got := f.Get(ctx)
				return errors.Join(err, got)
			}), named("child", doing("a", "wait")), x, readOnly(w.step("look"))).start()
			r.kid().waits()
			r.send("")
			g.reached()
			r.cancel()
			r.attemptEnded("look", "success")
			g.open()
			if outcome != nil {
				r.compensates(errSoldOut)
				w.expect("a", "look", "undo a")
				return
			}
			r.attemptEnded("x", "success")
			r.kid().send("")
			r.completes()
			w.expect("a", "look")
		})
	}
}

func undoneByRefund(s bind.Step[string]) bind.Step[string] {
	s.Compensation = &bind.Compensation{Name: "refund", Workflow: bind.FromResult}
	return s
}

// rejectedOnce returns a step that is rejected the first time, and has no effect.
func (w *world) rejectedOnce(name string) bind.Step[string] {
	var called atomic.Bool
	return readOnly(w.stepDoing(name, func(context.Context) error {
		if !called.Swap(true) {
			return errSoldOut
		}
		return nil
	}))
}

func TestACompensatingWorkflowThatUndidAllOfItsWorkCanBeRetried(t *testing.T) {
	w := newWorld(t)
	r := w.worker(sequence("x", "refuse"), undoneByRefund(w.step("x")), w.keyed("hold"), w.rejectedOnce("bank"),
		named("refund", doing("hold", "child", "bank")), named("child", doing("b"))).start()
	r.stops("undo_failed", errSoldOut)
	w.expect("x", "hold", "b", "undo b", "undo hold")
	r.act(engine.Retry)
	r.until("a second refund", func(d engine.Run) bool { return len(d.Operations) == 4 })
	r.stops("undo_failed", engine.ErrConflict) // Its child's id is taken.
	w.expect("x", "hold", "b", "undo b", "undo hold", "hold", "undo hold")
}

func TestACompensatingWorkflowThatLeftAnEffectIsNotRetried(t *testing.T) {
	t.Parallel()
	for name, refund := range map[string]workflow{
		"no-undo step": named("", doing("pay", "bank")),
		"in doubt":     named("", doing("lost")),
		"in a child":   named("", doing("child", "bank")),
		"continued": {Run: func(ctx saga.Context, in string) (string, error) {
			if in == "again" {
				return "", do(ctx, "bank")
			}
			_ = do(ctx, "pay")
			return bind.Continue[string](ctx, "refund", new("again"))
		}},
		"committed": named("", func(ctx saga.Context) error {
			_ = do(ctx, "b")
			saga.Commit(ctx)
			return do(ctx, "bank")
		}),
		"event": named("", func(ctx saga.Context) error {
			emitted := bind.Emit(ctx, "Refunded", new(""))
			return errors.Join(emitted, do(ctx, "bank"))
		}),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			refund.Name = "refund"
			r := w.worker(sequence("a", "x", "refuse"), undoneByRefund(w.step("x")), refund, named("child", doing("pay")),
				noUndo(w.keyed("pay")), noUndo(w.lostReply("lost")), w.rejectedOnce("bank")).start()
			stop := r.stops("undo_failed")
			before := w.entries()
			r.refuses(engine.Action{Kind: engine.Retry}, "could double")
			w.says(stop.Text, r.describe().Operations[3].Child.ID)
			r.act(engine.Confirm)
			r.compensates(errSoldOut)
			w.expect(append(before, "undo a")...)
		})
	}
}

func TestOnlyDenyStartsACompensatingWorkflowThatLeftAnEffectAgain(t *testing.T) {
	w := newWorld(t)
	var mended atomic.Bool
	y := w.stepUndoneBy("y", func(context.Context) error {
		if !mended.Load() {
			return errSoldOut
		}
		return nil
	})
	main := sequence("x", "y", "refuse")
	main.ParallelCompensation = true
	r := w.worker(main, undoneByRefund(w.step("x")), y, named("refund", doing("pay", "bank")), noUndo(w.keyed("pay")), w.rejectedOnce("bank")).start()
	r.until("both undos to fail", func(d engine.Run) bool { return len(d.Stops) == 2 })
	mended.Store(true)
	r.act(engine.Retry)
	r.attemptEnded("y", "success")
	d := r.until("the refund's stop alone", func(d engine.Run) bool { return len(d.Stops) == 1 || d.Status.Finished() })
	w.expect("x", "y", "pay")
	equal(w, "whether Retry is offered", slices.Contains(d.Actions, engine.Retry), false)
	r.act(engine.Deny)
	r.compensates(errSoldOut)
	w.expect("x", "y", "pay", "pay")
}

func TestACompensatingWorkflowDoesNotStartWithAPivot(t *testing.T) {
	t.Parallel()
	for _, outcome := range []error{nil, errSoldOut} {
		t.Run(errorText(outcome), func(t *testing.T) {
			w := newWorld(t)
			defs := []bind.Definition{undoneByRefund(w.step("y")), named("refund", doing("b")),
				pivot(w.stepDoing("x", func(context.Context) error { return outcome })),
				flow(func(ctx saga.Context) error {
					began := saga.Go(ctx, func(ctx saga.Context) (string, error) {
						_, err := bind.Await[string](ctx, "Pivot", saga.Forever)
						return "", errors.Join(err, do(ctx, "x"))
					})
					_ = saga.Scope(ctx, func(ctx saga.Context) error { return errors.Join(do(ctx, "y", "wait"), errGiveUp) })
					_, err := began.Get(ctx)
					return err
				})}
			r := w.worker(defs...).start()
			r.waits()
			r.stop() // The next worker finds the undo and the pivot ready at once.
			r.send("")
			w.must(r.Send(w.ctx, "Pivot", new(""), nil))
			w.worker(defs...)
			if outcome != nil {
				r.compensates(errSoldOut)
				w.expect("y", "b")
				return
			}
			r.stops("after_pivot")
			w.expect("y")
			for _, op := range r.describe().Operations {
				if op.Child != nil {
					_, err := r.Engine.Describe(w.ctx, op.Child.Workflow, op.Child.ID)
					w.is(err, engine.ErrNotFound)
				}
			}
		})
	}
}
