package sagatest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// batch pays two rows with a heartbeat after each. While *down is set, the second gives that error.
func (s *scene) batch(down *error) bind.Step[string] {
	rows := s.step("rows")
	rows.Idempotent, rows.Retry.Attempts = true, 2
	rows.Do = func(ctx context.Context, _ bind.Input) (string, error) {
		for at, _ := bind.Progress[int](ctx); at < 2; {
			if at == 1 && *down != nil {
				return "", *down
			}
			at++
			s.effects = append(s.effects, fmt.Sprint("row ", at))
			if err := bind.Heartbeat(ctx, &at); err != nil {
				return "", saga.Reject(err)
			}
		}
		return "rows", nil
	}
	return rows
}

func TestRetryDoesNotRestartACompensatingWorkflowWhoseStepHadMadeProgress(t *testing.T) {
	t.Parallel()
	for name, down := range map[string]error{"rejection": saga.Reject(errGaveUp), "clean failure": saga.Retry(errGlitch)} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			charge, rows := s.step("charge"), s.batch(&down)
			charge.Compensation = &bind.Compensation{Name: "refund", Workflow: bind.FromNothing}
			rows.NoUndo, rows.Compensation = true, nil
			s.deploy(flow("top", doing("charge", "fail")), flow("refund", doing("rows")), charge, rows)
			s.start()
			s.Advance(time.Minute)
			s.expect("undo_failed", "charge", "row 1")
			down = nil
			if err := s.act("top", engine.Action{Kind: engine.Retry}); !errors.Is(err, engine.ErrRefused) {
				t.Errorf("Retry gives %v, want a refusal", err)
			}
			s.expect("undo_failed", "charge", "row 1")
		})
	}
}

func TestRetryRestartsACompensatingWorkflowWhoseStepTookItsProgressBack(t *testing.T) {
	s := newScene(t)
	down := saga.Reject(errGaveUp)
	charge := s.step("charge")
	charge.Compensation = &bind.Compensation{Name: "refund", Workflow: bind.FromNothing}
	s.deploy(flow("top", doing("charge", "fail")), flow("refund", doing("rows")), charge, s.batch(&down))
	s.start()
	s.expect("undo_failed", "charge", "row 1")
	down, s.effects = nil, nil
	s.must(s.act("top", engine.Action{Kind: engine.Retry}))
	s.expect("compensated", "row 1", "row 2")
}

func TestAStepThatIsGivenUpAfterProgressIsUndoneByABeforeCompensation(t *testing.T) {
	t.Parallel()
	for name, cause := range map[string]error{"attempts": errGlitch, "cancel": saga.ErrCanceled} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			rows := s.batch(new(saga.RetryAfter(errGlitch, time.Minute)))
			rows.Compensation.Before = true
			s.deploy(flow("top", doing("hold", "rows")), s.step("hold"), rows)
			s.start()
			if name == "cancel" {
				s.must(s.run("top").Cancel(t.Context(), "no"))
			}
			s.Advance(time.Hour)
			s.expect("compensated", "hold", "row 1", "undo ", "undo hold")
			if _, err := bind.Wait[string](t.Context(), s.run("top")); err == nil || !strings.Contains(err.Error(), cause.Error()) {
				t.Errorf("the run's error is %v, want %v", err, cause)
			}
		})
	}
}

func TestAStepThatIsGivenUpAfterProgressWaitsForAnOperator(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		action   engine.Action
		standing string
		effects  []string
	}{
		"retry":   {engine.Action{Kind: engine.Retry}, "completed", []string{"hold", "row 1", "row 2"}},
		"confirm": {engine.Action{Kind: engine.Confirm, Result: []byte(`"rows"`)}, "completed", []string{"hold", "row 1"}},
		"deny":    {engine.Action{Kind: engine.Deny}, "compensated", []string{"hold", "row 1", "undo hold"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			down := saga.Retry(errGlitch)
			rows := s.batch(&down)
			rows.Idempotent = false
			s.deploy(flow("top", doing("hold", "rows")), s.step("hold"), rows)
			s.start()
			s.Advance(time.Hour)
			if run := s.expect("in_doubt", "hold", "row 1"); run.Operations[1].State != "in_doubt" {
				t.Errorf("the step is shown as %s", run.Operations[1].State)
			}
			if err := s.act("top", engine.Action{Kind: engine.Unwind}); !errors.Is(err, engine.ErrRefused) {
				t.Errorf("Unwind gives %v, want a refusal", err)
			}
			down = nil
			s.must(s.act("top", c.action))
			s.expect(c.standing, c.effects...)
		})
	}
}

