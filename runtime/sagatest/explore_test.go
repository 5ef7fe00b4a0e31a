package sagatest_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
	"github.com/sagagen/sagagen/runtime/sagatest"
	"github.com/sagagen/sagagen/runtime/sagatest/internal/shop"
)

// watched is a test that is meant to fail.
type watched struct {
	testing.TB
	failures, logs []string
	cleanups       []func()
}

func (w *watched) Errorf(format string, args ...any) {
	w.failures = append(w.failures, fmt.Sprintf(format, args...))
}
func (w *watched) Fatalf(format string, args ...any) { w.Errorf(format, args...); runtime.Goexit() }
func (w *watched) Fatal(args ...any)                 { w.Fatalf("%s", fmt.Sprint(args...)) }
func (w *watched) Logf(format string, args ...any) {
	w.logs = append(w.logs, fmt.Sprintf(format, args...))
}
func (w *watched) Failed() bool     { return len(w.failures) > 0 }
func (w *watched) Cleanup(f func()) { w.cleanups = append(w.cleanups, f) }

// failure runs a test, and returns what it failed with and what it logged.
func failure(t *testing.T, test func(testing.TB)) string {
	t.Helper()
	w := &watched{TB: t}
	var wg sync.WaitGroup
	wg.Go(func() { test(w) })
	wg.Wait()
	for _, cleanup := range slices.Backward(w.cleanups) {
		cleanup()
	}
	if !w.Failed() {
		t.Fatalf("the test passed, and logged %q", w.logs)
	}
	return strings.Join(append(w.failures, w.logs...), "\n")
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

const (
	nothingSold = "holds=0 paid=0 stamps=0 parcels=0"
	oneSold     = "holds=1 paid=100 stamps=1 parcels=01"
)

// booksAre returns the invariant that a finished run has left all or nothing.
func booksAre(completed ...string) func(*shop.Shop, sagatest.Outcome) error {
	return func(s *shop.Shop, o sagatest.Outcome) error {
		if o.Status == engine.Completed && !slices.Contains(completed, s.Books()) || o.Status == engine.Compensated && s.Books() != nothingSold {
			return errors.New(s.Books())
		}
		return nil
	}
}

func exploreBuy(t testing.TB, bug shop.Bug, opts ...sagatest.Option) sagatest.Report {
	return sagatest.Explore(t, func(env *sagatest.Env) (*shop.Shop, error) {
		s := shop.New(bug)
		if err := shop.RegisterSagas(env, s); err != nil {
			return nil, err
		}
		_, err := shop.StartBuy(t.Context(), env, "order", shop.Order{Cents: 100, Bug: bug})
		return s, err
	}, booksAre(oneSold), opts...)
}

func TestExploreFindsPlantedBugs(t *testing.T) {
	t.Parallel()
	for bug, want := range map[shop.Bug][]string{
		shop.IgnoresKeys:    {"1 fault", "Charge#1'", "paid=200"},
		shop.RefundsTwice:   {"2 faults", "Refund#1'", "paid=-100"},
		shop.StrictRelease:  {"'crash-before:Hold#1'", "fails by itself: no such hold"},
		shop.DirtyErrors:    {"'glitch:Stamp.MayFail#1'", "stamps=2"},
		shop.SwallowsError:  {"'reject:Ship#1'", "status is completed", "parcels=0\n"},
		shop.RecallsAnother: {"1 fault", "compensation Recall of 1 succeeds", "parcels=1\n"},
		shop.ForgetsKeys:    {"'late:Charge#1,", "the late request of Charge lands", "paid=100"},
	} {
		t.Run(string(bug), func(t *testing.T) {
			t.Parallel()
			mentions(t, failure(t, func(t testing.TB) { exploreBuy(t, bug) }), want...)
		})
	}
}

func TestExplorePassesTheShopWithoutItsBugsAndListsWhatNeedsAnOperator(t *testing.T) {
	t.Parallel()
	report := exploreBuy(t, "")
	var got []string
	for _, r := range report.Reviews {
		got = append(got, r.Reason+" "+r.Name+" "+r.Schedule)
	}
	slices.Sort(got)
	want := []string{
		"in_doubt Charge crash-before:Charge#1,outage:Charge#2",
		"in_doubt Ship crash-before:Ship#1,reject:Track#1",
		"in_doubt Stamp crash-before:Stamp#1",
		"undo_failed Charge cancel:Charge#1,reject:Refund#1",
		"undo_failed Hold crash-before:Hold#1,reject:Release#1",
		"undo_failed Ship cancel:Ship#1,reject:Recall#1",
		"undo_failed Stamp cancel:Stamp#1,reject:Void#1",
	}
	if !slices.Equal(got, want) || report.Schedules < 500 || report.Unchecked != nil {
		t.Errorf("got %d schedules, unchecked %v, and reviews\n%s", report.Schedules, report.Unchecked, strings.Join(got, "\n"))
	}
}

func TestAViolationIsToldAsAStoryThatCanBeRunAlone(t *testing.T) {
	story := failure(t, func(t testing.TB) { exploreBuy(t, shop.IgnoresKeys) })
	_, told, _ := strings.Cut(regexp.MustCompile(`"[0-9a-f-]{36}"`).ReplaceAllString(story, "KEY"), "The shortest has ")
	want := `1 fault:

  0s  step Hold({"Cents":100,"Bug":"an idempotent step that is not"}) succeeds
  0s  FAULT: the reply of step Charge will be lost
`
	mentions(t, told, "But the invariant is broken: holds=1 paid=200", "go test -v -run '^"+t.Name()+"$'")
	if !strings.HasPrefix(strings.Join(strings.Fields(told), " "), strings.Join(strings.Fields(want), " ")) {
		t.Errorf("the story is:\n%s", told)
	}

	t.Setenv("SAGATEST_SCHEDULE", regexp.MustCompile(`SAGATEST_SCHEDULE='(.*?)'`).FindStringSubmatch(story)[1])
	again := failure(t, func(t testing.TB) { exploreBuy(t, shop.IgnoresKeys) })
	if _, first, _ := strings.Cut(story, "has "); !strings.HasSuffix(again, first) {
		t.Errorf("the story was:\n%s\nand alone it is:\n%s", story, again)
	}
	if report := exploreBuy(t, ""); report.Schedules != 1 {
		t.Errorf("%d schedules were run", report.Schedules)
	}
	for text, want := range map[string]string{"reject:Gone#1": "never had its moment", "explode:Hold#1": "is not a fault", "reject:Hold": "is not a fault"} {
		t.Setenv("SAGATEST_SCHEDULE", text)
		mentions(t, failure(t, func(t testing.TB) { exploreBuy(t, "") }), want)
	}
}

func TestWithoutLeavesAFaultOut(t *testing.T) {
	t.Parallel()
	// Only a late request shows this bug.
	for _, r := range exploreBuy(t, shop.ForgetsKeys, sagatest.Without(sagatest.Late, sagatest.CrashBefore, sagatest.CrashAfter)).Reviews {
		if strings.Contains(r.Schedule, "crash") {
			t.Errorf("%s was run", r.Schedule)
		}
	}
}

func TestTheInvariantIsToldEveryEnding(t *testing.T) {
	t.Parallel()
	seen := map[error]engine.Status{}
	report := sagatest.Explore(t, func(env *sagatest.Env) (*shop.Shop, error) {
		s := shop.New("")
		if err := shop.RegisterSagas(env, s); err != nil {
			return nil, err
		}
		sagatest.Fake(env, s.Stamp, func(context.Context) error { return nil })
		env.RejectWith(s.Ship, shop.ErrNoStock)
		_, err := shop.StartBuy(t.Context(), env, "order", shop.Order{})
		return s, err
	}, func(_ *shop.Shop, o sagatest.Outcome) error {
		for _, err := range []error{nil, saga.ErrNeedsReview, shop.ErrNoStock, saga.ErrCanceled, saga.ErrDeadline} {
			if errors.Is(o.Err, err) {
				seen[err] = o.Status
				break
			}
		}
		return nil
	})
	for err, want := range map[error]engine.Status{nil: engine.Completed, saga.ErrNeedsReview: engine.NeedsReview,
		shop.ErrNoStock: engine.Compensated, saga.ErrCanceled: engine.Compensated, saga.ErrDeadline: engine.Compensated} {
		if seen[err] != want {
			t.Errorf("the error %v came with the status %q", err, seen[err])
		}
	}
	if !slices.Equal(report.Unchecked, []string{"Stamp"}) {
		t.Errorf("taken on trust: %v", report.Unchecked)
	}
}

func TestExplorePassesBranchesAndChildren(t *testing.T) {
	t.Parallel()
	withoutPaper := false
	invariant := booksAre(oneSold, "holds=1 paid=105 stamps=1 parcels=01")
	sagatest.Explore(t, func(env *sagatest.Env) (*shop.Shop, error) {
		s := shop.New("")
		if err := shop.RegisterSagas(env, s); err != nil {
			return nil, err
		}
		env.RejectWith(s.Charge, shop.ErrNoStock)
		_, err := shop.StartGift(t.Context(), env, "gift")
		return s, err
	}, func(s *shop.Shop, o sagatest.Outcome) error {
		withoutPaper = withoutPaper || o.Status == engine.Completed && s.Books() == oneSold
		return invariant(s, o)
	})
	if !withoutPaper {
		t.Error("the branch on the rejection was never taken")
	}
}

func TestADuplicatedSignalIsHarmlessOnlyWithAKey(t *testing.T) {
	t.Parallel()
	explore := func(t testing.TB, opts ...engine.Option) {
		sagatest.Explore(t, func(env *sagatest.Env) (*shop.Shop, error) {
			s := shop.New("")
			if err := shop.RegisterSagas(env, s); err != nil {
				return nil, err
			}
			run, err := shop.StartAccount(t.Context(), env, "account")
			if err != nil {
				return nil, err
			}
			return s, errors.Join(run.SendTopUp(t.Context(), shop.TopUp{Cents: 9}, opts...), run.SendTopUp(t.Context(), shop.TopUp{}))
		}, booksAre("holds=0 paid=9 stamps=0 parcels=0"))
	}
	explore(t, engine.SignalKey("first"))
	mentions(t, failure(t, func(t testing.TB) { explore(t) }), "'duplicate-signal:TopUp#1'", "paid=18")
}

func TestExploreFailsAStepThatPanicsThoughItsDoubtIsSettled(t *testing.T) {
	t.Parallel()
	mentions(t, failure(t, func(t testing.TB) {
		sagatest.Explore(t, func(env *sagatest.Env) (*shop.Shop, error) {
			s := shop.New("")
			if err := shop.RegisterSagas(env, s); err != nil {
				return nil, err
			}
			sagatest.Fake(env, s.Hold, func(context.Context, shop.Order) error { panic("no stock room") })
			_, err := shop.StartBuy(t.Context(), env, "order", shop.Order{Cents: 100})
			return s, err
		}, booksAre(oneSold))
	}), "no fault", "But step Hold panicked", "no stock room", "explore_test.go")
}

func TestExploreInterruptsWaits(t *testing.T) {
	t.Parallel()
	p := &bind.Package{Path: "adhoc"}
	for name, wait := range map[string]func(saga.Context) error{
		"saga.Sleep": func(ctx saga.Context) error { return saga.Sleep(ctx, time.Minute) },
		"AwaitTopUp": func(ctx saga.Context) error { return second(shop.AwaitTopUp(ctx, time.Minute)) },
	} {
		// With no attempt to meet, an interruption can only come at a wait.
		workflow := bind.Workflow[bind.None, bind.None]{Name: "Waits", Deadline: time.Hour, Run: func(ctx saga.Context, _ bind.None) (bind.None, error) {
			for i := range 2 {
				if err := wait(ctx); err != nil && !errors.Is(err, saga.ErrTimeout) {
					return bind.None{}, fmt.Errorf("wait %d: %w", i+1, err)
				}
			}
			return bind.None{}, nil
		}}
		explore := func(t testing.TB, broken func(error) bool, opts ...sagatest.Option) {
			sagatest.Explore(t, func(env *sagatest.Env) (*bind.Run, error) {
				if err := bind.Register(env, p, workflow); err != nil {
					return nil, err
				}
				return bind.Start(t.Context(), env, p, "Waits", "run", nil, nil)
			}, func(_ *bind.Run, o sagatest.Outcome) error {
				if o.Err != nil && broken(o.Err) {
					return o.Err
				}
				return nil
			}, opts...)
		}
		explore(t, func(error) bool { return false })
		explore(t, func(error) bool { return true }, sagatest.Without(sagatest.Cancel, sagatest.Deadline))
		mentions(t, failure(t, func(t testing.TB) {
			explore(t, func(err error) bool {
				return errors.Is(err, saga.ErrCanceled) && strings.HasPrefix(err.Error(), "wait 2")
			})
		}), "'cancel:"+name+"#2'", "a cancel is sent during "+name)
		mentions(t, failure(t, func(t testing.TB) {
			explore(t, func(err error) bool { return errors.Is(err, saga.ErrDeadline) })
		}), "'deadline:"+name+"#1'")
	}
}

// startAdHoc starts a workflow that the generator would refuse.
func startAdHoc(env *sagatest.Env, body func(saga.Context) error) (*bind.Run, error) {
	p := &bind.Package{Path: "adhoc"}
	err := bind.Register(env, p, bind.Workflow[bind.None, bind.None]{Name: "AdHoc",
		Run: func(ctx saga.Context, _ bind.None) (bind.None, error) { return bind.None{}, body(ctx) }})
	if err != nil {
		return nil, err
	}
	return bind.Start(context.Background(), env, p, "AdHoc", "run", nil, nil)
}

// fickle makes a durable call only the first time it runs.
func fickle() func(saga.Context) error {
	first := true
	return func(ctx saga.Context) error {
		if first {
			first = false
			saga.Now(ctx)
		}
		return nil
	}
}

func TestExploreFailsWhateverTheInvariantSays(t *testing.T) {
	t.Parallel()
	adHoc := func(body func(saga.Context) error) func(*sagatest.Env) (*bind.Run, error) {
		return func(env *sagatest.Env) (*bind.Run, error) { return startAdHoc(env, body) }
	}
	for want, setUp := range map[string]func(*sagatest.Env) (*bind.Run, error){
		"is not deterministic":        adHoc(fickle()),
		"workflow code panicked: oh":  adHoc(func(saga.Context) error { panic("oh") }),
		"is at sleep, and nothing is": adHoc(func(ctx saga.Context) error { return saga.Sleep(ctx, saga.Forever) }),
		"started no run":              func(*sagatest.Env) (*bind.Run, error) { return nil, nil },
		"the set-up failed: no":       func(*sagatest.Env) (*bind.Run, error) { return nil, errors.New("no") },
		"ended in a schedule with no": func(env *sagatest.Env) (*bind.Run, error) { env.Inject("Gone"); return nil, nil },
	} {
		mentions(t, failure(t, func(t testing.TB) {
			sagatest.Explore(t, setUp, func(*bind.Run, sagatest.Outcome) error { return nil })
		}), want)
	}
}
