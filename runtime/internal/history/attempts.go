package history

import "cmp"

func (s *State) attempt(op *Op, e *Event) bool {
	st := op.Step
	if st == nil || e.Role > Undo || st.Tries[e.Role].Open {
		return false
	}
	if e.Role == Undo && !st.Owed && (op.Settled || !st.Doubt && !st.Partial) || e.Role != Undo && op.Settled {
		return false
	}
	t := &st.Tries[e.Role]
	t.Open, t.Deadline = true, e.Due
	t.Count++
	if t.FirstAt == 0 {
		t.FirstAt = e.At
	}
	s.attempting++
	if e.Role == Do {
		st.Safety = e.Safety
		if st.FirstAt == 0 {
			st.FirstAt = e.At
		}
		s.trackPivot(op)
	}
	return true
}

func (s *State) endAttempt(op *Op, e *Event) bool {
	st := op.Step
	if st == nil || e.Role > Undo || !st.Tries[e.Role].Open {
		return false
	}
	t := &st.Tries[e.Role]
	s.closeAttempt(t)
	switch e.Ending {
	case Aborted:
		if t.Count--; t.Count == 0 { // Neither retry-for= nor the life of the key has begun.
			t.FirstAt = 0
			if e.Role == Do {
				st.FirstAt = 0
			}
		}
		s.trackPivot(op)
		return true
	case Died:
		t.Deaths++
	case Rejection, Failure, Doubt:
		t.Failures++
		t.Deaths = 0
	case NotFound, Absent: // The probe works, so its retries begin anew.
		t.Failures, t.Deaths, t.FirstAt = 0, 0, 0
	default:
		t.Deaths = 0
	}
	t.Last, t.RetryAt, t.Panicked = e.Ending, e.Due, e.Flags.Has(Panic)
	if e.Err != nil {
		t.Err = e.Err
	}
	switch {
	case e.Role == Undo:
		if e.Ending == Success {
			st.Owed, st.Undone = false, true
		}
		st.UndoDoubt = st.UndoDoubt || e.Ending == Failure || e.Ending == Died
	case e.Ending == Success:
		s.succeed(op, e.Value)
	case e.Role == Do:
		st.endDo(e)
	case e.Ending == NotFound:
		st.Probed = true
	case e.Ending == Absent:
		st.clearDoubt()
	}
	s.trackPivot(op)
	return true
}

func (s *State) closeAttempt(t *Tries) {
	if t.Open {
		t.Open = false
		s.attempting--
	}
}

func (st *Step) endDo(e *Event) {
	st.Probed, st.Tries[Probe].RetryAt = false, 0
	switch e.Ending {
	case Rejection:
		// An attempt made in doubt is a repeat of an idempotent step, and reports the first outcome.
		st.Doubt = false
		st.Partial = st.Partial && !st.Safety.Has(HasUndo) // It says that nothing is left to undo.
	case Doubt, Unstorable:
		st.doubt(e.Err, e.At)
	case Died:
		st.doubt(e.Err, cmp.Or(e.Due, st.Tries[Do].Deadline)) // Due is set if its end was seen after all.
	}
}

func (st *Step) doubt(err *Error, ended Time) {
	if st.Safety.Has(ReadOnly | Transactional) {
		return
	}
	if !st.Doubt {
		st.Doubt, st.DoubtErr = true, err
	}
	st.QuietAt = max(st.QuietAt, ended.Add(st.Safety.Settle))
}

func (st *Step) clearDoubt() {
	st.Doubt, st.Probed, st.FirstAt = false, false, 0
	st.Tries[Probe].Failures = 0
}

func (s *State) succeed(op *Op, value []byte) {
	op.Step.Doubt, op.Step.Partial = false, false
	s.settle(op, value, nil)
	if op.Step.Safety.Has(HasUndo) {
		s.owe(op)
	}
	if op.Step.Safety.Has(Pivot) {
		s.pivot(op.Scope, op.N+1)
	}
}

// Uncertain reports whether a step that has no outcome yet may have had an effect.
func (op *Op) Uncertain() bool {
	return !op.Settled && (op.Step.unanswered() || op.Step.Partial)
}

// unanswered reports whether an attempt at a step is running or in doubt.
func (st *Step) unanswered() bool { return st.Doubt || st.Tries[Do].Open }

// Undoing reports whether a step's compensation has begun, so that an attempt at it could follow its own undo.
func (st *Step) Undoing() bool { return st.Tries[Undo].Count > 0 || st.Undone }

// Repeatable reports whether a step in doubt may be attempted again, if the
// attempt would be over by the given time.
func (st *Step) Repeatable(by Time) bool {
	return st.Safety.Has(Idempotent) && (st.Safety.KeyLife == 0 || by < st.FirstAt.Add(st.Safety.KeyLife))
}
