// Package shop is the code that wrote the files beside it, with the first
// version of every stored format. Every release must open them and finish their
// runs. Only saga_gen.go may be written again.
package shop

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// Order says by its Path what its run does.
type Order struct {
	Path  string
	Cents int64
	Card  string `saga:"secret"`
}

// Receipt is the result of a charge.
type Receipt struct {
	Key   string
	Cents int64
}

//saga:rejection
type Declined struct{ Code int }

func (d Declined) Error() string { return fmt.Sprint("declined with code ", d.Code) }

//saga:queue concurrency=1
const Single engine.Queue = "single"

//saga:signal Checkout reply=Receipt
type Confirmation struct{ Declined bool }

//saga:state Checkout
type Stage struct{ Name string }

// Bank keeps a ledger. A call named in Hang blocks until its context ends, and one named in Lose loses its reply.
type Bank struct {
	Hang, Lose map[string]bool

	mu     sync.Mutex
	ledger map[string][]string
}

// Ledger returns the calls made for a run.
func (b *Bank) Ledger(run string) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ledger[run]
}

func (b *Bank) call(ctx context.Context, what string) error {
	run, _, _ := strings.Cut(saga.RunID(ctx), "/")
	b.mu.Lock()
	if b.ledger == nil {
		b.ledger = map[string][]string{}
	}
	b.ledger[run] = append(b.ledger[run], what)
	b.mu.Unlock()
	if b.Hang[run+" "+what] {
		<-ctx.Done()
		return ctx.Err()
	}
	if b.Lose[run+" "+what] {
		return saga.Unknown(errors.New("the reply was lost"))
	}
	return nil
}

//saga:step idempotent
func (b *Bank) Charge(ctx context.Context, o Order) (Receipt, error) {
	return Receipt{Key: saga.Key(ctx), Cents: o.Cents}, b.call(ctx, "charge "+o.Card)
}

//saga:compensate Charge
func (b *Bank) Refund(ctx context.Context, r Receipt) error {
	if r.Key != saga.StepKey(ctx) {
		return saga.Reject(errors.New("the step's key has changed"))
	}
	return b.call(ctx, "refund")
}

//saga:step
func (b *Bank) Reserve(ctx context.Context) error { return b.call(ctx, "reserve") }

//saga:compensate Reserve
func (b *Bank) Release(ctx context.Context) error { return b.call(ctx, "release") }

//saga:workflow
func Pay(ctx saga.Context, o Order) (Receipt, error) { return ChargeStep(ctx, o) }

//saga:workflow
func Checkout(ctx saga.Context, o Order) (Receipt, error) {
	paying := saga.Go(ctx, func(ctx saga.Context) (Receipt, error) { return PayChild(ctx, o) })
	receipt, err := paying.Get(ctx)
	if err != nil {
		return Receipt{}, err
	}
	if err := ReserveStep(ctx); err != nil {
		return Receipt{}, err
	}
	if err := saga.Sleep(ctx, time.Millisecond); err != nil {
		return Receipt{}, err
	}
	switch o.Path {
	case "decline":
		return Receipt{}, Declined{Code: 51}
	case "continue":
		return ContinueCheckout(ctx, Order{Path: "wait", Cents: o.Cents, Card: o.Card})
	case "wait":
		SetStage(ctx, Stage{Name: "waiting since " + saga.Now(ctx).Format("2006")})
		c, reply, err := AwaitConfirmation(ctx, saga.Forever)
		if err != nil {
			return Receipt{}, err
		}
		reply.Send(ctx, receipt)
		if c.Declined {
			return Receipt{}, Declined{Code: 5}
		}
	}
	return receipt, nil
}

//saga:workflow
//saga:schedule cron=@yearly zone=UTC
func Audit(ctx saga.Context) error { return ReserveStep(ctx) }
