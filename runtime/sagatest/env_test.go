package sagatest_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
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

// quickly lets time pass as soon as a step is seen to block.
var quickly = sagatest.Patience(4 * time.Millisecond)

func open(t testing.TB, opts ...sagatest.Option) (*sagatest.Env, *shop.Shop) {
	env, s := sagatest.New(t, opts...), shop.New("")
	check(t, shop.RegisterSagas(env, s))
	return env, s
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func buy(t testing.TB, env *sagatest.Env) *shop.BuyRun {
	return must(shop.StartBuy(t.Context(), env, "order", shop.Order{Cents: 100}))
}

func called(env *sagatest.Env) string { return strings.Join(env.Calls().Names(), " ") }

func TestTimePassesOnlyInAdvanceAndResult(t *testing.T) {
	t.Parallel()
	start := time.Date(2031, 5, 6, 7, 0, 0, 0, time.UTC)
	env, s := open(t, sagatest.StartAt(start))
	run := must(shop.StartSubscribe(t.Context(), env, "monthly", 30))
	equal(t, must(run.Describe(t.Context())).Status, engine.Waiting)
	equal(t, env.Now(), start)

	env.Advance(49 * time.Hour)
	calls := env.Calls(s.Charge)
	equal(t, len(calls), 3)
	equal(t, calls[2].At, start.Add(48*time.Hour))
	equal(t, env.Now(), start.Add(49*time.Hour))

	check(t, run.Result(t.Context()))
	equal(t, len(env.Calls()), 30)
	equal(t, env.Now(), start.AddDate(0, 0, 30))
}

func TestEachFaultDoesWhatItSays(t *testing.T) {
	t.Parallel()
	type faults = []sagatest.Fault
	for _, c := range []struct {
		at     string
		faults faults
		calls  string
		err    error
	}{
		{"Ship", faults{sagatest.Reject}, "Hold Charge Stamp Void Refund Release", errAny},
		{"Ship", faults{sagatest.Fail, sagatest.Fail, sagatest.None}, "Hold Charge Stamp Ship", nil},
		{"Charge", faults{sagatest.Outage}, "Hold Release", errAny},
		{"Charge", faults{sagatest.LostReply}, "Hold Charge Charge Stamp Ship", nil},
		{"Stamp", faults{sagatest.LostReply}, "Hold Charge Stamp", saga.ErrNeedsReview},
		{"Hold", faults{sagatest.CrashBefore}, "Release", errAny},
		{"Ship", faults{sagatest.CrashAfter}, "Hold Charge Stamp Ship Track", nil},
		{"Charge", faults{sagatest.Duplicate}, "Hold Charge Charge Stamp Ship", nil},
		{"Ship", faults{sagatest.Late}, "Hold Charge Stamp Track Track Track Track Track Ship Track", nil},
		{"Hold", faults{sagatest.Late}, "Hold Release", context.DeadlineExceeded},
		{"Stamp", faults{sagatest.Glitch}, "Hold Charge Stamp Stamp Ship", nil},
		{"Charge", faults{sagatest.Cancel}, "Hold Charge Refund Release", saga.ErrCanceled},
		{"Charge", faults{sagatest.Deadline}, "Hold Charge Refund Release", saga.ErrDeadline},
	} {
		t.Run(fmt.Sprint(c.at, c.faults), func(t *testing.T) {
			t.Parallel()
			env, _ := open(t)
			env.Inject(c.at, c.faults...)
			_, err := buy(t, env).Result(t.Context())
			if !errors.Is(err, c.err) && (c.err != errAny || err == nil) { //nolint:errorlint // errAny is never wrapped.
				t.Errorf("Result gave %v, want %v", err, c.err)
			}
			// How often a probe is asked within settle= depends on the jitter.
			squeeze := strings.NewReplacer("Track Track Track Track Track Track", "Tracks", "Track Track Track Track Track", "Tracks")
			equal(t, squeeze.Replace(called(env)), squeeze.Replace(c.calls))
		})
	}
}

var errAny = errors.New("any error")

func TestAnOperatorRetriesAnUndoAfterItsOutage(t *testing.T) {
	t.Parallel()
	env, s := open(t)
	env.Inject(s.Refund, sagatest.Outage)
	run := buy(t, env)
	check(t, run.Cancel(t.Context(), "too dear"))
	if _, err := run.Result(t.Context()); !errors.Is(err, saga.ErrNeedsReview) {
		t.Fatalf("Result gave %v", err)
	}
	equal(t, len(must(env.Describe(t.Context(), "Buy", "order")).Owed[0].Attempts), 1+20)

	check(t, env.Act(t.Context(), "Buy", "order", engine.Action{Kind: engine.Retry, Actor: "me", Reason: "it is back"}))
	equal(t, s.Books(), nothingSold)
	equal(t, must(run.Describe(t.Context())).Status, engine.Compensated)
}

func TestFakesGetWhatTheRealFunctionsWould(t *testing.T) {
	t.Parallel()
	env, s := open(t)
	var got []string
	sagatest.Fake(env, s.Charge, func(_ context.Context, o shop.Order) (string, error) { return fmt.Sprint("ch-", o.Cents), nil })
	sagatest.Fake(env, s.Ship, func(context.Context, shop.Order) (shop.Parcel, error) { return 0, errors.New("500") })
	sagatest.Fake(env, s.Track, func(context.Context) (shop.Parcel, bool, error) { return 7, true, nil })
	sagatest.Fake(env, s.Recall, func(_ context.Context, p shop.Parcel) error { got = append(got, fmt.Sprint(p)); return nil })
	sagatest.Fake(env, s.Refund, func(ctx context.Context, o shop.Order, charge string) error {
		got = append(got, fmt.Sprint(o.Cents), charge, saga.Cause(ctx).Error())
		return nil
	})
	sagatest.FakeNamed(env, "Release", func(_ context.Context, o shop.Order) error { got = append(got, fmt.Sprint(o.Cents)); return nil })
	check(t, buy(t, env).Cancel(t.Context(), "no"))

	equal(t, strings.Join(got, "|"), "7|100|ch-100|canceled: no|100")
	c := env.Calls(s.Charge, (*shop.Shop).Ship)
	equal(t, fmt.Sprintf("%s %s %s %d %s %s", c[0].ID, c[0].Role, c[0].Name, c[0].Attempt, c[0].Args, c[0].Result), `order step Charge 1 [{"Cents":100}] "ch-100"`)
	equal(t, c[0].Key, must(env.Describe(t.Context(), "Buy", "order")).Operations[1].Key)
	equal(t, c[1].Err.Error(), "500")
}

func TestMisuseFailsTheTestAndSaysWhy(t *testing.T) {
	t.Parallel()
	for want, misuse := range map[string]func(*sagatest.Env, *shop.Shop){
		"Books is not a registered step": func(env *sagatest.Env, s *shop.Shop) { env.Inject(s.Books, sagatest.Fail) },
		"give that as a string":          func(env *sagatest.Env, _ *shop.Shop) { env.Calls(shop.Credit) },
		"and got int":                    func(env *sagatest.Env, _ *shop.Shop) { env.Inject(1, sagatest.Fail) },
		"not a fault of an attempt":      func(env *sagatest.Env, s *shop.Shop) { env.Inject(s.Ship, sagatest.DuplicateSignal) },
		"fault fail never happened":      func(env *sagatest.Env, s *shop.Shop) { env.Inject(s.Refund, sagatest.Fail) },
		"time cannot go back":            func(env *sagatest.Env, _ *shop.Shop) { env.Advance(-1) },
		"it is not a function":           func(env *sagatest.Env, s *shop.Shop) { sagatest.Fake(env, s.Ship, nil) },
		"must return [shop.Parcel error]": func(env *sagatest.Env, s *shop.Shop) {
			sagatest.FakeNamed(env, "Ship", s.Hold)
		},
		"must begin with [context.Context *sql.Tx]": func(env *sagatest.Env, s *shop.Shop) {
			sagatest.FakeNamed(env, "credit-account", s.Hold)
		},
		"no deadline ahead": func(env *sagatest.Env, s *shop.Shop) {
			env.Inject(s.Charge, sagatest.Deadline)
			_, _ = shop.StartSubscribe(t.Context(), env, "daily", 1)
		},
		"is not deterministic": func(env *sagatest.Env, _ *shop.Shop) { must(startAdHoc(env, fickle())) },
	} {
		mentions(t, failure(t, func(t testing.TB) { misuse(open(t)) }), want)
	}
	mentions(t, failure(t, func(t testing.TB) { sagatest.New(t).Inject(shop.Debit) }), "call RegisterSagas first")
}

func TestResultSaysWhyARunCannotEnd(t *testing.T) {
	t.Parallel()
	env, _ := open(t, quickly)
	_, err := must(shop.StartAccount(t.Context(), env, "idle")).Result(t.Context())
	equal(t, errors.Is(err, sagatest.ErrStuck), true)
	mentions(t, err.Error(), `Account "idle" is at signal TopUp`)

	_, err = buy(t, sagatest.New(t, quickly)).Result(t.Context())
	mentions(t, fmt.Sprint(err), "Buy is not registered")
}

func TestResultOfARunThatGoesOnForEverEndsWithItsContext(t *testing.T) {
	t.Parallel()
	env := sagatest.New(t)
	ctx, cancel := context.WithCancel(t.Context())
	run := must(startAdHoc(env, func(in saga.Context) error {
		if saga.Now(in).Month() == time.February {
			cancel()
		}
		return errors.Join(saga.Sleep(in, time.Hour), second(bind.Continue[bind.None](in, "AdHoc", nil)))
	}))
	equal(t, second(bind.Wait[bind.None](ctx, run)), context.Canceled)
}

func second[T any](_ T, err error) error { return err }

func TestAStepThatWaitsForItsContextTimesOutInVirtualTime(t *testing.T) {
	t.Parallel()
	env, s := open(t, quickly)
	start := env.Now()
	sagatest.Fake(env, s.Hold, func(ctx context.Context, _ shop.Order) error {
		inner, cancel := context.WithCancel(ctx)
		defer cancel()
		<-inner.Done()
		return errors.Join(ctx.Err(), inner.Err())
	})
	_, err := buy(t, env).Result(t.Context())
	equal(t, errors.Is(err, context.DeadlineExceeded), true)
	equal(t, errors.Is(err, context.Canceled), false)
	equal(t, env.Calls(s.Release)[0].At.Sub(start), time.Minute+5*time.Second)
}

func TestAStepThatWaitsForANetworkGetsRealTime(t *testing.T) {
	t.Parallel()
	env, s := open(t, quickly)
	slow := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(100 * time.Millisecond) }))
	defer slow.Close()
	sagatest.Fake(env, s.Hold, func(ctx context.Context, _ shop.Order) error {
		response, err := slow.Client().Do(must(http.NewRequestWithContext(ctx, http.MethodPost, slow.URL, nil)))
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
	equal(t, must(buy(t, env).Result(t.Context())), 1)
}

func TestATestCanActWhileAStepIsRunning(t *testing.T) {
	t.Parallel()
	env, s := open(t, quickly)
	release := make(chan struct{})
	sagatest.Fake(env, s.Charge, func(context.Context, shop.Order) (string, error) { <-release; return "ch", nil })
	run := buy(t, env)
	equal(t, must(run.Describe(t.Context())).Status, engine.Running)
	check(t, run.Cancel(t.Context(), "no"))

	env.Advance(2 * time.Minute) // It ignores its context, and its late success counts.
	equal(t, must(run.Describe(t.Context())).Stops[0].Reason, "hung_attempt")
	close(release)
	env.Advance(0)
	check(t, env.Act(t.Context(), "Buy", "order", engine.Action{Kind: engine.Retry, Actor: "me", Reason: "it ended"}))
	equal(t, errors.Is(second(run.Result(t.Context())), saga.ErrCanceled), true)
	equal(t, called(env), "Hold Charge Refund Release")
}

func TestAHeartbeatTellsAStepOfACancel(t *testing.T) {
	t.Parallel()
	env, s := open(t)
	env.Inject(s.Charge, sagatest.Cancel)
	sagatest.Fake(env, s.Charge, func(ctx context.Context, _ shop.Order) (string, error) {
		return "ch", saga.Reject(bind.Heartbeat(ctx, new(1)))
	})
	equal(t, errors.Is(second(buy(t, env).Result(t.Context())), saga.ErrCanceled), true)
	equal(t, called(env), "Hold Charge Release")
}

func TestAStepCanCallTheEnv(t *testing.T) {
	t.Parallel()
	env, s := open(t)
	sagatest.Fake(env, s.Charge, func(context.Context, shop.Order) (string, error) {
		return "ch", shop.GetAccount(env, "account").SendTopUp(t.Context(), shop.TopUp{})
	})
	run := must(shop.StartAccount(t.Context(), env, "account"))
	check(t, run.SendTopUp(t.Context(), shop.TopUp{Cents: 3}))
	equal(t, must(run.Result(t.Context())), 3)
}

func TestGoroutinesShareAnEnv(t *testing.T) {
	t.Parallel()
	env, s := open(t, sagatest.Patience(10*time.Second))
	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() {
			run := must(shop.StartAccount(t.Context(), env, strconv.Itoa(i)))
			wg.Go(func() { equal(t, must(run.Result(t.Context())), i+1) })
			env.Advance(time.Second)
			equal(t, run.SendTopUp(t.Context(), shop.TopUp{Cents: i + 1}), nil)
			equal(t, run.SendTopUp(t.Context(), shop.TopUp{}), nil)
		})
	}
	wg.Wait()
	mentions(t, s.Books(), "paid=210 ")
}

