package sagatest

import (
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/saga"
)

func TestAPivotBelowProtectsWhatWasBegunBetweenItsChildsStartAndItself(t *testing.T) {
	for _, child := range []string{">last", ">between"} {
		t.Run(child, func(t *testing.T) {
			s := newScene(t)
			s.deploy(flow("top", func(ctx saga.Context) error {
				beside(ctx, doing(child))
				_ = doing("?Charge")(ctx)
				early := beside(ctx, doing("charge", "?Never"))
				_ = doing("?Late")(ctx)
				_ = saga.Scope(ctx, doing("wrap", "fail"))
				return early.Cancel(ctx)
			}), flow("between", doing(">last")), flow("last", doing("?Ship", "ship")), s.step("charge"), s.step("wrap"), s.ship(0))
			s.start()
			s.send("top", "Charge")
			s.send("last", "Ship")
			s.send("top", "Late")
			s.expect("after_pivot", "charge", "ship", "wrap", "undo wrap")
		})
	}
}

func TestEachOfTwoPivotsInARowProtectsWhatWasBegunAboveBeforeIt(t *testing.T) {
	for _, child := range []string{">last", ">between"} {
		t.Run(child, func(t *testing.T) {
			s := newScene(t)
			post := s.step("post")
			post.Pivot, post.Compensation = true, nil
			s.deploy(flow("top", func(ctx saga.Context) error {
				beside(ctx, doing(child))
				return saga.Scope(ctx, doing("?Charge", "charge", "?Go", "fail"))
			}), flow("between", doing(">last")), flow("last", doing("ship", "post")), s.step("charge"), s.ship(1), post)
			s.start()
			s.send("top", "Charge")
			s.Advance(2 * time.Hour)
			s.send("top", "Go")
			s.expect("after_pivot", "charge", "ship", "post")
		})
	}
}

func TestAPivotUnderATerminatedChildIsHeededAfterAContinueAsNew(t *testing.T) {
	for _, begins := range []string{"before", "after"} {
		t.Run(begins, func(t *testing.T) {
			s := newScene(t)
			s.deploy(flow("top", func(ctx saga.Context) error { _ = doing("charge", ">between")(ctx); return nil }, doing("?Go", "fail")),
				flow("between", doing(">last")), flow("last", doing("?Ship", "ship")), s.step("charge"), s.ship(1))
			s.start()
			if begins == "before" {
				s.send("last", "Ship")
			}
			s.must(s.act("between", engine.Action{Kind: engine.Terminate}))
			s.send("last", "Ship")
			s.send("top", "Go")
			s.expect("compensating", "charge")
			s.Advance(2 * time.Hour)
			s.expect("after_pivot", "charge", "ship")
		})
	}
}

func TestUnwindDoesNotOverruleAPivotThatSucceedsAfterIt(t *testing.T) {
	for _, pivot := range []string{"ship", ">last"} {
		t.Run(pivot, func(t *testing.T) {
			s := newScene(t)
			s.deploy(flow("top", func(ctx saga.Context) error {
				_ = doing("charge")(ctx)
				beside(ctx, doing(pivot))
				_ = doing("?Go")(ctx)
				return saga.Escalate(ctx, "give up?")
			}), flow("last", doing("ship")), s.step("charge"), s.ship(1))
			s.start()
			s.send("top", "Go")
			s.must(s.act("top", engine.Action{Kind: engine.Unwind}))
			s.Advance(2 * time.Hour)
			s.expect("after_pivot", "charge", "ship")
			s.must(s.act("top", engine.Action{Kind: engine.Unwind}))
			s.expect("compensated", "charge", "ship", "undo charge")
		})
	}
}

func TestACancelThatIsReadTogetherWithAPivotReachesNoOtherChild(t *testing.T) {
	s := newScene(t)
	s.deploy(flow("top", func(ctx saga.Context) error {
		shipping := beside(ctx, doing(">last"))
		err := doing(">billing")(ctx)
		_, _ = shipping.Get(ctx)
		return err
	}), flow("billing", doing("charge", "?Go")), flow("last", doing("?Ship", "ship")), s.step("charge"), s.ship(0))
	s.start()
	var dead journal.Claim
	s.byHand(func() {
		s.must(s.run("top").Cancel(t.Context(), "no"))
		claims, _ := s.journal.Claim(s.offers, journal.Lease{Worker: 2, Token: -1})
		dead = claims[0]
	})
	s.send("last", "Ship")
	s.journal.Release(dead.Ref, dead.Lease, 0)
	s.Advance(time.Second)
	s.expect("waiting", "charge", "ship")
	s.send("billing", "Go")
	s.expect("completed", "charge", "ship")
}

func TestACompensatingWorkflowIsHeldBackByAPivotThatBeginsAsItIsSent(t *testing.T) {
	s := newScene(t)
	charge := s.step("charge")
	charge.Compensation = &bind.Compensation{Name: "refund", Workflow: bind.FromNothing}
	s.deploy(flow("top", func(ctx saga.Context) error {
		beside(ctx, doing(">last"))
		return saga.Scope(ctx, doing("charge", "?Go", "fail"))
	}), flow("refund", doing("pay")), flow("last", doing("?Ship", "ship")), charge, s.step("pay"), s.ship(1))
	s.start()
	s.byHand(func() {
		s.send("top", "Go")
		s.moveUntil(func() bool { return len(s.queue) > 0 })
		s.crash(s.queue[0].session)
	})
	s.send("last", "Ship")
	s.Advance(2 * time.Hour)
	s.expect("after_pivot", "charge", "ship")
}

