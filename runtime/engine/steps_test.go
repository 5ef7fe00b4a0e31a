package engine_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

var errRefusedDial = &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}

func TestARejectedStepUndoesTheOthersLastFirst(t *testing.T) {
	w := newWorld(t)
	r := w.worker(sequence("a", "b", "refuse")).start()
	r.compensates(errSoldOut)
	w.expect("a", "b", "undo b", "undo a")
	r.owes()
}

func TestAnErrorDecidesHowAnAttemptEnds(t *testing.T) {
	t.Parallel()
	var (
		rejected = []string{"step rejection"}
		retried  = []string{"step failure", "step failure", "step failure"}
		inDoubt  = []string{"step in_doubt"}
	)
	plain := func(s bind.Step[string]) bind.Step[string] { return s }
	clean := func(s bind.Step[string]) bind.Step[string] { s.CleanErrors = true; return s }
	for name, c := range map[string]struct {
		kind func(bind.Step[string]) bind.Step[string]
		err  error
		want []string
	}{
		"declared rejection":        {plain, fmt.Errorf("x: %w", errSoldOut), rejected},
		"declared rejection type":   {plain, &declinedError{Code: 51}, rejected},
		"Reject":                    {plain, saga.Reject(errFlaky), rejected},
		"Retry":                     {plain, fmt.Errorf("x: %w", saga.Retry(errFlaky)), retried},
		"Retry of a rejection":      {plain, saga.Retry(errSoldOut), retried},
		"RetryAfter":                {plain, saga.RetryAfter(errFlaky, time.Millisecond), retried},
		"failed dial":               {plain, fmt.Errorf("x: %w", errRefusedDial), retried},
		"failed dial and more":      {plain, errors.Join(errHTTP500, errRefusedDial), inDoubt},
		"any other error":           {plain, errHTTP500, inDoubt},
		"Unknown of a rejection":    {plain, saga.Unknown(errSoldOut), inDoubt},
		"Retry of an Unknown":       {plain, saga.Retry(saga.Unknown(errFlaky)), inDoubt},
		"clean-errors":              {clean, errHTTP500, retried},
		"clean-errors and Unknown":  {clean, saga.Unknown(errHTTP500), inDoubt},
		"clean-errors and EOF":      {clean, fmt.Errorf("x: %w", io.ErrUnexpectedEOF), inDoubt},
		"clean-errors and reset":    {clean, &net.OpError{Op: "read", Err: syscall.ECONNRESET}, inDoubt},
		"clean-errors and deadline": {clean, context.DeadlineExceeded, inDoubt},
		"readonly":                  {readOnly, saga.Unknown(errHTTP500), retried},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			r := w.worker(sequence("a", "x"), c.kind(w.stepDoing("x", func(context.Context) error { return c.err }))).start()
			if slices.Equal(c.want, inDoubt) {
				w.says(r.stops("in_doubt", saga.ErrUnknownOutcome).Error, c.err.Error())
				w.expect("a")
			} else {
				_, err := r.ends(engine.Compensated)
				equal(w, "the error", err.Error(), c.err.Error())
				w.expect("a", "undo a")
			}
			equal(w, "the endings", r.endings("x"), c.want)
		})
	}
}

func TestADialThatFailsAfterARequestWasSentIsInDoubt(t *testing.T) {
	w := newWorld(t)
	provider := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, req *http.Request) {
		w.note("charge")
		rw.Header().Set("Connection", "close")
		http.Redirect(rw, req, "/receipt", http.StatusSeeOther)
	}))
	defer provider.Close()
	var dials atomic.Int32
	gone := filepath.Join(t.TempDir(), "gone")
	client := &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
		if dials.Add(1) > 1 {
			network, addr = "unix", gone
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}}}
	charge := w.stepDoing("charge", func(ctx context.Context) error {
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, provider.URL, nil)
		resp, err := client.Do(req)
		if err == nil {
			err = resp.Body.Close()
		}
		return err
	})
	w.says(w.worker(sequence("charge"), charge).start().stops("in_doubt").Error, "dial")
	w.expect("charge")
}

