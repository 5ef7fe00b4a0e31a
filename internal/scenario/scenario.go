// Package scenario is a test fixture: one saga that reaches the runtime through
// every kind of generated wrapper.
package scenario

import (
	"context"
	"errors"
	"fmt"

	"github.com/sagagen/sagagen/runtime/saga"
)

//go:generate go run github.com/sagagen/sagagen/cmd/sagagen

// Bank tells Note of each effect.
type Bank struct{ Note func(effect string) }

// LimitError rejects a charge of more than 100.
//
//saga:rejection
type LimitError struct{ Over int64 }

func (e *LimitError) Error() string { return fmt.Sprint("over the limit by ", e.Over) }

// Charge always loses its reply.
//
//saga:step
func (b *Bank) Charge(_ context.Context, cents int64) (string, error) {
	if cents > 100 {
		return "", &LimitError{Over: cents - 100}
	}
	b.Note(fmt.Sprint("charge ", cents))
	return "", errors.New("500 Server Error")
}

//saga:probe Charge
func (b *Bank) findCharge(_ context.Context, cents int64) (string, bool, error) {
	return fmt.Sprint("receipt ", cents), true, nil
}

//saga:compensate Charge
func (b *Bank) refund(_ context.Context, receipt string) error {
	b.Note("refund " + receipt)
	return nil
}

// Due asks for an instalment.
//
//saga:signal Plan
type Due struct{ Cents int64 }

// Paid is the sum of the instalments so far.
//
//saga:state Plan
type Paid struct{ Cents int64 }

// Plan takes one instalment in each history, until one is rejected.
//
//saga:workflow
func Plan(ctx saga.Context, paid int64) (int64, error) {
	SetPaid(ctx, Paid{paid})
	due, err := AwaitDue(ctx, saga.Forever)
	if err != nil {
		return paid, err
	}
	if _, err := InstalmentChild(ctx, due.Cents); err != nil {
		return paid, fmt.Errorf("after %d: %w", paid, err)
	}
	return ContinuePlan(ctx, paid+due.Cents)
}

// Instalment charges once.
//
//saga:workflow
func Instalment(ctx saga.Context, cents int64) (string, error) { return ChargeStep(ctx, cents) }
