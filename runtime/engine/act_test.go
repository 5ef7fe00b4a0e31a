package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

func TestConfirmGivesTheWorkflowTheOperatorsResultAndIsAudited(t *testing.T) {
	w := newWorld(t)
	r := w.worker(callX, w.lostReply("x")).start()
	stopped := r.stops("in_doubt").At
	r.confirm(`"booking 7"`)
	r.returns("booking 7")
	w.expect("a", "x")
	audit := r.describe().Audit
	if len(audit) != 1 || audit[0].At.Before(stopped) {
		t.Fatalf("the audit trail is %+v", audit)
	}
	a := audit[0]
	equal(w, "the audited action", fmt.Sprintf("%s %s %s %s", a.Kind, a.Actor, a.Reason, a.Result), `confirm ann checked by phone "booking 7"`)
}

func TestDenyLetsTheStepBeTriedAgainWhileItHasAttempts(t *testing.T) {
	w := newWorld(t)
	x := w.stepDoing("x", func(context.Context) error { return errFlaky })
	x.Retry.Attempts = 2
	r := w.worker(callX, x).start()
	for range 2 {
		r.stops("in_doubt")
		r.act(engine.Deny)
	}
	r.compensates(errFlaky)
	equal(w, "the endings", r.endings("x"), []string{"step in_doubt", "step in_doubt"})
	w.expect("a", "undo a")
}

func TestAFailedUndoIsAnsweredByConfirmDenyOrSkip(t *testing.T) {
	t.Parallel()
	for kind, c := range map[engine.ActionKind]struct {
		state   string
		effects []string
	}{
		engine.Confirm: {"undone", []string{"a", "x", "undo a"}},
		engine.Skip:    {"skipped", []string{"a", "x", "undo a"}},
		engine.Deny:    {"undone", []string{"a", "x", "undo x", "undo a"}},
	} {
		t.Run(string(kind), func(t *testing.T) {
			w := newWorld(t)
			x, mended := w.hardToUndo("x")
			r := w.worker(sequence("a", "x", "refuse"), x).start()
			r.stops("undo_failed")
			r.refuses(engine.Action{Kind: engine.Unwind}, "retry, confirm or skip")
			mended.Store(true)
			r.act(kind)
			r.compensates(errSoldOut)
			w.expect(c.effects...)
			equal(w, "the step's state", operation(r.describe(), "x").State, c.state)
		})
	}
}

func TestEscalateWaitsForAnOperator(t *testing.T) {
	t.Parallel()
	for kind, cause := range map[engine.ActionKind]error{engine.Confirm: nil, engine.Deny: saga.ErrDenied, engine.Unwind: saga.ErrUnwound} {
		t.Run(string(kind), func(t *testing.T) {
			w := newWorld(t)
			r := w.worker(flow(func(ctx saga.Context) error { return errors.Join(do(ctx, "a"), saga.Escalate(ctx, "over the limit")) })).start()
			equal(w, "the stop's text", r.stops("escalated").Text, "over the limit")
			r.refuses(engine.Action{Kind: engine.Retry}, "confirm or deny")
			if r.act(kind); cause == nil {
				r.completes()
				w.expect("a")
			} else {
				r.compensates(cause)
				w.expect("a", "undo a")
			}
		})
	}
}

func TestUnwindUndoesEveryBranchAndChildOfARunWhoseCodePanics(t *testing.T) {
	w := newWorld(t)
	r := w.worker(flow(func(ctx saga.Context) error {
		_ = do(ctx, "a")
		branch(ctx, "b", "child")
		_ = do(ctx, "wait")
		panic("boom")
	}), named("child", doing("c", "wait"))).start()
	r.kid().waits()
	r.send("")
	r.stops("panic")
	r.act(engine.Unwind)
	r.compensates(saga.ErrUnwound)
	w.expect("a", "b", "c", "undo c", "undo b", "undo a")
}

