// Package options uses every option, and every shape of compensation and probe.
package options

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"
	"github.com/sagagen/sagagen/runtime/saga"
)

type (
	Order   struct{ ID string }
	Receipt struct{ ID string }
)

//saga:step idempotent=24h settle=1m30s timeout=1h backoff=250ms max-backoff=5m attempts=3 name="charge \"card\""
func Charge(ctx context.Context, o Order) (Receipt, error) { return Receipt{}, nil }

//saga:compensate Charge order=-1 attempts=forever name=refund
func Refund(ctx context.Context, o Order, r Receipt) (Receipt, error) { return r, nil }

//saga:probe Charge timeout=1500us
func FindCharge(ctx context.Context, o Order) (Receipt, bool, error) { return Receipt{}, false, nil }

//saga:step settle=0s clean-errors
func Hold(ctx context.Context, id string) (string, error) { return id, nil }

// With before, a string can only be the argument.
//
//saga:compensate Hold before
func Release(ctx context.Context, id string) error { return nil }

//saga:step
func Lock(context.Context) error { return nil }

//saga:probe Lock
func IsLocked(context.Context) (bool, error) { return false, nil }

//saga:step
func Reserve(ctx context.Context, tx pgx.Tx, o Order, n int) error { return nil }

//saga:step
func Record(ctx context.Context, tx *sql.Tx, o Order) (int64, error) { return 0, nil }

//saga:compensate Record
func Erase(ctx context.Context, tx *sql.Tx, row int64) error { return nil }

// Reset undoes two steps, and is a step itself.
//
//saga:compensate Lock
//saga:compensate Reserve order=2
//saga:step no-undo
func Reset(ctx context.Context, tx pgx.Tx) error { return nil }

//saga:step readonly
func Quote(context.Context, Order, int) (int, error) { return 0, nil }

//saga:step   pivot   timeout = 2s   as=Dispatch // the parcel cannot be recalled
func Ship(ctx context.Context, _ Order) error { return nil }

//saga:signal Buy Tick name=go
type Resume bool

//saga:workflow version=3 oldest=2 deadline=90m compensation=parallel on-undo-error=continue name=buy as=Purchase
func Buy(ctx saga.Context, o Order) error {
	if _, err := TickChild(ctx); err != nil {
		return err
	}
	return DispatchStep(ctx, o)
}

//saga:workflow compensation=reverse on-undo-error=stop
func Tick(ctx saga.Context) (int, error) {
	if _, err := AwaitResume(ctx, saga.Forever); err != nil {
		return 0, err
	}
	return ContinueTick(ctx)
}

//saga:workflow
func Idle(saga.Context) error { return nil }
