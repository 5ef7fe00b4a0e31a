// Package client starts, signals, reads and mends runs on any journal. It is
// what an engine and a test environment have in common.
package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/queue"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Client is the runtime behind an engine.Client.
type Client struct {
	// Offers, if set, returns what the live workers serve.
	Offers func(context.Context) ([]journal.Offer, error)

	// Capture, if set, returns the request values that a new run carries to its steps.
	Capture func(context.Context) []history.Pair

	env   atomic.Pointer[exec.Env]
	local atomic.Pointer[Local]

	queues sync.Map // The names that are known to be declared.

	mu     sync.Mutex
	frozen bool
}

// Holder is implemented by embedding a [Handle], which keeps the client out of public APIs.
type Holder interface{ client() *Client }

// Handle holds a client.
type Handle struct{ c *Client }

func (h Handle) client() *Client { return h.c }

// Handle returns a handle on c.
func (c *Client) Handle() Handle { return Handle{c} }

// Of returns the client that h holds.
func Of(h Holder) *Client { return h.client() }

// New returns a client on env's journal. It fills in env's Registry, Start and Publish.
func New(env exec.Env) *Client {
	c := &Client{}
	env.Registry = exec.NewRegistry()
	env.Start = func(ctx context.Context, run journal.Ref, started history.Event) (history.UID, error) {
		var o Options
		if w := c.Env().Registry.Workflows[run.Workflow]; w != nil {
			o.Queue = w.Queue
		}
		uid, _, err := c.create(ctx, run, o, started)
		return uid, err
	}
	env.Publish = func(ctx context.Context, from *history.Link, event, id string, data []byte, values []history.Pair) error {
		return c.Publish(ctx, event, id, value.Stored(data), Options{values: values, emitter: from, repeated: true})
	}
	c.env.Store(&env)
	return c
}

// Env returns the executor's world, with what has been registered so far.
func (c *Client) Env() *exec.Env { return c.env.Load() }

// Register adds definitions.
func (c *Client) Register(workflows []*exec.Workflow, steps []*exec.Step, errs value.Errors, queues ...queue.Queue) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.frozen {
		return errors.New("RegisterSagas must be called before Work")
	}
	env := *c.Env()
	var err error
	if env.Registry, err = env.Registry.With(workflows, steps, errs, queues...); err == nil {
		c.env.Store(&env)
	}
	return err
}

// Freeze refuses registrations until thaw is called. It reports false if they are refused already.
func (c *Client) Freeze() (thaw func(), ok bool) {
	set := func(frozen bool) (changed bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		changed, c.frozen = c.frozen != frozen, frozen
		return changed
	}
	return func() { set(false) }, set(true)
}

// ErrInvalid says that a caller's input cannot be used.
var ErrInvalid = errors.New("invalid")

// Cancel asks a run to give up.
func (c *Client) Cancel(ctx context.Context, key journal.Key, reason string) error {
	if err := known(key); err != nil {
		return err
	}
	if err := checkNote("the reason", reason); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return c.Env().Send(ctx, &journal.Mail{Ref: journal.Ref{Key: key}, Veto: journal.NoCancel},
		history.Event{Kind: history.Canceled, Content: history.Content{Text: reason}})
}

// known refuses a key that no run can have, before the database chokes on it.
func known(key journal.Key) error {
	if err := errors.Join(journal.CheckText("the workflow's name", key.Workflow), journal.CheckText("the id", key.ID)); err != nil {
		return fmt.Errorf("%w: %w", value.ErrNotFound, err)
	}
	return nil
}

// maxNote is the limit on what a person writes into a history.
const maxNote = 16 << 10

func checkNote(what, s string) error {
	if len(s) > maxNote {
		return fmt.Errorf("%s has %d bytes, and the limit is %d", what, len(s), maxNote)
	}
	return nil
}
