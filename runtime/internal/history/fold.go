package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Current returns the events of the latest history among events: those from
// the last Started on. Events that a retry rewound lose their kind, and keep
// their place so that positions hold.
func Current(events []Event) []Event {
	for i := len(events) - 1; i > 0; i-- {
		if events[i].Kind == Started {
			events = events[i:]
			break
		}
	}
	for i := range events {
		if e := &events[i]; e.Kind == Acted && e.Target > 0 {
			for j := e.Target; j < i; j++ {
				if k := events[j].Kind; k == Settled || k == Returned {
					events[j].Kind = Rewound
				}
			}
		}
	}
	return events
}

// Fold returns the state after events, which come from [Current].
func Fold(workflow string, uid UID, events []Event) (*State, error) {
	s := &State{Workflow: workflow, UID: uid}
	for i := range events {
		if err := s.Apply(&events[i]); err != nil {
			return nil, err
		}
	}
	if s.Ops == nil {
		return nil, errors.New("the history is empty")
	}
	return s, nil
}

// Fold returns the events and the state of the latest history among rows.
func (f Format) Fold(workflow string, uid UID, rows [][]byte) ([]Event, *State, error) {
	events, err := f.Decode(nil, rows...)
	if err != nil {
		return nil, nil, err
	}
	events = Current(events)
	s, err := Fold(workflow, uid, events)
	return events, s, err
}

// Apply moves the state on by one event. It defines the legal transitions.
func (s *State) Apply(e *Event) error {
	if e.Kind != Started && (e.Op < 0 || e.Op >= len(s.Ops) || s.Ended) || !s.apply(e) {
		return fmt.Errorf("event %d (kind %d, operation %d) does not fit the history before it", s.Events, e.Kind, e.Op)
	}
	s.Events++
	if e.Kind == Progressed {
		s.Progresses++
		return nil
	}
	s.Bytes += len(e.Value)
	for _, d := range e.Owed {
		s.Bytes += len(d.Value)
	}
	for _, a := range e.Args {
		s.Bytes += len(a)
	}
	return nil
}

func (s *State) apply(e *Event) (legal bool) {
	if e.Kind == Started {
		s.start(e)
		return true
	}
	op := s.Ops[e.Op]
	switch e.Kind {
	case Rewound:
	case Began:
		s.Version, s.Needs, s.Options = e.Target, e.Target, e.Flags
		s.Deadline = cmp.Or(s.Deadline, e.Due)
	case Ended:
		s.Ended, s.Outcome = true, Status(e.Name)
		return s.Outcome.Finished()
	case Called:
		return s.call(op, e)
	case Returned:
		return s.returned(op, e)
	case Attempted:
		return s.attempt(op, e)
	case AttemptEnded:
		return s.endAttempt(op, e)
	case Settled:
		return s.settled(op, e)
	case Published:
		if s.Published == nil {
			s.Published = map[string][]byte{}
		}
		s.Published[e.Name], s.rewind = e.Value, 0 // A reader may act on it.
	case Expired:
		s.Expired = true
	case Reporting:
		s.PivotNews = (s.Report ^ e.Flags).Has(PivotOpen) || e.Target != s.Announced || e.Flags.Has(PivotOpen) && e.Flags.Has(PivotDone)
		s.Announced, s.PivotUntold = e.Target, false
		s.Report, s.ReportText, s.ReportSent = e.Flags, e.Text, false
		s.Reports++
	case Delivered:
		return s.delivered(op, e)
	case Halted:
		s.Halt = &Stop{Reason: e.Reason, Op: s.Root(), At: e.At, Text: e.Text}
	case Stopped:
		s.Stops = append(s.Stops, Stop{Reason: e.Reason, Op: op, Role: e.Role, At: e.At, Text: e.Text, Err: e.Err, Shape: e.Value})
	case Acted:
		return s.act(op, e)
	case Signaled:
		s.signaled(e)
	case Admitted:
		s.Admitted, s.Mail = true, max(s.Mail, e.Seq)
	case Replied:
		if s.Replied == nil {
			s.Replied = map[string]bool{}
		}
		s.Replied[e.Name], s.rewind = true, 0 // The asker may act on what it was told.
	case Progressed:
		if op.Step == nil {
			return false
		}
		op.Step.Progress, op.Step.Partial = e.Value, !op.Step.Safety.Has(ReadOnly|Transactional)
	case Sending:
		op.Sending = true
	case Delegated:
		return s.delegate(op, e)
	case Canceled:
		if !s.Canceled {
			s.Canceled, s.CancelText = true, e.Text
		}
		s.Mail = max(s.Mail, e.Seq)
	case Reported:
		s.Mail = max(s.Mail, e.Seq)
		s.reported(op, e)
	case Pivoting:
		s.Mail = max(s.Mail, e.Seq)
		return s.heardPivot(e)
	default:
		return false
	}
	return true
}

func (s *State) signaled(e *Event) {
	s.Mail = max(s.Mail, e.Seq)
	if e.Seq == 0 {
		s.FirstKey = e.Text
	} else if s.Repeats(e) {
		return
	}
	if s.Signals == nil {
		s.Signals = map[string][]Signal{}
	}
	s.Signals[e.Name] = append(s.Signals[e.Name], Signal{Seq: e.Seq, At: e.At, Key: e.Text, Value: e.Value})
}

// Repeats reports whether a signal from the inbox repeats the one that came with the start.
func (s *State) Repeats(signal *Event) bool { return signal.Text != "" && signal.Text == s.FirstKey }

