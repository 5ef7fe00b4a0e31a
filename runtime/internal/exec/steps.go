package exec

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// maxDeaths is how many workers in a row may die inside one attempt.
const maxDeaths = 5

// launchSlack is how long an attempt may take from being recorded to beginning.
// The recorded deadline includes it, and the attempt never outlives that deadline.
const launchSlack = time.Second

func (r *run) step(op *history.Op) *Step {
	s := r.slot(op)
	if s.step == nil {
		s.step = r.env.Registry.Step(r.State, op)
	}
	return s.step
}

// function returns what op calls in a role. If this build has none, the run is left for one that has.
func (r *run) function(op *history.Op, role history.Role) *Func {
	if do := r.slot(op).do; do != nil && role == history.Do {
		return do
	}
	if step := r.step(op); step != nil && step.Funcs[role] != nil {
		return step.Funcs[role]
	}
	r.unserved = "step " + op.Name
	if role != history.Do {
		r.unserved = "the " + role.String() + " of " + r.unserved
	}
	return nil
}

func spent(t *history.Tries, f *Func) bool {
	return t.Last == history.Rejection || f.Retry.Attempts >= 0 && t.Failures >= f.Retry.Attempts ||
		f.Retry.For > 0 && t.Failures > 0 && t.RetryAt > t.FirstAt.Add(f.Retry.For)
}

func (r *run) decideStep(op *history.Op) {
	st, do := op.Step, &op.Step.Tries[history.Do]
	if r.running(op) || r.broken(op, history.Do) || r.broken(op, history.Probe) {
		return
	}
	r.slot(op).undoFor = nil // A pivot may have overruled the cancel for which it was given up.
	if st.Doubt {
		r.decideDoubt(op)
		return
	}
	if do.Last == history.Rejection {
		r.settle(op, do.Err)
		return
	}
	if err := r.interruption(op); err != nil || st.Undoing() {
		r.giveUp(op, cmp.Or(err, do.Err))
		return
	}
	switch f := r.function(op, history.Do); {
	case f == nil:
	case !spent(do, f):
		r.attempt(op, history.Do, do.RetryAt)
	case do.Panicked:
		r.problem(op, op, history.StepPanicked, history.Do, "step "+op.Label()+" panics: mend it, then retry", do.Err)
	default:
		r.giveUp(op, do.Err)
	}
}

// decideDoubt tries the ways to settle an attempt that may have happened, in their order.
func (r *run) decideDoubt(op *history.Op) {
	st := op.Step
	do, probe := &st.Tries[history.Do], &st.Tries[history.Probe]

	askable := false
	if st.Safety.Has(history.HasProbe) && !st.Undoing() {
		f := r.function(op, history.Probe)
		if f == nil {
			return
		}
		askable = !spent(probe, f)
	}
	if askable && !st.Probed {
		r.attempt(op, history.Probe, probe.RetryAt)
		return
	}
	if st.Safety.Has(history.Idempotent) && !st.Undoing() {
		f := r.function(op, history.Do)
		if f == nil {
			return
		}
		if !spent(do, f) && st.Repeatable(max(r.now, do.RetryAt).Add(f.Retry.Timeout+launchSlack)) {
			r.attempt(op, history.Do, do.RetryAt)
			return
		}
	}
	if askable {
		r.attempt(op, history.Probe, probe.RetryAt)
	} else {
		r.giveUp(op, st.DoubtErr)
	}
}

// giveUp ends a step with err, once nothing is left of what it may have done.
func (r *run) giveUp(op *history.Op, err *history.Error) {
	switch st := op.Step; {
	case st.Undone || !st.Doubt && !st.Partial:
		r.settle(op, err)
	case r.undoneBefore(op):
		r.slot(op).undoFor = err
		if r.undoFailed(op) {
			r.undoProblem(op, op)
		} else if r.due(op, st.QuietAt) {
			r.decideUndo(op)
		}
	case st.UndoDoubt || st.HalfDone != nil: // To confirm the step would go on with an effect that may be gone.
		r.undoProblem(op, op)
	case st.Safety.Has(history.NoUndo):
		r.settle(op, value.Wrap(value.ErrUnknownOutcome, "step "+op.Label(), err))
	default:
		causes := []*history.Error{err}
		if last := st.Tries[history.Do].Err; last != nil && last.Text != err.Text {
			causes = append(causes, last)
		}
		causes = append(causes, st.Tries[history.Probe].Err)
		r.problem(op, op, history.InDoubt, history.Do, r.question(op), value.Wrap(value.ErrUnknownOutcome, "", causes...))
	}
}

// question asks an operator what became of a step.
func (r *run) question(op *history.Op) string {
	if !op.Step.Doubt {
		return fmt.Sprintf("step %s with key %s was given up after it had saved progress: "+
			"retry to resume it, finish it and confirm it with its result, or take its work back and deny it", op.Label(), r.Key(op))
	}
	text := fmt.Sprintf("step %s may or may not have happened: look for key %s at the provider, then confirm it with its result, or deny it",
		op.Label(), r.Key(op))
	if op.Step.Partial {
		text += " if it did nothing beyond its saved progress, from which it will resume"
	}
	return text
}

