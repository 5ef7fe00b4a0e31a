package saga_test

import (
	"errors"

	"github.com/sagagen/sagagen/examples/booking/booking"
	"github.com/sagagen/sagagen/runtime/saga"
)

// What a workflow is given.
var (
	ctx  saga.Context
	trip booking.Trip
)

// If there is no car, the flight is cancelled and the workflow goes on another way.
func ExampleScope() {
	err := saga.Scope(ctx, func(ctx saga.Context) error {
		if _, err := booking.BookFlightStep(ctx, trip); err != nil {
			return err
		}
		_, err := booking.BookCarStep(ctx, trip)
		return err
	})
	if errors.Is(err, booking.ErrSoldOut) {
		saga.Logger(ctx).Info("going by train")
	}
}

// The room and the car are booked at the same time.
func ExampleGo() {
	hotel := saga.Go(ctx, func(ctx saga.Context) (booking.Room, error) { return booking.BookHotelStep(ctx, trip) })
	cars := saga.Go(ctx, func(ctx saga.Context) (booking.Car, error) { return booking.BookCarStep(ctx, trip) })

	room, noRoom := hotel.Get(ctx)
	car, noCar := cars.Get(ctx)
	saga.Logger(ctx).Info("asked", "room", room.ID, "car", car.ID, "error", errors.Join(noRoom, noCar))
}
