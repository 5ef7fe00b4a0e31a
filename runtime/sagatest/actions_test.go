package sagatest

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/saga"
)

func TestTerminatingAChildThatHasCompletedDoesNotDisownItsWork(t *testing.T) {
	s := newScene(t)
	charge := s.step("charge")
	charge.Compensation = &bind.Compensation{Name: "refund", Workflow: bind.FromNothing}
	s.deploy(flow("top", doing("charge", "fail")), flow("refund", doing("pay")), charge, s.step("pay"))
	s.byHand(func() {
		s.start()
		s.moveUntil(func() bool { return len(s.queue) > 0 && s.queue[0].task.Role == history.Report })
		refund := s.queue[0].session
		s.crash(refund)
		err := s.Act(t.Context(), "refund", refund.Ref.ID, engine.Action{Kind: engine.Terminate, Actor: "desk", Reason: "it looks stuck"})
		if !errors.Is(err, engine.ErrRefused) {
			t.Errorf("Terminate gives %v, want ErrRefused", err)
		}
	})
	s.Advance(time.Minute)
	_ = s.act("top", engine.Action{Kind: engine.Retry}) // It must not pay again.
	s.expect("compensated", "charge", "pay")
}

func TestAStaleRevisionIsRefusedAfterAContinueAsNew(t *testing.T) {
	s := newScene(t)
	approved := func(ctx saga.Context) error {
		if err := saga.Escalate(ctx, "may I pay?"); err != nil {
			return err
		}
		defer saga.Commit(ctx)
		return doing("pay")(ctx)
	}
	s.deploy(flow("top", approved, approved), s.step("pay"))
	s.start()
	seen := s.expect("escalated")
	confirm := engine.Action{Kind: engine.Confirm, Op: seen.Stops[0].Op, Revision: seen.Revision}
	s.must(s.act("top", confirm))
	if err := s.act("top", confirm); !errors.Is(err, engine.ErrRefused) {
		t.Errorf("the second Confirm gives %v, want ErrRefused", err)
	}
	s.expect("escalated", "pay")
}

func TestAStaleRevisionIsRefusedAfterARestart(t *testing.T) {
	s := newScene(t)
	s.deploy(flow("top", func(ctx saga.Context) error { return saga.Escalate(ctx, "may I pay?") }))
	s.start()
	seen := s.expect("escalated")
	s.must(s.act("top", engine.Action{Kind: engine.Deny, Revision: seen.Revision}))
	s.expect("compensated")
	_, err := bind.Start(t.Context(), s, randomPackage, "top", "top", new(0), []engine.Option{engine.Restart()})
	s.must(err)
	for _, kind := range []engine.ActionKind{engine.Confirm, engine.Terminate} {
		s.expect("escalated")
		if err := s.act("top", engine.Action{Kind: kind, Revision: seen.Revision}); !errors.Is(err, engine.ErrRefused) {
			t.Errorf("%s gives %v, want ErrRefused", kind, err)
		}
	}
}

func TestTerminateEndsARunThatHasContinuedSinceItWasDescribed(t *testing.T) {
	s := newScene(t)
	s.deploy(flow("top", doing("?Go"), doing("?Go")))
	s.start()
	seen := s.expect("waiting")
	s.send("top", "Go")
	s.must(s.act("top", engine.Action{Kind: engine.Terminate, Revision: seen.Revision}))
	s.expect("terminated")
}

func TestASignalToAWorkflowThatNoWorkerHasRegisteredDoesNotDenyThatTheRunExists(t *testing.T) {
	s := newScene(t)
	s.start()
	err := s.Signal(t.Context(), "top", "top", "Go", []byte("0"))
	if !errors.Is(err, engine.ErrNotFound) || strings.Contains(err.Error(), "no such run") {
		t.Errorf("Signal gives %v, want an ErrNotFound that speaks only of the workflow", err)
	}
}
