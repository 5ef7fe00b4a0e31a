// Package trip lowers versions and drops workflows that its lock has.
package trip

import (
	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:workflow version=2
func Lowered(saga.Context) error { return nil }

//saga:workflow version=3
func Revived(saga.Context) error { return nil }

//saga:workflow
func Reserve(saga.Context) error { return nil }
