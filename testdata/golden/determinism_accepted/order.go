// Package order holds workflow code that looks suspect and is deterministic.
package order

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/sagagen/runtime/saga"
)

var (
	ErrBadItem = errors.New("bad item")
	Prices     = map[string]int64{"tea": 300}
	itemName   = regexp.MustCompile(`^[a-z]+$`)
)

//saga:step no-undo
func Notify(ctx context.Context, text string) error { return ctx.Err() }

//saga:signal Order
type Paid struct{ Cents int64 }

//saga:workflow
func Order(ctx saga.Context, items map[string]int64) (string, error) {
	total := new(big.Int)
	for name, n := range items {
		if !itemName.MatchString(name) {
			return "", ErrBadItem
		}
		total.Add(total, big.NewInt(n*Prices[name]))
	}
	code := saga.Record(ctx, func() int { return rand.IntN(1000) })
	due := saga.Now(ctx).Add(24 * time.Hour).UTC()
	saga.Logger(ctx).Info("priced", "at", time.Now()) //saga:ignore only logged
	for _, name := range slices.Sorted(maps.Keys(items)) {
		_ = NotifyStep(ctx, strings.ToUpper(name))
	}
	if paid, _ := AwaitPaid(ctx, time.Hour); paid.Cents == 0 {
		return ContinueOrder(ctx, items)
	}
	return fmt.Sprintf("%03d: %v by %v", code, total, due), nil
}
