package exec

import (
	"container/heap"
	"fmt"

	"github.com/sagagen/sagagen/runtime/internal/history"
)

// run is one run in memory: its state, its workflow code, and what is left to decide.
//
// Every change is an event that goes through record. Deciding is driven by the
// operations that an event touched, so an event costs the same in a long history
// as in a short one.
type run struct {
	*history.State
	env      *Env
	id       string
	workflow *Workflow

	now     history.Time
	horizon history.Time // Timers up to here are due. It trails now so that they fire in order with mail.
	checked history.Time // All mail sent before this has been taken.

	pending []history.Event // Applied, and not yet written.
	slots   []*slot         // By operation.

	dirty      []*history.Op            // To be decided.
	ready      []*history.Op            // To be decided again when tasks may start.
	troubled   []*history.Op            // May hold a problem.
	awaiting   map[string][]*history.Op // Waits by their signal, oldest first. Some are settled.
	unchecked  []*history.Op            // Waits that have run out, if there is no mail.
	timers     timers
	unlaunched []*Task // Recorded, and to be launched after the next write.

	awaits     int            // That are not settled.
	children   int            // That are not settled.
	writing    bool           // What is decided now is committed before any task is launched.
	starting   bool           // Tasks may start.
	newlyReady bool           // Something has become ready since they last could.
	draining   bool           // No attempt may start any more.
	mustCheck  bool           // A wait cannot time out before the inbox is checked.
	wantsPivot int            // Pivots below this operation are held until the runs above know of them.
	unserved   string         // What this build lacks.
	answers    bool           // A reply is pending.
	previous   *history.State // The history before a continue-as-new, until that is written.

	code
}

// slot is what the executor keeps for an operation beyond its history.
type slot struct {
	dirty, ready bool
	unsent       bool // Its delivery was recorded in this session, and has never been launched.
	step         *Step
	do           *Func        // The step, with the retry policy of its call.
	task         *Task        // Running in this process.
	wake         history.Time // Its timer.
	armed        history.Time // The timer that the heap has for it.
	settledAt    int          // The event that settled it.
	problems     []history.Event

	open      []*history.Op // Of a scope: a superset of its unsettled operations.
	waiters   []*branch     // Code that waits for it.
	watchers  []*history.Op // Operations to decide again when it changes.
	unwinding *unwinding
	undoFor   *history.Error // Of a step: why it is to be undone.
}

func (r *run) slot(op *history.Op) *slot {
	for len(r.slots) <= op.N {
		r.slots = append(r.slots, &slot{})
	}
	return r.slots[op.N]
}

// record adds an event that the executor decided on, and lets workflow code see it.
func (r *run) record(e history.Event) {
	r.append(e)
	r.runCode()
}

func (r *run) append(e history.Event) {
	if e.At == 0 {
		e.At = r.now
	}
	r.pending = append(r.pending, e)
	if err := r.apply(&r.pending[len(r.pending)-1]); err != nil {
		panic(illegal{err})
	}
}

// illegal is a fault of the executor. The session ends without writing the event.
type illegal struct{ error }

// apply folds an event into the state and notes what it touched.
func (r *run) apply(e *history.Event) error {
	pivots := r.Pivots
	if err := r.Apply(e); err != nil {
		return fmt.Errorf("run %s %s: %w", r.Workflow, r.id, err)
	}
	op := r.Ops[e.Op]
	switch e.Kind {
	case history.Started:
		r.slots, r.dirty, r.ready, r.troubled, r.awaiting, r.timers = nil, nil, nil, nil, nil, nil
		r.unchecked = nil
		r.touch(r.Root())
		return nil
	case history.Called, history.Delegated:
		op = r.Ops[len(r.Ops)-1]
		r.called(op)
	case history.Returned:
		for _, b := range op.Body.Branches {
			if !b.Settled && b.Body.Doomed {
				r.interrupt(b)
			}
		}
	case history.Signaled:
		r.offerSignal(e.Name)
		return nil
	case history.Canceled, history.Expired:
		r.touchAll(r.Root())
	case history.Acted:
		r.paused, r.rewound = false, r.rewound && e.Target == 0
	case history.Rewound:
		r.rewound = true
	case history.Attempted, history.Published, history.Replied, history.Progressed, history.Stopped, history.Sending:
		return nil
	}
	if r.Pivots != pivots {
		r.touchAll(r.Root())
	}
	r.changed(op)
	return nil
}

