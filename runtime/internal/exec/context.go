package exec

import (
	"context"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
)

// attemptContext is the context of a user's function. Its timer and its HTTP
// trace are made when they are first needed.
type attemptContext struct {
	parent   context.Context
	deadline time.Time
	task     *Task

	once   sync.Once
	timed  context.Context
	cancel context.CancelFunc
	sent   atomic.Bool // An HTTP request was written, or progress was saved.
}

type (
	taskKey  struct{}
	runIDKey struct{}
)

func (c *attemptContext) inner() context.Context {
	c.once.Do(func() {
		traced := httptrace.WithClientTrace(c.parent, &httptrace.ClientTrace{WroteHeaders: func() { c.sent.Store(true) }})
		c.timed, c.cancel = context.WithDeadline(traced, c.deadline)
	})
	return c.timed
}

var endedContext = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// end cancels the context, for goroutines that the function left behind.
func (c *attemptContext) end() {
	if c.once.Do(func() { c.timed = endedContext }); c.cancel != nil {
		c.cancel()
	}
}

func (c *attemptContext) Deadline() (time.Time, bool) { return c.deadline, true }
func (c *attemptContext) Done() <-chan struct{}       { return c.inner().Done() }
func (c *attemptContext) Err() error                  { return c.inner().Err() }

func (c *attemptContext) Value(key any) any {
	switch key {
	case taskKey{}:
		return c.task
	case runIDKey{}:
		return c.task.Run.ID
	}
	if v := c.inner().Value(key); v != nil {
		return v
	}
	return c.parent.Value(key)
}

// TaskOf returns the attempt that ctx belongs to, or nil.
func TaskOf(ctx context.Context) *Task {
	t, _ := ctx.Value(taskKey{}).(*Task)
	return t
}

// RunID returns the id of the run that a step's or a workflow's context belongs to.
func RunID(ctx interface{ Value(any) any }) string {
	id, _ := ctx.Value(runIDKey{}).(string)
	return id
}

// StepKey returns the key of the forward step.
func (t *Task) StepKey() history.UID {
	if t.key != (history.UID{}) {
		return t.key
	}
	return t.Run.UID.Derive(t.Generation, t.Op)
}

// Key returns the attempt's idempotency key. A probe has its step's.
func (t *Task) Key() history.UID {
	if t.Role == history.Undo {
		return t.StepKey().Derive()
	}
	return t.StepKey()
}

// Cause returns why a compensation runs.
func (t *Task) Cause() error {
	if t.Role != history.Undo {
		return nil
	}
	return t.env.Registry.Errors.Decode(t.home, t.cause)
}
