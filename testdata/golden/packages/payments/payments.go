package payments

import (
	"context"
	"errors"

	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:rejection
var ErrDeclined = errors.New("declined")

//saga:step pivot name=charge
func Charge(ctx context.Context, cents int) error { return ErrDeclined }

//saga:step no-undo
func Sweep(context.Context) error { return nil }

//saga:workflow
func Settle(ctx saga.Context) error { return SweepStep(ctx) }
