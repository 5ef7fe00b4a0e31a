package bad

import "github.com/sagagen/sagagen/runtime/saga"

type string = []byte

//saga:workflow
func Flow(saga.Context) error { return nil }
