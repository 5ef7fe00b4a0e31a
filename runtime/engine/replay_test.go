package engine_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// redeploy stops the run's worker while it waits for a signal, starts one with other definitions, and sends the signal.
func (r *run) redeploy(defs ...bind.Definition) *run {
	r.w.t.Helper()
	r.waits()
	r.stop()
	next := r.w.worker(defs...).get(r.workflow, r.ID())
	next.send("")
	return next
}

func TestNowAndRecordGiveTheSameValuesOnReplay(t *testing.T) {
	w := newWorld(t)
	main := returning(func(ctx saga.Context) (string, error) {
		began := saga.Now(ctx)
		_ = saga.Sleep(ctx, 70*time.Millisecond)
		if saga.Now(ctx).Sub(began) < 70*time.Millisecond {
			return "", errGiveUp
		}
		values := fmt.Sprint(began, saga.Record(ctx, func() string { w.note("computed"); return rand.Text() }))
		bind.SetState(ctx, "Values", &values)
		return values, do(ctx, "wait")
	})
	r := w.worker(main).start()
	live, err := strconv.Unquote(string(r.waits().States["Values"]))
	w.must(err)
	r.redeploy(main).returns(live)
	w.expect("computed")
}

func TestTheLoggerIsSilentOnReplay(t *testing.T) {
	w := newWorld(t)
	steps := []string{"a", "wait", "b", "child", "c"}
	main := flow(func(ctx saga.Context) error {
		defer saga.Logger(ctx).Info("deferred")
		for _, step := range steps {
			saga.Logger(ctx).Info("before", "step", step)
			_ = do(ctx, step)
		}
		return nil
	})
	kid := named("child", func(ctx saga.Context) error { return saga.Sleep(ctx, 100*time.Millisecond) })
	r := w.worker(main, kid).start().redeploy(main, kid)
	r.completes()
	r.stop()
	for _, step := range steps {
		equal(w, "the number of records before "+step, w.log.count("msg=before workflow=main run=r step="+step+"\n"), 1)
	}
	equal(w, "the number of deferred records", w.log.count("msg=deferred"), 1)
}

func TestUnloadingIsInvisibleToDeferAndRecover(t *testing.T) {
	w := newWorld(t)
	body := func(ctx saga.Context) error {
		defer func() {
			if p := recover(); p != nil {
				w.note("recovered")
			}
		}()
		defer func() { _ = do(ctx, "b") }()
		return do(ctx, "a", "wait")
	}
	main := flow(func(ctx saga.Context) error {
		defer func() { _ = do(ctx, "c") }()
		return fanOut(ctx, 1, func(ctx saga.Context) error { return saga.Scope(ctx, body) })
	})
	r := w.worker(main).start()
	r.waits()
	r.stop()
	w.expect("a")
	r.redeploy(main).completes()
	w.expect("a", "b", "c")
}

func TestAWaitingRunHoldsNoGoroutine(t *testing.T) {
	w := newQuietWorld(t)
	waits := map[string]func(saga.Context) error{
		"signal Go":   doing("wait"),
		"sleep":       func(ctx saga.Context) error { return saga.Sleep(ctx, time.Hour) },
		"step later":  doing("later"),
		"child child": doing("child"),
		"escalate":    func(ctx saga.Context) error { return saga.Escalate(ctx, "look") },
	}
	n := w.worker(flow(func(ctx saga.Context) error { return fanOut(ctx, 2, waits[saga.RunID(ctx)]) }), named("child", doing("wait")),
		w.stepDoing("later", func(context.Context) error { return saga.RetryAfter(errFlaky, time.Hour) }))
	for current := range waits {
		n.startAs(current, "").at(current)
	}
	w.eventually("the runs' goroutines to end", func() bool {
		var stacks bytes.Buffer
		w.must(pprof.Lookup("goroutine").WriteTo(&stacks, 1))
		return !strings.Contains(stacks.String(), "internal/exec.") && !strings.Contains(stacks.String(), "worker.(*session)")
	})
}