func TestAnAskLetsTimePassUntilItsReply(t *testing.T) {
	t.Parallel()
	env, _ := open(t)
	start := env.Now()
	equal(t, must(must(shop.StartQuote(t.Context(), env, "quote")).AskBalance(t.Context(), shop.Balance{})), 42)
	equal(t, env.Now().Sub(start), time.Hour)
}

func TestEventsStartRunsInTheOrderOfTheirQueue(t *testing.T) {
	t.Parallel()
	env, _ := open(t)
	start, ids := env.Now(), []string{"c", "a", "d", "b"}
	for _, id := range ids {
		check(t, shop.PublishPaid(t.Context(), env, id, shop.Paid{}))
	}
	for i, id := range ids {
		equal(t, must(shop.GetPack(env, id).Result(t.Context())).Sub(start), time.Duration(i)*time.Hour)
	}
}

func TestSchedulesFireOnlyOnceStarted(t *testing.T) {
	t.Parallel()
	env, _ := open(t)
	env.Advance(72 * time.Hour)
	env.StartSchedules()
	env.Advance(48 * time.Hour)
	equal(t, called(env), "Charge Charge")
	equal(t, env.Calls()[0].At, time.Date(2030, 1, 4, 12, 0, 0, 0, time.UTC))
}

func TestARestartedIDHasFreshKeys(t *testing.T) {
	t.Parallel()
	env, s := open(t)
	for range 2 {
		must(shop.StartRent(t.Context(), env, "rent", engine.Restart()))
	}
	mentions(t, s.Books(), "paid=14 ")
}
