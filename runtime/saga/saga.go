// Package saga is the vocabulary of workflows and steps.
//
// Workflow code is replayed from its history, so it must make the same calls
// every time. It gets time, values from outside and concurrency from this
// package, and sagagen refuses code that gets them elsewhere.
package saga

import (
	"cmp"
	"errors"
	"log/slog"
	"math"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Context is a place in a running workflow: a scope on a branch. It is not a
// context.Context, so workflow code cannot pass it to a raw step or to I/O.
type Context exec.Context

// Value lets [RunID] take a Context. It holds nothing else.
func (c Context) Value(key any) any { return exec.Context(c).Value(key) }

// The errors that the runtime gives workflow code and the callers of Result.
// They keep their identity under errors.Is in every process.
var (
	// ErrCanceled comes from a step or wait after the run, or its branch, was cancelled.
	ErrCanceled = value.ErrCanceled
	// ErrDeadline comes from a step or wait after the workflow's deadline.
	ErrDeadline = value.ErrDeadline
	// ErrTimeout comes from a wait for a signal that did not arrive in time.
	ErrTimeout = value.ErrTimeout
	// ErrUnknownOutcome comes from a no-undo step that may or may not have happened.
	ErrUnknownOutcome = value.ErrUnknownOutcome
	// ErrDenied comes from [Escalate] when the operator denies.
	ErrDenied = value.ErrDenied
	// ErrNeedsReview comes from Result while the run is stopped.
	ErrNeedsReview = value.ErrNeedsReview
	// ErrTerminated comes from Result, or from a child, when an operator terminated the run.
	ErrTerminated = value.ErrTerminated
	// ErrUnwound comes from Result, or from a child, when an operator unwound a run that had not failed.
	ErrUnwound = value.ErrUnwound
)

// Forever is a timeout that never passes.
const Forever time.Duration = math.MaxInt64

// Sleep waits for d, across restarts. It returns early only with [ErrCanceled] or [ErrDeadline].
func Sleep(ctx Context, d time.Duration) error { return exec.Context(ctx).Sleep(d) }

// Now returns the database's time, in UTC, when the run first got here.
func Now(ctx Context) time.Time { return exec.Context(ctx).Now() }

// Record calls compute once and returns the same value on every replay. It is
// for values such as a random id. Anything with an effect belongs in a step.
func Record[T any](ctx Context, compute func() T) T {
	var out T
	exec.Context(ctx).Record(&out, func() any { v := compute(); return &v })
	return out
}

// Shield returns a context whose steps and waits go on despite a cancel or deadline.
func Shield(ctx Context) Context { return Context(exec.Context(ctx).Shield()) }

// Commit forgives the compensations that are owed so far, except those of other
// branches that are still running. A later error undoes only what follows.
func Commit(ctx Context) { exec.Context(ctx).Commit() }

// Escalate stops the run for review. It returns nil when an operator confirms,
// and an error that matches [ErrDenied] when one denies.
func Escalate(ctx Context, reason string) error { return exec.Context(ctx).Escalate(reason) }

// Logger returns the engine's logger, with the workflow and the run's id. It is silent during replay.
func Logger(ctx Context) *slog.Logger { return exec.Context(ctx).Logger() }

// RunID returns the id of the run. It takes a workflow's [Context] or a step's context.Context.
func RunID(ctx interface{ Value(any) any }) string { return exec.RunID(ctx) }

// Since reports whether the run began at version n of its workflow, or later.
func Since(ctx Context, n int) bool { return exec.Context(ctx).Since(n) }

// Patched is like [Since], and also true for an older run that has not yet
// passed this point. The first answer for n holds for the whole run. After a
// true one, builds older than version n leave the run alone.
func Patched(ctx Context, n int) bool { return exec.Context(ctx).Patched(n) }

// ChildOption is an option of a child workflow.
type ChildOption func(*exec.ChildOptions)

// ChildID gives the child an id by which it can be found and signalled. If a run
// of that workflow has the id already, the call fails with engine.ErrConflict.
func ChildID(id string) ChildOption { return func(o *exec.ChildOptions) { o.ID = &id } }

// Detached starts a child that the parent neither awaits, cancels nor undoes.
// The call returns the zero result once the child exists.
func Detached() ChildOption { return func(o *exec.ChildOptions) { o.Detached = true } }

// RetryPolicy replaces a step's retry options at its call. A field that is zero keeps the step's own.
type RetryPolicy struct {
	Timeout, Backoff, MaxBackoff time.Duration

	// Attempts bounds their number. Negative is for ever.
	Attempts int

	// For bounds the time after the first attempt within which another may begin.
	// Set without Attempts, it is the only bound.
	For time.Duration
}

// WithRetry returns a context whose steps, in its scopes and branches too, are retried by the policy.
// It panics if a duration is negative.
func WithRetry(ctx Context, p RetryPolicy) Context {
	if min(p.Timeout, p.Backoff, p.MaxBackoff, p.For) < 0 {
		panic("saga: a RetryPolicy has a negative duration")
	}
	return Context(exec.Context(ctx).WithRetry(exec.Retry(p)))
}

// Reply answers the caller who sent a signal with Ask. Only the first answer
// counts, and it reaches the caller once the run's next write has committed.
type Reply[T any] exec.Asker

// Send gives the caller v.
func (r Reply[T]) Send(ctx Context, v T) { exec.Context(ctx).Reply(exec.Asker(r), &v, nil) }

// Refuse gives the caller err. The run goes on.
func (r Reply[T]) Refuse(ctx Context, err error) {
	exec.Context(ctx).Reply(exec.Asker(r), nil, cmp.Or(err, errors.New("refused")))
}
