package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

func atVersion(main workflow, oldest, version int) workflow {
	main.Oldest, main.Version = oldest, version
	return main
}

// unserved waits until the run is reported as one that no live worker can execute.
func (r *run) unserved(why string) {
	r.w.t.Helper()
	r.until("a report that says "+why, func(d engine.Run) bool { return strings.Contains(d.Unserved, why) })
}

// passedOver checks that a worker, having done a later run, has left the signal of this one unread.
func (r *run) passedOver(by *node) {
	r.w.t.Helper()
	later := by.startAs("later", "", engine.Labels(map[string]string{"after": r.ID()}))
	later.cancel()
	later.compensates(saga.ErrCanceled)
	equal(r.w, "the number of unread signals", len(r.describe().Unread), 1)
}

func TestOldRunsKeepTheOldPathAndAnOldWorkerNeverTakesANewRun(t *testing.T) {
	w := newWorld(t)
	v1 := returning(func(ctx saga.Context) (string, error) { return "old path", do(ctx, "wait") })
	v2 := atVersion(returning(func(ctx saga.Context) (string, error) {
		if err := do(ctx, "wait"); !saga.Since(ctx, 2) {
			return "old path", err
		}
		return "new path", nil
	}), 1, 2)
	first := w.worker(v1)
	oldRun := first.startAs("old", "")
	equal(w, "the old run's version", oldRun.waits().Version, 1)
	first.stop()

	second := w.worker(v2)
	newRun := second.startAs("new", "")
	equal(w, "the new run's version", newRun.waits().Version, 2)
	oldRun.send("")
	oldRun.returns("old path")
	second.stop()

	third := w.worker(v1)
	newRun.send("")
	newRun.passedOver(third)
	newRun.unserved("version 2")
	w.worker(v2)
	newRun.returns("new path")
}

func TestARunRecordsItsVersionWhenItFirstExecutes(t *testing.T) {
	w := newWorld(t)
	r := w.client().start()
	d := r.describe()
	equal(w, "the new run", fmt.Sprint(d.Status, " ", d.Version), "pending 0")
	r.unserved("no live worker has workflow main")
	w.worker(atVersion(sequence("wait"), 3, 4))
	d = r.waits()
	equal(w, "the waiting run", fmt.Sprintf("%s %d %q", d.Status, d.Version, d.Unserved), `waiting 4 ""`)
}

func TestAWorkerLeavesRunsOlderThanItsOldest(t *testing.T) {
	w := newWorld(t)
	r := w.worker(sequence("wait")).start().redeploy(atVersion(sequence("wait"), 2, 2))
	r.passedOver(r.node)
	r.unserved("supports version 1")
	w.worker(sequence("wait"))
	r.completes()
}

// patchedAround is version 2 of a workflow that waits twice. It asks Patched before the first wait, if early, and after it.
func patchedAround(early bool) workflow {
	return atVersion(returning(func(ctx saga.Context) (string, error) {
		if early && saga.Patched(ctx, 2) {
			_ = do(ctx, "a")
		}
		if _ = do(ctx, "wait"); saga.Patched(ctx, 2) {
			_ = do(ctx, "b")
		}
		return fmt.Sprint(saga.Since(ctx, 2), saga.Patched(ctx, 2)), do(ctx, "c", "wait")
	}), 1, 2)
}

func TestPatchedIsTrueForAnOldRunThatHasNotPassedItAndOlderBuildsThenLeaveTheRun(t *testing.T) {
	w := newWorld(t)
	v1 := sequence("wait", "c", "wait")
	r := w.worker(v1).start().redeploy(patchedAround(false))
	r.attemptEnded("c", "success")
	r = r.redeploy(v1)
	r.passedOver(r.node)
	r.unserved("version 2")
	w.worker(patchedAround(false))
	r.returns("false true")
	w.expect("b", "c")
}

func TestPatchedsFirstAnswerHoldsForTheWholeRun(t *testing.T) {
	w := newWorld(t)
	r := w.worker(sequence("wait", "c", "wait")).start().redeploy(patchedAround(true))
	r.attemptEnded("c", "success")
	r.redeploy(patchedAround(true)).returns("false false")
	w.expect("c")
}

func TestContinueAsNewBeginsAtTheCurrentVersion(t *testing.T) {
	w := newWorld(t)
	main := twoHistories(doing("wait"), doing())
	r := w.worker(main).start().redeploy(atVersion(main, 1, 2))
	r.completes()
	equal(w, "the version", r.describe().Version, 2)
}

func TestAWorkerThatLacksAnOwedCompensationLeavesTheRunForOneThatHasIt(t *testing.T) {
	w := newWorld(t)
	main := sequence("a", "x", "wait", "refuse")
	r := w.worker(main, w.step("x")).start().redeploy(main, noUndo(w.step("x")))
	r.unserved("compensation")
	w.expect("a", "x")
	w.worker(main, w.step("x"))
	r.stop()
	r.compensates(errSoldOut)
	w.expect("a", "x", "undo x", "undo a")
}

func TestWorkRefusesAWorkflowThatReachesSomethingUnregistered(t *testing.T) {
	w := newWorld(t)
	n := w.client()
	w.failsSaying(n.Work(w.ctx), "RegisterSagas")
	main := sequence()
	main.Steps, main.Children = []bind.Ref{{Package: "example.com/pay", Name: "a"}}, []bind.Ref{{Package: pkgPath, Name: "child"}}
	w.failsSaying(n.register([]bind.Definition{main}).Work(w.ctx), "step a", "example.com/pay", "child child")
}

func TestStepsWithOneNameInTwoPackagesAreKeptApart(t *testing.T) {
	w := newWorld(t)
	pay := &bind.Package{Path: "example.com/pay"}
	theirs := w.step("their a")
	theirs.Name = "a"
	n := w.client()
	w.must(bind.Register(n.Engine, pay, theirs))
	n.register([]bind.Definition{flow(func(ctx saga.Context) error {
		_, _ = bind.Call[string](ctx, pay, "a")
		return do(ctx, "a", "refuse")
	})})
	w.failsSaying(bind.Register(n.Engine, pay, sequence()), "both have a workflow main")
	n.work().start().compensates(errSoldOut)
	w.expect("their a", "a", "undo a", "undo their a")
}
