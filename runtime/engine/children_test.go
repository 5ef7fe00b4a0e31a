package engine_test

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

func TestACompletedChildsStepsAreUndoneOnceByItsParent(t *testing.T) {
	w := newWorld(t)
	r := w.worker(sequence("a", "child", "d", "refuse"), named("child", doing("b", "c"))).start()
	r.compensates(errSoldOut)
	w.expect("a", "b", "c", "d", "undo d", "undo c", "undo b", "undo a")
	kid := r.kid()
	kid.completes()
	inherited, original := operation(r.describe(), "b"), operation(kid.describe(), "b")
	equal(w, "the inherited step", []string{inherited.From, inherited.Key, inherited.UndoKey}, []string{"child", original.Key, original.UndoKey})
	equal(w, "the child's parent", *kid.describe().Parent, engine.Link{Workflow: "main", ID: "r"})
}

func TestAFailedChildUndoesItselfAndItsParentGetsTheError(t *testing.T) {
	w := newWorld(t)
	r := w.worker(sequence("a", "child"), named("child", doing("b", "refuse"))).start()
	r.compensates(errSoldOut)
	r.kid().compensates(errSoldOut)
	w.expect("a", "b", "undo b", "undo a")
}

func TestAChildIsFoundAndSignalledByItsID(t *testing.T) {
	w := newWorld(t)
	n := w.worker(returning(func(ctx saga.Context) (string, error) { return child(ctx, saga.ChildID("kid")) }),
		workflow{Name: "child", Run: func(ctx saga.Context, _ string) (string, error) {
			v, err := await(ctx, saga.Forever)
			return saga.RunID(ctx) + " got " + v, err
		}})
	r := n.start()
	n.kid().send("hello")
	r.returns("kid got hello")
}

func TestAChildIDThatIsTakenGivesErrConflict(t *testing.T) {
	w := newWorld(t)
	w.worker(sequence("child", "child"), named("child", doing("a"))).start().compensates(engine.ErrConflict)
	w.expect("a", "undo a")
}

func TestDebtsPassUpThroughGenerationsOfChildren(t *testing.T) {
	w := newWorld(t)
	nested := workflow{Name: "child", Run: func(ctx saga.Context, in string) (string, error) {
		if err := do(ctx, []string{"a", "b", "c"}[len(in)]); err != nil || len(in) == 2 {
			return "", err
		}
		return bind.Child[string](ctx, pkg, "child", new(in+"."), nil)
	}}
	w.worker(sequence("child", "refuse"), nested).start().compensates(errSoldOut)
	w.expect("a", "b", "c", "undo c", "undo b", "undo a")
}

func TestACancelReachesChildren(t *testing.T) {
	w := newWorld(t)
	r := w.worker(sequence("a", "child"), named("child", doing("b", "wait"))).start()
	r.kid().waits()
	r.cancel()
	r.compensates(saga.ErrCanceled)
	r.kid().compensates(saga.ErrCanceled)
	w.expect("a", "b", "undo b", "undo a")
}

func TestAChildThatCompletesDespiteACancelIsUndoneByItsParent(t *testing.T) {
	w := newWorld(t)
	x, g := w.gated("x")
	r := w.worker(sequence("child", "b"), named("child", doing("x")), x).start()
	g.reached()
	r.cancel()
	g.open()
	r.compensates(saga.ErrCanceled)
	w.expect("x", "undo x")
}

func TestAStoppedChildShowsItsParentAsStopped(t *testing.T) {
	w := newWorld(t)
	r := w.worker(sequence("child", "b"), named("child", doing("x")), w.lostReply("x")).start()
	w.says(r.stops("child_stopped", saga.ErrUnknownOutcome).Text, "kid", "step x")
	r.refuses(engine.Action{Kind: engine.Unwind}, "act on child kid")
	r.kid().confirm(`"x"`)
	r.completes()
	w.expect("x", "b")
}

