package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/examples/orders/checkout"
	"github.com/sagagen/sagagen/examples/orders/fake"
	"github.com/sagagen/sagagen/examples/orders/inventory"
	"github.com/sagagen/sagagen/examples/orders/orders"
	"github.com/sagagen/sagagen/examples/orders/partner"
	"github.com/sagagen/sagagen/examples/orders/payments"
	"github.com/sagagen/sagagen/examples/orders/web"
	"github.com/sagagen/sagagen/runtime/engine"
)

// register is all the wiring there is. Leave a package out, and Work names the call that is missing.
func register(c engine.Client, api web.Client) error {
	return errors.Join(
		orders.RegisterSagas(c),
		inventory.RegisterSagas(c),
		payments.RegisterSagas(c, &payments.Gateway{API: api}),
		checkout.RegisterSagas(c, &checkout.Services{Courier: api, Mail: api}),
		partner.RegisterSagas(c, &partner.Marketplace{API: api}),
	)
}

var tables = []string{orders.Table, inventory.Table}

// shop is the shop's own tables, and the outside services.
type shop struct {
	pool     *pgxpool.Pool
	services *fake.Services
}

// stockOne puts a single item on the shelf.
func (s shop) stockOne(ctx context.Context, item string) error {
	_, err := s.pool.Exec(ctx, `INSERT INTO stock VALUES ($1, 1)`, item)
	return err
}

// books is what everyone has on record about an order.
type books struct {
	fake.Account
	status orders.Status // Empty if the order was never created.
	stock  int           // Of its item.
}

func (s shop) books(ctx context.Context, order, item string) (books, error) {
	b := books{Account: s.services.Account(order)}
	err := s.pool.QueryRow(ctx, `SELECT coalesce((SELECT status FROM orders WHERE id = $1), ''), available FROM stock WHERE item = $2`,
		order, item).Scan(&b.status, &b.stock)
	return b, err
}

// check returns an error unless the books fit the status of the order's run.
func (b books) check(run engine.Status) error {
	held := b.Charges - b.Refunds
	fits := max(b.Charges, b.Refunds, b.Parcels, b.Emails, b.Webhooks) <= 1 && held >= b.Parcels && b.Webhooks <= b.Parcels
	switch run {
	case engine.Completed:
		fits = fits && b.status == orders.Shipped && b.Parcels == 1 && b.stock == 0
	case engine.Compensated:
		fits = fits && (b.status == orders.Cancelled || b.status == "") && held == 0 && b.Emails == 0
	default:
		fits = fits && (b.status != orders.RefundFailed || held == 1)
	}
	if !fits {
		return fmt.Errorf("the run is %s, but the books say %+v", run, b)
	}
	return nil
}
