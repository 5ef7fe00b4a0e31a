package exec

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// A history holds this much before workflow code may add no more. Undoing is not limited.
const (
	maxEvents = 500_000
	maxBytes  = 512 << 20
)

// code is the workflow code of a run. Branches are coroutines. After every event
// they run, one at a time and in the order they became runnable, until all wait.
// Replay does the same, so the order of events alone decides what the code does.
type code struct {
	branches []*branch
	runnable []*branch
	getters  []*branch // Those that wait for a future.
	current  *branch

	past    []history.Event // The recorded events not yet replayed.
	paused  bool            // The history says that code stood still here.
	rewound bool            // The same, until the retry that rewound it.
	quiet   bool            // It has run this far before, though it caused no event.
	fault   *history.Event  // Why the code is dead.

	dry       bool // It is only being checked, and stops at the end of the history.
	unloading bool
	next      []byte            // The input given to Continue.
	states    map[string][]byte // Set, and perhaps not yet published.
	replies   []history.Event   // Given, and perhaps not yet recorded.
	patches   map[int]bool
	displaced map[request]int // Recorded calls that the code now makes with other arguments, and their operations.
	logs      []func()
}

type branch struct {
	run             *run
	next            func() (struct{}, bool)
	stop            func()
	yield           func(struct{}) bool
	queued, getting bool
	recording       bool
	done            bool
}

// load rebuilds a run from its history, and replays its code if going on needs that.
func (r *run) load(events []history.Event, replay bool) error {
	if len(events) == 0 {
		return errors.New("the history is empty")
	}
	r.past = events
	for len(r.past) > 0 {
		e := &r.past[0]
		if replay && r.Version != 0 && r.fault == nil && (e.Kind == history.Called || e.Kind == history.Returned) {
			r.diverge(e, "nothing there")
		}
		r.past = r.past[1:]
		if err := r.apply(e); err != nil {
			return err
		}
		if replay && e.Kind == history.Began {
			r.startCode()
		}
		// An operator, or a step's own transaction, writes an event without running the code.
		r.quiet = e.Kind != history.Acted && (e.Kind != history.AttemptEnded || !r.Ops[e.Op].Step.Safety.Has(history.Transactional))
		r.runCode()
	}
	r.past, r.quiet = nil, false
	r.touchAll(r.Root())
	return nil
}

func (r *run) startCode() {
	r.spawn(r.Root(), func(c Context) {
		out, err := r.workflow.Run(c, r.Input)
		e := history.Event{Kind: history.Returned}
		if continues(err) {
			e.Flags, e.Value, err = history.Continued, r.next, nil
		} else if err == nil {
			e.Value = c.encode("the workflow's result", out)
		}
		c.leave(e, err)
	})
}

// continues reports whether a workflow's error asks only to continue as new. Wrapping adds
// words, but errors.Join adds a failure, such as that of a deferred step.
func continues(err error) bool {
	return errors.Is(err, errContinued) && !anyIn(err, func(e error) bool {
		return reflect.TypeOf(e) == joined && slices.ContainsFunc(causes(e), func(e error) bool { return !errors.Is(e, errContinued) })
	})
}

var joined = reflect.TypeOf(errors.Join(errContinued, errContinued))

func (r *run) spawn(scope *history.Op, body func(Context)) {
	b := &branch{run: r}
	b.next, b.stop = iter.Pull(func(yield func(struct{}) bool) {
		GrowStack()
		b.yield = yield
		defer func() { b.done = true }()
		defer b.catch(false)
		body(Context{branch: b, scope: scope})
	})
	if len(r.branches) == cap(r.branches) {
		r.branches = slices.DeleteFunc(r.branches, func(b *branch) bool { return b.done })
	}
	r.branches = append(r.branches, b)
	r.resume(b)
}

// catch is deferred around workflow code, and turns its panic into a halt.
func (b *branch) catch(stay bool) {
	p := recover()
	if p == nil || b.run.unloading {
		return
	}
	b.run.fail(history.Panicked, fmt.Sprintf("workflow code panicked: %v\n%s", p, debug.Stack()))
	for stay {
		b.block()
	}
}

func (r *run) resume(b *branch) {
	if !b.queued {
		b.queued = true
		r.runnable = append(r.runnable, b)
	}
}

func (r *run) wakeGetters() {
	for _, b := range r.getters {
		b.getting = false
		r.resume(b)
	}
	r.getters = r.getters[:0]
}

func (r *run) runCode() {
	for len(r.runnable) > 0 && r.fault == nil && !r.paused && !r.rewound && r.Halt == nil && r.Failed == nil && len(r.Stops) == 0 {
		b := r.runnable[0]
		if len(r.runnable) == 1 {
			r.runnable = r.runnable[:0]
		} else {
			r.runnable = r.runnable[1:]
		}
		b.queued, r.current = false, b
		b.next()
		r.current = nil
	}
	if r.fault != nil && r.Halt == nil && len(r.past) == 0 && !r.dry {
		r.append(*r.fault)
	}
}

