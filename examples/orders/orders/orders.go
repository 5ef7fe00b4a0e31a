// Package orders keeps the shop's orders. Its steps take a transaction, so each
// commits together with its record in the run's history, and is never in doubt.
package orders

import (
	"context"

	"github.com/jackc/pgx/v5"
)

//go:generate go run github.com/sagagen/sagagen/cmd/sagagen

// Table creates what the package needs, in the engine's database.
const Table = `CREATE TABLE orders (id text PRIMARY KEY, customer text NOT NULL, item text NOT NULL, status text NOT NULL)`

// Order is a row of the table.
type Order struct{ ID, Customer, Item string }

// Status is what the customer is told of an order.
type Status string

// The statuses.
const (
	Placed       Status = "placed"
	Shipped      Status = "shipped"
	Cancelled    Status = "cancelled"
	RefundFailed Status = "refund_failed"
)

//saga:step
func Create(ctx context.Context, tx pgx.Tx, o Order) error {
	_, err := tx.Exec(ctx, `INSERT INTO orders VALUES ($1, $2, $3, $4)`, o.ID, o.Customer, o.Item, Placed)
	return err
}

//saga:compensate Create
func Cancel(ctx context.Context, tx pgx.Tx, o Order) error {
	return Mark(ctx, tx, o.ID, Cancelled)
}

//saga:step no-undo
func Mark(ctx context.Context, tx pgx.Tx, id string, status Status) error {
	_, err := tx.Exec(ctx, `UPDATE orders SET status = $2 WHERE id = $1`, id, status)
	return err
}
