// Package starts has what starts runs: queues, schedules and events.
package starts

import (
	"time"

	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:queue Charge, refund concurrency=10 rate=100/1m
const Payments engine.Queue = "payments"

const (
	//saga:queue rate=5/s
	slow = engine.Queue("slow " + "lane")

	//saga:queue
	Unlimited engine.Queue = "unlimited"
)

//saga:event
type OrderPlaced struct{ ID string }

//saga:event name=order.refunded as=Refund
type refunded struct{ ID string }

//saga:event
type tick int

//saga:subscribe
//saga:workflow name=charge
func Charge(ctx saga.Context, o OrderPlaced) error { return emitTick(ctx, 1) }

//saga:workflow
func refund(ctx saga.Context, id string) error { return EmitRefund(ctx, refunded{id}) }

//saga:workflow
//saga:schedule cron="0  9 * * MON-FRI" zone=Europe/Oslo overlap=queue missed=all
func Report(ctx saga.Context, at time.Time) error { return nil }

//saga:workflow
//saga:schedule cron="@every 10s"
func Sweep(ctx saga.Context) error { return nil }

//saga:workflow
//saga:schedule cron="0 0 29 2 *" overlap=skip missed=last
func Leap(ctx saga.Context) error { return nil }
