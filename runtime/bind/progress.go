package bind

import (
	"context"
	"errors"
	"fmt"

	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/value"
	"github.com/sagagen/sagagen/runtime/saga"
)

// Heartbeat stores a step's progress. Outside an attempt it does nothing.
func Heartbeat(ctx context.Context, v any) error {
	t := exec.TaskOf(ctx)
	if t == nil {
		return nil
	}
	progress, err := value.Encode(v)
	if err != nil {
		err = fmt.Errorf("the progress cannot be stored: %w", err)
	} else if err = t.SaveProgress(ctx, t, progress); err == nil || errors.Is(err, saga.ErrCanceled) || errors.Is(err, saga.ErrDeadline) {
		return err
	}
	return saga.Unknown(err) // It proves nothing, even if the step wraps it in a rejection.
}

// Progress returns what an earlier attempt last stored.
func Progress[T any](ctx context.Context) (v T, ok bool) {
	t := exec.TaskOf(ctx)
	if t == nil || t.Progress == nil {
		return v, false
	}
	// To start over could double an effect, so this panic leaves the step in doubt.
	if err := value.Decode(t.Progress, &v); err != nil {
		panic(fmt.Errorf("the stored progress does not decode: %w", err))
	}
	return v, true
}
