package sagatest

import (
	"errors"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

func TestAChildIsNotCancelledBeforeTheReasonIsCommitted(t *testing.T) {
	s := newScene(t)
	tosses := 0
	s.deploy(flow("top", func(ctx saga.Context) error {
		billing := beside(ctx, doing(">billing"))
		_ = doing("?Toss")(ctx)
		if saga.Record(ctx, func() bool { tosses++; return tosses == 1 }) {
			return billing.Cancel(ctx)
		}
		_, err := billing.Get(ctx)
		return err
	}), flow("billing", doing("charge", "?Go")), s.step("charge"))
	s.start()
	s.byHand(func() {
		// The signal comes with the reply to a write.
		s.send("top", "Other")
		s.moveUntil(func() bool { return len(s.awake) > 0 })
		top := s.awake[0]
		top.Linger = true
		s.must(top.Turn(working))
		s.send("top", "Toss")
		s.moveUntil(func() bool { return tosses > 0 })
		for len(s.queue) > 0 {
			s.beginNext()
		}
		s.crash(top)
	})
	s.Advance(time.Minute)
	s.expect("waiting", "charge")
}

func TestACommitInACancelledBranchForgivesNothing(t *testing.T) {
	book := func(ctx saga.Context) error {
		_ = doing("book", "?Never")(ctx)
		saga.Commit(ctx)
		return nil
	}
	for name, body := range map[string]code{"branch": book, "scope in it": func(ctx saga.Context) error { return saga.Scope(ctx, book) }} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.deploy(flow("top", func(ctx saga.Context) error {
				_ = doing("charge")(ctx)
				booking := beside(ctx, body)
				_ = doing("?Go")(ctx)
				return errors.Join(booking.Cancel(ctx), errGaveUp)
			}), s.step("charge"), s.step("book"))
			s.start()
			s.send("top", "Go")
			s.expect("compensated", "charge", "book", "undo book", "undo charge")
		})
	}
}

func TestBranchesThatWaitOnlyForEachOtherStopTheRun(t *testing.T) {
	s := newScene(t)
	s.deploy(flow("top", func(ctx saga.Context) error {
		_ = doing("charge")(ctx)
		var a, b *saga.Future[int]
		a = beside(ctx, func(ctx saga.Context) error { return b.Cancel(ctx) })
		b = beside(ctx, func(ctx saga.Context) error { return a.Cancel(ctx) })
		_, err := a.Get(ctx)
		return err
	}), s.step("charge"))
	s.start()
	s.Advance(time.Hour)
	s.expect("panic", "charge")
	s.must(s.act("top", engine.Action{Kind: engine.Unwind}))
	s.expect("compensated", "charge", "undo charge")
}

func TestACancelsReasonComesBackThroughChildren(t *testing.T) {
	s := newScene(t)
	s.deploy(flow("top", doing(">between")), flow("between", doing(">last")), flow("last", doing("?Never")))
	s.start()
	s.must(s.run("top").Cancel(t.Context(), "the customer rang"))
	if got, want := s.expect("compensated").Error, "canceled: the customer rang"; got != want {
		t.Errorf("the run ends with %q, want %q", got, want)
	}
}

func TestNothingIsSentOrStartedAfterAStepDuringWhichTheRunWasCancelled(t *testing.T) {
	for name, next := range map[string]code{
		"child": doing(">other"),
		"detached child": func(ctx saga.Context) error {
			_, err := bind.Child[string](ctx, randomPackage, "other", new(0), []saga.ChildOption{saga.Detached()})
			return err
		},
		"event": func(ctx saga.Context) error { return bind.Emit(ctx, "Paid", new(0)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.deploy(flow("top", func(ctx saga.Context) error {
				_ = doing("charge")(ctx)
				return next(ctx)
			}), s.step("charge"), s.step("pay"), bind.Workflow[int, string]{Name: "other", Event: bind.Ref{Package: randomPackage.Path, Name: "Paid"},
				Run: func(ctx saga.Context, _ int) (string, error) { return "", doing("pay")(saga.Shield(ctx)) }})
			s.Inject("charge", Cancel)
			s.start()
			s.expect("compensated", "charge", "undo charge")
		})
	}
}

func TestAShieldedWaitStillGetsItsSignalAfterTheWorkflowHasFailed(t *testing.T) {
	s := newScene(t)
	s.deploy(flow("top", func(ctx saga.Context) error {
		_ = doing("charge")(ctx)
		beside(ctx, func(ctx saga.Context) error { return doing("wire", "?Settled")(saga.Shield(ctx)) })
		return doing("?Approval")(ctx)
	}), s.step("charge"), s.step("wire"))
	s.start()
	s.must(s.run("top").Cancel(t.Context(), "no"))
	if err := s.run("top").Send(t.Context(), "Settled", new(0), nil); err != nil {
		t.Errorf("the signal that the run waits for gives %v", err)
	}
	s.Advance(1000 * time.Hour)
	s.expect("compensated", "charge", "wire", "undo wire", "undo charge")
}
