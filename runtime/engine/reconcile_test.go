package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// A keyedProvider holds effects by their step's key, and its step is "x".
type keyedProvider struct {
	effects sync.Map
	asked   atomic.Int64
}

func (p *keyedProvider) step(w *world) bind.Step[string] {
	s := w.stepDoing("x", func(ctx context.Context) error { p.effects.Store(saga.Key(ctx), true); return nil })
	s.Compensation = undoDoing(func(ctx context.Context) error { p.effects.Delete(saga.StepKey(ctx)); return nil })
	s.Probe = probeDoing(func(ctx context.Context) (bool, error) {
		p.asked.Add(1)
		_, found := p.effects.Load(saga.StepKey(ctx))
		return found, nil
	})
	return s
}

func (p *keyedProvider) revive(r *run) { p.effects.Store(operation(r.describe(), "x").Key, true) }

// reconciles checks what reconciling the run reports, and returns its findings.
func (r *run) reconciles(checked, unsettled int, kinds ...engine.FindingKind) []engine.Finding {
	r.w.t.Helper()
	got, err := r.Reconcile(r.w.ctx, r.workflow, r.ID())
	r.w.must(err)
	var found []engine.FindingKind
	for _, f := range got.Findings {
		found = append(found, f.Kind)
	}
	equal(r.w, "checked, unsettled and found", fmt.Sprint(got.Checked, got.Unsettled, found), fmt.Sprint(checked, unsettled, kinds))
	return got.Findings
}

func (n *node) findings(filter engine.FindingFilter) []engine.Finding {
	n.w.t.Helper()
	findings, err := n.Findings(n.w.ctx, filter)
	n.w.must(err)
	return findings
}

func TestAMissingEffectIsFoundOnceAndStaysClosed(t *testing.T) {
	w, p := newWorld(t), &keyedProvider{}
	r := w.worker(sequence("a", "x"), p.step(w)).start()
	r.completes()
	r.reconciles(1, 0)
	before := r.describe()
	p.effects.Clear()
	f := r.reconciles(1, 0, engine.EffectMissing)[0]
	equal(w, "the finding, found again", r.reconciles(1, 0, engine.EffectMissing)[0], f)
	equal(w, "the run's findings", w.client().findings(engine.FindingFilter{Workflow: "main", RunID: "r"}), []engine.Finding{f})
	w.says(f.Text, "step x", operation(before, "x").Key)
	equal(w, "the operations", r.describe().Operations, before.Operations)
	w.expect("a")

	w.is(r.CloseFinding(w.ctx, f.ID, "ann", " "), engine.ErrRefused)
	w.is(r.CloseFinding(w.ctx, f.ID, "ann", "a\x00"), engine.ErrRefused)
	w.is(r.CloseFinding(w.ctx, f.Key, "ann", "rebooked"), engine.ErrNotFound)
	w.is(r.CloseFinding(w.ctx, "seven", "ann", "rebooked"), engine.ErrNotFound)
	w.must(r.CloseFinding(w.ctx, f.ID, "ann", "rebooked"))
	w.is(r.CloseFinding(w.ctx, f.ID, "bob", "me too"), engine.ErrRefused)
	r.reconciles(1, 0)
	equal(w, "the open findings", r.findings(engine.FindingFilter{}), nil)
	closed := r.findings(engine.FindingFilter{Closed: true})[0]
	equal(w, "the audit", fmt.Sprint(closed.Open(), closed.Actor, closed.Reason), fmt.Sprint(false, "ann", "rebooked"))

	_, err := r.Reconcile(w.ctx, "main", "nobody")
	w.is(err, engine.ErrNotFound)
	_, err = r.Findings(w.ctx, engine.FindingFilter{RunID: "r"})
	w.is(err, engine.ErrBadFilter)
}

func TestAnUndoneEffectThatStandsIsAFinding(t *testing.T) {
	w, p := newWorld(t), &keyedProvider{}
	r := w.worker(sequence("x", "refuse"), p.step(w)).start()
	r.compensates()
	r.reconciles(1, 0)
	p.revive(r)
	r.reconciles(1, 0, engine.EffectStands)
}

func TestAStepSettledAsNotHavingHappenedThatLandsIsAFinding(t *testing.T) {
	w, p := newWorld(t), &keyedProvider{}
	x := p.step(w)
	x.Do = func(context.Context, bind.Input) (string, error) { return "", errHTTP500 }
	r := w.worker(sequence("x"), x).start()
	r.compensates()
	r.reconciles(1, 0)
	p.revive(r)
	r.reconciles(1, 0, engine.EffectLanded)
}