func TestAPanicInWorkflowCodeStopsOnlyItsRunAndARetryAfterTheFixCarriesOn(t *testing.T) {
	t.Parallel()
	for name, within := range map[string]func(saga.Context, func(saga.Context) error) error{
		"body":   func(ctx saga.Context, f func(saga.Context) error) error { return f(ctx) },
		"scope":  saga.Scope,
		"branch": func(ctx saga.Context, f func(saga.Context) error) error { return fanOut(ctx, 1, f) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			build := func(buggy bool) workflow {
				return flow(func(ctx saga.Context) error {
					return within(ctx, func(ctx saga.Context) error {
						if saga.RunID(ctx) == "other" {
							return nil
						}
						if _ = do(ctx, "a"); buggy {
							panic("boom")
						}
						return do(ctx, "b")
					})
				})
			}
			old := w.worker(build(true))
			r := old.start()
			w.says(r.stops("panic").Text, "boom", "replay_test.go")
			old.startAs("other", "").completes()
			r.act(engine.Retry)
			r.stops("panic")
			old.stop()
			w.worker(build(false))
			r.act(engine.Retry)
			r.completes()
			w.expect("a", "b")
		})
	}
}

func TestARetryAfterAPanicCarriesOnThoughTheWorkflowDefersAStep(t *testing.T) {
	w := newWorld(t)
	build := func(buggy bool) workflow {
		return flow(func(ctx saga.Context) error {
			defer func() { _ = do(ctx, "c") }()
			if _ = do(ctx, "a"); buggy {
				panic("boom")
			}
			return do(ctx, "b")
		})
	}
	r := w.worker(build(true)).start()
	r.stops("panic")
	r.stop()
	w.worker(build(false))
	r.act(engine.Retry)
	r.completes()
	w.expect("a", "b", "c")
}

func TestCodeThatDisagreesWithTheHistoryStopsTheRunBeforeAnyEffect(t *testing.T) {
	t.Parallel()
	right := sequence("a", "b", "wait", "d")
	for name, c := range map[string]struct {
		wrong workflow
		asked string
	}{
		"another step":    {sequence("a", "c", "wait", "d"), "step c"},
		"a step removed":  {sequence("a", "wait", "d"), "signal Go"},
		"an early return": {sequence("a"), "a return"},
		"an early error":  {flow(func(ctx saga.Context) error { return errors.Join(do(ctx, "a"), errGiveUp) }), "the return of an error"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			r := w.worker(right).start().redeploy(c.wrong)
			w.says(r.stops("diverged").Text, "at event ", "the history has step b", "the code has "+c.asked)
			w.expect("a", "b")
			r.stop()
			w.worker(right)
			r.act(engine.Retry)
			r.completes()
			w.expect("a", "b", "d")
		})
	}
}

func TestCallsOfOneStepThatChangePlacesStopTheRunBeforeAnyEffect(t *testing.T) {
	t.Parallel()
	// paying calls one step with each name as its argument, or waits.
	paying := func(names ...string) workflow {
		return flow(func(ctx saga.Context) (err error) {
			for _, name := range names {
				if name == "wait" {
					err = errors.Join(err, do(ctx, name))
				} else if _, failed := bind.Call[bind.None](ctx, pkg, "pay", &name); failed != nil {
					return failed
				}
			}
			return err
		})
	}
	for name, c := range map[string]struct {
		before, after []string
		stops         bool
	}{
		"one is still to come": {[]string{"ann", "wait", "bob"}, []string{"bob", "wait", "ann"}, true},
		"both are recorded":    {[]string{"ann", "bob", "wait", "cy"}, []string{"bob", "ann", "wait", "cy"}, true},
		"arguments change":     {[]string{"ann", "wait", "bob"}, []string{"Ann", "wait", "bob"}, false},
		"a call is repeated":   {[]string{"ann", "ann", "wait", "ann"}, []string{"ann", "ann", "wait", "ann"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			pay := bind.Step[bind.None]{Name: "pay", NoUndo: true, Do: func(_ context.Context, in bind.Input) (bind.None, error) {
				w.note(bind.Arg[string](in, 0))
				return bind.None{}, nil
			}}
			r := w.worker(paying(c.before...), pay).start().redeploy(paying(c.after...), pay)
			if c.stops {
				w.says(r.stops("diverged").Text, "calls of step pay have changed places")
				r.stop()
				w.worker(paying(c.before...), pay)
				r.act(engine.Retry)
			}
			r.completes()
			w.expect(slices.DeleteFunc(slices.Clone(c.before), func(name string) bool { return name == "wait" })...)
		})
	}
}
