package saga

import (
	"context"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
)

func classified(ending history.Ending, err error, after time.Duration) error {
	if err == nil {
		return nil
	}
	return &exec.Classified{Ending: ending, After: after, Err: err}
}

// Reject says that the step did not happen and will not. The workflow gets err.
// Like [Retry] and [Unknown], it returns nil for a nil error.
func Reject(err error) error { return classified(history.Rejection, err, 0) }

// Retry says that the step did not happen and may be tried again.
func Retry(err error) error { return classified(history.Failure, err, 0) }

// RetryAfter is [Retry] with a pause of d in place of the back-off.
func RetryAfter(err error, d time.Duration) error {
	return classified(history.Failure, err, max(d, time.Microsecond))
}

// Unknown says that the step may have happened, whatever else err or the step's options say.
func Unknown(err error) error { return classified(history.Doubt, err, 0) }

// Key returns the idempotency key, a UUID. It is the same on every attempt and
// worker, and different for every call and run. A compensation has its own, and
// a probe has its step's. Outside an attempt, as when a test calls a step as
// ordinary Go, it is empty.
func Key(ctx context.Context) string {
	if t := exec.TaskOf(ctx); t != nil {
		return t.Key().String()
	}
	return ""
}

// StepKey returns the key of the forward step, in its compensation and its probe too.
func StepKey(ctx context.Context) string {
	if t := exec.TaskOf(ctx); t != nil {
		return t.StepKey().String()
	}
	return ""
}

// Attempt returns the number of this attempt, from 1.
func Attempt(ctx context.Context) int {
	if t := exec.TaskOf(ctx); t != nil {
		return t.Attempt
	}
	return 1
}

// Cause returns, in a compensation, the error that made it run. Elsewhere it is nil.
func Cause(ctx context.Context) error {
	if t := exec.TaskOf(ctx); t != nil {
		return t.Cause()
	}
	return nil
}
