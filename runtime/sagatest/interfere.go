package sagatest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/saga"
)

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
	t, own := a.task, allowed(a, fn, inDoubt)
	fault := e.choose(point{name: fn.Name, fn: fn, faults: append(own, e.interruptions(a.session)...),
		cleanErrors: t.Role == history.Do && t.Safety.Has(history.CleanErrors)})
	if fault == Cancel || fault == Deadline {
		e.interruptRun(a.session, fault, t.Role.String()+" "+fn.Name)
		// Explore may add a fault of the attempt itself.
		fault = e.choose(point{name: fn.Name, faults: own})
	}
	e.mu.Lock()
	a.fault, a.glitch, a.rejection = fault, fault == Glitch, e.rejects[fn]
	e.mu.Unlock()
	if fault == Outage {
		e.outages[outage{t.StepKey(), t.Role}] = true
	}
}

// interfereWithWaits asks the script about each sleep and wait for a signal that a run has begun since it was last asked.
func (e *Env) interfereWithWaits(s *session) {
	state, seen := s.State(), e.seen[s.Ref.UID]
	if e.builtIn(s.Ref.Workflow) {
		return
	}
	if seen.generation != state.Generation {
		seen.ops = 0
	}
	e.seen[s.Ref.UID] = position{state.Generation, len(state.Ops)}
	for _, op := range state.Ops[min(seen.ops, len(state.Ops)):] { // An operator's retry may have taken some back.
		name := "saga.Sleep"
		if op.Call == history.CallAwait {
			name = "Await" + op.Name
		}
		if op.Settled || op.Call != history.CallSleep && op.Call != history.CallAwait {
			continue
		}
		if fault := e.choose(point{name: name, faults: e.interruptions(s)}); fault != None {
			e.interruptRun(s, fault, name)
		}
	}
}

// position is how far a run's workflow code has come.
type position struct{ generation, ops int }

// interruptions returns the faults that can befall a run as a whole.
func (e *Env) interruptions(s *session) []Fault {
	if deadline := e.lineages[s.Ref.Key].deadline; deadline != history.Never && deadline > e.journal.Now() {
		return []Fault{Cancel, Deadline}
	}
	return []Fault{Cancel}
}

func (e *Env) interruptRun(s *session, fault Fault, during string) {
	switch l := e.lineages[s.Ref.Key]; {
	case !slices.Contains(e.interruptions(s), fault):
		e.failed = fmt.Errorf("fault %s during %s: the run has no deadline ahead of it", fault, during)
	case fault == Cancel:
		e.note(l.top, "FAULT: a cancel is sent during "+during)
		_ = e.client.Cancel(working, l.top, errInjected.Error()) // It may be too late, as any cancel may.
	default:
		e.note(l.top, "FAULT: the workers stop during "+during+", until the deadline")
		s.Drain()
		e.downUntil = max(e.downUntil, l.deadline)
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
	if a.outcome.Panicked && e.panicked == nil {
		e.panicked = fmt.Errorf("%s %s panicked: %s", t.Role, t.Func.Name, strings.TrimPrefix(a.outcome.Err.Text, "panic: "))
	}
	switch {
	case s == nil:
		discard(a.outcome)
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