func TestUnwindEndsARunWhoseReadOnlyStepCannotFinish(t *testing.T) {
	t.Parallel()
	t.Run("unstorable result", func(t *testing.T) {
		w := newWorld(t)
		r := w.worker(unstorable(w, true)...).start()
		r.stops("bad_value")
		r.act(engine.Unwind)
		r.compensates(saga.ErrUnwound)
		w.expect("a", "x", "undo a")
	})
	t.Run("five deaths", func(t *testing.T) {
		w := newWorld(t)
		dieInside(w, 5, readOnly)
		r := w.worker(callX, readOnly(w.step("x"))).get("main", "r")
		r.stops("worker_deaths")
		r.act(engine.Unwind)
		r.compensates(saga.ErrUnwound)
		w.expect("a", "undo a")
	})
}

func TestTerminateNeedsNoWorkerAndRecordsWhatWasLeftOwed(t *testing.T) {
	w := newWorld(t)
	n := w.worker(sequence("a", "b", "wait"))
	n.start().waits()
	n.stop()
	r := w.client().get("main", "r")
	r.act(engine.Terminate)
	_, err := r.ends(engine.Terminated, saga.ErrTerminated)
	w.says(err.Error(), "checked by phone")
	r.owes("b", "a")
	r.refuses(engine.Action{Kind: engine.Terminate}, "terminated")
	w.is(r.trySend(""), engine.ErrTooLate)
	w.expect("a", "b")
}

func TestTerminateCancelsARunningAttemptAndShowsItInDoubt(t *testing.T) {
	w := newWorld(t)
	g := w.gate()
	r := w.worker(sequence("a", "x", "b"), w.stepDoing("x", func(ctx context.Context) error {
		g.arrive()
		<-ctx.Done()
		w.note("cancelled")
		return nil
	})).start()
	g.reached()
	w.client().get("main", "r").act(engine.Terminate)
	_, _ = r.ends(engine.Terminated, saga.ErrTerminated)
	w.awaitEffect("cancelled")
	r.stop()
	equal(w, "the step's state", operation(r.describe(), "x").State, "in_doubt")
	w.expect("a", "cancelled")
}

func TestATerminateReachesARunningAttemptWithNoNotification(t *testing.T) {
	w := newWorld(t)
	w.cfg.PollOnly, w.cfg.Lease = true, 2*time.Second
	g := w.gate()
	r := w.worker(sequence("x"), w.stepDoing("x", func(ctx context.Context) error {
		g.arrive()
		select {
		case <-ctx.Done():
			w.note(ctx.Err().Error())
		case <-w.ctx.Done():
		}
		return nil
	})).start()
	g.reached()
	w.client().get("main", "r").act(engine.Terminate)
	_, _ = r.ends(engine.Terminated)
	w.awaitEffect(context.Canceled.Error())
}

