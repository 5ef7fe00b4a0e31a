// Package inventory keeps the shop's stock.
package inventory

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

//go:generate go run github.com/sagagen/sagagen/cmd/sagagen

// Table creates what the package needs, in the engine's database.
const Table = `CREATE TABLE stock (item text PRIMARY KEY, available int NOT NULL CHECK (available >= 0))`

// ErrOutOfStock is a definite no.
//
//saga:rejection
var ErrOutOfStock = errors.New("out of stock")

// Reserve takes one of an item. Of two runs that race for the last, the row's lock lets one win.
//
//saga:step
func Reserve(ctx context.Context, tx pgx.Tx, item string) error {
	taken, err := tx.Exec(ctx, `UPDATE stock SET available = available - 1 WHERE item = $1 AND available > 0`, item)
	if err == nil && taken.RowsAffected() == 0 {
		return fmt.Errorf("%s: %w", item, ErrOutOfStock)
	}
	return err
}

// Release runs before the other compensations, so that a slow refund does not
// hold the item. It could not be repeated safely, and its transaction sees that it is not.
//
//saga:compensate Reserve order=-1
func Release(ctx context.Context, tx pgx.Tx, item string) error {
	_, err := tx.Exec(ctx, `UPDATE stock SET available = available + 1 WHERE item = $1`, item)
	return err
}
