package sagatest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sagagen/sagagen/runtime/internal/exec"
)

// injected is the script of [Env.Inject]: the faults of each function's next attempts.
type injected map[*exec.Func][]Fault

func (s injected) choose(p point) Fault {
	next := s[p.fn]
	if len(next) == 0 {
		return None
	}
	s[p.fn] = next[1:]
	return next[0]
}

func (s injected) unused() error {
	var errs []error
	for fn, left := range s {
		if i := slices.IndexFunc(left, func(f Fault) bool { return f != None }); i >= 0 {
			errs = append(errs, fmt.Errorf("fault %s never happened: %s had no attempt left to take it", left[i], fn.Name))
		}
	}
	return errors.Join(errs...)
}

// Inject gives the next attempts at a step, probe or compensation one fault each,
// in order. fn is the function or method value, or its stored name.
func (e *Env) Inject(fn any, faults ...Fault) {
	e.t.Helper()
	f := e.find("Inject", fn)
	for _, fault := range faults {
		if fault != None && !slices.Contains(attemptFaults, fault) {
			e.t.Fatalf("sagatest: Inject: %q is not a fault of an attempt", fault)
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	s, ok := e.script.(injected)
	if !ok {
		e.t.Fatal("sagatest: Inject: Explore chooses the faults itself: use Fake for one that is always there")
	}
	s[f.Func] = append(s[f.Func], faults...)
}

// RejectWith sets the error that [Reject] gives at fn, for a workflow that branches on it.
func (e *Env) RejectWith(fn any, err error) {
	e.t.Helper()
	f := e.find("RejectWith", fn)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.rejects[f.Func] = err
}