func TestRetriesPauseForTheBackoffOrForRetryAfter(t *testing.T) {
	w := newWorld(t)
	x := w.stepDoing("x", func(ctx context.Context) error {
		switch saga.Attempt(ctx) {
		case 1, 2, 3:
			return saga.Retry(errFlaky)
		case 4:
			return saga.RetryAfter(errFlaky, 300*time.Millisecond)
		}
		return nil
	})
	x.Retry = bind.Retry{Backoff: 20 * time.Millisecond, MaxBackoff: 80 * time.Millisecond, Attempts: bind.Forever}
	r := w.worker(sequence("x"), x).start()
	r.completes()
	attempts := operation(r.describe(), "x").Attempts
	// Jitter takes up to a fifth off a back-off.
	for i, least := range []int64{16, 32, 64, 300} {
		if pause := attempts[i+1].StartedAt.Sub(attempts[i].EndedAt); pause.Milliseconds() < least {
			t.Errorf("pause %d was %v, want at least %dms", i+1, pause, least)
		}
	}
}

func TestAStepHasTenAttemptsAndACompensationTwenty(t *testing.T) {
	w := newWorld(t)
	x := w.stepUndoneBy("x", func(context.Context) error { return errOutage })
	y := w.stepDoing("y", func(context.Context) error { return saga.Retry(errFlaky) })
	x.Compensation.Retry.Attempts, y.Retry.Attempts = 0, 0
	r := w.worker(sequence("x", "y"), x, y).start()
	r.stops("undo_failed", errFlaky, errOutage)
	equal(w, "the numbers of attempts", []int{len(r.endings("y")), len(r.endings("x")) - 1}, []int{10, 20})
}

func TestAnAttemptIsRecordedBeforeItBegins(t *testing.T) {
	w := newWorld(t)
	x, g := w.gated("x")
	r := w.worker(returning(func(ctx saga.Context) (string, error) { return call(ctx, "x", new("seat"), new(4)) }), x).start()
	g.reached()
	d := w.client().get("main", "r").describe()
	equal(w, "the run", fmt.Sprintf("%s %s %s %s", d.Status, d.Current, d.Operations[0].Args, r.endings("x")),
		`running [step x] ["seat" 4] [step running]`)
	g.open()
	r.returns("x")
}

func TestKeysAreStableForACallAndDifferBetweenCallsRunsAndCompensations(t *testing.T) {
	w := newWorld(t)
	say := func(ctx context.Context, role string) {
		w.note(fmt.Sprint(saga.RunID(ctx), " ", role, " ", saga.Attempt(ctx), " ", saga.Key(ctx), " ", saga.StepKey(ctx), " ", saga.Cause(ctx)))
	}
	failsOnce := func(role string) func(context.Context) error {
		return func(ctx context.Context) error {
			if say(ctx, role); saga.Attempt(ctx) == 1 {
				return errHTTP500
			}
			return nil
		}
	}
	x := w.stepDoing("x", failsOnce("step"))
	x.Compensation = undoDoing(failsOnce("undo"))
	x.Probe = probeDoing(func(ctx context.Context) (bool, error) { say(ctx, "probe"); return false, nil })
	n := w.worker(sequence("x", "x", "refuse"), x)

	var want []string
	keys := map[string]bool{}
	for _, id := range []string{"one", "two"} {
		r := n.startAs(id, "")
		r.compensates(errSoldOut)
		calls := r.describe().Operations[:2]
		for _, o := range calls {
			keys[o.Key], keys[o.UndoKey] = true, true
			for _, attempt := range []string{"step 1", "probe 1", "step 2"} {
				want = append(want, fmt.Sprint(id, " ", attempt, " ", o.Key, " ", o.Key, " <nil>"))
			}
		}
		for _, o := range slices.Backward(calls) {
			for _, attempt := range []string{"undo 1", "undo 2"} {
				want = append(want, fmt.Sprint(id, " ", attempt, " ", o.UndoKey, " ", o.Key, " seat 4A: sold out"))
			}
		}
	}
	w.expect(want...)
	equal(w, "the number of keys", len(keys), 8)
}

func TestATimeoutEndsTheAttemptsContextAndLeavesDoubt(t *testing.T) {
	w := newWorld(t)
	x := w.stepDoing("x", func(ctx context.Context) error { <-ctx.Done(); return errHTTP500 })
	x.Retry.Timeout, x.CleanErrors = 20*time.Millisecond, true
	r := w.worker(sequence("a", "x"), x).start()
	r.stops("in_doubt")
	w.expect("a")
}

func TestASuccessAfterTheTimeoutCountsAndNothingHappensMeanwhile(t *testing.T) {
	w := newWorld(t)
	g := w.gate()
	x := idempotent(w.stepDoing("x", func(ctx context.Context) error {
		<-ctx.Done()
		g.pass()
		w.note("x")
		return nil
	}))
	x.Retry.Timeout, x.Compensation.Before = 10*time.Millisecond, true
	x.Probe = probeDoing(func(context.Context) (bool, error) { w.note("probe"); return false, nil })
	r := w.worker(flow(func(ctx saga.Context) error {
		slow := branch(ctx, "a", "x")
		if err := do(ctx, "wait"); err != nil {
			return err
		}
		return errors.Join(saga.Sleep(ctx, 100*time.Millisecond), slow.Cancel(ctx))
	}), x).start()
	g.reached()
	r.send("")
	r.at("cancel")
	w.expect("a")
	g.open()
	r.completes()
	w.expect("a", "x", "undo x", "undo a")
}

