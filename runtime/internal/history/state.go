package history

import (
	"cmp"
	"regexp"
	"slices"
)

// Status is where a run stands. It is derived from the history; the tables only cache it.
type Status string

// The statuses of a run.
const (
	Pending      Status = "pending"
	Running      Status = "running"
	Waiting      Status = "waiting"
	Compensating Status = "compensating"
	NeedsReview  Status = "needs_review"
	Completed    Status = "completed"
	Compensated  Status = "compensated"
	Terminated   Status = "terminated"
)

// Finished reports whether nothing more can happen to a run with this status.
func (s Status) Finished() bool { return s == Completed || s == Compensated || s == Terminated }

// State is what a history amounts to.
type State struct {
	Workflow string
	UID      UID

	Events     int // How many have been applied.
	Progresses int // How many of those are Progressed, which no limit counts.
	Bytes      int // The size of their values.
	Generation int // How often the run has continued as new.
	StartedAt  Time
	Input      []byte
	Values     []Pair
	Parent     *Link
	Gate       Flags // Delayed and Queued.
	Undoes     bool  // It is a compensation.
	Admitted   bool
	FirstKey   string // The key of a signal that came with the start, which the inbox has not seen.

	Version  int   // Zero until the first execution.
	Needs    int   // The lowest version of the code that can replay the history.
	Deadline Time  // Zero if there is none.
	Options  Flags // ParallelUndo and ContinueUndo.

	Ops       []*Op // By number. The first is the workflow's own scope.
	Mail      int   // The Seq of the last mail taken from the inbox.
	Signals   map[string][]Signal
	Published map[string][]byte
	Replied   map[string]bool // By the signal's key.

	Canceled   bool
	CancelText string
	Expired    bool
	PivotedAt  int // A pivot that succeeded protects the operations below this number.
	Pivots     int // How often a pivot has succeeded. An older one may protect more scopes and leave PivotedAt as it is.
	OpenPivots int // Pivots that are running or in doubt, here or in a run below.

	Halt      *Stop         // Set while workflow code may not run.
	Failed    *PivotFailure // So is this.
	Stops     []Stop        // Why the run needs review.
	Abandoned bool          // An operator chose to unwind: workflow code never runs again.
	Outcome   Status        // Terminated from the operator's action on; otherwise set by Ended.
	Ended     bool

	Report     Flags // What the parent was last told, or is being told.
	ReportText string
	Reports    int
	ReportSent bool
	Announced  int    // The runs above have been told of the pivots below this operation.
	PivotNews  bool   // That report opens or closes a pivot, which the runs above the parent must hear too.
	Lineage    []byte // A row with a Link to each of the runs above, once they have heard of a pivot.

	PivotUntold bool // A pivot has succeeded since the last report. Each success is told once.

	ownPivots       int   // Among the open ones.
	overruled       int   // PivotedAt when an operator last chose to unwind.
	earlier         Child // Stands for the children of earlier histories.
	lasting         bool  // An earlier history left an effect.
	attempting      int   // Open attempts.
	stoppedChildren int
	completions     int
	rewind          int // The first of the latest outcomes that could be taken back, since nothing has come of them, or zero.
	repeatable      int // The latest event that ended a step which could be attempted again.
}

// PivotFailure is a scope that returned an error after a pivot, with the event from which a retry takes the history back.
type PivotFailure struct {
	Scope   *Op
	Repeats bool // Those events hold the failure of a step, which the retry attempts again.
	from    int
}

// Signal is a signal that workflow code has not taken yet.
type Signal struct {
	Seq   int
	At    Time
	Key   string
	Value []byte
}

// Stop is one reason for review.
type Stop struct {
	Reason Reason
	Op     *Op
	Role   Role
	At     Time
	Text   string
	Err    *Error
	Shape  []byte // Of the step's result, to check an operator's.
}

// Op is one durable operation of workflow code. Its Settled, Value and Err are
// all that the code ever learns of it.
type Op struct {
	N       int
	Call    Call
	Flags   Flags
	Settled bool
	Sending bool // Its delivery may have left the process.
	Name    string
	Text    string // For a signal that was taken, its key.
	Link    *Link  // For CallSend.
	Scope   *Op    // The scope or branch that called it.
	Target  int
	At, Due Time
	Args    [][]byte
	Value   []byte
	Err     *Error

	Step  *Step  // For CallStep.
	Body  *Body  // For CallRoot, CallScope and CallGo.
	Child *Child // For CallChild.
}

var qualified = regexp.MustCompile(`^[^/]+\.[^/]+/(?:[^/.]+/)*?([^/.]+(?:/v\d+)?\..+)$`)

// Label returns the name for people: a step of another package has only the end of its import path.
func (op *Op) Label() string {
	if op.Step != nil {
		if m := qualified.FindStringSubmatch(op.Name); m != nil {
			return m[1]
		}
	}
	return op.Name
}

// Body is the state of a scope.
type Body struct {
	Returned bool
	Doomed   bool // It was cancelled or outlived its scope, and is undone whatever it returns.
	Pivoted  bool // A pivot inside it succeeded.
	Open     int  // Its operations that are not settled.
	Branches []*Op
	Owed     []*Op // Its steps and those of its settled scopes. Check Step.Owed: some are undone.
}

// Child is what a parent knows of a child.
type Child struct {
	Link       Link
	Started    bool
	CancelSent bool
	Report     Flags
	ReportText string

	announced int            // The child's Announced.
	pivotAt   int            // How many operations the parent had when it heard of the child's latest pivot.
	pivoting  map[string]int // The same, for each run under it that has an open pivot.
}