func (r *run) called(op *history.Op) {
	if op.Settled {
		return
	}
	in := r.slot(op.Scope)
	if len(in.open) == cap(in.open) {
		in.open = unsettled(in.open)
	}
	in.open = append(in.open, op)
	switch op.Call {
	case history.CallAwait:
		if r.awaiting == nil {
			r.awaiting = map[string][]*history.Op{}
		}
		r.awaiting[op.Name] = append(r.firstAwaits(op.Name), op)
		r.awaits++
	case history.CallChild:
		r.children++
	case history.CallCancel:
		r.interrupt(r.Ops[op.Target])
	}
}

func (r *run) changed(op *history.Op) {
	s := r.slot(op)
	for _, w := range s.watchers {
		r.touch(w)
	}
	s.watchers = s.watchers[:0]
	if !op.Settled || s.undoFor != nil {
		r.touch(op)
	}
	if !op.Settled || s.settledAt != 0 {
		return
	}
	s.settledAt, s.wake = r.Events, 0
	for _, b := range s.waiters {
		r.resume(b)
	}
	s.waiters = nil
	if op.Child != nil {
		r.children--
	}
	if op.Call == history.CallAwait {
		r.awaits--
		r.offerSignal(op.Name)
	}
	if op.Flags.Has(history.Undoes) {
		r.changed(r.Ops[op.Target])
	}
	if op.Scope.Body.Returned {
		r.touch(op.Scope)
	}
}

// firstAwaits returns the waits for a signal, from the first that is not settled.
func (r *run) firstAwaits(signal string) []*history.Op {
	waits := r.awaiting[signal]
	for len(waits) > 0 && waits[0].Settled {
		waits = waits[1:]
		r.awaiting[signal] = waits
	}
	return waits
}

// offerSignal has the oldest wait look at an unread signal. When it settles, the next gets its turn.
func (r *run) offerSignal(signal string) {
	if waits := r.firstAwaits(signal); len(waits) > 0 && len(r.Signals[signal]) > 0 {
		r.touch(waits[0])
	}
}

func (r *run) touch(op *history.Op) {
	if s := r.slot(op); !s.dirty {
		s.dirty = true
		r.dirty = append(r.dirty, op)
	}
}

func (r *run) touchAll(scope *history.Op) {
	r.touch(scope)
	s := r.slot(scope)
	s.open = unsettled(s.open)
	for _, op := range s.open {
		r.touchAll(op)
	}
}

// interrupt tells all that waits within a doomed scope.
func (r *run) interrupt(scope *history.Op) {
	r.touchAll(scope)
	r.wakeGetters()
}

// watch has op decided again when other changes.
func (r *run) watch(op, other *history.Op) {
	s := r.slot(other)
	if n := len(s.watchers); n == 0 || s.watchers[n-1] != op {
		s.watchers = append(s.watchers, op)
	}
}

// later has op decided again each time tasks may start.
func (r *run) later(op *history.Op) {
	if s := r.slot(op); !s.ready {
		s.ready, r.newlyReady = true, true
		r.ready = append(r.ready, op)
	}
}

// due reports whether a time has come, and if not has op decided again when it does.
func (r *run) due(op *history.Op, at history.Time) bool {
	if at <= r.horizon {
		return true
	}
	if s := r.slot(op); at != history.Never {
		if s.wake = at; s.armed != at {
			s.armed = at
			heap.Push(&r.timers, timer{at, op})
		}
	}
	return false
}

// nextTimer returns the earliest time at which something is to be decided.
func (r *run) nextTimer() history.Time {
	for len(r.timers) > 0 {
		if t := r.timers[0]; r.slot(t.op).wake == t.at {
			return t.at
		}
		r.popTimer()
	}
	return history.Never
}

func (r *run) popTimer() timer {
	t := r.timers[0]
	heap.Pop(&r.timers)
	if s := r.slot(t.op); s.armed == t.at {
		s.armed = 0
	}
	return t
}

func unsettled(ops []*history.Op) []*history.Op {
	kept := ops[:0]
	for _, op := range ops {
		if !op.Settled {
			kept = append(kept, op)
		}
	}
	return kept
}

type timer struct {
	at history.Time
	op *history.Op
}

type timers []timer

func (h timers) Len() int { return len(h) }
func (h timers) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].op.N < h[j].op.N
}
func (h timers) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *timers) Push(t any)   { *h = append(*h, t.(timer)) }
func (h *timers) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
