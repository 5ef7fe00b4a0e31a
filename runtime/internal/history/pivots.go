package history

import (
	"cmp"
	"maps"
	"slices"
)

func (s *State) trackPivot(op *Op) {
	st := op.Step
	open := st.Safety.Has(Pivot) && op.Uncertain()
	n := change(st.pivoting, open)
	st.pivoting, s.OpenPivots, s.ownPivots = open, s.OpenPivots+n, s.ownPivots+n
}

// heardPivot takes the news of a run below a child. If the child was terminated, that run
// may outlive the history that knew of it.
func (s *State) heardPivot(e *Event) bool {
	if e.Link == nil || e.Link.Op < 0 {
		return false
	}
	c, scope := &s.earlier, s.Root()
	if e.Link.Op < len(s.Ops) {
		if op := s.Ops[e.Link.Op]; op.Child != nil && op.Child.Link.UID == e.Link.UID {
			c, scope = op.Child, op.Scope
		}
	}
	at, open := c.pivoting[e.Name]
	s.OpenPivots += change(open, e.Flags.Has(PivotOpen))
	if open && e.Flags.Has(PivotDone) {
		s.pivot(scope, at)
	}
	if !e.Flags.Has(PivotOpen) {
		delete(c.pivoting, e.Name)
	} else if c.pivoting == nil {
		c.pivoting = map[string]int{e.Name: len(s.Ops)}
	} else {
		c.pivoting[e.Name] = len(s.Ops)
	}
	return true
}

// PivotsBelow returns the events that tell the next history of the pivots still open under terminated children.
func (s *State) PivotsBelow() (events []Event) {
	names := slices.Collect(maps.Keys(s.earlier.pivoting))
	for _, op := range s.Ops {
		if op.Child != nil {
			names = slices.AppendSeq(names, maps.Keys(op.Child.pivoting))
		}
	}
	slices.Sort(names)
	for _, name := range names {
		events = append(events, Event{Kind: Pivoting, Name: name, Flags: PivotOpen, Link: &Link{}})
	}
	return events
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

// pivot takes a pivot's success. No earlier Unwind overrules it, even if it protects nothing more.
func (s *State) pivot(scope *Op, protects int) {
	s.PivotedAt, s.PivotUntold = max(s.PivotedAt, protects, s.overruled+1), true
	s.Pivots++
	for ; scope != nil; scope = scope.Scope {
		scope.Body.Pivoted = true
	}
}

// PastPivot reports whether a pivot has succeeded that no operator has overruled by unwinding.
func (s *State) PastPivot() bool { return s.PivotedAt > s.overruled }

// Protected reports whether undoing a scope would go back past a pivot.
func (s *State) Protected(scope *Op) bool {
	if !s.PastPivot() {
		return false
	}
	return scope.Body.Pivoted || slices.ContainsFunc(scope.Body.Owed, s.Protects)
}

// Protects reports whether a step was begun before a pivot that succeeded, and so may not be undone.
func (s *State) Protects(op *Op) bool {
	return op.Step.Owed && cmp.Or(op.Step.via, op).N < s.PivotedAt && s.PastPivot()
}