// Step is the state of a step call and of its compensation.
type Step struct {
	Home   string // For an inherited debt, the workflow that made it.
	key    UID
	via    *Op // The child that passed it on.
	Safety Safety
	Tries  [3]Tries // By Role.

	Doubt    bool
	DoubtErr *Error
	FirstAt  Time // When the provider could first have seen the key.
	QuietAt  Time // After this, no request in doubt can still land.
	Probed   bool // The probe has said "not found" since the last attempt.

	UndoDoubt bool // An attempt at its compensation may have happened, and no operator has denied that.

	Progress []byte // The latest that an attempt saved.
	Partial  bool   // That progress stands for effects, and the step has neither succeeded nor taken them back.
	Delegate *Op    // The child that is undoing it.
	HalfDone *Op    // A child that failed to undo it and left effects, which another would repeat.

	Owed      bool
	Undone    bool
	Skipped   bool
	Completed int // Its place in the order of completion.

	pivoting bool
}

// Tries counts the attempts in one role.
type Tries struct {
	Count    int // All that began.
	Failures int // Those that count against the limit.
	Deaths   int // In a row.
	Open     bool
	Panicked bool
	Last     Ending
	Err      *Error
	FirstAt  Time
	Deadline Time // Of the latest.
	RetryAt  Time
}

// Root returns the workflow's own scope.
func (s *State) Root() *Op { return s.Ops[0] }

// Key returns what identifies a call among all calls of all runs.
func (s *State) Key(op *Op) UID {
	if op.Step != nil && op.Step.Home != "" {
		return op.Step.key
	}
	return s.UID.Derive(s.Generation, op.N)
}

// UndoKey returns the key of a step's compensation.
func (s *State) UndoKey(op *Op) UID { return s.Key(op).Derive() }

// Interruption is why an operation may not go on.
type Interruption uint8

// The interruptions.
const (
	NotInterrupted Interruption = iota
	ByCancel
	ByDeadline
	ByScope
)

// Interrupted reports whether a call with the given flags in scope must give up.
func (s *State) Interrupted(scope *Op, flags Flags) Interruption {
	if s.Abandoned {
		return ByScope
	}
	for ; scope != nil; scope, flags = scope.Scope, scope.Flags {
		if flags.Has(Shielded) {
			return NotInterrupted
		}
		if scope.Body.Doomed {
			return ByScope
		}
	}
	switch {
	case s.PivotedAt > 0:
		return NotInterrupted
	case s.Canceled:
		return ByCancel
	case s.Expired:
		return ByDeadline
	}
	return NotInterrupted
}

// Fails reports whether the work of a scope is to be undone.
func (op *Op) Fails() bool { return op.Err != nil || op.Body.Doomed }

// Unwinding reports whether the whole run is being undone, or is meant to be.
func (s *State) Unwinding() bool { return s.Root().Fails() }

// NeedsCode reports whether going on takes the workflow's code. Undoing does not.
func (s *State) NeedsCode() bool {
	if s.Abandoned || s.Outcome != "" {
		return false
	}
	root := s.Root().Body
	return !root.Returned || root.Open > 0 || s.Root().Flags.Has(Continued)
}

// Status derives the run's status.
func (s *State) Status() Status {
	switch {
	case s.Outcome != "":
		return s.Outcome
	case len(s.Stops) > 0 || s.stoppedChildren > 0:
		return NeedsReview
	case s.Unwinding():
		return Compensating
	case s.Version == 0:
		return Pending
	case s.attempting > 0:
		return Running
	}
	return Waiting
}

// Reviews returns the run's stops, then one for each stopped child.
func (s *State) Reviews() []Stop {
	if s.Outcome != "" {
		return nil
	}
	stops := slices.Clip(s.Stops)
	if s.stoppedChildren == 0 {
		return stops
	}
	for _, op := range s.Ops {
		if c := op.Child; c != nil && c.Report.Has(InReview) {
			stops = append(stops, Stop{Reason: ChildStopped, Op: op, At: op.At,
				Text: "child " + c.Link.Workflow + " " + c.Link.ID + " needs review: " + c.ReportText})
		}
	}
	return stops
}

// Owed returns the steps whose compensations are owed, in the order of completion.
func (s *State) Owed() []*Op {
	var owed []*Op
	for _, op := range s.Ops {
		if op.Step != nil && op.Step.Owed {
			owed = append(owed, op)
		}
	}
	slices.SortFunc(owed, func(a, b *Op) int { return a.Step.Completed - b.Step.Completed })
	return owed
}

// Debts returns what is owed, in the form that another history inherits.
func (s *State) Debts() []Debt {
	var debts []Debt
	for _, op := range s.Owed() {
		debts = append(debts, Debt{Workflow: cmp.Or(op.Step.Home, s.Workflow), Name: op.Name,
			Key: s.Key(op), Safety: op.Step.Safety, Args: op.Args, Value: op.Value})
	}
	return debts
}

// Unread returns the signals that were not taken, as events in the order of arrival.
func (s *State) Unread() []Event {
	var unread []Event
	for name, queue := range s.Signals {
		for _, sig := range queue {
			unread = append(unread, Event{Kind: Signaled, At: sig.At, Seq: sig.Seq, Name: name, Content: Content{Value: sig.Value, Text: sig.Key}})
		}
	}
	slices.SortFunc(unread, func(a, b Event) int { return a.Seq - b.Seq })
	return unread
}
