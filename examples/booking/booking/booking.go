// Package booking books a flight, a hotel and a car: all three, or none.
package booking

import (
	"context"
	"errors"

	"github.com/sagagen/sagagen/runtime/saga"
)

// In a module of your own, write "go tool sagagen" here.
//go:generate go run github.com/sagagen/sagagen/cmd/sagagen

// BookTrip is ordinary Go. If it returns an error, what it booked is cancelled, last first.
//
//saga:workflow
func BookTrip(ctx saga.Context, trip Trip) (Itinerary, error) {
	flight, err := BookFlightStep(ctx, trip)
	if err != nil {
		return Itinerary{}, err
	}
	room, err := BookHotelStep(ctx, trip)
	if err != nil {
		return Itinerary{}, err
	}
	car, err := BookCarStep(ctx, trip)
	if err != nil {
		return Itinerary{}, err
	}
	return Itinerary{Flight: flight, Room: room, Car: car}, nil
}

// ErrSoldOut is a definite no: nothing was booked, and asking again will not help.
//
//saga:rejection
var ErrSoldOut = errors.New("sold out")

// BookFlight may be repeated when its outcome is in doubt, as the airline books once for each key.
//
//saga:step idempotent timeout=10s
func (p *Providers) BookFlight(ctx context.Context, trip Trip) (Flight, error) {
	return p.Airline.Book(ctx, saga.Key(ctx), trip)
}

//saga:compensate BookFlight
func (p *Providers) CancelFlight(ctx context.Context, f Flight) error {
	return p.Airline.Cancel(ctx, f.ID)
}

// BookHotel is not idempotent, so when its outcome is in doubt, FindRoom is asked.
//
//saga:step timeout=10s
func (p *Providers) BookHotel(ctx context.Context, trip Trip) (Room, error) {
	return p.Hotels.Book(ctx, saga.Key(ctx), trip)
}

//saga:probe BookHotel
func (p *Providers) FindRoom(ctx context.Context) (room Room, found bool, err error) {
	return p.Hotels.ByReference(ctx, saga.StepKey(ctx))
}

//saga:compensate BookHotel
func (p *Providers) CancelHotel(ctx context.Context, r Room) error {
	return p.Hotels.Cancel(ctx, r.ID)
}

//saga:step idempotent timeout=10s
func (p *Providers) BookCar(ctx context.Context, trip Trip) (Car, error) {
	return p.Cars.Book(ctx, saga.Key(ctx), trip)
}

//saga:compensate BookCar
func (p *Providers) CancelCar(ctx context.Context, c Car) error {
	return p.Cars.Cancel(ctx, c.ID)
}
