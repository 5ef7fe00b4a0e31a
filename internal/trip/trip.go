// Package trip is the workload of the benchmarks: three steps with empty
// bodies, each with a compensation, each taking and returning about 100 bytes.
package trip

import (
	"context"
	"errors"

	"github.com/sagagen/sagagen/runtime/saga"
)

//go:generate go run github.com/sagagen/sagagen/cmd/sagagen

// Booking is what every step takes and returns.
type Booking struct {
	Traveller string
	Route     string
	Reference string
	Cents     int64
	Fail      bool `json:",omitempty"`
}

// ErrNoCar rejects the third step of a booking that is marked to fail.
//
//saga:rejection
var ErrNoCar = errors.New("no car")

//saga:workflow
func Trip(ctx saga.Context, b Booking) (Booking, error) {
	b, err := flightStep(ctx, b)
	if err != nil {
		return b, err
	}
	if b, err = hotelStep(ctx, b); err != nil {
		return b, err
	}
	return carStep(ctx, b)
}

//saga:step idempotent
func flight(_ context.Context, b Booking) (Booking, error) { return b, nil }

//saga:compensate flight
func cancelFlight(context.Context, Booking, Booking) error { return nil }

//saga:step idempotent
func hotel(_ context.Context, b Booking) (Booking, error) { return b, nil }

//saga:compensate hotel
func cancelHotel(context.Context, Booking, Booking) error { return nil }

//saga:step idempotent
func car(_ context.Context, b Booking) (Booking, error) {
	if b.Fail {
		return b, ErrNoCar
	}
	return b, nil
}

//saga:compensate car
func cancelCar(context.Context, Booking, Booking) error { return nil }
