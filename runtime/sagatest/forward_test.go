package sagatest

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

func TestRetryAfterAPivotRepeatsAnIdempotentNoUndoStep(t *testing.T) {
	s := newScene(t)
	credit, down := s.step("credit"), true
	do := credit.Do
	credit.Idempotent, credit.NoUndo, credit.Compensation = true, true, nil
	credit.Do = func(ctx context.Context, in bind.Input) (string, error) {
		if down {
			return "", errGlitch
		}
		return do(ctx, in)
	}
	s.deploy(flow("top", doing("ship", "credit")), s.ship(0), credit)
	s.start()
	s.Advance(time.Hour)
	s.expect("after_pivot", "ship")
	down = false
	s.must(s.act("top", engine.Action{Kind: engine.Retry}))
	s.Advance(time.Hour)
	s.expect("completed", "ship", "credit")
}

// fanOut ships, runs the branches, and returns the first error in their order.
func fanOut(branches ...code) bind.Definition {
	return flow("top", func(ctx saga.Context) error {
		_ = doing("ship")(ctx)
		var futures []*saga.Future[int]
		for _, b := range branches {
			futures = append(futures, beside(ctx, b))
		}
		for _, f := range futures {
			if _, err := f.Get(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestRetryAfterAPivotRepeatsEachFailedStepOfAFanOut(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		mail   []Fault
		before []string
	}{
		"beside a slower one": {[]Fault{Fail}, []string{"ship", "mail"}},
		"beside another":      {[]Fault{Fail, Reject}, []string{"ship"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.deploy(fanOut(doing("mail"), doing("credit")), s.ship(0), s.step("mail"), s.step("credit"))
			s.Inject("mail", c.mail...)
			s.Inject("credit", Reject)
			s.start()
			s.Advance(time.Hour)
			if stop := s.expect("after_pivot", c.before...).Stops[0]; !strings.Contains(stop.Text, "mend the cause") {
				t.Errorf("the stop says %q", stop.Text)
			}
			s.must(s.act("top", engine.Action{Kind: engine.Retry}))
			s.expect("completed", "ship", "mail", "credit")
		})
	}
}

func TestRetryAfterAPivotDoesNotGoOnInABranchThatWasUndone(t *testing.T) {
	s := newScene(t)
	s.deploy(fanOut(doing("mail"), doing("hold", "credit")), s.ship(0), s.step("mail"), s.step("hold"), s.step("credit"))
	s.Inject("mail", Fail, Reject)
	s.Inject("credit", Reject)
	s.start()
	s.Advance(time.Hour)
	s.expect("after_pivot", "ship", "hold", "undo hold")
	s.must(s.act("top", engine.Action{Kind: engine.Retry}))
	if stop := s.expect("after_pivot", "ship", "hold", "undo hold", "mail").Stops[0]; !strings.Contains(stop.Text, "no step can be tried again") {
		t.Errorf("the stop says %q", stop.Text)
	}
}

func TestRetryAfterAPivotDoesNotGoOnInABranchThatWasHandedADebtAfterItFailed(t *testing.T) {
	s := newScene(t)
	s.deploy(fanOut(doing("mail"), func(ctx saga.Context) error {
		beside(ctx, func(ctx saga.Context) error {
			beside(ctx, doing("wire", "?Never"))
			return doing("hold", "?Held")(ctx) // It ends only once wire is undone.
		})
		return doing("?Credit", "credit")(ctx)
	}), s.ship(0), s.step("mail"), s.step("wire"), s.step("hold"), s.step("credit"))
	s.Inject("mail", Fail, Fail, Reject)
	s.Inject("undo wire", Fail)
	s.Inject("credit", Reject)
	s.start()
	s.send("top", "Held")
	s.send("top", "Credit")
	s.Advance(time.Hour)
	s.must(s.act("top", engine.Action{Kind: engine.Retry}))
	s.expect("after_pivot", "ship", "hold", "wire", "undo wire", "undo hold", "mail")
}

func TestRetryGoesForwardWithCodeThatHandlesTheErrorThoughAnotherStopWasAnsweredFirst(t *testing.T) {
	s := newScene(t)
	top := func(handles bool) bind.Definition {
		return flow("top", func(ctx saga.Context) error {
			_ = doing("ship")(ctx)
			mail := beside(ctx, doing("mail"))
			if err := doing("credit")(ctx); err != nil && !handles {
				return err
			}
			_, err := mail.Get(ctx)
			return err
		})
	}
	s.deploy(top(false), s.ship(0), s.step("mail"), s.step("credit"))
	s.Inject("mail", LostReply)
	s.Inject("credit", Reject)
	s.start()
	run, err := s.run("top").Describe(t.Context())
	if s.must(err); len(run.Stops) != 2 {
		t.Fatalf("the stops are %v", run.Stops)
	}
	s.deploy(top(true), s.ship(0), s.step("mail"), s.step("credit"))
	s.must(s.act("top", engine.Action{Kind: engine.Confirm, Result: []byte(`"mail"`)}))
	s.must(s.act("top", engine.Action{Kind: engine.Retry}))
	s.expect("completed", "ship", "mail", "credit")
}

func TestRetryAfterAPivotDoesNotRepeatAStepWhoseFailureWasAnswered(t *testing.T) {
	s := newScene(t)
	credit := s.step("credit")
	credit.Retry = bind.Retry{Backoff: time.Hour, MaxBackoff: time.Hour}
	s.deploy(fanOut(func(ctx saga.Context) error {
		_, reply, err := bind.AwaitAsk[int, int](ctx, "Tip", saga.Forever)
		if err != nil {
			return err
		}
		if err := doing("tip")(ctx); err != nil {
			reply.Refuse(ctx, errGaveUp)
		} else {
			reply.Send(ctx, 1)
		}
		return nil
	}, doing("credit")), s.ship(0), s.step("tip"), credit)
	s.Inject("tip", Reject)
	s.Inject("credit", Fail, Reject)
	s.start()
	if _, err := bind.Ask[int](t.Context(), s.run("top"), "Tip", new(0), nil); !errors.Is(err, errGaveUp) {
		t.Fatalf("the answer is %v", err)
	}
	s.Advance(2 * time.Hour)
	s.expect("after_pivot", "ship")
	s.must(s.act("top", engine.Action{Kind: engine.Retry}))
	s.expect("completed", "ship", "credit")
}

func TestRetryAfterAPivotRepeatsAStepWhoseFailureWasPublishedOnlyIfItEndedTheRun(t *testing.T) {
	s := newScene(t)
	publishing := func(step string, handles bool) code {
		return func(ctx saga.Context) error {
			err := doing(step)(ctx)
			if bind.SetState(ctx, step, new(err == nil)); handles {
				return nil
			}
			return err
		}
	}
	s.deploy(fanOut(publishing("tip", true), publishing("credit", false)), s.ship(0), s.step("tip"), s.step("credit"))
	s.Inject("tip", Reject)
	s.Inject("credit", Fail, Reject)
	s.start()
	s.Advance(time.Hour)
	s.must(s.act("top", engine.Action{Kind: engine.Retry}))
	s.expect("completed", "ship", "credit")
}
