package exec

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

func (r *run) decideScope(op *history.Op) {
	if r.Version == 0 && !op.Body.Returned {
		r.begin()
		return
	}
	if !op.Body.Returned {
		if op.N == 0 && r.Deadline != 0 && !r.Expired && r.PivotedAt == 0 && r.due(op, r.Deadline) {
			r.record(history.Event{Kind: history.Expired})
		}
		return
	}
	if r.Failed != nil && r.Failed.Scope == op || op.Body.Open > 0 && r.failedPastPivot(op) {
		r.pivotProblem(op, op, op.Err)
		return
	}
	if op.Body.Open > 0 {
		return
	}
	// A branch that ends because its scope failed is undone with that scope, in one order.
	withOuter := op.Body.Doomed && op.N != 0 && op.Scope.Body.Returned && op.Scope.Fails()
	if op.Fails() && !withOuter && !r.unwind(op, op) {
		return
	}
	if op.N != 0 {
		r.settle(op, nil)
	}
}

// failedPastPivot reports whether a scope has returned an error that only an operator may unwind.
func (r *run) failedPastPivot(scope *history.Op) bool { return scope.Err != nil && r.Protected(scope) }

func (r *run) decideCancel(op *history.Op) {
	branch := r.Ops[op.Target]
	switch {
	case !branch.Settled && !r.Abandoned: // The two may wait for each other, and an abandoned run is undone as a whole.
		r.watch(op, branch)
	case !branch.Settled || r.unwind(op, branch):
		r.settle(op, nil)
	}
}

// unwinding is the progress of undoing one scope.
type unwinding struct {
	steps     []*history.Op // Left to undo, in order.
	begun     int           // How many of the first of those are being undone.
	failed    []*history.Op
	pivotedAt int // The scope was not protected when this was the run's PivotedAt.
	done      bool
}

// unwind undoes what a scope owes on behalf of owner, and reports whether that is done.
func (r *run) unwind(owner, scope *history.Op) bool {
	s := r.slot(owner)
	if s.unwinding == nil {
		s.unwinding = &unwinding{steps: slices.SortedFunc(slices.Values(scope.Body.Owed), func(a, b *history.Op) int {
			return cmp.Or(cmp.Compare(a.Step.Safety.Order, b.Step.Safety.Order), b.Step.Completed-a.Step.Completed)
		})}
	}
	u := s.unwinding
	cause := scope.Err
	if cause == nil {
		cause = value.Wrap(value.ErrCanceled, "")
	}
	if u.pivotedAt != r.PivotedAt && r.Protected(scope) {
		r.pivotProblem(owner, scope, cause)
		return false
	}
	u.pivotedAt = r.PivotedAt
	for len(u.steps) > 0 && (u.begun > 0 || len(u.failed) == 0 || r.Options.Has(history.ContinueUndo)) {
		if u.begun == 0 {
			r.beginUndos(u, cause)
		}
		if op := u.steps[0]; op.Step.Owed {
			if !r.undoFailed(op) {
				r.watch(owner, op)
				return false
			}
			u.failed = append(u.failed, op)
		}
		u.steps, u.begun = u.steps[1:], u.begun-1
	}
	for _, op := range u.failed {
		r.undoProblem(owner, op)
	}
	u.done = len(u.failed) == 0
	return u.done
}

// beginUndos has the next step undone, and with compensation=parallel the rest of its group.
func (r *run) beginUndos(u *unwinding, cause *history.Error) {
	for _, op := range u.steps {
		if u.begun > 0 && (!r.Options.Has(history.ParallelUndo) || op.Step.Safety.Order != u.steps[0].Step.Safety.Order) {
			return
		}
		u.begun++
		if s := r.slot(op); op.Step.Owed && s.undoFor == nil {
			s.undoFor = cause
			r.touch(op)
		}
	}
}

func (r *run) pivotProblem(owner, scope *history.Op, cause *history.Error) {
	remedy := "mend the cause and retry"
	if r.Failed != nil && !r.Failed.Repeats {
		remedy = "no step can be tried again, so deploy code that handles the error and retry"
	}
	r.problem(owner, scope, history.Pivoted, history.Do,
		"the run failed after a pivot, so it must go forward: "+remedy+", or unwind it all the same", cause)
}

func (r *run) decideUndo(op *history.Op) {
	if op.Step.Delegate != nil || r.running(op) || r.undoFailed(op) || r.Protects(op) {
		return
	}
	if f := r.function(op, history.Undo); f != nil && f.Workflow != 0 {
		r.delegate(op, f)
	} else {
		r.attempt(op, history.Undo, op.Step.Tries[history.Undo].RetryAt)
	}
}

// delegate undoes a step by a child workflow.
func (r *run) delegate(op *history.Op, f *Func) {
	if !r.starting || r.draining || r.OpenPivots > 0 {
		r.later(op)
		return
	}
	var input []byte
	if f.Workflow == FromResult {
		input = op.Value
	} else if f.Workflow == FromArg && len(op.Args) > 0 {
		input = op.Args[0]
	}
	r.record(history.Event{Kind: history.Delegated, Op: op.N, Name: f.Name, Link: r.childLink(f.Name),
		Content: history.Content{Args: [][]byte{input}, Text: r.step(op).Package}})
}

func (r *run) undoFailed(op *history.Op) bool {
	t := &op.Step.Tries[history.Undo]
	f := r.function(op, history.Undo)
	if f == nil || t.Open || op.Step.Delegate != nil {
		return false
	}
	return spent(t, f) || r.unrepeatable(op, f) || op.Step.HalfDone != nil || t.Deaths >= maxDeaths || t.Last == history.Unreadable
}

// unrepeatable reports whether an undo may have happened that this build cannot repeat:
// a workflow in its place lacks its key, and one that is no longer marked before lacks a result.
func (r *run) unrepeatable(op *history.Op, f *Func) bool {
	return op.Step.UndoDoubt && (f.Workflow != 0 || !op.Settled && !r.undoneBefore(op))
}

func (r *run) undoProblem(owner, op *history.Op) {
	t := &op.Step.Tries[history.Undo]
	text := fmt.Sprintf("compensation %s of step %s failed at attempt %d: retry it, confirm that it happened, or skip it",
		r.function(op, history.Undo).Name, op.Label(), t.Count)
	err := t.Err
	if r.function(op, history.Undo).Workflow != 0 {
		err = value.Absolute(r.step(op).Package, err)
	}
	if r.unrepeatable(op, r.function(op, history.Undo)) {
		text = fmt.Sprintf("step %s may have been undone by a compensation that a deploy has changed since: "+
			"look for key %s at the provider, then confirm that it is undone, deny that, or skip it", op.Label(), r.UndoKey(op))
	}
	if child := op.Step.HalfDone; child != nil {
		text = fmt.Sprintf("compensation %s of step %s failed, and has left effects: look at its run %s, "+
			"then confirm that the step is undone, skip it, or deny it to start that workflow again and repeat them", child.Name, op.Label(), child.Child.Link.ID)
	}
	r.problem(owner, op, history.UndoFailed, history.Undo, text, err)
}
