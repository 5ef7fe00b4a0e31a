package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
)

// Hooks extend an engine. Any field may be nil, and all are called concurrently.
// Give the same hooks to the processes that start runs and to those that work.
type Hooks struct {
	// Capture adds request values, such as a tenant, from the context of a start.
	// They are stored with the run, pass to its children, and reach Middleware in [Call.Values].
	Capture func(ctx context.Context, values map[string]string)

	// Middleware surrounds every attempt at a step, probe or compensation. It is not called on replay.
	Middleware Middleware

	// Observe is told what this process has committed. It is not called on replay,
	// and an event is lost if the process dies just then. The run waits for it.
	Observe func(Event)

	// Attach is called by Open, and detach, unless it is nil, by Close.
	Attach func(*Engine) (detach func(), err error)
}

// Middleware makes an attempt by calling next, with ctx or a context derived from it.
//
// It cannot falsify the record: the function is called at most once, its success
// stands, and its error can be wrapped but not replaced. Returning without
// calling next is a clean failure, which is retried.
type Middleware func(ctx context.Context, call Call, next func(context.Context) error) error

// Role is what a function does for its step.
type Role string

// The roles.
const (
	RoleStep         Role = "step"
	RoleProbe        Role = "probe"
	RoleCompensation Role = "compensation"
)

// Call is an attempt, as [Middleware] sees it.
type Call struct {
	Workflow, RunID string
	Step            string // The step's stored name,
	Function        string // and that of the function being called.
	Role            Role
	Attempt         int    // From 1.
	Key             string // What saga.Key returns.

	// Reconciling is set for a probe that reconciliation asks.
	Reconciling bool

	// Values are what [Hooks.Capture] stored at the start.
	Values map[string]string
}

// Carry returns hooks that take one request value from the context of a start and
// put it into the context of every attempt of that run and its children.
// An empty value is not carried.
func Carry[T ~string](name string, get func(context.Context) T, set func(context.Context, T) context.Context) Hooks {
	return Hooks{
		Capture: func(ctx context.Context, values map[string]string) {
			if v := get(ctx); v != "" {
				values[name] = string(v)
			}
		},
		Middleware: func(ctx context.Context, call Call, next func(context.Context) error) error {
			if v, ok := call.Values[name]; ok {
				ctx = set(ctx, T(v))
			}
			return next(ctx)
		},
	}
}

type hooks []Hooks

// capture returns the client's Capture, or nil if no hook needs one.
func (hs hooks) capture() func(context.Context) []history.Pair {
	if hs = slices.DeleteFunc(slices.Clone(hs), func(h Hooks) bool { return h.Capture == nil }); len(hs) == 0 {
		return nil
	}
	return func(ctx context.Context) (pairs []history.Pair) {
		values := map[string]string{}
		for _, h := range hs {
			h.Capture(ctx, values)
		}
		for _, name := range slices.Sorted(maps.Keys(values)) {
			pairs = append(pairs, history.Pair{Key: name, Value: values[name]})
		}
		return pairs
	}
}

func requestValues(pairs []history.Pair) map[string]string {
	if len(pairs) == 0 {
		return nil
	}
	values := make(map[string]string, len(pairs))
	for _, p := range pairs {
		values[p.Key] = p.Value
	}
	return values
}

// intercept returns the executor's Intercept, or nil if no hook needs one.
func (hs hooks) intercept() func(context.Context, *exec.Task, func(context.Context) error) error {
	if hs = slices.DeleteFunc(slices.Clone(hs), func(h Hooks) bool { return h.Middleware == nil }); len(hs) == 0 {
		return nil
	}
	return func(ctx context.Context, t *exec.Task, function func(context.Context) error) error {
		call := Call{Workflow: t.Run.Workflow, RunID: t.Run.ID, Step: t.Step.Name.Name, Function: t.Func.Name, Role: Role(t.Role.String()),
			Attempt: t.Attempt, Key: t.Key().String(), Reconciling: ctx.Value(reconcilingKey{}) != nil, Values: requestValues(t.Values)}
		g := &guarded{task: t, function: function}
		next := g.call
		for _, h := range slices.Backward(hs) {
			inner := next
			next = func(ctx context.Context) error { return h.Middleware(ctx, call, inner) }
		}
		defer g.seal()
		return g.verdict(next(ctx))
	}
}

// guarded is a user's function, kept from what middleware must not do to it.
type guarded struct {
	task     *exec.Task
	function func(context.Context) error

	once             sync.Once
	called, returned bool
	err              error
}

func (g *guarded) call(ctx context.Context) error {
	g.once.Do(func() {
		if exec.TaskOf(ctx) != g.task {
			g.err = errors.New("middleware passed on a context that is not derived from the attempt's")
			return
		}
		// This error stands if the function panics and middleware recovers.
		g.called, g.err = true, &exec.Classified{Ending: history.Doubt, Err: errors.New("the function panicked")}
		g.err, g.returned = g.function(ctx), true
	})
	return g.err
}

// seal waits for a call that middleware left running, and forbids a later one.
func (g *guarded) seal() {
	g.once.Do(func() { g.err = errors.New("middleware did not call the function") })
}

// verdict returns the attempt's error, given the middleware's.
func (g *guarded) verdict(err error) error {
	g.seal()
	switch {
	case !g.called:
		// Even a rejection is only a failure here: it would settle an earlier attempt's doubt.
		failure := &exec.Classified{Ending: history.Failure, Err: cmp.Or(err, g.err)}
		if c, ok := errors.AsType[*exec.Classified](err); ok {
			failure.After = c.After
		}
		return failure
	case !g.returned:
		return errors.Join(g.err, err)
	case g.err != nil && errors.Is(err, g.err):
		return err
	}
	return g.err
}

// attach calls each Attach, and returns what detaches them all, once.
func (hs hooks) attach(e *Engine) (func(), error) {
	var undo []func()
	detach := sync.OnceFunc(func() {
		for _, f := range slices.Backward(undo) {
			f()
		}
	})
	for _, h := range hs {
		if h.Attach == nil {
			continue
		}
		f, err := h.Attach(e)
		if err != nil {
			return detach, err
		}
		if f != nil {
			undo = append(undo, f)
		}
	}
	return detach, nil
}
