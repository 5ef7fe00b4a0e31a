package sagatest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

func TestAnAttemptThatNeverBeganStartsNoClock(t *testing.T) {
	for fault, limit := range map[Fault]func(*bind.Step[string]){
		CrashBefore: func(step *bind.Step[string]) { step.Idempotent, step.KeyLife = true, 24*time.Hour },
		Fail:        func(step *bind.Step[string]) { step.Retry.For = time.Hour },
	} {
		t.Run(string(fault), func(t *testing.T) {
			s := newScene(t)
			charge := s.step("charge")
			limit(&charge)
			s.deploy(flow("top", doing("charge")), charge)
			s.Inject("charge", fault)
			s.byHand(func() {
				s.start()
				s.moveUntil(func() bool { return len(s.awake) > 0 })
				s.must(s.awake[0].Turn(working))
				s.journal.SetNow(s.journal.Now().Add(48 * time.Hour)) // The worker freezes before the launch.
			})
			s.Advance(time.Minute)
			s.expect("completed", "charge")
		})
	}
}

func TestAFailedDialAfterAHeartbeatIsInDoubt(t *testing.T) {
	s := newScene(t)
	rows := s.step("rows")
	rows.Retry.Attempts = 1
	rows.Do = func(ctx context.Context, _ bind.Input) (string, error) {
		s.effects = append(s.effects, "half of the rows")
		if err := bind.Heartbeat(ctx, new(500)); err != nil {
			return "", err
		}
		return "", &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	}
	s.deploy(flow("top", doing("rows")), rows)
	s.start()
	s.expect("in_doubt", "half of the rows")
}

func TestAHungAttemptThatEndsInDoubtAfterADenyIsNotRepeated(t *testing.T) {
	s := newScene(t)
	charge, release := s.step("charge"), make(chan struct{})
	do := charge.Do
	charge.Do = func(ctx context.Context, in bind.Input) (string, error) {
		<-release
		_, _ = do(ctx, in)
		return "", errGlitch
	}
	s.deploy(flow("top", doing("charge")), charge)
	s.start()
	s.Advance(2 * time.Minute)
	s.expect("hung_attempt")
	s.must(s.act("top", engine.Action{Kind: engine.Deny})) // True, so far.
	close(release)
	<-s.waiting[0].done
	s.Advance(time.Minute)
	_ = s.act("top", engine.Action{Kind: engine.Retry})
	s.Advance(time.Minute)
	s.expect("in_doubt", "charge")
}

func TestAHeartbeatOfAnOvertakenAttemptDoesNotSetProgressBack(t *testing.T) {
	s := newScene(t)
	rows, release := s.step("rows"), make(chan struct{})
	rows.Idempotent = true
	rows.Do = func(ctx context.Context, _ bind.Input) (string, error) {
		switch saga.Attempt(ctx) {
		case 1:
			<-release
			if bind.Heartbeat(context.WithoutCancel(ctx), new(100)) == nil {
				t.Error("the overtaken attempt is told to go on")
			}
		case 2:
			_ = bind.Heartbeat(ctx, new(900))
			return "", saga.RetryAfter(errGlitch, 10*time.Second)
		default:
			at, _ := bind.Progress[int](ctx)
			s.effects = append(s.effects, fmt.Sprint("resumed at ", at))
			return "", nil
		}
		return "", errGlitch
	}
	s.deploy(flow("top", doing("rows")), rows)
	s.start()
	// The worker loses its lease, another makes the second attempt, and the first gets the run back.
	first, stale := s.sessions[0], s.waiting[0]
	s.byHand(func() { s.crash(first) })
	s.Advance(takeover + time.Second)
	s.byHand(func() { first.dead, s.sessions = false, append(s.sessions, first) })
	s.send("top", "Wake")
	close(release)
	s.byHand(func() {
		for !stale.over() {
			s.move()
		}
	})
	s.Advance(time.Minute)
	s.expect("completed", "resumed at 900")
}

func TestCleanErrorsDoesNotCoverTheCancelThatAHeartbeatReturns(t *testing.T) {
	s := newScene(t)
	rows := s.step("rows")
	rows.CleanErrors = true
	rows.Do = func(ctx context.Context, _ bind.Input) (string, error) {
		s.effects = append(s.effects, "half of the rows")
		return "", bind.Heartbeat(ctx, new(500))
	}
	s.deploy(flow("top", doing("rows")), rows)
	s.Inject("rows", Cancel)
	s.start()
	s.expect("in_doubt", "half of the rows")
}

func TestAStepThatTookItsWorkBackWithARejectionIsRetriedFromTheStart(t *testing.T) {
	s := newScene(t)
	rows := s.step("rows")
	rows.Do = func(ctx context.Context, _ bind.Input) (string, error) {
		at, _ := bind.Progress[int](ctx)
		s.effects = append(s.effects, fmt.Sprint("from ", at))
		if err := bind.Heartbeat(ctx, new(500)); err != nil || saga.Attempt(ctx) > 1 {
			return "", err
		}
		return "", saga.Reject(errGaveUp)
	}
	s.deploy(flow("top", doing("ship", "rows")), s.ship(0), rows)
	s.start()
	s.must(s.act("top", engine.Action{Kind: engine.Retry}))
	s.expect("completed", "ship", "from 0", "from 0")
}
