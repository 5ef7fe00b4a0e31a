package exec

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Context is where in a run a piece of workflow code stands.
type Context struct {
	branch *branch
	scope  *history.Op
	flags  history.Flags
	retry  *Retry
}

// call records an operation, or replays it. fill adds the event's values, and if it
// fails the operation settles with its error. Replay runs it only to compare
// the arguments that it stores, which args point to.
func (c Context) call(e history.Event, fill func(*history.Event) error, args ...any) *history.Op {
	e.Kind, e.Flags = history.Called, e.Flags|c.flags
	r := c.check()
	if c.replayed(&e) {
		op := r.Ops[len(r.Ops)-1]
		if len(op.Args) > 0 && fill(&e) == nil {
			c.compareArgs(&e, op, args)
		}
		return op
	}
	if panicking() {
		c.branch.halt(history.Panicked, "workflow code panicked, and a deferred function then called %s\n%s", describe(&e), debug.Stack())
	}
	var err error
	if fill != nil {
		err = fill(&e)
	}
	if err != nil {
		e.Args, e.Text = nil, err.Error()
		e.Flags |= history.Refused
	}
	c.refuseMoved(&e)
	r.append(e)
	return r.Ops[len(r.Ops)-1]
}

func (c Context) wait(op *history.Op) {
	for !op.Settled {
		c.listen(op)
		c.branch.block()
	}
}

func (c Context) listen(op *history.Op) {
	if s := c.branch.run.slot(op); !slices.Contains(s.waiters, c.branch) {
		s.waiters = append(s.waiters, c.branch)
	}
}

// result waits for op and decodes its outcome. The names in its error are relative to the package home.
func (c Context) result(op *history.Op, home string, out any) error {
	c.wait(op)
	if op.Err != nil {
		return c.branch.run.env.Registry.Errors.Decode(home, op.Err)
	}
	if out != nil {
		if err := value.Decode(op.Value, out); err != nil {
			c.branch.halt(history.BadValue, "the recorded value of %s %s does not decode: %v", op.Call, op.Name, err)
		}
	}
	return nil
}

func (c Context) home() string { return c.check().workflow.Package }

// Step calls a step. Its arguments and out are pointers.
func (c Context) Step(step Name, out any, args []any) error {
	name := value.Qualify(c.home(), step.Package, step.Name)
	op := c.call(history.Event{Call: history.CallStep, Name: name}, func(e *history.Event) (err error) {
		e.Args = make([][]byte, len(args))
		for i, arg := range args {
			if e.Args[i], err = value.Encode(arg); err != nil {
				return fmt.Errorf("argument %d of step %s cannot be stored: %w", i+1, step.Name, err)
			}
		}
		return nil
	}, args...)
	if r := c.branch.run; c.retry != nil && r.step(op) != nil {
		do := *r.step(op).Funcs[history.Do]
		do.Retry = c.retry.Over(do.Retry)
		r.slot(op).do = &do
	}
	return c.result(op, c.home(), out)
}

// WithRetry returns a context whose steps take the options that are set in retry.
func (c Context) WithRetry(retry Retry) Context {
	c.retry = &retry
	return c
}

// Sleep waits for d.
func (c Context) Sleep(d time.Duration) error {
	return c.result(c.timed(history.Event{Call: history.CallSleep}, d), "", nil)
}

func (c Context) timed(e history.Event, d time.Duration) *history.Op {
	return c.call(e, func(e *history.Event) error {
		e.Due = c.branch.run.now.Add(max(d, 0))
		return nil
	})
}

// Now returns the time at which this call was first made.
func (c Context) Now() time.Time {
	return c.call(history.Event{Call: history.CallNow}, nil).At.Std()
}

// Record fills out with what compute pointed to when this call was first made.
func (c Context) Record(out any, compute func() any) {
	op := c.call(history.Event{Call: history.CallRecord}, func(e *history.Event) error {
		e.Value = c.encode("the value of saga.Record", c.branch.isolated(compute))
		return nil
	})
	c.Decode("the value of saga.Record", op.Value, out)
}

// isolated runs a function that replay skips. Its panic halts the run, because
// workflow code that recovered from it would take a path that replay cannot.
func (b *branch) isolated(f func() any) any {
	b.recording = true
	defer func() {
		b.recording = false
		if p := recover(); p != nil {
			b.halt(history.Panicked, "the function given to saga.Record panicked: %v", p)
		}
	}()
	return f()
}

// Commit forgives what is owed.
func (c Context) Commit() { c.call(history.Event{Call: history.CallCommit}, nil) }

// Escalate stops the run until an operator answers.
func (c Context) Escalate(reason string) error {
	return c.result(c.call(history.Event{Call: history.CallEscalate, Content: history.Content{Text: reason}}, nil), "", nil)
}

// Shield returns a context whose operations are not interrupted.
func (c Context) Shield() Context {
	c.flags |= history.Shielded
	return c
}

// Since reports whether the run began at version n or later.
func (c Context) Since(n int) bool { return c.check().Version >= n }