// unload ends the branches with runtime.Goexit, which recover cannot see. Their
// deferred calls run, and end the same way at their first durable operation.
func (r *run) unload() {
	r.unloading = true
	for _, b := range r.branches {
		if !b.done {
			var wg sync.WaitGroup
			wg.Go(b.stop) // Goexit spreads to the caller of stop.
			wg.Wait()
		}
	}
	r.code = code{logs: r.logs}
}

func (b *branch) block() {
	if !b.yield(struct{}{}) {
		runtime.Goexit()
	}
}

func (r *run) fail(reason history.Reason, text string) {
	r.fault = cmp.Or(r.fault, &history.Event{Kind: history.Halted, Reason: reason, Content: history.Content{Text: text}})
}

// halt stops the run for review from within its code, and does not return.
func (b *branch) halt(reason history.Reason, format string, args ...any) {
	b.run.fail(reason, fmt.Sprintf(format, args...))
	for {
		b.block()
	}
}

func (r *run) diverge(recorded *history.Event, asked string) {
	r.fail(history.Diverged, fmt.Sprintf("the code disagrees with the history at event %d: the history has %s, and the code has %s",
		r.Events, describe(recorded), asked))
}

func describe(e *history.Event) string {
	var s string
	switch {
	case e.Kind == history.Returned && e.Err != nil:
		s = "the return of an error"
	case e.Kind == history.Returned && e.Flags.Has(history.Continued):
		s = "a continue-as-new"
	case e.Kind == history.Returned:
		s = "a return"
	case e.Kind != history.Called:
		return "nothing there"
	case e.Name != "":
		s = e.Call.String() + " " + e.Name
	default:
		s = e.Call.String()
	}
	if e.Op != 0 {
		s += fmt.Sprintf(" in scope %d", e.Op)
	}
	return s
}

// enter checks that a context may be used now, and returns the recorded event
// that the code is to cause next. It returns nil past the end of the history.
func (c Context) enter() *history.Event {
	r := c.check()
	for len(r.past) > 0 {
		if e := &r.past[0]; e.Kind != history.Halted && e.Kind != history.Rewound {
			return e
		}
		// The code was halted or rewound here, and went on after the operator's retry.
		r.paused, c.branch.queued = true, true
		r.runnable = slices.Insert(r.runnable, 0, c.branch)
		c.branch.block()
	}
	for r.dry {
		c.branch.block()
	}
	return nil
}

func (c Context) check() *run {
	if c.branch == nil {
		panic("saga: the zero Context was used: only a running workflow has one")
	}
	r := c.branch.run
	switch {
	case r.unloading:
		runtime.Goexit()
	case r.current == nil:
		panic("saga: a Context was used outside its workflow")
	case r.current != c.branch || c.scope.Body.Returned:
		r.current.halt(history.Panicked, "a saga.Context was used outside its branch or scope\n%s", debug.Stack())
	case c.branch.recording:
		c.branch.halt(history.Panicked, "the function given to saga.Record made a durable call\n%s", debug.Stack())
	}
	return r
}

// replayed takes the recorded event that stands for e, and reports whether there was one.
// Values are not compared, since a stored type may gain fields: the recorded ones hold.
func (c Context) replayed(e *history.Event) bool {
	r := c.branch.run
	recorded := c.enter()
	e.Op = c.scope.N
	if recorded == nil {
		r.quiet = false
		if r.Events-r.Progresses >= r.env.maxEvents() || r.Bytes >= maxBytes {
			c.branch.halt(history.TooLong, "the history has reached its limit of %d events or %d MiB: "+
				"have the workflow continue as new with Continue%s before it grows this long", r.env.maxEvents(), maxBytes>>20, r.Workflow)
		}
		return false
	}
	const compared = history.Detached | history.Continued
	if recorded.Kind != e.Kind || recorded.Call != e.Call || recorded.Name != e.Name || recorded.Op != e.Op ||
		recorded.Target != e.Target || recorded.Flags&compared != e.Flags&compared || (recorded.Err == nil) != (e.Err == nil) {
		r.diverge(recorded, describe(e))
		c.branch.halt(history.Diverged, "")
	}
	r.past = r.past[1:]
	if err := r.apply(recorded); err != nil {
		c.branch.halt(history.Diverged, "%v", err)
	}
	return true
}

// leave records the return of the context's scope.
func (c Context) leave(e history.Event, err error) {
	r := c.branch.run
	e.Err = r.encodeError(err)
	if !c.replayed(&e) {
		r.append(e)
	}
}

// encode returns a value that the code cannot do without storing.
func (c Context) encode(what string, v any) []byte {
	data, err := value.Encode(v)
	if err != nil {
		c.check()
		c.branch.halt(history.BadValue, "%s cannot be stored: %v", what, err)
	}
	return data
}

// Decode fills v with a recorded value, or stops the run for review.
func (c Context) Decode(what string, data []byte, v any) {
	if err := value.Decode(data, v); err != nil {
		c.branch.halt(history.BadValue, "%s does not decode as %T: %v", what, v, err)
	}
}

func (r *run) encodeError(err error) *history.Error {
	return r.env.Registry.Errors.Encode(r.workflow.Package, err)
}
