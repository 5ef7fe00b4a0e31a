// Package checkout takes an order from a customer's basket to the courier.
package checkout

import (
	"cmp"
	"context"
	"time"

	"github.com/sagagen/sagagen/examples/orders/inventory"
	"github.com/sagagen/sagagen/examples/orders/orders"
	"github.com/sagagen/sagagen/examples/orders/payments"
	"github.com/sagagen/sagagen/examples/orders/web"
	"github.com/sagagen/sagagen/runtime/saga"
)

// In a module of your own, write "go tool sagagen" here.
//go:generate go run github.com/sagagen/sagagen/cmd/sagagen

// Basket is what a customer asks for.
type Basket struct {
	Customer string
	Item     string
	Cents    int64
	Card     string `saga:"secret"` // The dashboard and the CLI do not show it.

	// ConfirmWithin is how long the item is held. The default is 30 seconds.
	ConfirmWithin time.Duration
}

// Confirmation is the customer's last word.
//
//saga:signal PlaceOrder
type Confirmation struct{}

// PlaceOrder ships the item, or leaves the customer's money and the stock as they were.
// The run's id is the order's.
//
//saga:workflow
func PlaceOrder(ctx saga.Context, b Basket) (Parcel, error) {
	id := saga.RunID(ctx)
	if err := orders.CreateStep(ctx, orders.Order{ID: id, Customer: b.Customer, Item: b.Item}); err != nil {
		return Parcel{}, err
	}
	if err := inventory.ReserveStep(ctx, b.Item); err != nil {
		return Parcel{}, err
	}
	if _, err := payments.ChargeStep(ctx, payments.Bill{Order: id, Card: b.Card, Cents: b.Cents}); err != nil {
		return Parcel{}, err
	}
	if _, err := AwaitConfirmation(ctx, cmp.Or(b.ConfirmWithin, 30*time.Second)); err != nil {
		return Parcel{}, err // The item is released, the charge refunded and the order cancelled.
	}
	parcel, err := ShipStep(ctx, Delivery{Order: id, To: b.Customer})
	if err != nil {
		return Parcel{}, err
	}

	// The parcel has left, so a cancel that came too late to stop it must not stop the rest.
	ctx = saga.Shield(ctx)
	if err := orders.MarkStep(ctx, id, orders.Shipped); err != nil {
		return Parcel{}, err
	}
	if err := EmitOrderShipped(ctx, OrderShipped{Order: id, Tracking: parcel.ID}); err != nil {
		return Parcel{}, err
	}
	if err := EmailStep(ctx, Delivery{Order: id, To: b.Customer}); err != nil {
		saga.Logger(ctx).Warn("the customer may not have been told", "error", err)
	}
	return parcel, nil
}

// OrderShipped starts whatever subscribes to it, which this package knows nothing of.
//
//saga:event
type OrderShipped struct{ Order, Tracking string }

// Services are the courier and the mail provider.
type Services struct{ Courier, Mail web.Client }

// Delivery says who gets a parcel or an email.
type Delivery struct{ Order, To string }

// Parcel is the courier's record of a delivery.
type Parcel struct{ ID string }

// Ship cannot be undone: once it has succeeded, the run only goes forward.
//
//saga:step pivot idempotent timeout=10s
func (s *Services) Ship(ctx context.Context, d Delivery) (parcel Parcel, err error) {
	err = s.Courier.Post(ctx, "/parcels", d, &parcel)
	return parcel, err
}

// Email is not idempotent, so one whose reply is lost is not sent again.
//
//saga:step no-undo timeout=10s
func (s *Services) Email(ctx context.Context, d Delivery) error {
	return s.Mail.Post(ctx, "/emails", d, nil)
}
