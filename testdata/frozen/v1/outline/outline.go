// Package outline is never run. Its lock has the kinds of line and type that shop's lacks.
package outline

import (
	"context"
	"encoding/json"
	"time"

	"github.com/sagagen/sagagen/runtime/saga"
	shop "github.com/sagagen/sagagen/testdata/frozen/v1"
)

type Types struct {
	Embedded
	Array   [2]uint8
	Bytes   []byte
	Map     map[string][]*float64
	Quoted  int `json:"with space,string"`
	Time    time.Time
	Number  json.Number
	Generic Optional[shop.Receipt]
	Inline  struct{ On bool }
	Tree    Tree
	Next    *Types
	Tier    Tier
	Zone    Zone
}

type (
	Tier int
	Zone string
)

const (
	Basic, Gold Tier = 0, 1
	East, West  Zone = "e", "far west"
)

type Embedded struct{ Promoted int16 }

type Tree []Tree

type Optional[T any] struct{ value *T }

func (o Optional[T]) MarshalJSON() ([]byte, error)     { return json.Marshal(o.value) }
func (o *Optional[T]) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &o.value) }

//saga:step readonly
func A(context.Context) error { return nil }

//saga:step readonly name="b step"
func B(_ context.Context, n int, _ ...string) error { return nil }

//saga:workflow
func Loops(ctx saga.Context, n int) error {
	for range n {
		_ = AStep(ctx)
	}
outer:
	for {
		_ = BStep(ctx, n)
		if n == 1 {
			continue
		}
		for {
			_ = saga.Sleep(ctx, time.Second)
			if n == 2 {
				break outer
			}
			saga.Now(ctx)
			if n == 3 {
				break
			}
			saga.Commit(ctx)
			if n == 4 {
				return nil
			}
			_ = AStep(ctx)
		}
		_ = shop.ShipStep(ctx)
	}
	return shop.ReserveStep(ctx)
}

//saga:workflow
func Rounds(ctx saga.Context, n int) error {
	for {
		if n > 0 {
			if _ = AStep(ctx); n > 1 {
				continue
			}
			saga.Now(ctx)
		}
		_ = BStep(ctx, n)
	}
}

//saga:workflow
func Choices(ctx saga.Context, n int) error {
	defer func() { _ = AStep(ctx) }()
	switch n {
	case 1:
		_ = BStep(ctx, n)
		fallthrough
	case 2:
		saga.Now(ctx)
	case 3:
		_ = saga.Escalate(ctx, "three")
		return shop.ErrNone
	default:
		_, _ = shop.PayChild(ctx, shop.Order{})
	}
	return saga.Scope(ctx, func(ctx saga.Context) error {
		if n > 9 {
			saga.Commit(ctx)
			return shop.ErrNone
		}
		return descend(ctx, n)
	})
}

func descend(ctx saga.Context, n int) error {
	if err := AStep(ctx); err != nil || n == 0 {
		return err
	}
	return descend(ctx, n-1)
}

// Hook cannot be traced.
var Hook func(saga.Context) error

//saga:workflow version=4 oldest=2
func Guards(ctx saga.Context, t Types) error {
	if saga.Since(ctx, 3) {
		_ = AStep(ctx)
	} else {
		_ = BStep(ctx, 0)
	}
	if !saga.Patched(ctx, 4) {
		saga.Now(ctx)
	}
	return Hook(ctx) //saga:ignore It is here to be opaque.
}
