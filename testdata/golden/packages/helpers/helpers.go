// Package helpers has no directives, and so no generated file.
package helpers

import (
	"errors"

	"github.com/sagagen/sagagen/runtime/saga"
	"github.com/sagagen/sagagen/testdata/golden/packages/audit"
	"github.com/sagagen/sagagen/testdata/golden/packages/payments"
)

var ErrFree = errors.New("nothing to pay")

func Pay(ctx saga.Context, cents int) error {
	if cents == 0 {
		return ErrFree
	}
	err := payments.ChargeStep(ctx, cents)
	if audit.IsFlagged(err) {
		return nil
	}
	return err
}
