// Package orders reaches steps, children and errors in other packages.
package orders

import (
	"context"

	"github.com/sagagen/sagagen/runtime/saga"
	"github.com/sagagen/sagagen/testdata/golden/packages/helpers"
	"github.com/sagagen/sagagen/testdata/golden/packages/payments"
	"github.com/sagagen/sagagen/testdata/golden/packages/refusals"
)

//saga:step pivot
func Ship(ctx context.Context, country string) error {
	if country == "" {
		return refusals.Embargo{}
	}
	if country == "AQ" {
		return payments.ErrDeclined
	}
	return refusals.ErrNoAddress
}

//saga:step no-undo
func Unreached(context.Context) error { return nil }

//saga:step no-undo
func ByAir(context.Context) error { return nil }

//saga:step no-undo
func BySea(context.Context) error { return nil }

//saga:step no-undo
func Wrap(context.Context) error { return nil }

type carrier interface{ send(saga.Context) error }

type (
	air struct{}
	sea struct{}
)

func (air) send(ctx saga.Context) error { return ByAirStep(ctx) }
func (sea) send(ctx saga.Context) error { return BySeaStep(ctx) }

var extras = map[string]func(saga.Context) error{"gift": WrapStep}

//saga:workflow
func Order(ctx saga.Context, country string) error {
	if err := helpers.Pay(ctx, 100); err != nil {
		return err
	}
	if err := payments.SettleChild(ctx); err != nil {
		return err
	}
	if err := extras["gift"](ctx); err != nil {
		return err
	}
	var by carrier = air{}
	if err := by.send(ctx); err != nil {
		return err
	}
	return saga.Scope(ctx, func(ctx saga.Context) error { return ShipStep(ctx, country) })
}
