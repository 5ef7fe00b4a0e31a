// Package payments charges cards through an HTTP gateway that takes idempotency keys.
package payments

import (
	"context"
	"errors"
	"fmt"

	"github.com/sagagen/sagagen/examples/orders/orders"
	"github.com/sagagen/sagagen/examples/orders/web"
	"github.com/sagagen/sagagen/runtime/saga"
)

//go:generate go run github.com/sagagen/sagagen/cmd/sagagen

// Gateway is the payment provider.
type Gateway struct{ API web.Client }

// Bill is a request for money.
type Bill struct {
	Order string
	Card  string `saga:"secret"`
	Cents int64
}

// Payment is the gateway's record of a charge.
type Payment struct{ ID, Order string }

// Charge is repeated with the same key until the gateway says what became of it.
//
//saga:step idempotent=24h timeout=10s
func (g *Gateway) Charge(ctx context.Context, b Bill) (payment Payment, err error) {
	err = g.API.Post(ctx, "/charges", b, &payment)
	return payment, err
}

// Refund is a workflow, so it can take steps of its own and wait for a person.
// The order's run counts as compensated only once this one has completed.
//
//saga:workflow
//saga:compensate Charge
func Refund(ctx saga.Context, p Payment) error {
	failure := SendRefundStep(ctx, p)
	if failure == nil {
		return nil
	}
	if err := orders.MarkStep(ctx, p.Order, orders.RefundFailed); err != nil {
		return errors.Join(failure, err)
	}
	return saga.Escalate(ctx, fmt.Sprintf("pay back %s by hand, then confirm: %v", p.ID, failure))
}

// SendRefund is a pivot, so that a refund in doubt stops for review and is not also paid by hand.
//
//saga:step pivot idempotent=24h timeout=10s retry-for=12h
func (g *Gateway) SendRefund(ctx context.Context, p Payment) error {
	return g.API.Post(ctx, "/refunds", p, nil)
}