func (s *State) start(e *Event) {
	*s = State{
		Workflow: s.Workflow, UID: s.UID, Generation: e.Target, StartedAt: e.At, Input: e.Value, Values: e.Values,
		Parent: e.Link, Deadline: e.Due, Mail: e.Seq, ReportSent: true,
		Gate: e.Flags & (Delayed | Queued), Undoes: e.Flags.Has(Undoes),
		Admitted: e.Target > 0, FirstKey: e.Text, lasting: e.Flags.Has(Lasting),
		Ops: make([]*Op, 0, 8),
	}
	root := s.add(Op{At: e.At, Body: &Body{}})
	s.inherit(root, nil, e)
	if e.Flags.Has(PivotDone) {
		s.pivot(root, len(s.Ops))
		s.PivotUntold = false
	}
}

func (s *State) add(op Op) *Op {
	op.N = len(s.Ops)
	s.Ops = append(s.Ops, &op)
	return &op
}

func (s *State) call(scope *Op, e *Event) bool {
	if scope.Body == nil || scope.Body.Returned {
		return false
	}
	s.rewind = 0
	op := s.add(Op{Call: e.Call, Flags: e.Flags, Name: e.Name, Text: e.Text, Link: e.Link, Scope: scope, Target: e.Target,
		At: e.At, Due: e.Due, Args: e.Args, Value: e.Value})
	scope.Body.Open++
	switch e.Call {
	case CallStep:
		op.Step = &Step{}
	case CallScope, CallGo:
		op.Body = &Body{}
		scope.Body.Branches = append(scope.Body.Branches, op)
	case CallChild:
		if e.Link == nil {
			return false
		}
		op.Child = &Child{Link: *e.Link}
	case CallSend:
		return e.Link != nil
	case CallCancel:
		if e.Target < 0 || e.Target >= op.N || s.Ops[e.Target].Call != CallGo {
			return false
		}
		s.Ops[e.Target].Body.Doomed = true
	case CallCommit:
		// Other branches that still run keep what they owe, so that they can fail as a whole.
		// A cancelled branch is undone, so it forgives nothing: not even half of what it meant to.
		for in := scope; in != nil && !s.doomed(op, s.Root()); in = in.Scope {
			for _, owed := range in.Body.Owed {
				if st := owed.Step; st.Tries[Undo].Count == 0 && (st.via == nil || st.via.Settled) && !s.doomed(owed, in) {
					owed.Step.Owed = false
				}
			}
			in.Body.Owed = slices.DeleteFunc(in.Body.Owed, func(op *Op) bool { return !op.Step.Owed })
		}
		s.settle(op, nil, nil)
	case CallPatched:
		s.Needs = max(s.Needs, e.Target)
		s.settle(op, nil, nil)
	case CallNow, CallRecord:
		s.settle(op, e.Value, nil)
	case CallSleep, CallAwait, CallEscalate, CallEmit:
	default:
		return false
	}
	return true
}

// doomed reports whether a scope from op's up to top has been told to undo op.
func (s *State) doomed(op, top *Op) bool {
	for in := op.Scope; in != top.Scope; in = in.Scope {
		if in.Fails() {
			return true
		}
	}
	return false
}

func (s *State) returned(scope *Op, e *Event) bool {
	if scope.Body == nil || scope.Body.Returned {
		return false
	}
	scope.Body.Returned, scope.Value, scope.Err = true, e.Value, e.Err
	scope.Flags |= e.Flags
	s.rewind = cmp.Or(s.rewind, s.Events)
	if e.Err != nil && s.Protected(scope) {
		// All else stays as it is, so that a retry can go on from just before the failure.
		s.Failed = &PivotFailure{Scope: scope, Repeats: s.repeatable >= s.rewind, from: s.rewind}
		return true
	}
	if scope.Body.Open > 0 || scope.Fails() && len(scope.Body.Owed) > 0 {
		s.rewind = 0 // It cancels or undoes something, which no retry can take back.
	}
	for _, b := range scope.Body.Branches {
		b.Body.Doomed = b.Body.Doomed || !b.Body.Returned
	}
	return true
}

func (s *State) settled(op *Op, e *Event) bool {
	if op.Settled || op.N == 0 {
		return false
	}
	value, err := e.Value, e.Err
	switch {
	case op.Body != nil:
		op.Scope.Body.Owed = append(op.Scope.Body.Owed, op.Body.Owed...)
		err = op.Err
	case op.Child != nil && op.Child.Report.Has(Final):
		if value, err, s.rewind = op.Value, op.Err, 0; err != nil && e.Err != nil {
			err = &Error{Text: e.Err.Text + ": " + err.Text, Marks: slices.Concat(e.Err.Marks, err.Marks)}
		}
	case op.Call == CallAwait && err == nil:
		queue := s.Signals[op.Name]
		if len(queue) == 0 {
			return false
		}
		value, op.Text, s.Signals[op.Name], s.rewind = queue[0].Value, queue[0].Key, queue[1:], 0
	case op.Step != nil && !op.Step.Undone: // One in doubt stays so, and is repeated only if that is safe.
		s.rewind = cmp.Or(s.rewind, s.Events)
		if !op.Step.Doubt || op.Step.Safety.Has(Idempotent|HasProbe) {
			s.repeatable = s.Events
		}
	default:
		s.rewind = 0
	}
	s.settle(op, value, err)
	return true
}

func (s *State) settle(op *Op, value []byte, err *Error) {
	op.Settled, op.Value, op.Err = true, value, err
	if op.Flags.Has(Undoes) {
		s.Ops[op.Target].Step.undoneBy(op)
		return
	}
	op.Scope.Body.Open--
	if op.Step != nil {
		s.trackPivot(op)
	}
}

func (s *State) owe(op *Op) {
	s.completions++
	op.Step.Owed, op.Step.Completed = true, s.completions
	op.Scope.Body.Owed = append(op.Scope.Body.Owed, op)
}
