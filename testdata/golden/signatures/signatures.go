// Package signatures has the types and receivers that generated code must spell correctly.
package signatures

import (
	"context"
	"math/big"
	"net/netip"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/sagagen/sagagen/runtime/saga"
)

type Page[T any] struct{ Items []T }

type (
	Ctx          = context.Context
	Tx           = pgx.Tx
	Names        = Page[string]
	Pages[T any] = []Page[T]
)

type (
	Warehouse  struct{}
	HTTPClient struct{}
	bank       struct{}
	Bank       = bank
)

//saga:step
func (Warehouse) Pick(ctx Ctx, shelf int, skus ...string) (Page[int], error) { return Page[int]{}, nil }

//saga:compensate Pick
func (*Warehouse) PutBack(ctx Ctx, tx Tx, shelf int, skus ...string) error { return nil }

//saga:step
func (HTTPClient) Post(ctx Ctx, lines ...string) error { return nil }

//saga:compensate Post
func (HTTPClient) Retract(ctx Ctx, lines []string) error { return nil }

//saga:step as=ChargeWeb name=charge-web
func (HTTPClient) Charge(ctx Ctx, cents *big.Int) error { return nil }

//saga:compensate ChargeWeb
func (HTTPClient) Refund(ctx Ctx) error { return nil }

//saga:step
func (b *Bank) Charge(ctx Ctx, cents *big.Int) error { return nil }

//saga:compensate bank.Charge
func (b *bank) Refund(ctx Ctx) error { return nil }

//saga:step readonly
func list(ctx Ctx, names Names, pages Pages[time.Duration], byDay map[string][2]*Page[netip.Addr]) (struct {
	N int `json:"n"`
}, error) {
	panic("unused")
}

//saga:signal restock
type delivery = Page[bool]

//saga:state restock
type level int

//saga:workflow
func restock(ctx saga.Context, in *Names) ([]int, error) {
	if _, err := awaitDelivery(ctx, time.Hour); err != nil {
		return nil, err
	}
	setLevel(ctx, 1)
	page, err := PickStep(ctx, 1, in.Items...)
	return page.Items, err
}

// Hand-written code may build on generated types.
type tracker struct{ run *restockRun }

func (r *restockRun) String() string { return r.ID() }
