package bind_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

func (s *system) calling(step string) bind.Definition {
	return bind.Workflow[bind.None, int]{Name: "Caller", Run: func(ctx saga.Context, _ bind.None) (int, error) {
		return bind.Call[int](ctx, s.pkg, step)
	}}
}

func TestNextAttemptResumesFromTheHeartbeatOnAnotherWorker(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	defs := []bind.Definition{s.calling("Import"), bind.Step[int]{Name: "Import", Idempotent: true, NoUndo: true,
		Do: func(ctx context.Context, _ bind.Input) (int, error) {
			done, resumed := bind.Progress[int](ctx)
			for ; done < 4; done++ {
				if done == 2 && !resumed {
					return 0, saga.RetryAfter(errors.New("interrupted"), 300*time.Millisecond)
				}
				s.note(fmt.Sprint(done))
				if err := bind.Heartbeat(ctx, new(done+1)); err != nil {
					return 0, err
				}
			}
			return done, nil
		}}}
	first := s.worker(defs...)
	run := s.start(s.caller(), "Caller", "id", nil)
	s.until("progress shows", func() bool {
		d, _ := run.Describe(s.ctx)
		return len(d.Operations) == 1 && string(d.Operations[0].Progress) >= "2"
	})
	first.Close()
	s.worker(defs...)
	result[int](s, run)
	s.wantNotes("0", "1", "2", "3")
}

func TestHeartbeatTellsAStepOfACancel(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.config.PollOnly = true
	began, canceled := make(chan struct{}), make(chan struct{})
	s.worker(s.calling("Import"), bind.Step[int]{Name: "Import", NoUndo: true, Do: func(ctx context.Context, _ bind.Input) (int, error) {
		close(began)
		<-canceled
		return 0, saga.Reject(bind.Heartbeat(ctx, new(1)))
	}})
	run := s.start(s.caller(), "Caller", "id", nil)
	<-began
	s.must(run.Cancel(s.ctx, "enough"))
	close(canceled)
	if _, err := bind.Wait[int](s.ctx, run); !errors.Is(err, saga.ErrCanceled) {
		t.Errorf("got %v", err)
	}
}

func TestRetryPolicyOfTheCallWins(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	var calls atomic.Int32
	eng := s.worker(
		bind.Step[int]{Name: "Flaky", ReadOnly: true, Retry: bind.Retry{Attempts: 1, Backoff: time.Hour},
			Do: func(context.Context, bind.Input) (int, error) { return int(calls.Add(1)), errors.New("down") }},
		bind.Workflow[saga.RetryPolicy, int]{Name: "Caller", Run: func(ctx saga.Context, p saga.RetryPolicy) (n int, err error) {
			return n, saga.Scope(saga.WithRetry(ctx, p), func(ctx saga.Context) error {
				_, err := bind.Call[int](ctx, s.pkg, "Flaky")
				return err
			})
		}})
	s.untilStatus(s.start(eng, "Caller", "count", &saga.RetryPolicy{Attempts: 3, Backoff: 80 * time.Millisecond}), engine.Compensated)
	if n := calls.Load(); n != 3 {
		t.Errorf("%d calls, want 3", n)
	}
	d := s.untilStatus(s.start(eng, "Caller", "time", &saga.RetryPolicy{For: 3 * time.Second, Backoff: 400 * time.Millisecond}), engine.Compensated)
	if attempts := d.Operations[1].Attempts; len(attempts) < 2 || len(attempts) > 4 {
		t.Errorf("in 3s with pauses that double from 400ms, the attempts are %+v", attempts)
	}
}

func TestWorkflowCompensationHoldsTheRunUntilItCompletes(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	noted := func(ctx saga.Context, what string) error {
		_, err := bind.Call[bind.None](ctx, s.pkg, "Note", &what)
		return err
	}
	defs := []bind.Definition{s.noteStep(),
		bind.Step[bind.None]{Name: "Reserve", Do: func(context.Context, bind.Input) (bind.None, error) { return bind.None{}, nil },
			Compensation: &bind.Compensation{Name: "Release", Do: func(context.Context, bind.Input) (any, error) { s.note("release"); return nil, nil }}},
		bind.Step[string]{Name: "Charge", Do: func(context.Context, bind.Input) (string, error) { return "payment-1", nil },
			Compensation: &bind.Compensation{Name: "Refund", Workflow: bind.FromResult}},
		bind.Workflow[string, bind.None]{Name: "Refund", Run: func(ctx saga.Context, payment string) (bind.None, error) {
			if err := noted(ctx, "refund "+payment); err != nil {
				return bind.None{}, err
			}
			ok, err := bind.Await[bool](ctx, "Bank", saga.Forever)
			if err == nil && !ok {
				err = errNo
			}
			return bind.None{}, err
		}},
		bind.Workflow[bind.None, bind.None]{Name: "Order", Run: func(ctx saga.Context, _ bind.None) (bind.None, error) {
			_, reserved := bind.Call[bind.None](ctx, s.pkg, "Reserve")
			_, charged := bind.Call[string](ctx, s.pkg, "Charge")
			return bind.None{}, errors.Join(reserved, charged, saga.Sleep(ctx, saga.Forever))
		}},
	}
	eng, worker := s.caller(), s.worker(defs...)
	order := s.start(eng, "Order", "id", nil)
	s.untilStatus(order, engine.Waiting)
	s.must(order.Cancel(s.ctx, ""))
	refund := func(n int) (run *bind.Run) {
		s.until("a refund waits", func() bool {
			d, _ := order.Describe(s.ctx)
			if len(d.Operations) == 3+n && d.Status == engine.Compensating {
				run = bind.Get(eng, s.pkg, "Refund", d.Operations[2+n].Child.ID)
			}
			return run != nil
		})
		s.untilStatus(run, engine.Waiting)
		return run
	}

	s.must(refund(1).Send(s.ctx, "Bank", new(false), nil))
	if _, err := bind.Wait[bind.None](s.ctx, order); !errors.Is(err, saga.ErrNeedsReview) || !errors.Is(err, errNo) || !errors.Is(err, saga.ErrCanceled) {
		t.Fatalf("after a failed refund, got %v", err)
	}
	s.must(eng.Act(s.ctx, "Order", "id", engine.Action{Kind: engine.Deny, Actor: "test", Reason: "the bank paid nothing"}))
	second := refund(2)
	if err := second.Cancel(s.ctx, ""); !errors.Is(err, engine.ErrTooLate) {
		t.Errorf("a cancel of the compensation gave %v", err)
	}
	worker.Close()
	s.worker(defs...)
	s.wantNotes("refund payment-1", "refund payment-1")
	s.must(second.Send(s.ctx, "Bank", new(true), nil))
	if d := s.untilStatus(order, engine.Compensated); len(d.Owed) != 0 {
		t.Errorf("it still owes %+v", d.Owed)
	}
	s.wantNotes("refund payment-1", "refund payment-1", "release")
}
