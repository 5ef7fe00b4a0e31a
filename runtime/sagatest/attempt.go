package sagatest

import (
	"bytes"
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/exec"
)

// attempt is a task on a goroutine of its own, with a context that ends in virtual time.
type attempt struct {
	env       *Env
	session   *session // Nil for a late request, whose outcome nobody hears.
	task      *exec.Task
	call      caller // The user's function, or its fake.
	fault     Fault
	glitch    bool  // The next MayFail fails. Guarded by the Env's lock.
	rejection error // What Reject gives, if the test chose that.

	cancel      context.CancelCauseFunc
	interrupted bool // Its context has ended since it was last waited for.
	overdue     bool // It is not parked, but has used up its timeout in real time.
	goroutine   atomic.Pointer[[]byte]
	saves       chan save
	done        chan struct{}
	outcome     exec.Outcome
}

type attemptKey struct{}

// virtualContext has the values of an attempt's context, but not its timer, which runs in real time.
type virtualContext struct {
	context.Context // Ends with the attempt's virtual timeout, or its lease.
	values          context.Context
	deadline        time.Time
	attempt         *attempt
}

func (c virtualContext) Deadline() (time.Time, bool) { return c.deadline, true }
func (c virtualContext) Err() error                  { return context.Cause(c.Context) }

func (c virtualContext) Value(key any) any {
	if key == (attemptKey{}) {
		return c.attempt
	}
	return c.values.Value(key)
}

func (a *attempt) begin() {
	ctx, cancel := context.WithCancelCause(working)
	a.cancel, a.done = cancel, make(chan struct{})
	f := *a.task.Func
	f.Call = func(given context.Context, in exec.Input) (any, bool, error) {
		deadline, _ := given.Deadline()
		return a.act(virtualContext{ctx, context.WithoutCancel(given), deadline, a}, in)
	}
	a.task.Func, a.task.SaveProgress, a.saves = &f, a.sendSave, make(chan save, 1)
	a.env.runners.run(func(header *[]byte) {
		a.goroutine.Store(header)
		a.task.Do(ctx, func(o exec.Outcome) {
			cancel(nil)
			a.outcome = o
			close(a.done)
		})
	})
}

// runners are the goroutines of attempts. They are used again, because growing a
// stack and learning a goroutine's name cost more than most fakes do.
type runners struct {
	jobs chan func(header *[]byte)
	stop chan struct{}
}

func (r runners) run(job func(header *[]byte)) {
	select {
	case r.jobs <- job:
	default:
		go r.serve(job)
	}
}

func (r runners) serve(job func(header *[]byte)) {
	for header := goroutineHeader(); ; {
		job(&header)
		select {
		case job = <-r.jobs:
		case <-r.stop:
			return
		}
	}
}

// save is a step's progress on its way from the user's function to the worker.
type save struct {
	progress []byte
	answer   chan error
}

func (a *attempt) sendSave(ctx context.Context, _ *exec.Task, progress []byte) error {
	b := save{progress, make(chan error, 1)}
	for saves := a.saves; ; saves = nil {
		select {
		case saves <- b:
		case err := <-b.answer:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (a *attempt) takeSave(progress []byte) error {
	s := a.session
	if s == nil {
		return nil
	}
	a.env.check(s, s.SaveProgress(a.task, progress))
	a.env.advance(s)
	return s.Interruption(a.task)
}

func (a *attempt) interrupt(cause error) {
	a.interrupted = true
	a.cancel(cause)
}

// wait reports whether the attempt has ended, or else returns once it is blocked.
//
// Go cannot say that a goroutine waits for its context alone. So one counts as
// blocked when it is seen parked on a channel, outside I/O, throughout a
// spell of patience. Any other gets its whole timeout in real time, so that a
// slow machine does not make it time out.
func (a *attempt) wait(patience time.Duration) bool {
	a.interrupted = false
	const looks = 4
	tick := time.NewTicker(patience / looks)
	defer tick.Stop()
	limit := time.Now().Add(max(a.task.Func.Retry.Timeout, 10*patience))
	for parked := 0; parked < looks; {
		select {
		case <-a.done:
			return true
		case b := <-a.saves:
			b.answer <- a.takeSave(b.progress)
			continue
		case <-tick.C:
		}
		if (a.parked(goroutines()) || a.overdue) && !a.over() {
			parked++
		} else {
			parked, a.overdue = 0, time.Now().After(limit)
		}
	}
	return false
}

// stirred reports whether a blocked attempt may have gone on.
func (a *attempt) stirred(all []byte) bool {
	return a.over() || a.interrupted || len(a.saves) > 0 || !a.overdue && !a.parked(all)
}

func (a *attempt) over() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

var (
	parkedStates = []string{"chan ", "select", "sync."}
	ioFrames     = []string{"\nnet.", "\nnet/", "\nos/exec.", "\ndatabase/sql.", "\ngithub.com/jackc/", "\ngoogle.golang.org/grpc"}
)

// parked looks for the attempt in the stacks of all goroutines.
func (a *attempt) parked(all []byte) bool {
	header := a.goroutine.Load()
	if header == nil {
		return false
	}
	_, stack, _ := bytes.Cut(all, *header)
	stack, _, _ = bytes.Cut(stack, []byte("\n\n"))
	_, state, _ := bytes.Cut(stack, []byte("["))
	return slices.ContainsFunc(parkedStates, func(s string) bool { return bytes.HasPrefix(state, []byte(s)) }) &&
		!slices.ContainsFunc(ioFrames, func(s string) bool { return bytes.Contains(stack, []byte(s)) })
}

// goroutineHeader returns how the caller's entry in [goroutines] begins.
func goroutineHeader() []byte {
	buf := make([]byte, 32)
	buf[0] = '\n'
	runtime.Stack(buf[1:], false)
	const prefix = len("\ngoroutine ")
	return buf[:prefix+bytes.IndexByte(buf[prefix:], ' ')+1]
}

func goroutines() []byte {
	for size := 64 << 10; ; size *= 4 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, true); n < size {
			return buf[:n]
		}
	}
}
