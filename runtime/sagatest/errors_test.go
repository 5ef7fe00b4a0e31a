package sagatest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/saga"
)

// bankError matches another with its code, as the errors of providers' clients do.
type bankError struct{ Code, Request string }

func (e *bankError) Error() string { return e.Code }
func (e *bankError) Is(target error) bool {
	other, ok := target.(*bankError)
	return ok && other.Code == e.Code
}

var (
	errNoFunds  = &bankError{Code: "no funds"}
	bankPackage = &bind.Package{Path: "bank", Errors: []bind.Error{
		bind.Rejection(bind.Sentinel("bank", "errNoFunds", &errNoFunds)), bind.ErrorType[*bankError]("bank", "bankError")}}
)

// errorList matches what any of its errors does. The two types that embed it list them as libraries older than errors.Join do.
type (
	errorList  []error
	multiError struct{ errorList }
	aggregate  struct{ errorList }
)

func (l errorList) Error() string           { return errors.Join(l...).Error() }
func (l errorList) Is(target error) bool    { return errors.Is(errors.Join(l...), target) }
func (m multiError) WrappedErrors() []error { return m.errorList }
func (m multiError) Unwrap() error          { return m.errorList }
func (a aggregate) Errors() []error         { return a.errorList }

// failing runs a workflow whose second step has two attempts, which end with err.
func (s *scene) failing(err error, cleanErrors bool) {
	charge := s.step("charge")
	charge.CleanErrors, charge.Retry.Attempts = cleanErrors, 2
	charge.Do = func(context.Context, bind.Input) (string, error) {
		s.effects = append(s.effects, "charge")
		return "", err
	}
	s.deploy(flow("top", doing("hold", "charge")), s.step("hold"), charge)
	s.must(bind.Register(s, bankPackage))
	s.start()
	s.Advance(time.Minute)
}

func TestAnErrorProvesNothingOfATimeoutThatItIsJoinedWith(t *testing.T) {
	t.Parallel()
	timeout, refused := fmt.Errorf("first bank: %w", context.DeadlineExceeded), &net.OpError{Op: "dial", Err: errGlitch}
	for name, c := range map[string]struct {
		err   error
		doubt bool
	}{
		"rejection":            {errors.Join(timeout, errNoFunds), true},
		"Reject":               {fmt.Errorf("%w, then %w", timeout, saga.Reject(errGlitch)), true},
		"Retry":                {fmt.Errorf("pay: %w", errors.Join(saga.Retry(errGlitch), io.EOF)), true},
		"a stopped run":        {errors.Join(saga.ErrNeedsReview, errNoFunds), true},
		"go-multierror":        {multiError{errorList{errNoFunds, timeout}}, true},
		"an aggregate":         {aggregate{errorList{timeout, errNoFunds}}, true},
		"Reject of both":       {saga.Reject(errors.Join(timeout, errNoFunds)), false},
		"Reject of each":       {errors.Join(saga.Reject(timeout), errNoFunds), false},
		"rejection and detail": {fmt.Errorf("%w: %w", errNoFunds, errGlitch), false},
		"rejection and dial":   {errors.Join(refused, errNoFunds), false},
		"rejection and cancel": {errors.Join(saga.ErrCanceled, errNoFunds), false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			if s.failing(c.err, false); c.doubt {
				s.expect("in_doubt", "hold", "charge")
			} else {
				s.expect("compensated", "hold", "charge", "undo hold")
			}
		})
	}
}

func TestCleanErrorsLeavesABrokenHTTP2StreamInDoubt(t *testing.T) {
	t.Parallel()
	bank := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/body" {
			_ = http.NewResponseController(w).Flush()
		}
		panic(http.ErrAbortHandler)
	}))
	bank.EnableHTTP2 = true
	bank.StartTLS()
	t.Cleanup(bank.Close)
	for _, at := range []string{"header", "body"} {
		t.Run(at, func(t *testing.T) {
			s := newScene(t)
			req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, bank.URL+"/"+at, nil)
			s.must(err)
			resp, err := bank.Client().Do(req)
			if err == nil {
				defer resp.Body.Close()
				_, err = io.ReadAll(resp.Body)
			}
			s.failing(fmt.Errorf("charge: %w", err), true)
			s.expect("in_doubt", "hold", "charge")
		})
	}
}

func TestAnErrorKeepsItsFieldsBesideASentinelOfItsType(t *testing.T) {
	s := newScene(t)
	s.failing(fmt.Errorf("charge: %w", &bankError{Code: "no funds", Request: "r-7"}), false)
	_, err := bind.Wait[string](t.Context(), bind.Get(s, bankPackage, "top", "top"))
	if got, ok := errors.AsType[*bankError](err); !ok || got.Request != "r-7" || !errors.Is(err, errNoFunds) {
		t.Errorf("the error holds %#v, want request r-7", got)
	}
}

func TestContinueAsNewDropsNoErrorThatIsJoinedToIt(t *testing.T) {
	t.Parallel()
	for standing, c := range map[string]struct {
		cleanup error
		effects []string
	}{"compensated": {errGaveUp, []string{"hold", "undo hold"}}, "completed": {nil, []string{"hold"}}} {
		t.Run(standing, func(t *testing.T) {
			s := newScene(t)
			s.deploy(s.step("hold"), bind.Workflow[int, string]{Name: "top", Run: func(ctx saga.Context, n int) (_ string, err error) {
				if n > 0 {
					return "", nil
				}
				defer func() { err = fmt.Errorf("%w: %w", errGlitch, errors.Join(err, c.cleanup)) }()
				if err := doing("hold")(ctx); err != nil {
					return "", err
				}
				return bind.Continue[string](ctx, "top", new(1))
			}})
			s.start()
			s.expect(standing, c.effects...)
		})
	}
}

func TestAProbeThatAnswersHasItsRetriesAgain(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settle time.Duration
		retry  bind.Retry
	}{
		"attempts in a long settle":   {10 * time.Minute, bind.Retry{Attempts: 3}},
		"retry-for in a second doubt": {bind.Immediately, bind.Retry{For: time.Minute}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			ship := s.ship(2)
			ship.Idempotent, ship.Settle = false, c.settle
			ship.Probe = &bind.Probe[string]{Name: "find", Retry: c.retry, Do: func(ctx context.Context, _ bind.Input) (string, bool, error) {
				return "", false, []error{nil, errGlitch}[saga.Attempt(ctx)%2]
			}}
			s.deploy(flow("top", doing("ship")), ship)
			s.start()
			s.Advance(3 * time.Hour)
			s.expect("completed", "ship")
		})
	}
}
