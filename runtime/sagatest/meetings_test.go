package sagatest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/saga"
)

// scene is for moments at which features meet, and which only a worker driven by hand reaches.
// Each run's id is its workflow's name, and the first is "top".
type scene struct {
	*Env
	t       *testing.T
	effects []string
}

type code = func(saga.Context) error

func newScene(t *testing.T) *scene {
	t.Parallel()
	return &scene{Env: New(t), t: t}
}

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scene) step(name string) bind.Step[string] {
	return bind.Step[string]{Name: name,
		Do: func(context.Context, bind.Input) (string, error) {
			s.effects = append(s.effects, name)
			return name, nil
		},
		Compensation: &bind.Compensation{Name: "undo " + name, Do: func(_ context.Context, in bind.Input) (any, error) {
			s.effects = append(s.effects, "undo "+bind.Result[string](in))
			return nil, nil
		}}}
}

// ship is a pivot, which stays in doubt for an hour after each of the given number of attempts.
func (s *scene) ship(doubts int) bind.Step[string] {
	step := s.step("ship")
	do := step.Do
	step.Pivot, step.Idempotent, step.Compensation = true, true, nil
	step.Retry = bind.Retry{Backoff: time.Hour, MaxBackoff: time.Hour}
	step.Do = func(ctx context.Context, in bind.Input) (string, error) {
		if saga.Attempt(ctx) <= doubts {
			return "", errGlitch
		}
		return do(ctx, in)
	}
	return step
}

// flow is a workflow that continues as new with each piece of code but the last.
func flow(name string, generations ...code) bind.Definition {
	return bind.Workflow[int, string]{Name: name, Run: func(ctx saga.Context, n int) (string, error) {
		if err := generations[n](ctx); err != nil || n == len(generations)-1 {
			return "", err
		}
		return bind.Continue[string](ctx, name, new(n+1))
	}}
}

// doing takes steps in order. A name after ? is a signal to wait for, and one after > a child.
func doing(names ...string) code {
	return func(ctx saga.Context) (err error) {
		for _, name := range names {
			switch {
			case name == "fail":
				err = errGaveUp
			case name[0] == '?':
				_, err = bind.Await[int](ctx, name[1:], saga.Forever)
			case name[0] == '>':
				_, err = bind.Child[string](ctx, randomPackage, name[1:], new(0), []saga.ChildOption{saga.ChildID(name[1:])})
			default:
				_, err = bind.Call[string](ctx, randomPackage, name)
			}
			if err != nil {
				break
			}
		}
		return err
	}
}

func beside(ctx saga.Context, body code) *saga.Future[int] {
	return saga.Go(ctx, func(ctx saga.Context) (int, error) { return 0, body(ctx) })
}

// deploy replaces the code.
func (s *scene) deploy(defs ...bind.Definition) {
	s.t.Helper()
	s.client.Env().Registry = exec.NewRegistry()
	s.must(bind.Register(s, randomPackage, defs...))
}

func (s *scene) start() {
	s.t.Helper()
	_, err := bind.Start(s.t.Context(), s, randomPackage, "top", "top", new(0), nil)
	s.must(err)
}

func (s *scene) run(name string) *bind.Run { return bind.Get(s, randomPackage, name, name) }

func (s *scene) send(run, signal string) {
	s.t.Helper()
	s.must(s.run(run).Send(s.t.Context(), signal, new(0), nil))
}

func (s *scene) act(run string, a engine.Action) error {
	a.Actor, a.Reason = "desk", "looked"
	return s.Act(s.t.Context(), run, run, a)
}

// byHand keeps the worker still during f, but for the moves that f makes.
func (s *scene) byHand(f func()) {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	f()
}

func (s *scene) moveUntil(done func() bool) {
	s.t.Helper()
	for !done() {
		if s.move() > s.journal.Now() {
			s.t.Fatal("the moment never came")
		}
	}
}

// expect checks the top run's status, or the reason why it is stopped, and all effects so far.
func (s *scene) expect(standing string, effects ...string) engine.Run {
	s.t.Helper()
	run, err := s.run("top").Describe(s.t.Context())
	s.must(err)
	got := string(run.Status)
	if len(run.Stops) > 0 {
		got = fmt.Sprint(run.Stops[0].Reason)
	}
	if got != standing || !slices.Equal(s.effects, effects) {
		s.t.Fatalf("the run is %s after %q, want %s after %q", got, s.effects, standing, effects)
	}
	return run
}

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

func TestTerminateEndsARunThatHasContinuedSinceItWasDescribed(t *testing.T) {
	s := newScene(t)
	s.deploy(flow("top", doing("?Go"), doing("?Go")))
	s.start()
	seen := s.expect("waiting")
	s.send("top", "Go")
	s.must(s.act("top", engine.Action{Kind: engine.Terminate, Revision: seen.Revision}))
	s.expect("terminated")
}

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
