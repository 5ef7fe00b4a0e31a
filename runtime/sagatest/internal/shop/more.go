package shop

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// TopUp is money for an account. Zero closes it.
//
//saga:signal Account
type TopUp struct{ Cents int }

// Balance asks an account what it has taken.
//
//saga:signal Quote reply=int
type Balance struct{}

// Account charges each top-up.
//
//saga:workflow
func Account(ctx saga.Context) (int, error) {
	for total := 0; ; {
		up, err := AwaitTopUp(ctx, saga.Forever)
		if err != nil || up.Cents == 0 {
			return total, err
		}
		if _, err := ChargeStep(ctx, Order{Cents: up.Cents}); err != nil {
			return 0, err
		}
		total += up.Cents
	}
}

// Quote answers one question, after an hour's thought.
//
//saga:workflow
func Quote(ctx saga.Context) error {
	_, reply, err := AwaitBalance(ctx, saga.Forever)
	if err != nil {
		return err
	}
	if err := saga.Sleep(ctx, time.Hour); err != nil {
		return err
	}
	reply.Send(ctx, 42)
	return saga.Sleep(ctx, time.Hour)
}

// Subscribe charges every day for some days.
//
//saga:workflow
func Subscribe(ctx saga.Context, days int) error {
	for range days {
		if _, err := ChargeStep(ctx, Order{Cents: 1}); err != nil {
			return err
		}
		if err := saga.Sleep(ctx, 24*time.Hour); err != nil {
			return err
		}
	}
	return nil
}

// Gift buys in a child while it charges for wrapping, unless there is no paper.
//
//saga:workflow
func Gift(ctx saga.Context) error {
	bought := saga.Go(ctx, func(ctx saga.Context) (Parcel, error) { return BuyChild(ctx, Order{Cents: 100}) })
	if _, err := ChargeStep(ctx, Order{Cents: 5}); err != nil && !errors.Is(err, ErrNoStock) {
		return err
	}
	_, err := bought.Get(ctx)
	return err
}

// Packing lets one Pack run at a time.
//
//saga:queue Pack concurrency=1
const Packing engine.Queue = "packing"

// Paid starts the packing.
//
//saga:event
type Paid struct{}

// Pack takes an hour, and returns when it began.
//
//saga:workflow
//saga:subscribe
func Pack(ctx saga.Context, _ Paid) (time.Time, error) {
	return saga.Now(ctx), saga.Sleep(ctx, time.Hour)
}

// Rent is charged at noon.
//
//saga:workflow
//saga:schedule cron="0 12 * * *"
func Rent(ctx saga.Context) error {
	_, err := ChargeStep(ctx, Order{Cents: 7})
	return err
}

// Move writes two rows, through either kind of transaction.
//
//saga:workflow
func Move(ctx saga.Context, table string) error {
	if err := DebitStep(ctx, table); err != nil {
		return err
	}
	return CreditStep(ctx, table)
}

//saga:step
func Debit(ctx context.Context, tx pgx.Tx, table string) error {
	_, err := tx.Exec(ctx, "INSERT INTO "+table+" VALUES ('debit')")
	return err
}

//saga:compensate Debit
func Redeem(ctx context.Context, tx pgx.Tx, table string) error {
	_, err := tx.Exec(ctx, "INSERT INTO "+table+" VALUES ('redeem')")
	return err
}

//saga:step no-undo name=credit-account
func Credit(ctx context.Context, tx *sql.Tx, table string) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO "+table+" VALUES ('credit')")
	return err
}
