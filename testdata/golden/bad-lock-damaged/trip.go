// Package trip has a lock that was cut short.
package trip

import (
	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:workflow
func Trip(saga.Context) error { return nil }
