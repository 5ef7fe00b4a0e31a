package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

func TestCallersWhoStartOneIDAtOnceShareOneRun(t *testing.T) {
	w := newWorld(t)
	nodes := []*node{w.worker(callX, w.step("x")), w.worker(callX, w.step("x")), w.client()}
	const ids = 5
	w.together(100, func(i int) error {
		for id := range ids {
			// The second start comes just as the run finishes.
			for range 2 {
				r, err := nodes[i%len(nodes)].tryStart(fmt.Sprint(id), "")
				if err != nil {
					return err
				}
				if out, err := r.result(); out != "x" {
					return fmt.Errorf("the result is %q: %w", out, err)
				}
			}
		}
		return nil
	})
	w.expect(slices.Repeat([]string{"a", "x"}, ids)...)
}

func TestAResultNeedsNoPollWheneverItIsAskedFor(t *testing.T) {
	w := newWorld(t)
	w.cfg.Poll = time.Hour
	w.worker(sequence("a"))
	caller := w.client()
	for i := range 10 {
		caller.startAs(fmt.Sprint("at once ", i), "").completes()
		late := caller.startAs(fmt.Sprint("late ", i), "")
		late.until("it has ended", func(d engine.Run) bool { return d.Status == engine.Completed })
		late.completes()
		caller.startAs(fmt.Sprint("late ", i), "").completes()
	}
}

func TestStartingAnIDWithAnotherInputIsAConflict(t *testing.T) {
	w := newWorld(t)
	r := w.worker(sequence("a", "wait")).startAs("r", "one")
	conflicts := func() {
		_, err := r.tryStart("r", "two")
		w.is(err, engine.ErrConflict)
		_, err = r.tryStart("r", "two", engine.InTx(w.begin()))
		w.is(err, engine.ErrConflict)
	}
	conflicts()
	r.send("")
	r.completes()
	conflicts()
	r.startAs("r", "one").completes()
	w.expect("a")
}

func TestEveryCallOnAnUnknownIDGivesErrNotFound(t *testing.T) {
	w := newWorld(t)
	n := w.client()
	n.start()
	for _, r := range []*run{n.get("main", "nobody"), n.get("other", "r"), n.get("main", "nul\x00"), n.get("main", "")} {
		_, result := r.result()
		_, describe := r.Describe(w.ctx)
		_, state := bind.ReadState[string](w.ctx, r.Run, "Progress")
		for _, err := range []error{result, describe, state, r.trySend(""), r.trySend("", engine.InTx(w.begin())), r.Cancel(w.ctx, "")} {
			w.is(err, engine.ErrNotFound)
		}
	}
}

func TestAStartOrSignalInATransactionHappensOnlyIfItCommits(t *testing.T) {
	w := newWorld(t)
	n := w.worker(echo)
	tx := w.begin()
	r := n.start(engine.InTx(tx))
	w.must(tx.Rollback(w.ctx))
	_, err := r.result()
	w.is(err, engine.ErrNotFound)

	tx = w.begin()
	n.start(engine.InTx(tx))
	n.start(engine.InTx(tx))
	w.must(tx.Commit(w.ctx))
	r.waits()

	tx = w.begin()
	r.send("rolled back", engine.InTx(tx), engine.SignalKey("k"))
	w.must(tx.Rollback(w.ctx))
	tx = w.begin()
	r.send("committed", engine.InTx(tx), engine.SignalKey("k"))
	w.must(tx.Commit(w.ctx))
	r.returns("committed")
}

func TestOpenTransactionsDoNotDelayOtherRuns(t *testing.T) {
	w := newWorld(t)
	x, g := w.gated("x")
	n := w.worker(workflow{Name: "main", Run: func(ctx saga.Context, in string) (string, error) { return "", do(ctx, strings.Fields(in)...) }}, x)
	parked, busy := n.startAs("parked", "wait"), n.startAs("busy", "x wait")
	parked.waits()
	g.reached()

	tx := w.begin()
	parked.send("", engine.InTx(tx))
	busy.send("", engine.InTx(tx))
	n.startAs("new", "a", engine.InTx(tx))
	// These three now wait for the transaction, in the same group commits as the other runs.
	g.open()
	blocked := make(chan error, 2)
	go func() { _, err := n.tryStart("new", "a"); blocked <- err }()
	go func() { blocked <- parked.Send(w.ctx, "Other", new(""), nil) }()

	w.together(20, func(i int) error {
		r, err := n.tryStart(fmt.Sprint(i), "b")
		if err == nil {
			_, err = r.result()
		}
		return err
	})
	equal(w, "whether the uncommitted run began", w.has("a"), false)
	w.must(tx.Rollback(w.ctx))
	w.must(<-blocked)
	w.must(<-blocked)
	n.get("main", "new").completes()
	busy.waits()
	parked.waits()
}

func TestResultEndsWithItsContextAndTheRunGoesOn(t *testing.T) {
	w := newWorld(t)
	r := w.worker(echo).start()
	ctx, cancel := context.WithCancel(w.ctx)
	cancel()
	_, err := bind.Wait[string](ctx, r.Run)
	w.is(err, context.Canceled)
	r.send("still here")
	r.returns("still here")
}

func TestIDsAreExactUpToTheLimitAndRefusedPastIt(t *testing.T) {
	w := newWorld(t)
	n := w.worker(returning(func(ctx saga.Context) (string, error) {
		_, err := child(ctx)
		return saga.RunID(ctx), err
	}), named("child", doing()))
	for _, id := range []string{strings.Repeat("🚀", 256), "r", "R", "r ", `'"; --\{,}`, "NULL"} {
		n.startAs(id, "").returns(id)
	}
	for id, why := range map[string]string{"": "empty", strings.Repeat("x", 1025): "the limit is 1024", "a\x00": "NUL", "\xff": "UTF-8"} {
		_, err := n.tryStart(id, "")
		w.failsSaying(err, "the id", why)
		w.failsSaying(n.get("main", "r").trySend("", engine.SignalKey(id)), "key", why)
	}
}

func TestLargeValuesPassAndThosePastTheLimitAreRefused(t *testing.T) {
	w := newWorld(t)
	large, tooLarge := strings.Repeat("x", 4<<20), strings.Repeat("x", 16<<20)
	n := w.worker(workflow{Name: "main", Run: func(ctx saga.Context, in string) (string, error) {
		if in == "" {
			return call(ctx, "a", &tooLarge)
		}
		return in, nil
	}})
	n.startAs("large", large)
	if out, err := w.client().get("main", "large").result(); out != large {
		t.Errorf("the result has %d bytes: %v", len(out), err)
	}
	_, err := n.tryStart("r", tooLarge)
	w.failsSaying(err, "input", "the limit is 16777216")
	_, err = n.start().ends(engine.Compensated)
	w.failsSaying(err, "argument 1 of step a", "the limit is")
	w.expect()
}
