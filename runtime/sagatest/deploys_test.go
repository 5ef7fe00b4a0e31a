package sagatest

import (
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

func TestACompensationThatIsNoLongerMarkedBeforeDoesNotRunWithoutItsResult(t *testing.T) {
	s := newScene(t)
	top, old := flow("top", doing("charge")), s.step("charge")
	old.Compensation.Before = true
	s.deploy(top, old)
	s.Inject("charge", LostReply)
	s.start()
	s.deploy(top, s.step("charge"))
	s.Advance(time.Minute)
	s.expect("in_doubt", "charge")
	s.must(s.act("top", engine.Action{Kind: engine.Confirm, Result: []byte(`"charge"`)}))
	s.expect("completed", "charge")
}

func TestAWorkflowDoesNotRepeatTheUndoOfAFunctionThatItReplaced(t *testing.T) {
	for _, fault := range []Fault{LostReply, CrashAfter} {
		t.Run(string(fault), func(t *testing.T) {
			s := newScene(t)
			top, charge := flow("top", doing("charge", "fail")), s.step("charge")
			s.deploy(top, charge)
			s.Inject("undo charge", fault)
			s.start()
			charge.Compensation = &bind.Compensation{Name: "refund", Workflow: bind.FromNothing}
			s.deploy(top, charge, flow("refund", doing("pay")), s.step("pay"))
			s.Advance(time.Minute)
			s.expect("undo_failed", "charge", "undo charge")
			s.must(s.act("top", engine.Action{Kind: engine.Deny}))
			s.expect("compensated", "charge", "undo charge", "pay")
		})
	}
}

func TestRetryDoesNotStartAWorkflowInPlaceOfAnUndoThatMayHaveHappened(t *testing.T) {
	s := newScene(t)
	top, charge := flow("top", doing("charge", "fail")), s.step("charge")
	charge.Compensation.Retry.Attempts = 1
	s.deploy(top, charge)
	s.Inject("undo charge", LostReply)
	s.start()
	s.expect("undo_failed", "charge", "undo charge")
	charge.Compensation = &bind.Compensation{Name: "refund", Workflow: bind.FromNothing}
	s.deploy(top, charge, flow("refund", doing("pay")), s.step("pay"))
	s.must(s.act("top", engine.Action{Kind: engine.Retry}))
	s.expect("undo_failed", "charge", "undo charge")
	s.must(s.act("top", engine.Action{Kind: engine.Confirm}))
	s.expect("compensated", "charge", "undo charge")
}

func TestAStepThatMayHaveBeenUndoneCannotBeConfirmedOnceItsCompensationIsNoLongerMarkedBefore(t *testing.T) {
	for action, want := range map[engine.ActionKind]string{engine.Confirm: "compensated", engine.Deny: "in_doubt"} {
		t.Run(string(action), func(t *testing.T) {
			s := newScene(t)
			top, old := flow("top", doing("charge")), s.step("charge")
			old.Compensation.Before, old.Compensation.Retry = true, bind.Retry{Backoff: time.Hour, MaxBackoff: time.Hour}
			s.deploy(top, old)
			s.Inject("charge", LostReply)
			s.Inject("undo charge", LostReply)
			s.start()
			s.Advance(time.Minute)
			s.deploy(top, s.step("charge"))
			s.Advance(2 * time.Hour)
			s.expect("undo_failed", "charge", "undo ")
			s.must(s.act("top", engine.Action{Kind: action}))
			s.expect(want, "charge", "undo ")
		})
	}
}

func TestAStepThatAWorkflowHalfUndidCannotBeConfirmedOnceThatIsNoLongerMarkedBefore(t *testing.T) {
	s := newScene(t)
	deploy := func(before bool) {
		charge, pay := s.step("charge"), s.step("pay")
		charge.Compensation = &bind.Compensation{Name: "refund", Workflow: bind.FromNothing, Before: before}
		pay.NoUndo, pay.Compensation = true, nil
		s.deploy(flow("top", doing("charge")), charge, pay, flow("refund", func(ctx saga.Context) error {
			_ = doing("pay")(ctx)
			_ = saga.Sleep(ctx, time.Hour)
			return errGaveUp
		}))
	}
	deploy(true)
	s.Inject("charge", LostReply)
	s.start()
	s.Advance(time.Minute)
	deploy(false)
	s.Advance(2 * time.Hour)
	s.expect("undo_failed", "charge", "pay")
}