func TestAnActionThatDoesNotFitIsRefusedAndChangesNothing(t *testing.T) {
	w := newWorld(t)
	r := w.worker(flow(func(ctx saga.Context) error {
		_ = do(ctx, "wait")
		_, err := bind.Call[quote](ctx, pkg, "x")
		return err
	}), bind.Step[quote]{Name: "x", Pivot: true, Do: func(context.Context, bind.Input) (quote, error) { return quote{}, errHTTP500 }}).start()
	r.waits()
	for _, kind := range []engine.ActionKind{engine.Retry, engine.Confirm, engine.Deny, engine.Skip, engine.Unwind} {
		r.refuses(engine.Action{Kind: kind}, "not stopped")
	}
	r.send("")
	r.stops("in_doubt")

	confirm := func(result string) engine.Action {
		return engine.Action{Kind: engine.Confirm, Result: json.RawMessage(result)}
	}
	// A process without the code checks a result against the shape that was stored.
	for _, r := range []*run{r, w.client().get("main", "r")} {
		r.refuses(engine.Action{Kind: "mend"}, "no such action")
		r.refuses(engine.Action{Kind: engine.Retry}, "could double")
		r.refuses(engine.Action{Kind: engine.Skip}, "no compensation")
		r.refuses(engine.Action{Kind: engine.Unwind}, "confirm or deny")
		r.refuses(engine.Action{Kind: engine.Deny, Op: 9}, "not stopped at that operation")
		r.refuses(engine.Action{Kind: engine.Deny, Revision: 9}, "another operator")
		r.refuses(engine.Action{Kind: engine.Deny, Result: json.RawMessage(`{}`)}, "takes no result")
		r.refuses(confirm(``), `{"Rate":"float64"}`)
		r.refuses(confirm(`null`), "null")
		r.refuses(confirm(`{"Rate": "high"}`), "string")
		r.refuses(confirm(`{"Rat": 1}`), `"Rat"`)
		r.refuses(confirm(`{"Rate": 1} 2`), "more follows")
	}
	w.is(r.Act(w.ctx, "main", "r", engine.Action{Kind: engine.Deny, Actor: "ann"}), engine.ErrRefused)
	w.is(r.get("main", "nobody").tryAct(engine.Action{Kind: engine.Deny}), engine.ErrNotFound)
}

func TestOfSeveralOperatorsAtOnceExactlyOneWins(t *testing.T) {
	w := newWorld(t)
	n := w.worker(callX, w.lostReply("x"))
	desks := []*node{n, w.client()}
	for round := range 10 {
		r := n.startAs(fmt.Sprint(round), "")
		r.stops("in_doubt")
		var wins, winner atomic.Int32
		w.together(6, func(i int) error {
			err := desks[i%2].get("main", r.ID()).tryAct(engine.Action{Kind: engine.Confirm, Result: fmt.Appendf(nil, `"%d"`, i)})
			if err == nil {
				wins.Add(1)
				winner.Store(int32(i))
			} else if !errors.Is(err, engine.ErrRefused) {
				return err
			}
			return nil
		})
		r.returns(fmt.Sprint(winner.Load()))
		equal(w, "the wins and audit entries", []int{int(wins.Load()), len(r.describe().Audit)}, []int{1, 1})
	}
}

func TestDescribeTellsWhatHappenedWhatIsOwedAndWhatCanBeDone(t *testing.T) {
	w := newWorld(t)
	x := w.stepDoing("x", func(ctx context.Context) error { return []error{saga.Retry(errFlaky), errHTTP500}[saga.Attempt(ctx)-1] })
	r := w.worker(callX, x).startAs("r", "trip", engine.Labels(map[string]string{"desk": "7"}))
	r.stops("in_doubt")
	r.send("meanwhile")
	d := r.describe()
	a, step := d.Operations[0], d.Operations[1]
	equal(w, "the run", fmt.Sprintf("%s %s %s %d %s %v %s %s", d.Workflow, d.ID, d.Status, d.Version, d.Input, d.Labels, d.Current, d.Actions),
		`main r needs_review 1 "trip" map[desk:7] [step x] [confirm deny terminate]`)
	equal(w, "the first step", fmt.Sprintf("%s %s %s %s", a.Kind, a.Name, a.State, a.Result), `step a owed "a"`)
	equal(w, "the attempts", fmt.Sprint(step.Attempts[0].Number, step.Attempts[0].Error, step.Attempts[1].Number, step.Attempts[1].Error),
		fmt.Sprint(1, errFlaky.Error(), 2, errHTTP500.Error()))
	equal(w, "the stop", fmt.Sprintf("%d %s %s", d.Stops[0].Op, d.Stops[0].Name, d.Stops[0].Shape), `2 x "string"`)
	equal(w, "the unread signal", string(d.Unread[0].Value), `"meanwhile"`)
	r.owes("a")
	if d.StartedAt.IsZero() || !d.EndedAt.IsZero() || a.SettledAt.Before(a.CalledAt) {
		t.Errorf("the times are wrong: %s", r.dump())
	}
}
