package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/queue"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Options are the options of a start, a signal or an event.
type Options struct {
	Tx  journal.Tx
	Key *string // Of a signal.

	Labels    map[string]string
	Queue     string
	Priority  int
	Exclusive *string
	At        time.Time
	Delay     time.Duration
	Restart   bool
	Signal    *Signal

	Err error // An option was misused.

	values   []history.Pair
	emitter  *history.Link
	repeated bool // The caller tries until it succeeds, so the call need not be atomic.
}

// Collect applies options.
func Collect[O ~func(*Options)](opts []O) Options {
	if len(opts) == 0 {
		return Options{} // Without an allocation.
	}
	var o Options
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

// Signal is a signal that comes with a start.
type Signal struct {
	Name      string
	Value     any
	Workflows []string // That take it.
}

// CheckStart reports what is wrong with the options of a start.
func (o *Options) CheckStart(key journal.Key) error {
	err := errors.Join(o.Err, journal.CheckText("the id", key.ID))
	refuse := func(bad bool, text string) {
		if bad {
			err = errors.Join(err, errors.New(text))
		}
	}
	refuse(o.Key != nil && o.Signal == nil, "SignalKey is an option of signals: the id is a start's key")
	refuse(o.Priority != 0 && o.Queue == "" && o.Exclusive == nil, "Priority orders the runs of a queue or of an Exclusive key, and this run has neither")
	refuse(int(int32(o.Priority)) != o.Priority, "Priority must fit in 32 bits")
	refuse(o.At.Year() > 9999, "StartAt is past the year 9999")
	if o.Signal != nil && !slices.Contains(o.Signal.Workflows, key.Workflow) {
		refuse(true, "signal "+o.Signal.Name+" is not declared for this workflow")
	}
	if o.Exclusive != nil {
		err = errors.Join(err, journal.CheckText("the Exclusive key", *o.Exclusive))
	}
	for name, v := range o.Labels {
		err = errors.Join(err, journal.CheckText("a label's name", name), journal.CheckText("label "+name, v))
	}
	return err
}

// Start creates a run with the input that in points to, or finds the one that
// has it. It returns a Started if the run is executing in this process.
func (c *Client) Start(ctx context.Context, key journal.Key, in any, o Options) (*Started, error) {
	if err := o.CheckStart(key); err != nil {
		return nil, err
	}
	input, err := value.Encode(in)
	if err != nil {
		return nil, fmt.Errorf("the input cannot be stored: %w", err)
	}
	events := []history.Event{{Kind: history.Started, Content: history.Content{Value: input, Values: o.values}}}
	if o.emitter != nil { // Retention keeps the run while the emitter may repeat the event with this id.
		events[0].Link, events[0].Name = o.emitter, key.ID
	}
	if c.Capture != nil && o.values == nil {
		events[0].Values = c.Capture(ctx)
	}
	if o.Signal != nil {
		e, err := signalEvent(o.Signal.Name, o.Signal.Value, o.Key)
		if err != nil {
			return nil, err
		}
		events = append(events, e)
	}
	for ctx.Err() == nil {
		run := journal.Ref{Key: key}
		_, _ = rand.Read(run.UID[7:]) // It never fails.
		run.UID = run.UID.At(c.Env().Journal.Now())
		uid, local, err := c.create(ctx, run, o, events...)
		if err != nil || uid == run.UID {
			return local, err
		}
		if again, err := c.join(ctx, journal.Ref{Key: key, UID: uid}, run, in, o, events); !again || err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// join deals with the start of fresh when run has its key, and reports whether to try again.
func (c *Client) join(ctx context.Context, run, fresh journal.Ref, in any, o Options, events []history.Event) (again bool, err error) {
	if o.Signal != nil {
		if err := c.send(ctx, run, events[1], o.Tx); !errors.Is(err, value.ErrTooLate) {
			return errors.Is(err, value.ErrNotFound), ignore(err, value.ErrNotFound)
		}
	}
	if o.Restart {
		if holder, err := c.replace(ctx, run, fresh, o, events); holder != run.UID || err != nil {
			return holder != fresh.UID, err
		}
	}
	if o.Signal != nil {
		return false, fmt.Errorf("%w: the run has finished or is being undone", value.ErrTooLate)
	}
	switch first, err := c.firstRow(ctx, run, o.Tx); {
	case err != nil:
		return false, err
	case len(first) == 0: // Retention has just deleted it.
		return true, nil
	case !sameInput(first[0].Value, events[0].Value, in):
		return false, value.ErrConflict
	}
	return false, nil
}

// replace gives the key of a finished run to fresh, and returns the UID of the run that has it then.
// It is one transaction: while the key was free, a repeat of the old run's start would double that run.
func (c *Client) replace(ctx context.Context, old, fresh journal.Ref, o Options, events []history.Event) (holder history.UID, err error) {
	j := c.Env().Journal
	swap := func(tx journal.Tx) error {
		o.Tx, holder = tx, old.UID
		freed, err := j.Retire(ctx, old, tx)
		if freed && err == nil {
			holder, _, err = c.create(ctx, fresh, o, events...)
		}
		return err
	}
	if o.Tx != nil {
		err = swap(o.Tx)
	} else if err = j.Atomically(ctx, swap); err != nil && holder == fresh.UID { // The commit's reply may have been lost.
		if first, _ := c.firstRow(ctx, fresh, nil); len(first) > 0 {
			err = nil
		}
	}
	return holder, err
}

// firstRow returns the events that a run was created with, or none if it has been deleted.
func (c *Client) firstRow(ctx context.Context, run journal.Ref, in journal.Tx) ([]history.Event, error) {
	rows, err := c.Env().Journal.History(ctx, run, 0, 0, in)
	if err != nil {
		return nil, err
	}
	return c.Env().Format.Decode(nil, rows...)
}

func ignore(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

// sameInput also accepts a stored input that a build with fewer fields wrote.
func sameInput(stored, input []byte, in any) bool {
	t := reflect.TypeOf(in)
	if same := value.Equal(stored, input); same || t == nil || t.Kind() != reflect.Pointer {
		return same
	}
	v := reflect.New(t.Elem()).Interface()
	if value.Decode(stored, v) != nil {
		return false
	}
	stored, err := value.Encode(v)
	return err == nil && value.Equal(stored, input)
}

// create stores a new run, and returns the UID of the run that has its key.
func (c *Client) create(ctx context.Context, run journal.Ref, o Options, events ...history.Event) (history.UID, *Started, error) {
	env := c.Env()
	now := env.Journal.Now()
	start, started := &journal.Start{Ref: run, Labels: o.Labels, Tx: o.Tx}, &events[0]
	for i := range events {
		events[i].At = now
	}
	if at := max(history.TimeOf(o.At), now.Add(o.Delay)); at > now {
		start.Due, started.At, started.Flags = at, at, started.Flags|history.Delayed
	}
	if o.Queue != "" || o.Exclusive != nil {
		start.Ticket = &queue.Ticket{UID: run.UID, Queue: o.Queue, Key: *cmp.Or(o.Exclusive, new("")), Priority: o.Priority, Due: started.At}
		start.Due, started.Flags = history.Never, started.Flags|history.Queued
	}
	if worker := c.local.Load(); worker != nil && start.Tx == nil && start.Due == 0 {
		if s := (*worker).Start(start, events); s != nil {
			select {
			case <-s.created:
				return s.uid, s, s.err
			case <-ctx.Done():
				return history.UID{}, nil, ctx.Err()
			}
		}
	}
	state, err := history.Fold(run.Workflow, run.UID, events)
	if err == nil {
		start.Data, err = env.Format.Encode(events)
	}
	if err != nil {
		return history.UID{}, nil, err
	}
	start.Summary = exec.Summarize(state, 0)
	uid, err := env.Journal.Start(ctx, start)
	return uid, nil, err
}
