package bad

import (
	"context"
	"errors"

	"github.com/sagagen/sagagen/runtime/saga"
)

type (
	A struct{}
	B struct{}
)

//saga:step pivot
func (A) Charge(context.Context) error { return nil }

//saga:step pivot
func (B) Charge(context.Context) error { return nil }

//saga:step pivot
func Ship(context.Context) error { return nil }

func ShipStep() {}

//saga:workflow
func Trip(saga.Context) error { return nil }

type TripRun struct{}

//saga:workflow name=Trip
func Journey(saga.Context) error { return nil }

//saga:signal Journey name=go
type Start struct{}

//saga:signal Journey name=go
type Resume struct{}

//saga:error name=ErrB
var ErrA = errors.New("a")

//saga:error
var ErrB = errors.New("b")

func RegisterSagas() {}
