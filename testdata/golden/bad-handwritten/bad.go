package bad

import "github.com/sagagen/sagagen/runtime/saga"

//saga:workflow
func Flow(saga.Context) error { return nil }