func TestAStepWhoseUndoHasBegunIsNotResumed(t *testing.T) {
	s := newScene(t)
	down := saga.Retry(errGlitch)
	rows := s.batch(&down)
	rows.Compensation.Before = true
	s.deploy(flow("top", doing("rows")), rows)
	s.Inject("undo rows", Reject)
	s.start()
	s.Advance(time.Hour)
	s.expect("undo_failed", "row 1")
	down = nil
	s.must(s.act("top", engine.Action{Kind: engine.Retry}))
	s.expect("compensated", "row 1", "undo ")
}

func TestANoUndoStepThatIsGivenUpAfterProgressHasAnUnknownOutcome(t *testing.T) {
	s := newScene(t)
	rows := s.batch(new(saga.Retry(errGlitch)))
	rows.NoUndo, rows.Compensation = true, nil
	s.deploy(flow("top", doing("rows")), rows)
	s.start()
	s.Advance(time.Hour)
	if _, err := bind.Wait[string](t.Context(), s.run("top")); !errors.Is(err, saga.ErrUnknownOutcome) {
		t.Errorf("the run's error is %v", err)
	}
}

func TestAPivotThatIsPartlyDoneHoldsUndosBack(t *testing.T) {
	s := newScene(t)
	rows := s.batch(new(saga.RetryAfter(errGlitch, time.Hour)))
	rows.Pivot, rows.Compensation = true, nil
	s.deploy(flow("top", func(ctx saga.Context) error {
		beside(ctx, doing("hold", "?Go", "fail"))
		return doing("?Ship", "rows")(ctx)
	}), s.step("hold"), rows)
	s.start()
	s.send("top", "Ship")
	s.send("top", "Go")
	s.Advance(2 * time.Hour)
	s.expect("in_doubt", "hold", "row 1")
}

func TestDenyingAnAttemptLeavesTheProgressThatItSaved(t *testing.T) {
	s := newScene(t)
	down := errGlitch
	rows := s.batch(&down)
	rows.Idempotent = false
	s.deploy(flow("top", doing("rows")), rows)
	s.start()
	if stop := s.expect("in_doubt", "row 1").Stops[0]; !strings.Contains(stop.Text, "nothing beyond its saved progress") {
		t.Errorf("the stop says %q", stop.Text)
	}
	down = nil
	s.must(s.act("top", engine.Action{Kind: engine.Deny}))
	s.expect("completed", "row 1", "row 2")
}

func TestAStepThatResumesOnceAPivotOverrulesACancelIsNotUndone(t *testing.T) {
	s := newScene(t)
	down := saga.RetryAfter(errGlitch, time.Minute)
	rows := s.batch(&down)
	rows.Compensation.Before = true
	s.deploy(flow("top", func(ctx saga.Context) error {
		shipping := beside(ctx, doing("ship"))
		paying := beside(ctx, doing("rows"))
		if _, err := shipping.Get(ctx); err != nil {
			return err
		}
		_, err := paying.Get(ctx)
		if err == nil {
			err = doing("mail")(ctx)
		}
		return err
	}), s.ship(1), rows, s.step("mail"))
	s.start()
	s.must(s.run("top").Cancel(t.Context(), "no"))
	down = nil
	s.Advance(2 * time.Hour)
	s.expect("completed", "row 1", "ship", "row 2", "mail")
}

func TestAHungAttemptThatHasSinceFailedCleanlyKeepsItsProgress(t *testing.T) {
	s := newScene(t)
	down, release := saga.Retry(errGlitch), make(chan struct{})
	rows := s.batch(&down)
	do := rows.Do
	rows.Idempotent, rows.Retry.Timeout = false, time.Second
	rows.Do = func(ctx context.Context, in bind.Input) (string, error) {
		out, err := do(ctx, in)
		<-release
		return out, err
	}
	s.deploy(flow("top", doing("rows")), rows)
	s.start()
	s.Advance(time.Hour)
	s.expect("hung_attempt", "row 1")
	close(release)
	s.Advance(time.Hour)
	s.expect("hung_attempt", "row 1")
	down = nil
	if err := s.act("top", engine.Action{Kind: engine.Deny}); !errors.Is(err, engine.ErrRefused) {
		t.Errorf("Deny gives %v, want a refusal", err)
	}
	s.must(s.act("top", engine.Action{Kind: engine.Retry}))
	s.Advance(time.Hour)
	s.expect("completed", "row 1", "row 2")
}
