// Package trip drops an error that its lock has.
package trip

import (
	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:workflow
func Trip(saga.Context) error { return nil }
