// Package order has each operation and control structure that saga.lock and
// sagagen graph can show.
package order

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/sagagen/runtime/saga"
)

type (
	Audit struct{ By string }
	Item  struct {
		SKU   string `json:"sku"`
		Parts []Item `json:"parts,omitempty"`
	}
	Order struct {
		Audit
		Items   []Item
		Note    string `json:"gift note"`
		Cents   int64  `json:",string"`
		Due     *time.Time
		Labels  map[string]struct{ Colour string }
		Scratch int `json:"-"`
	}
	Receipt struct{ ID [16]byte }
)

//saga:rejection
var ErrDeclined = errors.New("declined")

//saga:signal Fulfil
type Approval struct{ By string }

//saga:state Fulfil
type Stage string

//saga:step idempotent
func Reserve(context.Context, Item) error { return nil }

//saga:compensate Reserve
func Release(context.Context, Item) error { return nil }

//saga:step
func Charge(context.Context, int64) (Receipt, error) { return Receipt{}, nil }

//saga:probe Charge
func FindCharge(context.Context) (r Receipt, found bool, err error) { return }

//saga:compensate Charge
func Refund(context.Context, Receipt) error { return nil }

//saga:step idempotent
func Invoice(context.Context) error { return nil }

//saga:compensate Invoice
func VoidInvoice(context.Context) error { return nil }

//saga:step readonly
func Quote(context.Context, string) (int, error) { return 0, nil }

//saga:step pivot idempotent
func Ship(context.Context) error { return nil }

//saga:step no-undo
func Email(context.Context, string) error { return nil }

//saga:workflow version=3
func Fulfil(ctx saga.Context, o Order) error {
	for _, item := range o.Items {
		if err := ReserveStep(ctx, item); err != nil {
			return err
		}
	}
	SetStage(ctx, "reserved")
	if err := pay(ctx, o); err != nil {
		return fmt.Errorf("paying: %w", err)
	}
	road := saga.Go(ctx, func(ctx saga.Context) (int, error) { return QuoteStep(ctx, "road") })
	timer := saga.Go(ctx, func(ctx saga.Context) (int, error) { return 0, saga.Sleep(ctx, time.Minute) })
	if _, err := saga.First(ctx, road, timer); err != nil {
		return err
	}
	if err := timer.Cancel(ctx); err != nil {
		return err
	}
	if saga.Since(ctx, 2) {
		if _, err := AwaitApproval(ctx, time.Hour); err != nil {
			return errors.Join(err, EmailStep(ctx, "not approved"))
		}
	}
	if err := ShipStep(ctx); err != nil {
		return err
	}
	if saga.Patched(ctx, 3) && o.Note != `<b>"&` {
		return RemindChild(ctx, saga.Detached())
	}
	return nil
}

func pay(ctx saga.Context, o Order) error {
	err := saga.Scope(ctx, func(ctx saga.Context) error {
		_, err := ChargeStep(ctx, o.Cents)
		return err
	})
	if errors.Is(err, ErrDeclined) {
		return InvoiceStep(ctx)
	}
	return err
}

//saga:workflow
func Remind(ctx saga.Context) error {
	began, text := saga.Now(ctx), saga.Record(ctx, func() string { return "rate us" })
	for {
		if err := EmailStep(ctx, text); err != nil {
			return err
		}
		if saga.Now(ctx).Sub(began) > time.Hour {
			break
		}
		if err := saga.Sleep(ctx, time.Minute); err != nil {
			return err
		}
	}
	saga.Commit(ctx)
	if err := saga.Escalate(ctx, "go on?"); err != nil {
		return err
	}
	return ContinueRemind(ctx)
}
