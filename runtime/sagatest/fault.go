package sagatest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/saga"
)

// Fault is something that goes wrong at one attempt of a step, a probe or a compensation.
type Fault string

// The faults.
const (
	// None lets an attempt go as it would, so that [Env.Inject] can reach a later one.
	None Fault = ""
	// Reject refuses the call for good. At a compensation, it is an undo that fails.
	Reject Fault = "reject"
	// Fail is a clean failure before the effect.
	Fail Fault = "fail"
	// Outage is Fail at this attempt and all that the call has left, or 20 if it has no limit.
	Outage Fault = "outage"
	// LostReply calls the function, then breaks the connection.
	LostReply Fault = "lost-reply"
	// CrashBefore kills the worker when the attempt is recorded but has not begun.
	CrashBefore Fault = "crash-before"
	// CrashAfter kills the worker when the function has returned but nothing is recorded.
	CrashAfter Fault = "crash-after"
	// Duplicate calls the function twice with one key, and keeps the second answer.
	Duplicate Fault = "duplicate"
	// Late times the attempt out, and calls the function at the last moment that settle= allows.
	Late Fault = "late"
	// Glitch makes the attempt's first [MayFail] return an error.
	Glitch Fault = "glitch"
	// Cancel cancels the run during the attempt. In a child, it cancels the topmost parent.
	Cancel Fault = "cancel"
	// Deadline lets the attempt finish, then executes nothing until the run's deadline has passed.
	Deadline Fault = "deadline"
	// DuplicateSignal sends a signal twice, with the same key if it has one. Only [Explore] injects it.
	DuplicateSignal Fault = "duplicate-signal"
)

var attemptFaults = []Fault{Reject, Fail, Outage, LostReply, CrashBefore, CrashAfter, Duplicate, Late, Glitch, Cancel, Deadline}

// errInjected is in every error that a fault makes up.
var errInjected = errors.New("injected fault")

var (
	errRejected = fmt.Errorf("%w: rejected", errInjected)
	errFailed   = saga.Retry(fmt.Errorf("%w: connection refused", errInjected))
	errLost     = fmt.Errorf("%w: the reply was lost: %w", errInjected, io.ErrUnexpectedEOF)
	errLate     = fmt.Errorf("%w: %w", errInjected, context.DeadlineExceeded)
	errGlitch   = fmt.Errorf("%w: 500 Internal Server Error", errInjected)
)

// point is a moment at which a fault may happen.
type point struct {
	name   string
	fn     *exec.Func // If the point is an attempt.
	faults []Fault    // Those that the directives allow here.

	cleanErrors bool
}

// script decides the faults of one environment. It is called under the Env's lock.
type script interface{ choose(point) Fault }

func (e *Env) choose(p point) Fault {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.script.choose(p)
}

// MayFail marks a place in a fake provider where the real one can give an error
// that says nothing, such as a 500 after a charge. It returns nil unless [Explore]
// or a [Glitch] chooses the place. Unlike other faults, its error passes through
// the step's own code, so it tests how the step classifies errors.
func MayFail(ctx context.Context) error {
	a, ok := ctx.Value(attemptKey{}).(*attempt)
	if !ok {
		return nil
	}
	e, name := a.env, a.task.Func.Name
	e.mu.Lock()
	fails := a.glitch || e.script.choose(point{name: name + mayFail, faults: []Fault{Glitch}}) == Glitch
	a.glitch = false
	e.mu.Unlock()
	if !fails {
		return nil
	}
	e.note(a.task.Run.Key, "FAULT: the provider of "+name+" fails at a MayFail")
	return errGlitch
}

const mayFail = ".MayFail"

// longestOutage is how many attempts fail at a call that has no limit.
const longestOutage = 20

type outage struct {
	key  history.UID
	role history.Role
}

// prepare chooses what an attempt calls and what goes wrong with it.
func (e *Env) prepare(a *attempt) {
	t, fn := a.task, a.task.Func
	e.mu.Lock()
	fake := e.fakes[fn]
	e.mu.Unlock()
	if a.call = fn.Call; fake != nil {
		a.call = fake
		if fn.Tx != exec.NoTx && !e.hasDatabase() {
			plain := *fn
			plain.Tx, t.Func = exec.NoTx, &plain
		}
	}
	state := a.session.State()
	if e.builtIn(t.Run.Workflow) || !a.session.Held() || state.Generation != t.Generation {
		return
	}
	step := state.Ops[t.Op].Step
	if len(e.outages) > 0 {
		o, failures := outage{t.StepKey(), t.Role}, step.Tries[t.Role].Failures
		if e.outages[o] && failures > 0 && (fn.Retry.Attempts >= 0 || failures < longestOutage) {
			a.fault = Fail
			return
		}
		delete(e.outages, o) // An operator has given the call fresh attempts.
	}
	e.interfere(a, fn, step.Doubt)
	if a.fault != None {
		e.note(t.Run.Key, "FAULT: "+fmt.Sprintf(tales[a.fault], t.Role.String()+" "+fn.Name))
	}
}

