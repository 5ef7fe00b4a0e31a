package history

import (
	"cmp"
	"slices"
)

// Action is what an operator does to a run. The strings are stored.
type Action string

// The actions.
const (
	Retry     Action = "retry"
	Confirm   Action = "confirm"
	Deny      Action = "deny"
	Skip      Action = "skip"
	Unwind    Action = "unwind"
	Terminate Action = "terminate"
)

// Actions lists every action.
var Actions = []Action{Retry, Confirm, Deny, Skip, Unwind, Terminate}

// Refusal says why an action does not fit a stop, or is empty if it does.
// Terminate fits every unfinished run and needs no stop.
func (s *State) Refusal(a Action, stop Stop, now Time) string {
	op, st := stop.Op, stop.Op.Step
	undo := st != nil && stop.Role == Undo && !st.Undone
	// Whether the step's effect exists is the open question.
	question := st != nil && stop.Role != Undo && !st.Safety.Has(Transactional) && op.Uncertain() &&
		(st.unanswered() || stop.Reason == InDoubt) // Only that stop asks about saved progress.
	switch {
	case a == Terminate:
		return ""
	case stop.Reason == ChildStopped:
		return "the run only waits for its stopped child: act on " + op.Child.Link.Workflow + " " + op.Child.Link.ID
	}
	switch a {
	case Retry:
		switch {
		case stop.Reason == Escalated:
			return "an escalation is answered with confirm or deny"
		case stop.Reason == TooLong:
			return "the history is full"
		case stop.Reason == Pivoted && s.Failed == nil:
			return "other branches were cancelled before the pivot succeeded, so the run cannot go forward"
		case undo && st.HalfDone != nil:
			return "compensation " + st.HalfDone.Name + " has left effects, and starting it again could double them: find out, then confirm, deny or skip"
		case question && st.unanswered() && stop.Reason != Hung && !st.Safety.Has(HasProbe|UndoBefore|NoUndo) && !st.Repeatable(now):
			return "step " + op.Label() + " may have happened, and repeating it could double its effect: find out, then confirm or deny"
		}
	case Confirm, Deny:
		if !undo && !question && stop.Reason != Escalated {
			return "no step, compensation or escalation is in question"
		}
	case Skip:
		if !undo {
			return "no compensation has failed"
		}
	case Unwind:
		if undo {
			return "the compensation of " + op.Label() + " has failed: retry, confirm or skip it"
		}
		if question && !st.Safety.Has(NoUndo|ReadOnly) {
			return "step " + op.Label() + " may have happened, so it is not known what to undo: confirm or deny it first"
		}
	default:
		return "there is no such action"
	}
	return ""
}

// Choose returns the event that records an action, less who and why. The action
// applies to the stop at operation n, or if n is zero to the first that it fits.
// If it fits none, Choose says why.
func (s *State) Choose(a Action, n int, now Time) (e Event, stop Stop, refusal string) {
	e = Event{Kind: Acted, At: now, Name: string(a)}
	stops := s.Reviews()
	switch {
	case !slices.Contains(Actions, a):
		return e, stop, "there is no such action"
	case s.Outcome != "":
		return e, stop, "the run is " + string(s.Outcome)
	case a == Terminate:
		return e, stop, ""
	case len(stops) == 0:
		return e, stop, "the run is " + string(s.Status()) + ", not stopped for review"
	}
	for _, stop := range stops {
		if n != 0 && stop.Op.N != n {
			continue
		}
		why := s.Refusal(a, stop, now)
		if why == "" && a == Unwind {
			// Unwinding is an answer to all of the run's own stops at once.
			for _, other := range s.Stops {
				why = cmp.Or(why, s.Refusal(a, other, now))
			}
		}
		if why == "" {
			e.Op, e.Role = stop.Op.N, stop.Role
			if a == Retry && s.Failed != nil && (stop.Reason == Pivoted || stop.Reason == Diverged) {
				e.Target = s.Failed.from
			}
			return e, stop, ""
		}
		refusal = cmp.Or(refusal, why)
	}
	return e, stop, cmp.Or(refusal, "the run is not stopped at that operation")
}

func (s *State) act(op *Op, e *Event) bool {
	stops := s.Stops
	s.Stops = nil // What the action leaves unanswered stops the run again.
	switch a := Action(e.Name); a {
	case Retry:
		s.Halt = nil
		for _, stop := range stops {
			stop.Op.Step.refresh()
		}
		if e.Target > 0 {
			s.rewind = 0
			for _, op := range s.Ops {
				if !op.Settled {
					op.Step.refresh()
				}
			}
		}
	case Confirm, Deny, Skip:
		return s.answer(a, op, e)
	case Unwind:
		s.Halt, s.Failed, s.Abandoned, s.overruled = nil, nil, true, s.PivotedAt
		for _, stop := range stops {
			stop.Op.Step.refresh() // So that it gives up, and does not stop the run again.
		}
		for _, op := range s.Ops {
			if op.Body != nil && !op.Settled {
				op.Body.Returned, op.Body.Doomed = true, true
			}
		}
		s.Root().Flags &^= Continued
		s.Root().Err = cmp.Or(s.Root().Err, e.Err)
	case Terminate:
		s.Outcome, s.Root().Text = Terminated, e.Text
		if s.Report.Has(Final) && s.Root().Err == nil { // Its parent may have its result and its debts already.
			s.Outcome = Completed
		}
	default:
		return false
	}
	return true
}

func (s *State) answer(a Action, op *Op, e *Event) bool {
	st := op.Step
	if st == nil {
		if op.Call != CallEscalate || op.Settled {
			return false
		}
		s.settle(op, nil, e.Err)
		return true
	}
	// Denying an attempt leaves the progress that was saved before its end.
	deniesProgress := !st.unanswered()
	for role := range st.Tries {
		s.closeAttempt(&st.Tries[role])
	}
	switch {
	case e.Role == Undo && a == Deny:
		st.HalfDone, st.UndoDoubt = nil, false
		st.refresh()
	case e.Role == Undo:
		st.Owed, st.Undone, st.Skipped = false, true, a == Skip
	case op.Settled:
		return false
	case a == Confirm:
		s.succeed(op, e.Value)
	default:
		if deniesProgress {
			st.Progress, st.Partial = nil, false
		}
		failures := st.Tries[Do].Failures
		st.clearDoubt()
		st.refresh()
		st.Tries[Do].Failures = failures
		s.trackPivot(op)
	}
	return true
}

// refresh gives a step all of its attempts again.
func (st *Step) refresh() {
	if st == nil {
		return
	}
	st.Probed = false
	if st.Tries[Do].Last == Rejection && st.Safety.Has(HasUndo) { // It has left nothing to resume from.
		st.Progress = nil
	}
	for role := range st.Tries {
		t := &st.Tries[role]
		t.Failures, t.Deaths, t.FirstAt, t.RetryAt, t.Last, t.Panicked = 0, 0, 0, 0, 0, false
	}
}
