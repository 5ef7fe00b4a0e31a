// Package labels has each way in which a branch tests for one error.
package labels

import (
	"context"
	"errors"
	"time"

	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:rejection
type Full struct{}

func (*Full) Error() string { return "full" }

//saga:signal Collect
type Pickup struct{}

//saga:step no-undo
func Email(context.Context, string) error { return nil }

//saga:step no-undo
func Shelve(context.Context) error { return nil }

//saga:workflow
func Collect(ctx saga.Context) error {
	switch _, err := AwaitPickup(ctx, time.Hour); {
	case errors.Is(err, saga.ErrTimeout):
		_ = EmailStep(ctx, "still waiting")
	case err != nil:
		return errors.Join(err, EmailStep(ctx, "called off"))
	}
	if _, err := AwaitPickup(ctx, time.Hour); err != saga.ErrTimeout {
		return err
	}
	var full *Full
	if err := ShelveStep(ctx); !errors.As(err, &full) {
		return err
	}
	return EmailStep(ctx, "no room")
}
