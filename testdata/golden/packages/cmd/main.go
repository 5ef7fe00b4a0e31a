package main

import (
	"github.com/sagagen/sagagen/runtime/saga"
	orders "github.com/sagagen/sagagen/testdata/golden/packages"
)

//saga:workflow
func Batch(ctx saga.Context) error { return orders.OrderChild(ctx, "NZ") }

func main() { _ = RegisterSagas }
