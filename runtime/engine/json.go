package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/schedule"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// ErrInvalid says that what was given to [Operator.Start], [Operator.Signal] or [Operator.Cancel] does not fit the workflow, or is past a limit.
var ErrInvalid = client.ErrInvalid

// Workflow is a workflow that a worker has registered, now or earlier.
// Its shapes describe JSON: each is a type's name, a list of one shape, or an object of shapes.
type Workflow struct {
	Name    string                     `json:"name"`
	Version int                        `json:"version"`
	Event   string                     `json:"event,omitempty"` // That it subscribes to.
	Queue   string                     `json:"queue,omitempty"`
	Input   json.RawMessage            `json:"input"`
	Signals map[string]json.RawMessage `json:"signals,omitempty"`
	Steps   []string                   `json:"steps,omitempty"`
}

// Workflows returns the workflows that workers have registered.
func (o Operator) Workflows(ctx context.Context) (workflows []Workflow, err error) {
	entries, _, err := schedule.Catalog(ctx, client.Of(o))
	for _, e := range entries {
		workflows = append(workflows, Workflow{e.Workflow, e.Version, e.Event, e.Queue, e.Input, e.Signals, e.Steps})
	}
	return workflows, err
}

// Forget removes a workflow that was deleted from the code, which ends its subscription. Its runs stay.
func (e *Engine) Forget(ctx context.Context, workflow string) error {
	found, err := e.store.Forget(ctx, workflow)
	if err == nil && !found {
		err = client.Unregistered(workflow, "check the name, unless it is forgotten already")
	}
	return err
}

// Start is a generated Start function for programs that lack it. The input is
// checked against the shape that the workflow's workers have recorded.
func (o Operator) Start(ctx context.Context, workflow, id string, input json.RawMessage, opts ...Option) error {
	c, options := client.Of(o), client.Collect(opts)
	entry, err := c.Entry(ctx, workflow)
	if err != nil {
		return err
	}
	stored, err := value.FromJSON(entry.Input, input)
	if err != nil {
		return fmt.Errorf("%w: workflow %s takes JSON of the shape %s: %w", ErrInvalid, workflow, entry.Input, err)
	}
	key := journal.Key{Workflow: workflow, ID: id}
	if err := c.CheckQueue(ctx, options.Queue); err != nil {
		return err
	}
	options.Queue = cmp.Or(options.Queue, entry.Queue)
	if err := options.CheckStart(key); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	_, err = c.Start(ctx, key, stored, options)
	return err
}

// Signal is a generated Send method for programs that lack it.
func (o Operator) Signal(ctx context.Context, workflow, id, signal string, v json.RawMessage, opts ...Option) error {
	c := client.Of(o)
	entry, err := c.Entry(ctx, workflow)
	if err != nil {
		return err
	}
	shape, ok := entry.Signals[signal]
	if !ok {
		return fmt.Errorf("%w: workflow %s has no signal %q: it has %s", ErrInvalid, workflow, signal,
			cmp.Or(strings.Join(slices.Sorted(maps.Keys(entry.Signals)), ", "), "none"))
	}
	stored, err := value.FromJSON(shape, v)
	if err != nil {
		return fmt.Errorf("%w: signal %s takes JSON of the shape %s: %w", ErrInvalid, signal, shape, err)
	}
	return c.Signal(ctx, journal.Key{Workflow: workflow, ID: id}, signal, stored, client.Collect(opts))
}

// Cancel asks a run to give up, as its handle's Cancel does.
func (o Operator) Cancel(ctx context.Context, workflow, id, reason string) error {
	// The reason is stored, so it needs the workers' codec. A workflow that none has registered has none.
	if _, err := client.Of(o).Entry(ctx, workflow); err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	return client.Of(o).Cancel(ctx, journal.Key{Workflow: workflow, ID: id}, reason)
}