func TestATerminatedChildGivesItsParentErrTerminated(t *testing.T) {
	w := newWorld(t)
	r := w.worker(sequence("a", "child"), named("child", doing("b", "wait"))).start()
	kid := r.kid()
	kid.waits()
	kid.act(engine.Terminate)
	r.compensates(saga.ErrTerminated)
	w.expect("a", "b", "undo a")
	kid.owes("b")
}

func TestADetachedChildIsNeitherAwaitedCancelledNorUndone(t *testing.T) {
	w := newWorld(t)
	r := w.worker(flow(func(ctx saga.Context) error {
		_, err := child(ctx, saga.Detached(), saga.ChildID("kid"))
		return errors.Join(err, do(ctx, "wait"))
	}), named("child", doing("a", "wait", "b"))).start()
	r.waits()
	r.cancel()
	r.compensates(saga.ErrCanceled)
	r.kid().send("")
	r.kid().completes()
	w.expect("a", "b")
}

func TestContinueAsNewKeepsTheIDDeadlineDebtsStatesAndUnreadSignals(t *testing.T) {
	w := newWorld(t)
	main := twoHistories(func(ctx saga.Context) error {
		bind.SetState(ctx, "Progress", new("half"))
		return do(ctx, "a", "wait")
	}, func(ctx saga.Context) error {
		v, _ := await(ctx, 0)
		return do(ctx, v, "wait", "refuse")
	})
	main.Deadline = time.Hour
	r := w.client().start()
	r.send("first")
	r.send("b")
	w.worker(main)
	d := r.until("the second history to wait", func(d engine.Run) bool { return d.Continued == 1 && len(d.Current) == 1 && d.Current[0] == "signal Go" })
	if lasts := d.Deadline.Sub(d.StartedAt); lasts > time.Hour+time.Second || string(d.States["Progress"]) != `"half"` {
		t.Errorf("the deadline is %v after the start, and the states are %s", lasts, d.States)
	}
	if a, b := operation(d, "a"), operation(d, "b"); a.Key == b.Key {
		t.Errorf("steps of two histories share the key %s", a.Key)
	}
	r.startAs("r", "")
	_, err := r.tryStart("r", "again")
	w.is(err, engine.ErrConflict)
	r.send("")
	r.compensates(errSoldOut)
	w.expect("a", "b", "undo b", "undo a")
}

func TestContinueAsNewOutrunsTheHistoryLimitAndGivesEachCallItsOwnKey(t *testing.T) {
	w := newWorld(t)
	w.cfg.SetMaxEvents(20)
	x := noUndo(w.keyed("x"))
	counter := workflow{Name: "child", Run: func(ctx saga.Context, in string) (string, error) {
		n, _ := strconv.Atoi(in)
		if err := do(ctx, "x"); err != nil || n == 29 {
			return in, err
		}
		return bind.Continue[string](ctx, "child", new(strconv.Itoa(n+1)))
	}}
	w.worker(returning(func(ctx saga.Context) (string, error) { return child(ctx) }), counter, x).start().returns("29")
	equal(w, "the number of effects", len(w.entries()), 30)
}

func TestContinueOutsideTheWorkflowsOwnBodyStopsTheRun(t *testing.T) {
	w := newWorld(t)
	r := w.worker(flow(func(ctx saga.Context) error {
		return saga.Scope(ctx, func(ctx saga.Context) error {
			_, err := bind.Continue[string](ctx, "main", new(""))
			return err
		})
	})).start()
	w.says(r.stops("panic").Text, "outside the body")
}

func TestAFullHistoryStopsTheRunWhichCanStillBeUndone(t *testing.T) {
	w := newWorld(t)
	w.cfg.SetMaxEvents(30)
	r := w.worker(flow(func(ctx saga.Context) (err error) {
		for err == nil {
			err = do(ctx, "a")
		}
		return err
	})).start()
	w.says(r.stops("history_limit").Text, "30 events", "continue as new")
	done := len(w.entries())
	r.refuses(engine.Action{Kind: engine.Retry}, "full")
	r.act(engine.Unwind)
	r.compensates(saga.ErrUnwound)
	equal(w, "the number of effects and undos", len(w.entries()), 2*done)
}