func TestStepsThatAreRunningBeingUndoneOrSkippedAreNotJudged(t *testing.T) {
	w, p := newWorld(t), &keyedProvider{}
	x, doing := w.gated("x")
	undoing := w.gate()
	x.Probe, x.Compensation = p.step(w).Probe, undoDoing(func(context.Context) error { undoing.pass(); return errOutage })
	r := w.worker(sequence("x", "refuse"), x).start()
	for _, g := range []*gate{doing, undoing} {
		g.reached()
		r.reconciles(0, 1)
		g.open()
	}
	r.stops("undo_failed")
	r.reconciles(0, 1)
	r.act(engine.Skip)
	r.compensates()
	r.reconciles(0, 1)
	equal(w, "the probes asked", p.asked.Load(), 0)
}

func TestAStepLeftInDoubtIsNotJudged(t *testing.T) {
	w := newWorld(t)
	x := noUndo(w.lostReply("x"))
	x.Probe = probeDoing(func(context.Context) (bool, error) { return false, errFlaky })
	r := w.worker(sequence("x"), x).start()
	r.compensates(saga.ErrUnknownOutcome)
	r.reconciles(0, 1)
}

func TestAnUndoDuringTheProbeIsNoFinding(t *testing.T) {
	w, p := newWorld(t), &keyedProvider{}
	x := p.step(w)
	var r *run
	x.Probe = probeDoing(func(ctx context.Context) (bool, error) {
		err := r.trySend("")
		_, _ = r.result()
		return false, err
	})
	r = w.worker(sequence("x", "wait", "refuse"), x).start()
	r.waits()
	r.reconciles(0, 1)
}

func TestADisagreementCountsOnlyAfterTheSettleTime(t *testing.T) {
	w, p := newWorld(t), &keyedProvider{}
	x, y := p.step(w), p.step(w)
	x.Settle, y.Name, y.Settle = time.Hour, "y", 500*time.Millisecond
	r := w.worker(sequence("x", "y"), x, y).start()
	r.completes()
	p.effects.Clear()
	f := r.reconciles(1, 1, engine.EffectMissing)[0]
	equal(w, "the step", f.Step, "y")
	equal(w, "found after the settle time", f.FoundAt.Sub(operation(r.describe(), "y").SettledAt) >= y.Settle, true)
}

func TestAProbeThatFailsProvesNothingAndHidesNothing(t *testing.T) {
	w, p := newWorld(t), &keyedProvider{}
	y, z := w.step("y"), w.step("z")
	y.Probe = probeDoing(func(context.Context) (bool, error) { return false, errFlaky })
	z.Probe = probeDoing(func(context.Context) (bool, error) { panic("no client") })
	r := w.worker(sequence("y", "z", "x"), y, z, p.step(w)).start()
	r.completes()
	p.effects.Clear()
	got, err := r.Reconcile(w.ctx, "main", "r")
	w.is(err, errFlaky)
	w.says(err.Error(), "no client")
	equal(w, "checked and found", [2]int{got.Checked, len(got.Findings)}, [2]int{1, 1})

	_, err = w.client().Reconcile(w.ctx, "main", "r")
	w.failsSaying(err, "the probe of step x is not registered")
}

func TestAStepThatPassedToAParentIsTheParentsToCheck(t *testing.T) {
	w, p := newWorld(t), &keyedProvider{}
	r := w.worker(sequence("child", "wait", "refuse"), named("child", doing("x", "wait")), p.step(w)).start()
	kid := r.kid()
	kid.waits()
	p.effects.Clear()
	w.must(r.CloseFinding(w.ctx, kid.reconciles(1, 0, engine.EffectMissing)[0].ID, "ann", "known"))
	kid.send("")
	r.waits()
	r.reconciles(1, 0) // The closed finding does not come back.
	r.send("")
	r.compensates()
	kid.reconciles(0, 1)
	r.reconciles(1, 0)
	p.revive(kid)
	equal(w, "the key", r.reconciles(1, 0, engine.EffectStands)[0].Key, operation(kid.describe(), "x").Key)
}