// stuckRun starts a run whose step x ignores its ended context until the gate opens.
func stuckRun(w *world) (*run, *gate) {
	w.t.Helper()
	w.cfg.SetPatience(50 * time.Millisecond)
	g := w.gate()
	x := idempotent(w.stepDoing("x", func(context.Context) error { g.pass(); w.note("x"); return nil }))
	x.Retry.Timeout = 10 * time.Millisecond
	n := w.worker(sequence("wait", "a", "x", "b"), x)
	n.start().send("")
	return n.get("main", "r"), g
}

func TestAnAttemptThatIgnoresItsContextStopsTheRunAndItsLateSuccessCounts(t *testing.T) {
	w := newWorld(t)
	r, g := stuckRun(w)
	w.says(r.stops("hung_attempt").Text, "step x is still running")
	r.refuses(engine.Action{Kind: engine.Unwind}, "may have happened")
	g.open()
	r.attemptEnded("x", "success")
	r.act(engine.Retry)
	r.completes()
	w.expect("a", "x", "b")
}

func TestNoRetryBeginsWhileAStuckAttemptStillRunsInThisProcess(t *testing.T) {
	w := newWorld(t)
	r, _ := stuckRun(w)
	r.stops("hung_attempt")
	r.act(engine.Retry)
	r.stops("hung_attempt")
	equal(w, "the endings", r.endings("x"), []string{"step running"})
}

func TestAGracefulStopDoesNotWaitForAStuckAttempt(t *testing.T) {
	w := newWorld(t)
	r, _ := stuckRun(w)
	r.stops("hung_attempt")
	r.stop()
	w.must(w.ctx.Err())
	w.expect("a")
}

func TestTheCallerWhoStartedARunLearnsThatItIsStuck(t *testing.T) {
	w := newWorld(t)
	w.cfg.SetPatience(50 * time.Millisecond)
	x, _ := w.gated("x")
	x.Retry.Timeout = 10 * time.Millisecond
	n := w.worker(sequence("x"), x)
	// The first run shows that the worker is up, so that the second is born on it.
	n.startAs("first", "")
	n.get("main", "first").stops("hung_attempt")
	n.start().stops("hung_attempt")
}

func TestAStepThatAlwaysPanicsStopsOnlyItsRunWithTheStack(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		kind         func(bind.Step[string]) bind.Step[string]
		crash        func()
		reason, says string
	}{
		"idempotent": {idempotent, func() { panic("boom") }, "in_doubt", "boom"},
		"readonly":   {readOnly, func() { panic("boom") }, "step_panic", "boom"},
		"Goexit":     {idempotent, runtime.Goexit, "in_doubt", "Goexit"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			n := w.worker(sequence("x"), c.kind(w.stepDoing("x", func(ctx context.Context) error {
				if saga.RunID(ctx) == "r" {
					c.crash()
				}
				return nil
			})))
			w.says(n.start().stops(c.reason).Error, c.says, "steps_test.go")
			n.startAs("other", "").completes()
		})
	}
}

// unstorable returns a workflow that takes a, and then x, whose result cannot be stored.
func unstorable(w *world, readOnly bool) []bind.Definition {
	return []bind.Definition{
		returning(func(ctx saga.Context) (string, error) {
			if err := do(ctx, "a"); err != nil {
				return "", err
			}
			q, err := bind.Call[quote](ctx, pkg, "x")
			return strconv.FormatFloat(q.Rate, 'g', -1, 64), err
		}),
		bind.Step[quote]{Name: "x", ReadOnly: readOnly, Idempotent: !readOnly, Retry: quick, Do: func(context.Context, bind.Input) (quote, error) {
			w.note("x")
			return quote{Rate: math.NaN()}, nil
		}},
	}
}

type quote struct{ Rate float64 }

func TestASuccessThatCannotBeStoredStopsTheRunAndNamesTheField(t *testing.T) {
	w := newWorld(t)
	r := w.worker(unstorable(w, false)...).start()
	w.says(r.stops("bad_value").Error, "quote.Rate", "NaN")
	r.confirm(`{"Rate": 1.5}`)
	r.returns("1.5")
	w.expect("a", "x")
}
