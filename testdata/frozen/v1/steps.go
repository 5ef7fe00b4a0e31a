package shop

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/runtime/saga"
)

// Bank has a step with each safety option. Call is the outside world.
type Bank struct {
	Call func(ctx context.Context, what string) error
}

//saga:step idempotent
func (b *Bank) Charge(ctx context.Context, o Order) (Receipt, error) {
	return Receipt{Key: saga.Key(ctx), Cents: o.Cents}, b.Call(ctx, "charge "+o.Card)
}

//saga:compensate Charge order=1
func (b *Bank) Refund(ctx context.Context, o Order, r Receipt) error {
	if r.Key != saga.StepKey(ctx) {
		return saga.Reject(errors.New("the step's key has changed"))
	}
	return b.Call(ctx, "refund "+o.Card)
}

//saga:step
func (b *Bank) Reserve(ctx context.Context) error { return b.Call(ctx, "reserve") }

//saga:compensate Reserve
func (b *Bank) Release(ctx context.Context) error { return b.Call(ctx, "release") }

//saga:step idempotent pivot
func (b *Bank) Ship(ctx context.Context) error { return b.Call(ctx, "ship") }

//saga:step idempotent no-undo
func (b *Bank) Say(ctx context.Context, text string) error { return b.Call(ctx, "say "+text) }

//saga:step settle=100ms backoff=1ms
func (b *Bank) Book(ctx context.Context) (string, error) { return "booked", b.Call(ctx, "book") }

//saga:probe Book backoff=80ms
func (b *Bank) Find(ctx context.Context) (string, bool, error) {
	err := b.Call(ctx, "find")
	if errors.Is(err, ErrNone) {
		return "", false, nil
	}
	return "found", true, err
}

//saga:compensate Book
func (b *Bank) Unbook(ctx context.Context) error { return b.Call(ctx, "unbook") }

//saga:step settle=1ms
func (b *Bank) Lock(ctx context.Context) error { return b.Call(ctx, "lock") }

//saga:compensate Lock before
func (b *Bank) Unlock(ctx context.Context) error { return b.Call(ctx, "unlock") }

// Wire's key is forgotten before any test can repeat it.
//
//saga:step idempotent=3s timeout=1s no-undo
func (b *Bank) Wire(ctx context.Context) error { return b.Call(ctx, "wire") }

//saga:step readonly attempts=1
func (b *Bank) Look(ctx context.Context) error { return b.Call(ctx, "look") }

//saga:step no-undo
func (b *Bank) Post(ctx context.Context, _ pgx.Tx) error { return b.Call(ctx, "post") }

// Weigh's result cannot be stored.
//
//saga:step clean-errors no-undo backoff=1ms
func (b *Bank) Weigh(ctx context.Context, tare float64) (float64, error) {
	return math.NaN(), b.Call(ctx, "weigh")
}

//saga:progress Import
type Offset struct{ Rows int }

//saga:step idempotent no-undo
func (b *Bank) Import(ctx context.Context) error {
	at, _ := ResumeOffset(ctx)
	if err := HeartbeatOffset(ctx, Offset{at.Rows + 1000}); err != nil {
		return err
	}
	return b.Call(ctx, fmt.Sprint("import from ", at.Rows))
}

// Join is undone by the workflow Leave.
//
//saga:step
func (b *Bank) Join(ctx context.Context) (string, error) { return "the club", b.Call(ctx, "join") }
