package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/sagagen/internal/faultproxy"
	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// shortLease is for the tests that wait for a real lease to run out. They hold even if it also lapses by accident.
const shortLease = time.Second

func TestAWorkerThatIsAlreadyRunningTakesOverWhenALeaseRunsOut(t *testing.T) {
	w := newWorld(t)
	w.cfg.Lease = shortLease
	main := sequence("one", "x", "two")
	dead := w.mortal(main, w.keyed("one"), idempotent(w.lastWords("x")), w.keyed("two"))
	dead.start()
	w.awaitEffect("x")
	r := w.worker(main, w.keyed("one"), w.keyed("x"), w.keyed("two")).get("main", "r")
	dead.proxy.Down()
	r.completes()
	w.expect("one", "x", "two")
}

func TestAFrozenWorkerWakesToFindThatNothingItWritesLands(t *testing.T) {
	w := newWorld(t)
	main := returning(func(ctx saga.Context) (string, error) {
		out, err := call(ctx, "x")
		return out, errors.Join(err, do(ctx, "wait", "b"))
	})
	g := w.gate()
	stale := idempotent(w.step("x"))
	stale.Do = func(context.Context, bind.Input) (string, error) { g.pass(); return "stale", nil }
	frozen := w.mortal(main, stale)
	frozen.start()
	g.reached()
	frozen.proxy.Hang()
	g.open()
	frozen.beginStop()
	w.exec("DELETE FROM {schema}.workers")

	r := w.worker(main, w.keyed("x")).get("main", "r")
	before := r.waits()
	frozen.proxy.Resume()
	frozen.stop()
	equal(w, "the run after the worker woke", r.describe(), before)
	r.send("")
	r.returns("x")
	w.expect("x", "b")
}

func TestAWorkerWhoseLeaseMayHaveLapsedCancelsItsAttemptsAndBeginsNoMore(t *testing.T) {
	w := newWorld(t)
	w.cfg.Lease = shortLease
	var live atomic.Int32
	x := idempotent(w.stepDoing("x", func(ctx context.Context) error {
		live.Add(1)
		defer live.Add(-1)
		select {
		case <-ctx.Done():
		case <-w.ctx.Done():
		}
		return errHTTP500
	}))
	x.Retry.Attempts = bind.Forever
	frozen := w.mortal(sequence("x"), x)
	frozen.start()
	w.eventually("the attempt to begin", func() bool { return live.Load() == 1 })
	frozen.proxy.Hang()
	w.eventually("the attempt to be cancelled", func() bool { return live.Load() == 0 })
	w.worker(sequence("x"), w.keyed("x")).get("main", "r").completes()
	equal(w, "the frozen worker's attempts", live.Load(), 0)
}

func TestAnOutageLongerThanTheLeaseUsesUpNoAttempt(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]func(bind.Step[string]) bind.Step[string]{"readonly": readOnly, "idempotent": idempotent} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.cfg.Lease = shortLease
			began, cancelled := w.gate(), w.gate()
			x := kind(w.stepDoing("x", func(ctx context.Context) error {
				if saga.Attempt(ctx) == 1 {
					began.arrive()
					<-ctx.Done()
					cancelled.arrive()
					return ctx.Err()
				}
				return nil
			}))
			x.Retry.Attempts = 1
			n := w.mortal(sequence("x"), x)
			r := n.start()
			began.reached()
			n.proxy.Down()
			cancelled.reached()
			n.proxy.Resume()
			r.completes()
		})
	}
}

func TestAGracefulStopKeepsTheResultOfARunningAttemptAndHandsTheRunOver(t *testing.T) {
	w := newWorld(t)
	x, g := w.gated("x")
	main := sequence("a", "x", "b")
	leaving := w.worker(main, x)
	r := leaving.start()
	g.reached()
	w.worker(main, x)
	leaving.beginStop()
	g.open()
	leaving.stop()
	r.completes() // Long before the lease would run out.
	w.expect("a", "x", "b")
	equal(w, "the endings", r.endings("x"), []string{"step success"})
}