// undoneBefore reports whether a step in doubt is settled by its compensation. One that a
// later build no longer marks before would run on a result that nobody has, and undo nothing.
func (r *run) undoneBefore(op *history.Op) bool {
	return op.Step.Safety.Has(history.UndoBefore) &&
		(op.Step.Delegate != nil || r.function(op, history.Undo) == nil || r.step(op).Safety.Has(history.UndoBefore))
}

// running reports whether an attempt at op is still running in this process.
// Nothing else may happen to the step until it ends.
func (r *run) running(op *history.Op) bool {
	t := r.slot(op).task
	if t != nil && t.launched && r.due(op, t.Deadline.Add(r.env.patience())) {
		r.problem(op, op, history.Hung, t.Role, fmt.Sprintf("%s %s is still running %v after its context ended",
			t.Role, t.Func.Name, r.env.patience()), nil)
	}
	return t != nil
}

func (r *run) hung(t *Task) bool { return t.launched && t.Deadline.Add(r.env.patience()) <= r.horizon }

// broken reports, as a problem, an ending that no further attempt can mend.
func (r *run) broken(op *history.Op, role history.Role) bool {
	t := &op.Step.Tries[role]
	if t.Deaths < maxDeaths && t.Last != history.Unstorable && t.Last != history.Unreadable {
		return false
	}
	what := "step " + op.Label()
	if role == history.Probe {
		what = "the probe of " + what
	}
	switch {
	case t.Deaths >= maxDeaths:
		r.problem(op, op, history.Deaths, role, fmt.Sprintf("%d workers in a row died inside %s", t.Deaths, what), nil)
	case t.Last == history.Unstorable:
		r.problem(op, op, history.BadValue, role, what+" succeeded, but its result cannot be stored", t.Err)
	default:
		r.problem(op, op, history.BadValue, role, "the recorded arguments of "+what+" do not decode", t.Err)
	}
	return true
}

// attempt records an attempt once its time has come and tasks may start.
func (r *run) attempt(op *history.Op, role history.Role, at history.Time) {
	f := r.function(op, role)
	if f == nil || !r.due(op, at) {
		return
	}
	e := history.Event{Kind: history.Attempted, Op: op.N, Role: role, Due: r.now.Add(f.Retry.Timeout + launchSlack)}
	if role == history.Do {
		if e.Safety = r.step(op).Safety; op.Step.Doubt {
			e.Safety = op.Step.Safety
		}
	}
	if !r.starting || r.draining || role == history.Undo && r.OpenPivots > 0 || e.Safety.Has(history.Pivot) && !r.pivotAnnounced(op) {
		r.later(op)
		return
	}
	r.record(e)
	r.launchLater(r.newAttempt(op, role, f))
}

// mayLaunch reports whether a recorded attempt is still right, given the mail that came with its commit.
func (r *run) mayLaunch(t *Task) bool {
	op := r.Ops[t.Op]
	switch {
	case t.Deadline.Sub(r.now) < t.Func.Retry.Timeout/2:
		return false
	case t.Role == history.Undo:
		return r.OpenPivots == 0 && !r.Protects(op)
	case t.Role == history.Do && !op.Step.Doubt:
		return r.Interrupted(op.Scope, op.Flags) == history.NotInterrupted
	}
	return true
}

// ended returns the event for the outcome of an attempt.
func (r *run) ended(o *Outcome) history.Event {
	t := o.Task
	st := r.Ops[t.Op].Step
	tries := &st.Tries[t.Role]
	e := history.Event{Kind: history.AttemptEnded, At: r.now, Op: t.Op, Role: t.Role, Ending: o.Ending,
		Content: history.Content{Value: o.Value, Err: o.Err}}
	if o.Panicked {
		e.Flags = history.Panic
	}
	switch o.Ending {
	case history.NotFound:
		if t.At >= st.QuietAt {
			e.Ending = history.Absent
		} else {
			e.Due = min(st.QuietAt, r.now.Add(r.backoff(t, tries.Count-1)))
		}
	case history.Died:
		e.Due = r.now
	case history.Failure, history.Doubt:
		if o.RetryAfter > 0 {
			e.Due = r.now.Add(o.RetryAfter)
		} else {
			e.Due = r.now.Add(r.backoff(t, tries.Failures))
		}
	}
	return e
}

// backoff doubles with each failure. Its jitter, up to a fifth either way, comes from the key, so tests repeat.
func (r *run) backoff(t *Task, failures int) time.Duration {
	retry := t.Func.Retry
	d := retry.Backoff
	for ; failures > 0 && d < retry.MaxBackoff; failures-- {
		d *= 2
	}
	jitter := 0.8 + 0.4*float64(r.UID.Derive(t.Op, t.Attempt)[0])/255
	return min(time.Duration(float64(min(d, retry.MaxBackoff))*jitter), retry.MaxBackoff)
}
