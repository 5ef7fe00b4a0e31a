// Package trip has a lock with a merge conflict.
package trip

import (
	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:workflow
func Trip(saga.Context) error { return nil }
