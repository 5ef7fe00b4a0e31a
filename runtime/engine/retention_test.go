package engine_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// byInput is a workflow that does the step that its input names.
var byInput = workflow{Name: "main", Run: func(ctx saga.Context, step string) (string, error) { return "", do(ctx, step) }}

// retain makes the workers that open next delete what has ended.
func (w *world) retain() { w.cfg.Retention, w.cfg.Poll = time.Millisecond, 20*time.Millisecond }

// wholePass waits until a pass that began after the call has ended.
func (w *world) wholePass() {
	w.t.Helper()
	for range 2 {
		after := strconv.Itoa(w.number("SELECT (extract(epoch FROM now()) * 1e6)::bigint"))
		w.eventually("a pass of retention", func() bool {
			return w.number("SELECT count(*) FROM {schema}.passes WHERE extract(epoch FROM ended_at) * 1e6 > "+after) > 0
		})
	}
}

func (r *run) gone() bool {
	_, err := r.Engine.Describe(r.w.ctx, r.workflow, r.ID())
	return errors.Is(err, engine.ErrNotFound)
}

func TestRetentionDeletesEveryRowAndTheIDStartsAfresh(t *testing.T) {
	w, p := newWorld(t), &keyedProvider{}
	w.cfg.Shards = 1
	pager := w.pager(nil)
	r := w.worker(sequence("x", "wait"), p.step(w)).start()
	r.send("", engine.SignalKey("once"))
	r.completes()
	key := operation(r.describe(), "x").Key
	p.effects.Clear()
	f := r.reconciles(1, 0, engine.EffectMissing)[0]
	pager.gets("finding missing r x")

	w.retain()
	n := w.worker(sequence("x", "wait"), p.step(w))
	w.wholePass()
	equal(w, "a run with an open finding is gone", r.gone(), false)
	w.must(r.CloseFinding(w.ctx, f.ID, "ann", "rebooked"))
	w.eventually("the run to go", r.gone)
	for _, table := range []string{"runs", "ended", "history", "inbox", "findings", "alerts"} {
		equal(w, "the rows of "+table, w.number("SELECT count(*) FROM {schema}."+table), 0)
	}
	n.stop()

	again := r.startAs("r", "another input")
	equal(w, "the key is fresh", operation(again.waits(), "x").Key != key, true)
	again.send("", engine.SignalKey("once"))
	again.completes()
}

func TestRetentionGoesByEndTimeAndKeepsLiveAndStoppedRuns(t *testing.T) {
	w := newWorld(t)
	w.cfg.Shards = 1
	n := w.worker(byInput, w.lostReply("x"))
	live, stopped, recent, old := n.startAs("live", "wait"), n.startAs("stopped", "x"), n.startAs("recent", "a"), n.startAs("old", "refuse")
	stopped.stops("in_doubt")
	recent.completes()
	old.compensates()
	// It began as long ago as the others, and only its end is recent.
	w.exec("UPDATE {schema}.ended SET ended_at = now() + interval '1 hour' WHERE status = 'completed'")
	w.retain()
	w.worker(byInput, w.lostReply("x"))
	w.wholePass()
	equal(w, "what is gone", []bool{live.gone(), stopped.gone(), recent.gone(), old.gone()}, []bool{false, false, false, true})
}

func TestRetentionKeepsAChildUntilItsParentEnds(t *testing.T) {
	w := newWorld(t)
	w.retain()
	r := w.worker(flow(func(ctx saga.Context) error {
		_, err := child(ctx, saga.ChildID("detached"), saga.Detached())
		return errors.Join(err, do(ctx, "child", "wait"))
	}), named("child", doing("a"))).start()
	r.waits()
	kid, detached := r.get("child", "kid"), r.get("child", "detached")
	kid.completes()
	detached.completes()
	w.wholePass()
	equal(w, "a child is gone", kid.gone() || detached.gone(), false)
	r.send("")
	w.eventually("all to go", func() bool { return r.gone() && kid.gone() && detached.gone() })
}

func TestRetentionTakesTheChildrenOfAParentsEarlierHistories(t *testing.T) {
	w := newWorld(t)
	w.retain()
	r := w.worker(workflow{Name: "main", Run: func(ctx saga.Context, again string) (string, error) {
		if again != "" {
			return "", do(ctx, "wait", "refuse")
		}
		if err := do(ctx, "child"); err != nil {
			return "", err
		}
		return bind.Continue[string](ctx, "main", new("again"))
	}}, named("child", doing("a"))).start()
	r.waits()
	w.eventually("the child to go", r.get("child", "kid").gone)
	r.send("")
	w.awaitEffect("undo a")
}

func TestRetentionWaitsForAnAlertToBeDelivered(t *testing.T) {
	w := newWorld(t)
	w.retain()
	g := w.gate()
	w.pager(func(context.Context, engine.Alert) error { g.pass(); return nil })
	r := w.worker(sequence("x"), w.lostReply("x")).start()
	g.reached()
	r.act(engine.Terminate)
	w.wholePass()
	equal(w, "the run is gone", r.gone(), false)
	g.open()
	w.eventually("the run to go", r.gone)
}

func TestRetentionPassesOverARunThatIsGettingAFinding(t *testing.T) {
	w := newWorld(t)
	w.cfg.Shards = 1
	r := w.worker(sequence("a")).start()
	r.completes()
	tx := w.begin()
	_, err := tx.Exec(w.ctx, w.sql("SELECT FROM {schema}.runs FOR SHARE"))
	w.must(err)
	w.retain()
	w.worker(sequence("a"))
	w.wholePass()
	equal(w, "the run is gone", r.gone(), false)
	w.must(tx.Rollback(w.ctx))
	w.eventually("the run to go", r.gone)
}

func TestSeveralWorkersClearManyBatchesOnEveryShard(t *testing.T) {
	w := newWorld(t)
	w.cfg.Shards = 2
	n := w.worker(sequence())
	for i := range 500 {
		n.startAs(strconv.Itoa(i), "")
	}
	w.retain()
	w.worker(sequence())
	w.worker(sequence())
	w.eventually("all to go", func() bool {
		return w.number("SELECT (SELECT count(*) FROM {schema}.history) + (SELECT count(*) FROM "+w.cfg.Schema+"_1.history)") == 0
	})
	equal(w, "the interruptions", w.log.count("interrupted"), 0)
}
