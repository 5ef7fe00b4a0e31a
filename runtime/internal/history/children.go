package history

import "slices"

func (s *State) delivered(op *Op, e *Event) bool {
	switch {
	case e.Role == Report:
		if s.ReportSent = true; len(e.Value) > 0 {
			s.Lineage = e.Value
		}
	case op.Child == nil:
		return false
	case e.Role == Start:
		op.Child.Started = true
	case e.Role == Cancel:
		op.Child.CancelSent = true
	}
	return true
}

// reported takes a child's report. The outcome and the debts are kept at once,
// and workflow code learns of them when the operation settles.
func (s *State) reported(op *Op, e *Event) {
	c := op.Child
	if c == nil || c.Report.Has(Final) {
		return
	}
	before := c.Report
	s.stoppedChildren += change(before.Has(InReview), e.Flags.Has(InReview))
	c.Started, c.Report, c.ReportText = true, e.Flags, e.Text
	op.Value, op.Err = e.Value, e.Err
	if op.Flags.Has(Undoes) {
		return // What a compensation did stands, and protects nothing.
	}
	s.OpenPivots += change(before.Has(PivotOpen), e.Flags.Has(PivotOpen))
	s.inherit(op.Scope, op, e)
	if e.Flags.Has(PivotDone) {
		s.pivot(op.Scope, max(op.N+1, c.pivotAt))
	}
	if e.Flags.Has(PivotOpen) && (!before.Has(PivotOpen) || e.Target != c.announced) {
		c.announced, c.pivotAt = e.Target, len(s.Ops)
	}
}

// change returns what a count of true things gains when one goes from before to after.
func change(before, after bool) int {
	switch {
	case after && !before:
		return 1
	case before && !after:
		return -1
	}
	return 0
}

func (s *State) inherit(scope, via *Op, e *Event) {
	for _, d := range e.Owed {
		s.owe(s.add(Op{Call: CallStep, Settled: true, Name: d.Name, Scope: scope, At: e.At, Args: d.Args, Value: d.Value,
			Step: &Step{Home: d.Workflow, key: d.Key, via: via, Safety: d.Safety}}))
	}
}

// delegate begins an undo by a child. The child is in no scope, so that nothing interrupts it.
func (s *State) delegate(op *Op, e *Event) bool {
	st := op.Step
	if st == nil || st.Delegate != nil || e.Link == nil {
		return false
	}
	st.Tries[Undo].Count++
	st.Delegate = s.add(Op{Call: CallChild, Flags: Undoes, Name: e.Name, Text: e.Text, Scope: s.Root(), Target: op.N, At: e.At,
		Args: e.Args, Child: &Child{Link: *e.Link}})
	return true
}

func (st *Step) undoneBy(child *Op) {
	st.Delegate = nil
	switch {
	case child.Err == nil:
		st.Owed, st.Undone = false, true
	case !child.Sending: // It was withdrawn before it began.
		st.Tries[Undo].Count--
	default:
		st.Tries[Undo].Last, st.Tries[Undo].Err = Rejection, child.Err
		if child.Child.Report.Has(Lasting) {
			st.HalfDone = child
		}
	}
}

// Lasting reports whether a history that is done leaves an effect which nothing will undo.
func (s *State) Lasting() bool {
	handsOn := s.Root().Err == nil && s.Outcome != Terminated // What it owes goes to its parent or its next history.
	return s.lasting || slices.ContainsFunc(s.Ops, func(op *Op) bool {
		switch st, c := op.Step, op.Child; {
		case st == nil && c != nil && c.Report.Has(Final):
			return c.Report.Has(Lasting) && !op.Flags.Has(Undoes)
		case st == nil:
			return op.Sending && op.Err == nil // A signal, an event, or a child that is not awaited.
		case st.Safety.Has(ReadOnly) || st.Undone && !st.Skipped || st.Owed && handsOn:
			return false
		default:
			return op.Settled && op.Err == nil || st.unanswered() || st.Partial
		}
	})
}
