package exec

import (
	"bytes"
	"maps"
	"slices"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// advance decides all that can be decided now. Tasks start last, so that none
// starts which a cancel or a stop of the same moment forbids.
func (r *run) advance() {
	r.runUntil(r.now)
	r.startTasks()
	if len(r.states) > 0 && r.fault == nil {
		for _, name := range slices.Sorted(maps.Keys(r.states)) {
			if v := r.states[name]; !bytes.Equal(v, r.Published[name]) {
				r.record(history.Event{Kind: history.Published, Name: name, Content: history.Content{Value: v}})
			}
		}
		clear(r.states)
	}
	r.sendReplies()
	if len(r.branches) > 1 && len(r.runnable) == 0 && r.Failed == nil && r.deadlocked(r.Root()) {
		r.fail(history.Panicked, "workflow code cannot go on: its branches wait only for each other")
		r.runCode()
	}
	r.stop()
	r.finish()
}

// deadlocked reports whether all that a scope waits for is branches that are deadlocked too.
func (r *run) deadlocked(scope *history.Op) bool {
	if scope.Body.Returned && scope.Body.Open == 0 {
		return false
	}
	s := r.slot(scope)
	for len(s.open) > 0 && s.open[0].Settled {
		s.open = s.open[1:]
	}
	return !slices.ContainsFunc(s.open, func(op *history.Op) bool {
		waits := op.Body != nil && !op.Settled && r.deadlocked(op) || op.Call == history.CallCancel && !r.Ops[op.Target].Settled
		return !op.Settled && !waits
	})
}

// begin runs the workflow's code for the first time, once its delay and its queue allow.
func (r *run) begin() {
	if r.Gate.Has(history.Queued) && !r.Admitted || r.Gate.Has(history.Delayed) && !r.due(r.Root(), r.StartedAt) {
		if r.Canceled { // Its code may not run, and it has done nothing.
			r.record(history.Event{Kind: history.Returned, Content: history.Content{Err: value.Wrap(value.ErrCanceled, r.CancelText)}})
		}
		return
	}
	e := history.Event{Kind: history.Began, Target: r.workflow.Version, Flags: r.workflow.Options}
	if d := r.workflow.Deadline; d > 0 {
		e.Due = r.StartedAt.Add(d)
	}
	r.startCode()
	r.record(e)
}

// runUntil decides what is dirty, and fires the timers up to t in their order.
func (r *run) runUntil(t history.Time) {
	for {
		for i := 0; i < len(r.dirty); i++ {
			r.slot(r.dirty[i]).dirty = false
			r.decide(r.dirty[i])
		}
		r.dirty = r.dirty[:0]
		if r.mustCheck || r.nextTimer() > t {
			break
		}
		next := r.popTimer()
		r.horizon = max(r.horizon, next.at)
		r.touch(next.op)
	}
	if !r.mustCheck {
		r.horizon = max(r.horizon, t)
	}
}

func (r *run) startTasks() {
	ready := r.ready
	r.ready, r.wantsPivot, r.writing = nil, 0, true
	r.starting = r.Halt == nil && r.unserved == "" && len(r.problems()) == 0
	for _, op := range ready {
		r.slot(op).ready = false
		r.decide(op)
	}
	r.writing, r.starting, r.newlyReady = false, false, false
	if r.ready == nil {
		r.ready = ready[:0]
	}
}

// decide does the next thing that op calls for, or arranges to be asked again.
func (r *run) decide(op *history.Op) {
	s := r.slot(op)
	s.problems, s.wake = nil, 0
	switch {
	case r.Outcome != "":
	case op.Call == history.CallChild && !op.Settled && !op.Flags.Has(history.Refused):
		r.decideChild(op)
	case len(r.Stops) > 0:
	case op.Settled:
		if s.undoFor != nil && op.Step.Owed {
			r.decideUndo(op)
		}
	case op.Flags.Has(history.Refused):
		r.settle(op, &history.Error{Text: op.Text})
	case op.Step != nil:
		r.decideStep(op)
	case op.Body != nil:
		r.decideScope(op)
	case op.Call == history.CallSend || op.Call == history.CallEmit:
		r.decideSend(op)
	case op.Call == history.CallCancel:
		r.decideCancel(op)
	case op.Call == history.CallEscalate && !r.Abandoned:
		r.problem(op, op, history.Escalated, history.Do, op.Text, nil)
	default:
		r.decideWait(op)
	}
}

func (r *run) settle(op *history.Op, err *history.Error) {
	r.record(history.Event{Kind: history.Settled, Op: op.N, Content: history.Content{Err: err}})
}

// interruption returns the error that op gives up with, or nil if it may go on.
func (r *run) interruption(op *history.Op) *history.Error {
	switch r.Interrupted(op.Scope, op.Flags) {
	case history.ByCancel:
		return value.Wrap(value.ErrCanceled, r.CancelText)
	case history.ByDeadline:
		return value.Wrap(value.ErrDeadline, "")
	case history.ByScope:
		return value.Wrap(value.ErrCanceled, "")
	}
	return nil
}

func (r *run) decideWait(op *history.Op) {
	if err := r.interruption(op); err != nil {
		r.settle(op, err)
		return
	}
	if op.Call == history.CallSleep {
		if r.due(op, op.Due) {
			r.settle(op, nil)
		}
		return
	}
	switch queue := r.Signals[op.Name]; {
	case len(queue) > 0 && r.slot(r.firstAwaits(op.Name)[0]).dirty:
		r.touch(op) // An older wait comes first.
	case len(queue) > 0 && (queue[0].At <= op.Due || op.Due == op.At):
		r.settle(op, nil)
	case !r.due(op, op.Due):
	case r.checked >= op.Due:
		r.settle(op, value.Wrap(value.ErrTimeout, ""))
	default:
		// A signal that was acknowledged in time may be in the inbox.
		r.mustCheck, r.unchecked = true, append(r.unchecked, op)
	}
}

// receive takes mail, then notes that there was no more at the time checked.
func (r *run) receive(mail []history.Event, checked history.Time) {
	for _, e := range mail {
		if e.Seq > r.Mail && r.Outcome == "" {
			r.checkedTo(min(e.At-1, checked))
			r.record(e)
		}
	}
	r.checkedTo(checked)
}

func (r *run) checkedTo(t history.Time) {
	r.checked = max(r.checked, t)
	if r.mustCheck {
		r.mustCheck = false
		for _, wait := range r.unchecked {
			r.touch(wait)
		}
		r.unchecked = r.unchecked[:0]
	}
	r.runUntil(t)
}

// problem notes, while deciding owner, that the run must stop because of op.
func (r *run) problem(owner, op *history.Op, reason history.Reason, role history.Role, text string, err *history.Error) {
	e := history.Event{Kind: history.Stopped, Op: op.N, Reason: reason, Role: role, Content: history.Content{Text: text, Err: err}}
	if op.Step != nil && role != history.Undo && r.step(op) != nil {
		e.Value = value.Shape(r.step(op).Out)
	}
	s := r.slot(owner)
	if len(s.problems) == 0 {
		r.troubled = append(r.troubled, owner)
	}
	s.problems = append(s.problems, e)
}

func (r *run) problems() []*history.Op {
	r.troubled = slices.DeleteFunc(r.troubled, func(op *history.Op) bool { return len(r.slot(op).problems) == 0 })
	return r.troubled
}

// stop records the problems once no attempt is running, so that an operator
// never sees a stopped run whose facts are still changing.
func (r *run) stop() {
	if len(r.Stops) > 0 || r.Outcome != "" || r.Halt == nil && len(r.problems()) == 0 || r.busy() {
		return
	}
	if h := r.Halt; h != nil {
		r.append(history.Event{Kind: history.Stopped, Reason: h.Reason, Content: history.Content{Text: h.Text}})
	}
	for _, op := range r.troubled {
		s := r.slot(op)
		for _, e := range s.problems {
			r.append(e)
		}
		s.problems = nil
	}
}

// busy reports whether an attempt is running that can be expected to end.
func (r *run) busy() bool {
	return slices.ContainsFunc(r.slots, func(s *slot) bool { return s.task != nil && s.task.attempt() && !r.hung(s.task) })
}

// finish tells the parent what it must know, and ends a history that is done.
func (r *run) finish() {
	root, status := r.Root(), r.Outcome
	if status == "" && root.Body.Returned && root.Body.Open == 0 && r.Halt == nil && len(r.Stops) == 0 {
		if !root.Fails() {
			status = history.Completed
		} else if u := r.slot(root).unwinding; u != nil && u.done {
			status = history.Compensated
		}
	}
	continues := status == history.Completed && root.Flags.Has(history.Continued)
	if r.Ended || !r.report(status != "" && !continues) || status == "" {
		return
	}
	if continues {
		r.continueAsNew()
		return
	}
	e := history.Event{Kind: history.Ended, Name: string(status), Content: history.Content{Err: r.failure()}}
	// The last row must hold the outcome, and need not hold it twice.
	if status == history.Completed && !slices.ContainsFunc(r.pending, func(e history.Event) bool { return e.Kind == history.Returned && e.Op == 0 }) {
		e.Value = root.Value
	}
	r.append(e)
}

// failure returns the error that the run ends with, if any.
func (r *run) failure() *history.Error {
	if r.Outcome == history.Terminated {
		return value.Wrap(value.ErrTerminated, r.Root().Text, r.Root().Err)
	}
	return r.Root().Err
}

func (r *run) continueAsNew() {
	old := *r.State
	r.unload()
	e := history.Event{Kind: history.Started, Target: old.Generation + 1, Link: old.Parent, Due: old.Deadline, Seq: old.Mail, Flags: old.Gate & history.Queued,
		Content: history.Content{Value: old.Root().Value, Values: old.Values, Owed: old.Debts(), Text: old.FirstKey}}
	if old.PivotedAt > 0 {
		e.Flags |= history.PivotDone
	}
	if old.Undoes {
		e.Flags |= history.Undoes
	}
	if r.hasParent() && old.Lasting() {
		e.Flags |= history.Lasting
	}
	r.append(e)
	r.previous = &old
	for _, e := range append(old.PivotsBelow(), old.Unread()...) {
		r.append(e)
	}
	for _, name := range slices.Sorted(maps.Keys(old.Published)) {
		r.append(history.Event{Kind: history.Published, Name: name, Content: history.Content{Value: old.Published[name]}})
	}
	if old.Canceled {
		r.append(history.Event{Kind: history.Canceled, Content: history.Content{Text: old.CancelText}})
	}
}