func TestTheChildOfATerminatedParentChecksItsOwnSteps(t *testing.T) {
	w, p := newWorld(t), &keyedProvider{}
	r := w.worker(sequence("child"), named("child", func(ctx saga.Context) error { return do(saga.Shield(ctx), "x", "wait") }), p.step(w)).start()
	kid := r.kid()
	kid.waits()
	r.act(engine.Terminate)
	r.until("its end", func(d engine.Run) bool { return !d.EndedAt.IsZero() })
	kid.send("")
	kid.completes()
	p.effects.Clear()
	kid.reconciles(1, 0, engine.EffectMissing)
}

func TestReconciliationFollowsStepsThroughLaterHistories(t *testing.T) {
	w, p := newWorld(t), &keyedProvider{}
	main := workflow{Name: "main", Run: func(ctx saga.Context, again string) (string, error) {
		if again != "" {
			return "", do(ctx, "refuse")
		}
		err := do(ctx, "x")
		saga.Commit(ctx)
		if err = errors.Join(err, do(ctx, "x")); err != nil {
			return "", err
		}
		return bind.Continue[string](ctx, "main", new("again"))
	}}
	r := w.worker(main, p.step(w)).start()
	r.compensates()
	r.reconciles(2, 0)
	p.effects.Clear()
	p.revive(r)
	r.reconciles(2, 0, engine.EffectMissing, engine.EffectStands)
}

// probing returns a workflow of the step x that says so, as generated code does.
func probing() workflow {
	main := sequence("x")
	main.Steps = []bind.Ref{{Package: pkgPath, Name: "x"}}
	return main
}

func TestThePeriodicJobChecksEachRecentRunOnceAtItsRate(t *testing.T) {
	w, p := newWorld(t), &keyedProvider{}
	w.cfg.Shards = 1
	first := w.worker(probing(), p.step(w))
	const runs, rate = 6, 50
	for i := range runs + 1 {
		first.startAs(strconv.Itoa(i), "").completes()
	}
	first.stop()
	w.exec("UPDATE {schema}.ended SET ended_at = now() - interval '25 hours' WHERE uid = (SELECT uid FROM {schema}.runs WHERE id = '0')")
	p.effects.Clear()
	w.cfg.Reconcile = engine.ReconcileConfig{Every: time.Hour, Rate: rate}
	began := time.Now()
	workers := []*node{w.worker(probing(), p.step(w)), w.worker(probing(), p.step(w))}
	w.eventually("the pass to end", func() bool { return w.number("SELECT count(ended_at) FROM {schema}.passes") == 1 })
	for _, n := range workers {
		n.stop()
	}
	equal(w, "the probes asked", p.asked.Load(), runs)
	found := first.findings(engine.FindingFilter{})
	equal(w, "the findings", len(found), runs)
	equal(w, "paced", found[0].FoundAt.Sub(began) >= (runs-1)*time.Second/rate, true)
}

func TestAnotherWorkerGoesOnWithAPassOverAllShards(t *testing.T) {
	w, p := newWorld(t), &keyedProvider{}
	w.cfg.Shards = 3
	n := w.worker(probing(), p.step(w))
	const runs = 9
	for i := range runs {
		n.startAs(strconv.Itoa(i), "").completes()
	}
	n.stop()
	p.effects.Clear()
	w.cfg.Reconcile = engine.ReconcileConfig{Every: time.Hour, Rate: 1000}
	x, third := p.step(w), make(chan struct{})
	x.Probe = probeDoing(func(ctx context.Context) (bool, error) {
		if p.asked.Add(1) == 3 {
			close(third)
			<-ctx.Done()
		}
		return false, ctx.Err()
	})
	n = w.worker(probing(), x)
	w.await("the third probe", third)
	n.stop()
	w.worker(probing(), x)
	w.eventually("every finding", func() bool { return len(n.findings(engine.FindingFilter{})) == runs })
	equal(w, "the probes asked", p.asked.Load(), runs+1)

	var paged []engine.Finding
	for page := n.findings(engine.FindingFilter{Limit: 2}); len(page) > 0; {
		paged = append(paged, page...)
		page = n.findings(engine.FindingFilter{Workflow: "main", Limit: 2, After: page[len(page)-1].ID})
	}
	equal(w, "the pages", paged, n.findings(engine.FindingFilter{}))
	equal(w, "another workflow's findings", n.findings(engine.FindingFilter{Workflow: "child"}), nil)
}