var tales = map[Fault]string{
	Reject:      "%s is rejected",
	Fail:        "%s fails before its effect",
	Outage:      "%s fails before its effect, at every attempt from here on",
	LostReply:   "the reply of %s will be lost",
	CrashBefore: "the worker dies before %s begins",
	CrashAfter:  "the worker will die before it records %s",
	Duplicate:   "%s is delivered twice",
	Late:        "%s times out with its request still on the way",
	Glitch:      "%s will get an error from its provider",
}

// interfere asks the script. What happens to the run, it does; what happens to the attempt, it leaves in a.
func (e *Env) interfere(a *attempt, fn *exec.Func, inDoubt bool) {
	t, l := a.task, e.lineages[a.task.Run.Key]
	own := allowed(a, fn, inDoubt)
	p := point{name: fn.Name, fn: fn, faults: append(own, Cancel), cleanErrors: t.Role == history.Do && t.Safety.Has(history.CleanErrors)}
	hasDeadline := l.deadline != history.Never && l.deadline > e.journal.Now()
	if hasDeadline {
		p.faults = append(p.faults, Deadline)
	}
	fault := e.choose(p)
	if fault == Cancel || fault == Deadline {
		during := " during " + t.Role.String() + " " + fn.Name
		switch {
		case fault == Cancel:
			e.note(l.top, "FAULT: a cancel is sent"+during)
			_ = e.client.Cancel(working, l.top, errInjected.Error()) // It may be too late, as any cancel may.
		case hasDeadline:
			e.note(l.top, "FAULT: the workers stop"+during+", until the deadline")
			a.session.Drain()
			e.downUntil = max(e.downUntil, l.deadline)
		default:
			e.failed = fmt.Errorf("fault %s%s: the run has no deadline ahead of it", fault, during)
		}
		// Explore may add a fault of the attempt itself.
		fault = e.choose(point{name: fn.Name, faults: own})
	}
	e.mu.Lock()
	a.fault, a.glitch, a.rejection = fault, fault == Glitch, e.rejects[fn]
	e.mu.Unlock()
	if fault == Outage {
		if e.outages == nil {
			e.outages = map[outage]bool{}
		}
		e.outages[outage{t.StepKey(), t.Role}] = true
	}
}

// allowed returns the faults that an attempt can meet without a provider breaking what the directives promise.
func allowed(a *attempt, fn *exec.Func, inDoubt bool) []Fault {
	t := a.task
	faults := append(make([]Fault, 0, len(attemptFaults)), Reject, Fail, CrashBefore)
	if t.Role == history.Do && inDoubt {
		faults[0] = Outage // A repeat reports the first outcome, which may not be a rejection.
	}
	if fn.Tx != t.Func.Tx {
		return faults // A fake with no transaction cannot be rolled back.
	}
	faults = append(faults, LostReply, CrashAfter)
	if fn.Tx != exec.NoTx {
		return faults
	}
	if t.Role != history.Do || t.Safety.Has(history.Idempotent|history.ReadOnly) {
		faults = append(faults, Duplicate)
	}
	if t.Role == history.Do && !t.Safety.Has(history.ReadOnly) && t.Safety.Settle > 0 {
		faults = append(faults, Late)
	}
	return faults
}

// act stands in for the user's function, on the attempt's goroutine.
func (a *attempt) act(ctx context.Context, in exec.Input) (any, bool, error) {
	switch a.fault {
	case Reject:
		if a.rejection != nil {
			return nil, false, saga.Reject(a.rejection)
		}
		return nil, false, saga.Reject(errRejected)
	case Fail, Outage:
		return nil, false, errFailed
	case Late:
		return nil, false, errLate
	case LostReply:
		_, _, _ = a.record(ctx, in)
		return nil, false, errLost
	case Duplicate:
		_, _, _ = a.record(ctx, in)
	}
	return a.record(ctx, in)
}

// ended passes on the outcome of an attempt, as its fault allows.
func (e *Env) ended(a *attempt) {
	t, s := a.task, a.session
	switch {
	case s == nil:
		if a.outcome.Tx != nil {
			a.outcome.Tx.Rollback()
		}
	case a.fault == Late:
		e.at(t.Deadline, func() { e.finish(s, a.outcome) })
		e.at(t.Deadline.Add(max(t.Safety.Settle-time.Microsecond, 0)), func() {
			late := *t
			late.Deadline = e.journal.Now().Add(t.Func.Retry.Timeout)
			e.note(t.Run.Key, "the late request of "+t.Func.Name+" lands")
			e.queue = append(e.queue, &attempt{env: e, task: &late, call: a.call})
		})
	case a.fault == CrashAfter:
		e.crash(s)
		fallthrough
	default:
		e.finish(s, a.outcome)
	}
}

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
	if e.rejects == nil {
		e.rejects = map[*exec.Func]error{}
	}
	e.rejects[f.Func] = err
}
