package history

import (
	"cmp"
	"slices"
)

func (s *State) trackPivot(op *Op) {
	st := op.Step
	open := st.Safety.Has(Pivot) && !op.Settled && (st.Doubt || st.Tries[Do].Open)
	n := change(st.pivoting, open)
	st.pivoting, s.OpenPivots, s.ownPivots = open, s.OpenPivots+n, s.ownPivots+n
}

// heardPivot takes the news of a run below a child. If the child was terminated, that run
// may outlive the history that knew of it.
func (s *State) heardPivot(e *Event) bool {
	if e.Link == nil || e.Link.Op < 0 {
		return false
	}
	if e.Link.Op >= len(s.Ops) {
		return true
	}
	op := s.Ops[e.Link.Op]
	c := op.Child
	if c == nil || c.Link.UID != e.Link.UID {
		return true
	}
	s.OpenPivots += change(c.pivoting[e.Name], e.Flags.Has(PivotOpen))
	if c.pivoting == nil {
		c.pivoting = map[string]bool{}
	}
	if c.pivoting[e.Name] = true; !e.Flags.Has(PivotOpen) {
		delete(c.pivoting, e.Name)
	}
	if e.Flags.Has(PivotDone) {
		s.pivot(op.Scope, op.N+1)
	}
	return true
}

// OwnPivotOpen reports whether one of the run's own steps is a pivot that is running or in doubt.
func (s *State) OwnPivotOpen() bool { return s.ownPivots > 0 }

// PivotOpenBeside reports whether a pivot is open anywhere but in a child or under it.
func (s *State) PivotOpenBeside(c *Child) bool {
	within := len(c.pivoting)
	if c.Report.Has(PivotOpen) {
		within++
	}
	return s.OpenPivots > within
}

func (s *State) pivot(scope *Op, protects int) {
	s.PivotedAt = max(s.PivotedAt, protects)
	for ; scope != nil; scope = scope.Scope {
		scope.Body.Pivoted = true
	}
}

// Protected reports whether undoing a scope would go back past a pivot.
func (s *State) Protected(scope *Op) bool {
	if s.PivotedAt == 0 || s.Abandoned {
		return false
	}
	return scope.Body.Pivoted || slices.ContainsFunc(scope.Body.Owed, s.Protects)
}

// Protects reports whether a step was begun before a pivot that succeeded, and so may not be undone.
func (s *State) Protects(op *Op) bool {
	return op.Step.Owed && cmp.Or(op.Step.via, op).N < s.PivotedAt && !s.Abandoned
}
