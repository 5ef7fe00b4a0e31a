package bind

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/queue"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Run is the handle on a run.
type Run struct {
	c     engine.Client
	p     *Package
	key   journal.Key
	local *client.Started
}

// Start starts a run, or finds the one that has this id and input.
func Start(ctx context.Context, c engine.Client, p *Package, workflow, id string, in any, opts []engine.Option) (*Run, error) {
	r := Get(c, p, workflow, id)
	o := client.Collect(opts)
	var err error
	if o.Queue == "" {
		o.Queue = p.queueOf(workflow)
	} else if !slices.ContainsFunc(p.queues(map[*Package]bool{}), func(q queue.Queue) bool { return q.Name == o.Queue }) {
		err = client.Of(c).CheckQueue(ctx, o.Queue)
	}
	if err == nil {
		r.local, err = client.Of(c).Start(ctx, r.key, in, o)
	}
	if err != nil {
		return nil, fmt.Errorf("start %s %.100q: %w", workflow, id, err)
	}
	return r, nil
}

// WithSignal makes a start carry a signal, which is sent whether the run is new or not.
func WithSignal(signal string, v any, workflows ...string) engine.Option {
	return func(o *client.Options) {
		if o.Signal != nil {
			o.Err = errors.New("a start carries only one signal")
		}
		o.Signal = &client.Signal{Name: signal, Value: v, Workflows: workflows}
	}
}

// Publish starts the subscribers of an event.
func Publish(ctx context.Context, c engine.Client, event, id string, v any, opts []engine.Option) error {
	if err := client.Of(c).Publish(ctx, event, id, v, client.Collect(opts)); err != nil {
		return fmt.Errorf("publish %s %.100q: %w", event, id, err)
	}
	return nil
}

// Get returns the handle on a run without looking it up.
func Get(c engine.Client, p *Package, workflow, id string) *Run {
	return &Run{c: c, p: p, key: journal.Key{Workflow: workflow, ID: id}}
}

// ID returns the run's id.
func (r *Run) ID() string { return r.key.ID }

// Cancel asks the run to give up.
func (r *Run) Cancel(ctx context.Context, reason string) error {
	return client.Of(r.c).Cancel(ctx, r.key, reason)
}

// Describe returns all that is known of the run.
func (r *Run) Describe(ctx context.Context) (engine.Run, error) {
	return engine.Operate(r.c).Describe(ctx, r.key.Workflow, r.key.ID)
}

// Send sends the run a signal.
func (r *Run) Send(ctx context.Context, signal string, v any, opts []engine.Option) error {
	return client.Of(r.c).Signal(ctx, r.key, signal, v, client.Collect(opts))
}

// Wait returns the run's result, or its error.
func Wait[Out any](ctx context.Context, r *Run) (Out, error) {
	o, err := client.Of(r.c).Result(ctx, r.key, r.local)
	return decode[Out](r, o, err)
}

// Ask sends the run a signal, and returns its reply or its refusal.
func Ask[R any](ctx context.Context, r *Run, signal string, v any, opts []engine.Option) (R, error) {
	o, err := client.Of(r.c).Ask(ctx, r.key, signal, v, client.Collect(opts))
	return decode[R](r, o, err)
}

func decode[Out any](r *Run, o client.Outcome, err error) (Out, error) {
	var out Out
	if err != nil {
		return out, err
	}
	if o.Err != nil {
		return out, r.p.errors().Decode(r.p.Path, o.Err)
	}
	if v := stored(&out); v != nil {
		if err := value.Decode(o.Value, v); err != nil {
			return out, fmt.Errorf("run %s %q succeeded, but the value it gave does not decode: %w", r.key.Workflow, r.key.ID, err)
		}
	}
	return out, nil
}

// ReadState returns the state that the run last published, or zero if it has not.
func ReadState[T any](ctx context.Context, r *Run, state string) (v T, err error) {
	run, err := client.Of(r.c).Load(ctx, r.key)
	if err == nil {
		err = value.Decode(run.State.Published[state], &v)
	}
	return v, err
}
