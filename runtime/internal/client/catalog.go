package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Declare records the registered workflows and queues in the database, and prepares the workflows for work.
func (c *Client) Declare(ctx context.Context) error {
	registry := c.Env().Registry
	var entries []journal.Entry
	for _, offer := range registry.Offers() {
		e := registry.Workflows[offer.Workflow].Entry()
		if codec := c.Env().Format.Codec; codec != nil {
			e.Codec = codec.Name()
		}
		entries = append(entries, e)
	}
	if err := c.Env().Journal.Declare(ctx, entries, slices.Collect(maps.Values(registry.Queues))); err != nil {
		return err
	}
	for _, w := range registry.Workflows {
		if w.Prepare != nil {
			if err := w.Prepare(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// Entry describes a workflow that this process or any worker has registered.
func (c *Client) Entry(ctx context.Context, workflow string) (journal.Entry, error) {
	if w := c.Env().Registry.Workflows[workflow]; w != nil {
		return w.Entry(), nil
	}
	if err := journal.CheckText("the workflow's name", workflow); err != nil {
		return journal.Entry{}, fmt.Errorf("%w: %w", value.ErrNotFound, err)
	}
	entries, err := c.Env().Journal.Entries(ctx, workflow, "", nil)
	if err != nil || len(entries) == 0 {
		return journal.Entry{}, cmp.Or(err, Unregistered(workflow, "check the name, or start a worker that has it"))
	}
	return entries[0], c.CheckCodec(entries[0])
}

// Unregistered returns an ErrNotFound that does not speak of runs, since the workflow may have some.
func Unregistered(workflow, advice string) error {
	return unregistered(fmt.Sprintf("no worker has registered a workflow %q yet: %s", workflow, advice))
}

type unregistered string

func (text unregistered) Error() string { return string(text) }
func (unregistered) Unwrap() error      { return value.ErrNotFound }

// CheckCodec refuses a process that would not encode what it stores as the workers of these workflows do.
func (c *Client) CheckCodec(entries ...journal.Entry) error {
	for _, e := range entries {
		switch own := c.Env().Format.Codec; {
		case e.Codec == "":
		case own == nil:
			return fmt.Errorf("the workers of %s use codec %q, and this process has none: set Config.Codec, or SAGAGEN_KEYS for the command", e.Workflow, e.Codec)
		case own.Name() != e.Codec:
			return fmt.Errorf("the workers of %s use codec %q, and could not read what this process writes with %q", e.Workflow, e.Codec, own.Name())
		}
	}
	return nil
}

// Publish starts every subscriber of an event, with the event's id as the run's. So publishing it again starts none twice.
func (c *Client) Publish(ctx context.Context, event, id string, v any, o Options) error {
	if o.Restart || o.Signal != nil || o.Key != nil || o.Queue != "" {
		o.Err = errors.Join(o.Err, errors.New("an event takes none of the options Restart, InQueue, SignalKey and With…"))
	}
	_, err := value.Encode(v)
	if err := errors.Join(err, o.Err, journal.CheckText("the event's id", id)); err != nil {
		return err
	}
	entries, err := c.Env().Journal.Entries(ctx, "", event, o.Tx)
	if err != nil {
		return err
	}
	queues := map[string]string{}
	for _, e := range entries {
		queues[e.Workflow] = e.Queue
	}
	for name, w := range c.Env().Registry.Workflows { // Its worker may not have started yet.
		if w.Event.Name == event {
			queues[name] = w.Queue
		}
	}
	start := func(tx journal.Tx) error {
		for _, name := range slices.Sorted(maps.Keys(queues)) {
			o.Tx, o.Queue = tx, queues[name]
			if _, err := c.Start(ctx, journal.Key{Workflow: name, ID: id}, v, o); err != nil {
				return fmt.Errorf("subscriber %s: %w", name, err)
			}
		}
		return nil
	}
	if o.Tx == nil && len(queues) > 1 && !o.repeated {
		return c.Env().Journal.Atomically(ctx, start)
	}
	return start(o.Tx)
}

// CheckQueue refuses a queue that nobody has declared, in which a run would wait for ever.
func (c *Client) CheckQueue(ctx context.Context, name string) error {
	if _, ok := c.Env().Registry.Queues[name]; ok || name == "" {
		return nil
	}
	if _, ok := c.queues.Load(name); ok {
		return nil
	}
	if ok, err := c.Env().Journal.HasQueue(ctx, name); !ok {
		return cmp.Or(err, fmt.Errorf(
			"%w: no queue %q is declared: put //saga:queue on its constant, and start a worker that registers its package", ErrInvalid, name))
	}
	c.queues.Store(name, true)
	return nil
}
