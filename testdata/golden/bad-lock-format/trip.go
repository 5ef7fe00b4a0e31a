// Package trip has a lock from a newer sagagen.
package trip

import (
	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:workflow
func Trip(saga.Context) error { return nil }