// Patched is Since, and also true for a run that has not yet passed this point.
func (c Context) Patched(n int) bool {
	r := c.check()
	if r.Version >= n {
		return true
	}
	answer, known := r.patches[n]
	if known {
		return answer
	}
	e := c.enter()
	if answer = e == nil || e.Kind == history.Called && e.Call == history.CallPatched && e.Target == n && e.Op == c.scope.N; answer {
		c.call(history.Event{Call: history.CallPatched, Target: n}, nil)
	}
	if r.patches == nil {
		r.patches = map[int]bool{}
	}
	r.patches[n] = answer
	return answer
}

// SetState publishes a value with the run's next write. It is no operation of
// the history, so a workflow may gain or lose such calls freely.
func (c Context) SetState(name string, v any) {
	r := c.check()
	if r.states == nil {
		r.states = map[string][]byte{}
	}
	r.states[name] = c.encode("state "+name, v)
}

// Scope runs body, and undoes its steps if it fails.
func (c Context) Scope(body func(Context) error) error {
	op := c.call(history.Event{Call: history.CallScope}, nil)
	inner := Context{branch: c.branch, scope: op, retry: c.retry}
	err := inner.guard(body)
	inner.leave(history.Event{Kind: history.Returned}, err)
	c.wait(op)
	return err
}

// guard runs the body of a scope. A panic must not leave the scope open while
// code outside recovers and goes on, so it halts the run here.
func (c Context) guard(body func(Context) error) error {
	defer c.branch.catch(true)
	return body(c)
}

// Future is a branch.
type Future struct {
	run *run
	op  *history.Op
	err error
}

// Go starts a branch, which first runs when the caller next waits.
func (c Context) Go(f *Future, body func(Context) error) {
	f.run, f.op = c.check(), c.call(history.Event{Call: history.CallGo}, nil)
	f.run.spawn(f.op, func(inner Context) {
		inner.retry = c.retry
		f.err = body(inner)
		inner.leave(history.Event{Kind: history.Returned}, f.err)
	})
}

// Get waits for a branch and returns its error.
func (c Context) Get(f *Future) error {
	if _, err := c.First(f); err != nil {
		return err
	}
	if f.err == nil && f.op.Body.Doomed {
		return value.ErrCanceled
	}
	return f.err
}

// First waits until a branch has finished, and returns the index of the earliest.
// A cancel of the run does not end the wait: it reaches the branches, which then finish.
func (c Context) First(futures ...*Future) (int, error) {
	r := c.check()
	if len(futures) == 0 {
		return -1, errors.New("saga.First needs a future")
	}
	for {
		first, stopping := -1, false
		for i, f := range futures {
			c.own(f)
			if f.op.Settled && (first < 0 || r.slot(f.op).settledAt < r.slot(futures[first].op).settledAt) {
				first = i
			}
			stopping = stopping || r.Interrupted(f.op, 0) == history.ByScope
		}
		if first >= 0 {
			return first, nil
		}
		if !stopping && r.Interrupted(c.scope, c.flags) == history.ByScope {
			return -1, value.ErrCanceled
		}
		for _, f := range futures {
			c.listen(f.op)
		}
		if !c.branch.getting {
			c.branch.getting = true
			r.getters = append(r.getters, c.branch)
		}
		c.branch.block()
	}
}

// Cancel interrupts a branch, waits for it and undoes it.
func (c Context) Cancel(f *Future) error {
	c.check()
	c.own(f)
	return c.result(c.call(history.Event{Call: history.CallCancel, Target: f.op.N}, nil), "", nil)
}

// own halts code that would wait for ever on a future.
func (c Context) own(f *Future) {
	if f.run != c.branch.run {
		c.branch.halt(history.Panicked, "a future that saga.Go did not return in this run was used")
	}
	for in := c.scope; in != nil; in = in.Scope {
		if in == f.op {
			c.branch.halt(history.Panicked, "a branch waits for itself")
		}
	}
}

// ChildOptions are the options of a child.
type ChildOptions struct {
	ID       *string
	Detached bool
}

// Child runs a child workflow. Its input and out are pointers.
func (c Context) Child(workflow Name, in, out any, o ChildOptions) error {
	e := history.Event{Call: history.CallChild, Name: workflow.Name}
	if o.Detached {
		e.Flags = history.Detached
	}
	op := c.call(e, func(e *history.Event) error {
		if e.Link = c.branch.run.childLink(workflow.Name); o.ID != nil {
			e.Link.ID = *o.ID
		}
		if err := journal.CheckText("the child's id", e.Link.ID); err != nil {
			return err
		}
		e.Text = workflow.Package
		return setArg(e, "the input of child "+workflow.Name, in)
	}, in)
	return c.result(op, workflow.Package, out)
}

var errContinued = errors.New("the run continues as new")

// Continue returns the error that makes the workflow begin a fresh history with the input that in points to.
func (c Context) Continue(workflow string, in any) error {
	r := c.check()
	if workflow != r.Workflow || c.scope.N != 0 {
		c.branch.halt(history.Panicked, "Continue%s was called outside the body of workflow %s", workflow, workflow)
	}
	r.next = c.encode("the next input", in)
	return errContinued
}

// Value lets a workflow's Context answer [RunID] as a step's context does.
func (c Context) Value(key any) any {
	if key == (runIDKey{}) && c.branch != nil {
		return c.branch.run.id
	}
	return nil
}
