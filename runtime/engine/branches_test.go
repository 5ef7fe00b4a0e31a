package engine_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

func TestBranchesOverlapAndReplayInTheOrderTheyFinished(t *testing.T) {
	w := newWorld(t)
	x, gx := w.gated("x")
	y, gy := w.gated("y")
	main := returning(func(ctx saga.Context) (string, error) {
		var order []string
		var futures []*saga.Future[string]
		for _, step := range []string{"x", "y"} {
			futures = append(futures, saga.Go(ctx, func(ctx saga.Context) (string, error) {
				defer func() { order = append(order, step) }()
				return call(ctx, step)
			}))
		}
		err := do(ctx, "wait")
		first, firstErr := saga.First(ctx, futures...)
		return fmt.Sprint(order, first), errors.Join(err, firstErr)
	})
	old := w.worker(main, x, y)
	r := old.start()
	gx.reached()
	gy.reached()
	gy.open()
	r.attemptEnded("y", "success")
	gx.open()
	r.attemptEnded("x", "success")
	old.stop()
	w.worker(main, x, y)
	r.send("")
	r.returns("[y x] 1")
	w.expect("y", "x")
}

func TestAStepThatLosesARaceIsAwaitedAndUndone(t *testing.T) {
	w := newWorld(t)
	x, g := w.gated("x")
	r := w.worker(returning(func(ctx saga.Context) (string, error) {
		first, err := saga.First(ctx, branch(ctx, "x", "b"), branch(ctx, "a", "wait"))
		return strconv.Itoa(first), err
	}), x).start()
	g.reached()
	r.waits()
	r.send("")
	r.until("the signal to be taken", func(d engine.Run) bool { return slices.Equal(d.Current, []string{"step x"}) })
	g.open()
	r.returns("1")
	w.expect("a", "x", "undo x")
}

func TestAFailedBranchInterruptsOneThatWaitsForEver(t *testing.T) {
	w := newWorld(t)
	slow, g := w.slowToUndo("slow")
	x, fail := w.gated("x")
	r := w.worker(flow(func(ctx saga.Context) error {
		_ = saga.Scope(ctx, func(ctx saga.Context) error {
			branch(ctx, "slow", "wait", "b")
			_, err := branch(ctx, "x", "refuse").Get(ctx)
			return err
		})
		return errGiveUp
	}), slow, x).start()
	r.waits()
	fail.open()
	g.reached()
	r.send("too late for the branch")
	g.open()
	r.compensates(errGiveUp)
	w.expect("slow", "x", "undo x", "undo slow")
	equal(w, "the number of unread signals", len(r.describe().Unread), 1)
}

func TestAFailedBranchIsUndoneBeforeGetReturns(t *testing.T) {
	w := newWorld(t)
	w.worker(flow(func(ctx saga.Context) error {
		if _, err := branch(ctx, "a", "refuse").Get(ctx); !errors.Is(err, errSoldOut) {
			return errGiveUp
		}
		return do(ctx, "b")
	})).start().completes()
	w.expect("a", "undo a", "b")
}

func TestCancellingAFutureUndoesItOnce(t *testing.T) {
	t.Parallel()
	for name, steps := range map[string][]string{"waiting": {"a", "b", "child"}, "finished": {"a", "b"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			r := w.worker(flow(func(ctx saga.Context) error {
				f := branch(ctx, steps...)
				if err := errors.Join(do(ctx, "wait"), f.Cancel(ctx), f.Cancel(ctx)); err != nil {
					return err
				}
				_, err := f.Get(ctx)
				return errors.Join(err, do(ctx, "c"))
			}), named("child", doing("wait"))).start()
			r.attemptEnded("b", "success")
			r.send("")
			r.compensates(saga.ErrCanceled)
			w.expect("a", "b", "undo b", "undo a", "c", "undo c")
		})
	}
}

func TestFirstCancelsNothing(t *testing.T) {
	w := newWorld(t)
	r := w.worker(returning(func(ctx saga.Context) (string, error) {
		slow, failing := branch(ctx, "wait", "a"), saga.Go(ctx, func(ctx saga.Context) (int, error) { return 0, do(ctx, "refuse") })
		if first, err := saga.First[saga.Waiter](ctx, slow, failing); first != 1 || err != nil {
			return "", errGiveUp
		}
		return slow.Get(ctx)
	})).start()
	r.until("the second branch to fail", func(d engine.Run) bool { return len(d.Operations) > 1 && d.Operations[1].State == "failed" })
	r.send("")
	r.returns("wait a")
	w.expect("a")
}

func TestABranchInDoubtKeepsTheWholeRunFromBeingUndone(t *testing.T) {
	w := newWorld(t)
	r := w.worker(flow(func(ctx saga.Context) error {
		_ = do(ctx, "a")
		branch(ctx, "x")
		return do(ctx, "refuse")
	}), w.lostReply("x")).start()
	r.stops("in_doubt")
	w.expect("a", "x")
	r.confirm(`"x"`)
	r.compensates(errSoldOut)
	w.expect("a", "x", "undo x", "undo a")
}

func TestEveryEffectOfAWideFanOutIsUndoneOnce(t *testing.T) {
	w := newWorld(t)
	const width = 200
	w.worker(flow(func(ctx saga.Context) error { return errors.Join(fanOut(ctx, width, doing("a")), errGiveUp) })).start().compensates(errGiveUp)
	w.expect(slices.Concat(slices.Repeat([]string{"a"}, width), slices.Repeat([]string{"undo a"}, width))...)
}

// fanOut runs body in many branches, and waits for them all.
func fanOut(ctx saga.Context, width int, body func(saga.Context) error) (err error) {
	futures := make([]*saga.Future[string], width)
	for i := range futures {
		futures[i] = saga.Go(ctx, func(ctx saga.Context) (string, error) { return "", body(ctx) })
	}
	for _, f := range futures {
		_, failed := f.Get(ctx)
		err = errors.Join(err, failed)
	}
	return err
}

func TestAContextUsedInAnotherBranchStopsTheRun(t *testing.T) {
	w := newWorld(t)
	r := w.worker(returning(func(outer saga.Context) (string, error) {
		return saga.Go(outer, func(saga.Context) (string, error) { return call(outer, "a") }).Get(outer)
	})).start()
	if text := r.stops("panic").Text; !strings.Contains(text, "outside its branch") {
		t.Errorf("the stop says %q", text)
	}
	w.expect()
}
