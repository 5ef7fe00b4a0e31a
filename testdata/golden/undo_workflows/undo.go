// Package undo has compensations that are workflows.
package undo

import (
	"context"
	"time"

	"github.com/sagagen/sagagen/runtime/saga"
)

type (
	Order   struct{ ID string }
	Receipt struct{ ID string }
)

//saga:step idempotent
func Charge(ctx context.Context, o Order) (Receipt, error) { return Receipt{}, nil }

//saga:compensate Charge order=1
//saga:workflow name=refund
func Refund(ctx saga.Context, r Receipt) error { return saga.Sleep(ctx, time.Hour) }

//saga:step
func Hold(ctx context.Context, o Order) (Order, error) { return o, nil }

//saga:step idempotent
func Pack(ctx context.Context, o Order) error { return nil }

//saga:workflow
//saga:compensate Hold before
//saga:compensate Pack
func Release(ctx saga.Context, o Order) (bool, error) { return true, nil }

//saga:step idempotent
func Announce(ctx context.Context, a, b string) error { return nil }

//saga:workflow
//saga:compensate Announce
func Retract(ctx saga.Context) error { return nil }

//saga:workflow
func Buy(ctx saga.Context, o Order) error {
	if _, err := HoldStep(ctx, o); err != nil {
		return err
	}
	if _, err := ChargeStep(ctx, o); err != nil {
		return err
	}
	if err := PackStep(ctx, o); err != nil {
		return err
	}
	return Retract(ctx)
}
