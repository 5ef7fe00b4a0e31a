// Package orders is a workflow for the tests of operators' tools. Its input
// chooses where a run ends up: finished, waiting, retrying, or stopped for review.
package orders

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/sagagen/sagagen/runtime/saga"
)

//go:generate go run github.com/sagagen/sagagen/cmd/sagagen

// Fate is what becomes of an order. One without a fate completes.
type Fate string

// The fates of an order.
const (
	Declined Fate = "declined"  // It is compensated.
	Waits    Fate = "waits"     // It waits for an Approval.
	Retries  Fate = "retries"   // Reserve fails cleanly for ever.
	Panics   Fate = "panics"    // The workflow panics.
	InDoubt  Fate = "in_doubt"  // Charge may have happened.
	NoUndo   Fate = "undo_fail" // It is declined, and Release fails.
	Lost     Fate = "lost"      // It completes, but Reserved does not find its goods.
)

// Input is an order. Its note becomes the text of any error.
type Input struct {
	Fate  Fate
	Note  string
	Cents int64
	Card  string `saga:"secret"`
}

// Receipt is the result of a charge.
type Receipt struct{ Cents int64 }

// Approval lets a waiting order go on.
//
//saga:signal Order
type Approval struct{ By string }

// ErrDeclined rejects a charge.
//
//saga:rejection
var ErrDeclined = errors.New("declined")

// Shop has the steps. Once it is mended, they fail no more.
type Shop struct {
	Mended atomic.Bool
	Calls  atomic.Int64
}

// Order reserves, perhaps waits, and charges.
//
//saga:workflow
func Order(ctx saga.Context, in Input) (Receipt, error) {
	if err := ReserveStep(ctx, in); err != nil {
		return Receipt{}, err
	}
	if in.Fate == Panics {
		panic(in.Note)
	}
	if in.Fate == Waits {
		if _, err := AwaitApproval(ctx, saga.Forever); err != nil {
			return Receipt{}, err
		}
	}
	return ChargeStep(ctx, in)
}

// Reserve holds the goods.
//
//saga:step idempotent settle=0s attempts=forever backoff=10m max-backoff=10m
func (s *Shop) Reserve(_ context.Context, in Input) error {
	if s.fails(in, Retries) {
		return saga.Retry(errors.New(in.Note))
	}
	return nil
}

// Reserved looks for them.
//
//saga:probe Reserve
func (s *Shop) Reserved(_ context.Context, in Input) (bool, error) { return !s.fails(in, Lost), nil }

// Release gives them back.
//
//saga:compensate Reserve attempts=1
func (s *Shop) Release(_ context.Context, in Input) error {
	if s.fails(in, NoUndo) {
		return errors.New(in.Note)
	}
	return nil
}

// Charge takes the money.
//
//saga:step
func (s *Shop) Charge(_ context.Context, in Input) (Receipt, error) {
	switch {
	case s.fails(in, InDoubt):
		return Receipt{}, saga.Unknown(errors.New(in.Note))
	case in.Fate == Declined || in.Fate == NoUndo:
		return Receipt{}, ErrDeclined
	}
	return Receipt{in.Cents}, nil
}

// Refund gives it back.
//
//saga:compensate Charge
func (s *Shop) Refund(context.Context, Receipt) error { return nil }

func (s *Shop) fails(in Input, fate Fate) bool {
	s.Calls.Add(1)
	return in.Fate == fate && !s.Mended.Load()
}
