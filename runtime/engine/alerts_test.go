package engine_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// A pager keeps the alerts of the workers that open after it.
type pager struct {
	w      *world
	mu     sync.Mutex
	alerts []engine.Alert
}

func (w *world) pager(answer func(context.Context, engine.Alert) error) *pager {
	p := &pager{w: w}
	w.cfg.Poll = 20 * time.Millisecond
	w.cfg.OnAlert = func(ctx context.Context, a engine.Alert) error {
		p.mu.Lock()
		p.alerts = append(p.alerts, a)
		p.mu.Unlock()
		if answer == nil {
			return nil
		}
		return answer(ctx, a)
	}
	return p
}

func (p *pager) calls() []engine.Alert {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.alerts)
}

// gets waits for as many calls as are wanted, and checks them as "kind reason run step" in any order.
func (p *pager) gets(want ...string) []engine.Alert {
	p.w.t.Helper()
	p.w.eventually("the alerts", func() bool { return len(p.calls()) >= len(want) })
	var got []string
	for _, a := range p.calls() {
		got = append(got, string(a.Kind)+" "+a.Reason+" "+a.Run.ID+" "+a.Step)
	}
	equal(p.w, "the alerts", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	return p.calls()
}

func TestEachStopIsAlertedOnceAmongSeveralWorkers(t *testing.T) {
	w := newWorld(t)
	w.cfg.Shards = 2
	p := w.pager(nil)
	x, _ := w.hardToUndo("x")
	w.worker(sequence("x", "refuse"), x)
	n := w.worker(sequence("x", "refuse"), x)
	r := n.start()
	r.stops("undo_failed")
	want := []string{"stopped undo_failed r x"}
	equal(w, "the status", p.gets(want...)[0].Run.Status, engine.NeedsReview)

	r.cancel() // The history grows, and it is the same stop.
	r.act(engine.Retry)
	want = append(want, want[0])
	alerts := p.gets(want...)
	equal(w, "the ids differ", alerts[0].ID != alerts[1].ID, true)
	for i := range 4 {
		n.startAs(strconv.Itoa(i), "")
		want = append(want, "stopped undo_failed "+strconv.Itoa(i)+" x")
		p.gets(want...)
	}
}

func TestAStopIsAlertedThoughTheProcessThatSawItHadNoHookAndIsGone(t *testing.T) {
	w := newWorld(t)
	w.cfg.Hooks = []engine.Hooks{{Capture: func(_ context.Context, v map[string]string) { v["tenant"] = "acme" }}}
	n := w.worker(sequence("child"), named("child", doing("x")), w.lostReply("x"))
	n.start().stops("child_stopped")
	n.stop()
	p := w.pager(nil)
	w.worker(named("other", doing()))
	alerts := p.gets("stopped in_doubt kid x", "stopped child_stopped r child")
	equal(w, "the request values", alerts[0].Values, map[string]string{"tenant": "acme"})
}

func TestAHookThatFailsOrPanicsIsCalledAgainWithoutItsTextInTheLog(t *testing.T) {
	w := newWorld(t)
	w.cfg.Shards = 1
	var times []time.Time
	p := w.pager(func(_ context.Context, a engine.Alert) error {
		switch times = append(times, time.Now()); a.Attempt {
		case 1:
			return errors.New("pager token hunter2")
		case 2:
			panic("pager token hunter2")
		}
		return nil
	})
	n := w.worker(sequence("x"), w.lostReply("x"))
	n.start()
	w.eventually("delivery", func() bool { return w.number("SELECT count(*) FROM {schema}.alerts WHERE due IS NULL") == 1 })
	n.stop()
	alerts := p.gets(slices.Repeat([]string{"stopped in_doubt r x"}, 3)...)
	equal(w, "the id", alerts[2].ID, alerts[0].ID)
	equal(w, "backed off", times[2].Sub(times[1]) >= 4*w.cfg.Poll, true)
	equal(w, "failures and secrets in the log", [2]int{w.log.count("was not delivered"), w.log.count("hunter2")}, [2]int{2, 0})
}

func TestAnAlertOutlivesTheWorkerThatWasDeliveringIt(t *testing.T) {
	w := newWorld(t)
	w.cfg.Shards = 1
	p := w.pager(func(ctx context.Context, a engine.Alert) error {
		if a.Attempt == 1 {
			<-ctx.Done()
		}
		return ctx.Err()
	})
	w.cfg.Lease = 2 * time.Second
	n := w.mortal(sequence("x"), w.lostReply("x"))
	n.start()
	p.gets("stopped in_doubt r x")
	n.kill()
	w.worker(sequence("x"), w.lostReply("x"))
	alerts := p.gets("stopped in_doubt r x", "stopped in_doubt r x")
	equal(w, "the id", alerts[1].ID, alerts[0].ID)
}

func TestAFindingIsAlertedWhoeverFoundIt(t *testing.T) {
	w, provider := newWorld(t), &keyedProvider{}
	r := w.worker(sequence("x"), provider.step(w)).start()
	r.completes()
	provider.effects.Clear()
	f := r.reconciles(1, 0, engine.EffectMissing)[0]
	p := w.pager(nil)
	w.worker(named("other", doing()))
	equal(w, "the finding", *p.gets("finding missing r x")[0].Finding, f)
}

func TestRetryingAndOverdueRunsAreAlertedAsStuckAndWaitingOnesAreNot(t *testing.T) {
	w := newWorld(t)
	p := w.pager(nil)
	w.cfg.StuckAfter = 2 * time.Second
	x := w.stepDoing("x", func(context.Context) error { return saga.Retry(errFlaky) })
	x.Retry = bind.Retry{Attempts: bind.Forever, Backoff: 100 * time.Millisecond, MaxBackoff: 100 * time.Millisecond}
	n := w.worker(workflow{Name: "main", Run: func(ctx saga.Context, step string) (string, error) { return "", do(ctx, step) }}, x)
	n.startAs("waits", "wait").waits()
	n.startAs("retries", "x")
	p.gets("stuck retrying retries x")
	_, err := bind.Start(w.ctx, n.Engine, pkg, "unserved", "late", new(""), nil)
	w.must(err)
	p.gets("stuck retrying retries x", "stuck overdue late ")
}

func TestARunThatEveryWorkerTakesAndLeavesIsAlertedAsStuck(t *testing.T) {
	w := newWorld(t)
	main := sequence("x", "wait", "refuse")
	r := w.worker(main, w.step("x")).start()
	p := w.pager(nil)
	w.cfg.StuckAfter = time.Second
	r.redeploy(main, noUndo(w.step("x")))
	if got := p.gets("stuck overdue r ")[0].Run.Unserved; got == "" {
		t.Error("the alert does not say that the run is unserved")
	}
}
