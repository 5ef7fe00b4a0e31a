// Package mail subscribes to another package's event.
package mail

import (
	"github.com/sagagen/sagagen/runtime/saga"
	"github.com/sagagen/sagagen/testdata/golden/starts"
)

type placed = starts.OrderPlaced

//saga:workflow
//saga:subscribe
func Confirm(ctx saga.Context, o placed) error { return nil }