func TestUnwindDoesNotOverruleAnOlderPivotThatWasStillInDoubt(t *testing.T) {
	for _, pivot := range []string{"ship", ">last", ">between"} {
		t.Run(pivot, func(t *testing.T) {
			s := newScene(t)
			post := s.step("post")
			post.Pivot, post.Compensation = true, nil
			s.deploy(flow("top", func(ctx saga.Context) error {
				_ = doing("charge")(ctx)
				beside(ctx, doing(pivot))
				return doing("?Go", "post", "fail")(ctx)
			}), flow("between", doing(">last")), flow("last", doing("ship")), s.step("charge"), s.ship(1), post)
			s.start()
			s.send("top", "Go")
			s.must(s.act("top", engine.Action{Kind: engine.Unwind}))
			s.Advance(2 * time.Hour)
			s.expect("after_pivot", "charge", "post", "ship")
			s.must(s.act("top", engine.Action{Kind: engine.Unwind}))
			s.expect("compensated", "charge", "post", "ship", "undo charge")
		})
	}
}

func TestASecondPivotThatIsRejectedProtectsNothingMore(t *testing.T) {
	s := newScene(t)
	post := s.step("post")
	post.Pivot, post.Compensation = true, nil
	s.deploy(flow("top", func(ctx saga.Context) error {
		last := beside(ctx, doing(">last"))
		_ = saga.Scope(ctx, doing("?Charge", "charge", "?Go", "fail"))
		_, err := last.Get(ctx)
		return err
	}), flow("last", func(ctx saga.Context) error { _ = doing("ship", "?Post", "post")(ctx); return nil }), s.step("charge"), s.ship(0), post)
	s.Inject("post", Reject)
	s.start()
	s.send("top", "Charge")
	s.send("last", "Post")
	s.send("top", "Go")
	s.expect("completed", "ship", "charge", "undo charge")
}

func TestACancelThatWasHeldForAPivotDoesNotUndoAChildOnceItSucceeds(t *testing.T) {
	t.Parallel()
	for name, billing := range map[string]code{"branch": doing("charge", "?Go"), "child": doing(">billing")} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.deploy(flow("top", func(ctx saga.Context) error {
				beside(ctx, billing)
				_ = doing("?Ship")(ctx)
				beside(ctx, doing("ship"))
				return doing("?Delivered")(ctx)
			}), flow("billing", doing("charge", "?Go")), s.step("charge"), s.ship(1))
			s.start()
			s.send("top", "Ship")
			s.must(s.run("top").Cancel(t.Context(), "no"))
			s.expect("compensating", "charge")
			s.Advance(2 * time.Hour)
			s.expect("after_pivot", "charge", "ship")
			s.must(s.act("top", engine.Action{Kind: engine.Unwind}))
			s.expect("compensated", "charge", "ship", "undo charge")
		})
	}
}

func TestAnOldReportsArrivalDoesNotCountForALaterOne(t *testing.T) {
	s := newScene(t)
	s.deploy(flow("top", doing(">last")), flow("last", doing("ship")), s.ship(0))
	reporting := func() bool { return len(s.queue) > 0 && s.queue[0].task.Role == history.Report }
	s.byHand(func() {
		s.start()
		s.moveUntil(reporting)
		// The worker freezes once the announcement of the pivot has arrived.
		first, stale := s.queue[0].session, exec.Outcome{}
		s.queue[0].task.Do(working, func(o exec.Outcome) { stale = o })
		s.crash(first)
		// Another records the final report, and dies before it sends it.
		s.journal.SetNow(s.journal.Now().Add(takeover))
		s.moveUntil(func() bool { return reporting() && s.queue[0].session.State().Report.Has(history.Final) })
		s.crash(s.queue[0].session)
		// The first thaws, and hears of its claim before the outcome, as worker.session.hear has it.
		s.journal.SetNow(s.journal.Now().Add(takeover))
		first.dead, s.sessions = false, append(s.sessions, first)
		s.claim()
		s.finish(first, stale)
	})
	s.Advance(1000 * time.Hour)
	s.expect("completed", "ship")
}

func TestAnOlderPivotThatProtectsAFailedScopeStopsTheRun(t *testing.T) {
	s := newScene(t)
	post := s.step("post")
	post.Pivot, post.Compensation = true, nil
	s.deploy(flow("top", func(ctx saga.Context) error {
		beside(ctx, doing("?Post", "post"))
		return saga.Scope(ctx, func(ctx saga.Context) error {
			beside(ctx, doing(">billing"))
			beside(ctx, func(ctx saga.Context) error {
				beside(ctx, doing(">other"))
				return doing("ship")(ctx)
			})
			return doing("?Go", "fail")(ctx)
		})
	}), flow("billing", doing("?Never")), flow("other", doing("?Never")), s.ship(1), post)
	s.start()
	s.send("top", "Post")
	s.send("top", "Go")
	s.Advance(1000 * time.Hour)
	s.expect("after_pivot", "post", "ship")
	s.must(s.act("top", engine.Action{Kind: engine.Unwind}))
	s.expect("compensated", "post", "ship")
}
