// Package partner relays the shop's events to a marketplace's webhook. It could
// run in another service: it needs only the event's type and the same database.
package partner

import (
	"context"

	"github.com/sagagen/sagagen/examples/orders/checkout"
	"github.com/sagagen/sagagen/examples/orders/web"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

//go:generate go run github.com/sagagen/sagagen/cmd/sagagen

// Webhooks keeps all the workers together within the marketplace's limits.
//
//saga:queue Relay concurrency=4 rate=50/1s
const Webhooks engine.Queue = "webhooks"

// Relay is an outbox: each event starts one run, which lasts until the marketplace has it.
//
//saga:workflow
//saga:subscribe
func Relay(ctx saga.Context, e checkout.OrderShipped) error {
	return NotifyStep(ctx, e)
}

// Marketplace is the outside system.
type Marketplace struct{ API web.Client }

//saga:step idempotent no-undo timeout=10s attempts=forever
func (m *Marketplace) Notify(ctx context.Context, e checkout.OrderShipped) error {
	return m.API.Post(ctx, "/webhooks", e, nil)
}
