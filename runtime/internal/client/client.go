// Package client starts, signals, reads and mends runs on any journal. It is
// what an engine and a test environment have in common.
package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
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

// New returns a client on env's journal. It fills in env's Registry and Start.
func New(env exec.Env) *Client {
	c := &Client{}
	env.Registry = exec.NewRegistry()
	env.Start = func(ctx context.Context, run journal.Ref, started history.Event) (history.UID, error) {
		uid, _, err := c.create(ctx, &journal.Start{Ref: run}, started)
		return uid, err
	}
	c.env.Store(&env)
	return c
}

// Env returns the executor's world, with what has been registered so far.
func (c *Client) Env() *exec.Env { return c.env.Load() }

// Register adds definitions.
func (c *Client) Register(workflows []*exec.Workflow, steps []*exec.Step, errs value.Errors) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.frozen {
		return errors.New("RegisterSagas must be called before Work")
	}
	env := *c.Env()
	var err error
	if env.Registry, err = env.Registry.With(workflows, steps, errs); err == nil {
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

// Options are the options of a start or a signal.
type Options struct {
	Tx     journal.Tx
	Key    *string
	Labels map[string]string
	Err    error // An option was misused.
}

// Start creates a run with the input that in points to, or finds the one that
// has it. It returns a Started if the run is executing in this process.
func (c *Client) Start(ctx context.Context, key journal.Key, in any, o Options) (*Started, error) {
	err := errors.Join(o.Err, journal.CheckText("the id", key.ID))
	if o.Key != nil {
		err = errors.Join(err, errors.New("SignalKey is an option of signals: the id is a start's key"))
	}
	for name, v := range o.Labels {
		err = errors.Join(err, journal.CheckText("a label's name", name), journal.CheckText("label "+name, v))
	}
	if err != nil {
		return nil, err
	}
	input, err := value.Encode(in)
	if err != nil {
		return nil, fmt.Errorf("the input cannot be stored: %w", err)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	env := c.Env()
	run := journal.Ref{Key: key}
	_, _ = rand.Read(run.UID[7:]) // It never fails.
	run.UID = run.UID.At(env.Journal.Now())
	started := history.Event{Kind: history.Started, Content: history.Content{Value: input}}
	if c.Capture != nil {
		started.Values = c.Capture(ctx)
	}
	uid, local, err := c.create(ctx, &journal.Start{Ref: run, Labels: o.Labels, Tx: o.Tx}, started)
	if err != nil || uid == run.UID {
		return local, err
	}

	rows, err := env.Journal.History(ctx, journal.Ref{Key: key, UID: uid}, 0, 0, o.Tx)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 { // Retention has just deleted it.
		return c.Start(ctx, key, in, o)
	}
	first, err := env.Format.Decode(nil, rows...)
	if err == nil && !sameInput(first[0].Value, input, in) {
		err = value.ErrConflict
	}
	return nil, err
}

// sameInput also accepts a stored input that a build with fewer fields wrote.
func sameInput(stored, input []byte, in any) bool {
	if bytes.Equal(stored, input) || in == nil {
		return bytes.Equal(stored, input)
	}
	v := reflect.New(reflect.TypeOf(in).Elem()).Interface()
	if value.Decode(stored, v) != nil {
		return false
	}
	stored, err := value.Encode(v)
	return err == nil && bytes.Equal(stored, input)
}

// create stores a new run, and returns the UID of the run that has its key.
func (c *Client) create(ctx context.Context, start *journal.Start, started history.Event) (history.UID, *Started, error) {
	env := c.Env()
	started.At = env.Journal.Now()
	if worker := c.local.Load(); worker != nil && start.Tx == nil {
		if s := (*worker).Start(start, started); s != nil {
			select {
			case <-s.created:
				return s.uid, s, s.err
			case <-ctx.Done():
				return history.UID{}, nil, ctx.Err()
			}
		}
	}
	var err error
	if start.Data, err = env.Format.Encode([]history.Event{started}); err != nil {
		return history.UID{}, nil, err
	}
	start.Status = history.Pending
	uid, err := env.Journal.Start(ctx, start)
	return uid, nil, err
}

// Signal sends a run the signal that v points to.
func (c *Client) Signal(ctx context.Context, key journal.Key, name string, v any, o Options) error {
	m := &journal.Mail{Ref: journal.Ref{Key: key}, Veto: journal.NoSignals, Tx: o.Tx}
	err := errors.Join(o.Err, known(key))
	if o.Key != nil {
		m.Key, err = "signal:"+name+":"+*o.Key, errors.Join(err, journal.CheckText("the signal's key", *o.Key))
	}
	if o.Labels != nil {
		err = errors.Join(err, errors.New("labels are an option of starts"))
	}
	if err != nil {
		return err
	}
	data, err := value.Encode(v)
	if err != nil {
		return fmt.Errorf("the signal cannot be stored: %w", err)
	}
	return c.Env().Send(ctx, m, history.Event{Kind: history.Signaled, Name: name, Content: history.Content{Value: data}})
}

// Cancel asks a run to give up.
func (c *Client) Cancel(ctx context.Context, key journal.Key, reason string) error {
	if err := errors.Join(known(key), checkNote("the reason", reason)); err != nil {
		return err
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
