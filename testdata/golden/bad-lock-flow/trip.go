// Package trip has workflows whose operations differ from those in its lock.
package trip

import (
	"context"
	"errors"

	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:step no-undo
func Flight(context.Context) error { return nil }

//saga:step no-undo
func Hotel(context.Context) error { return nil }

//saga:step no-undo
func Car(context.Context) error { return nil }

//saga:workflow
func Added(ctx saga.Context) error {
	return errors.Join(FlightStep(ctx), HotelStep(ctx), CarStep(ctx))
}

//saga:workflow
func Removed(ctx saga.Context) error {
	return errors.Join(FlightStep(ctx), CarStep(ctx))
}

//saga:workflow
func Moved(ctx saga.Context) error {
	return errors.Join(HotelStep(ctx), FlightStep(ctx))
}

//saga:workflow
func Replaced(ctx saga.Context) error {
	return errors.Join(FlightStep(ctx), CarStep(ctx))
}

//saga:workflow version=2
func Unguarded(ctx saga.Context) error {
	return errors.Join(FlightStep(ctx), CarStep(ctx))
}

//saga:workflow version=2
func Older(ctx saga.Context) error {
	return errors.Join(FlightStep(ctx), CarStep(ctx))
}