func TestRollingRestartsDisturbNoRun(t *testing.T) {
	w := newWorld(t)
	const runs = 30
	defs := []bind.Definition{flow(func(ctx saga.Context) error {
		return errors.Join(do(ctx, "a"), fanOut(ctx, 2, func(ctx saga.Context) error {
			_, err := child(ctx)
			return errors.Join(err, saga.Sleep(ctx, 10*time.Millisecond))
		}), do(ctx, "refuse"))
	}), named("child", doing("b"))}
	c := w.client()
	for i := range runs {
		c.startAs(fmt.Sprint(i), "")
	}
	want := slices.Repeat([]string{"a", "b", "b", "undo b", "undo b", "undo a"}, runs)
	n := w.client().register(defs)
	for done := 0; done < len(want); done = len(w.entries()) {
		n.work()
		w.eventually("some progress", func() bool { return len(w.entries()) > done })
		n.stop()
	}
	n.work()
	for i := range runs {
		c.get("main", fmt.Sprint(i)).compensates(errSoldOut)
	}
	w.expectInAnyOrder(want...)
}

// The workflow uses every kind of write. Each subtest cuts every nth request of the worker.
func TestBrokenConnectionsChangeNoRunsCourse(t *testing.T) {
	t.Parallel()
	for name, cut := range map[string]func(*faultproxy.Proxy, faultproxy.Match) <-chan struct{}{
		"request lost": (*faultproxy.Proxy).CutBefore, "reply lost": (*faultproxy.Proxy).CutAfter,
	} {
		for _, nth := range []int32{17, 23} {
			t.Run(fmt.Sprint(name, " every ", nth), func(t *testing.T) {
				w := newWorld(t)
				w.cfg.Lease = 20 * time.Second // A lost claim is found again within a fraction of this.
				n := w.mortal(workflow{Name: "main", Run: func(ctx saga.Context, in string) (string, error) {
					_, err := child(ctx)
					return "", errors.Join(err, do(ctx, strings.Fields(in)...))
				}}, named("child", doing("a")))
				var requests, cuts atomic.Int32
				var cutter sync.WaitGroup
				t.Cleanup(cutter.Wait)
				cutter.Go(func() {
					for w.ctx.Err() == nil {
						select {
						case <-cut(n.proxy, func([]byte) bool { return requests.Add(1)%nth == 0 }):
							cuts.Add(1)
						case <-w.ctx.Done():
						}
					}
				})
				var want []string
				for i := range 8 {
					r := n.startAs(fmt.Sprint(i), "b wait c wait refuse")
					r.send("")
					r.send("")
					r.compensates(errSoldOut)
					equal(w, "the unread signals", r.describe().Unread, nil)
					want = append(want, "a", "b", "c", "undo c", "undo b", "undo a")
				}
				w.expect(want...)
				equal(w, "whether connections were cut", cuts.Load() > 3, true)
			})
		}
	}
}

func TestAWorkerHoldsNoMoreThanMaxRuns(t *testing.T) {
	w := newWorld(t)
	w.cfg.MaxRuns = 2
	x, g := w.gated("x")
	n := w.worker(sequence("a", "x"), x)
	const runs = 6
	for i := range runs {
		n.startAs(fmt.Sprint(i), "")
	}
	w.eventually("two runs to begin", func() bool { return len(w.entries()) >= 2 })
	pending := 0
	for i := range runs {
		if n.get("main", fmt.Sprint(i)).describe().Status == engine.Pending {
			pending++
		}
	}
	equal(w, "the number of pending runs", pending, runs-2)
	g.open()
	for i := range runs {
		n.get("main", fmt.Sprint(i)).completes()
	}
}

func TestAClosedEngineSaysSo(t *testing.T) {
	w := newWorld(t)
	r := w.worker(echo).start()
	w.failsSaying(r.Work(w.ctx), "already running")
	r.waits()
	r.Close()
	_, start := r.tryStart("other", "")
	_, result := r.result()
	_, describe := r.Describe(w.ctx)
	for _, err := range []error{r.Work(w.ctx), start, result, describe, r.trySend("")} {
		w.is(err, engine.ErrClosed)
	}
}
