package sagatest

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/saga"
)

// Fault is something that goes wrong at one attempt of a step, a probe or a compensation.
// [Explore] also injects Cancel and Deadline where a workflow sleeps or waits for a signal.
type Fault string

// The faults.
const (
	// None lets an attempt go as it would, so that [Env.Inject] can reach a later one.
	None Fault = ""
	// Reject refuses the call for good. At a compensation, it is an undo that fails.
	Reject Fault = "reject"
	// Fail is a clean failure before the effect.
	Fail Fault = "fail"
	// Outage is Fail at this attempt and all that the call has left, or 20 if it has no limit.
	Outage Fault = "outage"
	// LostReply calls the function, then breaks the connection.
	LostReply Fault = "lost-reply"
	// CrashBefore kills the worker when the attempt is recorded but has not begun.
	CrashBefore Fault = "crash-before"
	// CrashAfter kills the worker when the function has returned but nothing is recorded.
	CrashAfter Fault = "crash-after"
	// Duplicate calls the function twice with one key, and keeps the second answer.
	Duplicate Fault = "duplicate"
	// Late times the attempt out, and calls the function at the last moment that settle= allows.
	Late Fault = "late"
	// Glitch makes the attempt's first [MayFail] return an error.
	Glitch Fault = "glitch"
	// Cancel cancels the run during the attempt. In a child, it cancels the topmost parent.
	Cancel Fault = "cancel"
	// Deadline lets the attempt finish, then executes nothing until the run's deadline has passed.
	Deadline Fault = "deadline"
	// DuplicateSignal sends a signal twice, with the same key if it has one. Only [Explore] injects it.
	DuplicateSignal Fault = "duplicate-signal"
)

var attemptFaults = []Fault{Reject, Fail, Outage, LostReply, CrashBefore, CrashAfter, Duplicate, Late, Glitch, Cancel, Deadline}

// errInjected is in every error that a fault makes up.
var errInjected = errors.New("injected fault")

var (
	errRejected = fmt.Errorf("%w: rejected", errInjected)
	errFailed   = saga.Retry(fmt.Errorf("%w: connection refused", errInjected))
	errLost     = fmt.Errorf("%w: the reply was lost: %w", errInjected, io.ErrUnexpectedEOF)
	errLate     = fmt.Errorf("%w: %w", errInjected, context.DeadlineExceeded)
	errGlitch   = fmt.Errorf("%w: 500 Internal Server Error", errInjected)
)

// point is a moment at which a fault may happen.
type point struct {
	name   string
	fn     *exec.Func // If the point is an attempt.
	faults []Fault    // Those that the directives allow here.

	cleanErrors bool // It is an attempt at a step that promises them.
}

// script decides the faults of one environment. It is called under the Env's lock.
type script interface{ choose(point) Fault }

func (e *Env) choose(p point) Fault {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.script.choose(p)
}

// MayFail marks a place in a fake provider where the real one can give an error
// that says nothing, such as a 500 after a charge. It returns nil unless [Explore]
// or a [Glitch] chooses the place. Unlike other faults, its error passes through
// the step's own code, so it tests how the step classifies errors.
func MayFail(ctx context.Context) error {
	a, ok := ctx.Value(attemptKey{}).(*attempt)
	if !ok {
		return nil
	}
	e, name := a.env, a.task.Func.Name
	e.mu.Lock()
	fails := a.glitch || e.script.choose(point{name: name + mayFail, faults: []Fault{Glitch}}) == Glitch
	a.glitch = false
	e.mu.Unlock()
	if !fails {
		return nil
	}
	e.note(a.task.Run.Key, "FAULT: the provider of "+name+" fails at a MayFail")
	return errGlitch
}

const mayFail = ".MayFail"
