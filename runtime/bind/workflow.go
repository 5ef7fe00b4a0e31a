package bind

import (
	"time"

	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/saga"
)

// Values that are to be stored are passed as pointers, and a missing input is nil.

// Call calls a step.
func Call[Out any](ctx saga.Context, p *Package, step string, args ...any) (Out, error) {
	var out Out
	err := exec.Context(ctx).Step(exec.Name{Package: p.Path, Name: step}, stored(&out), args)
	return out, err
}

// Child runs a child workflow.
func Child[Out any](ctx saga.Context, p *Package, workflow string, in any, opts []saga.ChildOption) (Out, error) {
	var o exec.ChildOptions
	for _, opt := range opts {
		opt(&o)
	}
	var out Out
	err := exec.Context(ctx).Child(exec.Name{Package: p.Path, Name: workflow}, in, stored(&out), o)
	return out, err
}

// Continue returns what the workflow must return to continue as new.
func Continue[Out any](ctx saga.Context, workflow string, in any) (Out, error) {
	var zero Out
	return zero, exec.Context(ctx).Continue(workflow, in)
}

// Await waits for a signal.
func Await[T any](ctx saga.Context, signal string, timeout time.Duration) (T, error) {
	var v T
	_, err := exec.Context(ctx).Await(signal, timeout, &v)
	return v, err
}

// AwaitAsk waits for a signal that takes a reply.
func AwaitAsk[T, R any](ctx saga.Context, signal string, timeout time.Duration) (T, saga.Reply[R], error) {
	var v T
	key, err := exec.Context(ctx).Await(signal, timeout, &v)
	return v, saga.Reply[R](exec.ReplyTo(key)), err
}

// Signal sends a signal to another run.
func Signal(ctx saga.Context, workflow, id, signal string, v any) error {
	return exec.Context(ctx).Signal(journal.Key{Workflow: workflow, ID: id}, signal, v)
}

// Emit publishes an event.
func Emit(ctx saga.Context, event string, v any) error { return exec.Context(ctx).Emit(event, v) }

// SetState publishes a state.
func SetState(ctx saga.Context, state string, v any) { exec.Context(ctx).SetState(state, v) }
