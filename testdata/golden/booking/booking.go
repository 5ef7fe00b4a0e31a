// Package booking has every directive, in its most ordinary form.
package booking

import (
	"context"
	"errors"
	"time"

	"github.com/sagagen/sagagen/runtime/saga"
)

type (
	Trip      struct{ City string }
	Flight    struct{ ID string }
	Room      struct{ ID string }
	Itinerary struct {
		Flight Flight
		Room   Room
	}
)

type Providers struct{}

//saga:rejection
var ErrSoldOut = errors.New("sold out")

//saga:error
type Overbooked struct{ By int }

func (*Overbooked) Error() string { return "overbooked" }

//saga:step idempotent timeout=10s
func (p *Providers) BookFlight(ctx context.Context, trip Trip) (Flight, error) {
	return Flight{}, ErrSoldOut
}

//saga:compensate BookFlight
func (p *Providers) CancelFlight(ctx context.Context, f Flight) error { return nil }

//saga:step
func (p *Providers) BookHotel(ctx context.Context, trip Trip) (Room, error) { return Room{}, nil }

//saga:probe BookHotel
func (p *Providers) FindRoom(ctx context.Context) (room Room, found bool, err error) { return }

//saga:compensate BookHotel
func (p *Providers) CancelHotel(ctx context.Context, r Room) error { return nil }

//saga:signal BookTrip
type Approval struct{ By string }

//saga:state BookTrip
type Progress struct{ Booked int }

//saga:workflow version=2 deadline=48h
func BookTrip(ctx saga.Context, trip Trip) (Itinerary, error) {
	flight, err := BookFlightStep(ctx, trip)
	if err != nil {
		return Itinerary{}, err
	}
	SetProgress(ctx, Progress{1})
	room, err := BookHotelStep(ctx, trip)
	if err != nil {
		return Itinerary{}, err
	}
	if saga.Since(ctx, 2) {
		if _, err := AwaitApproval(ctx, 24*time.Hour); err != nil {
			return Itinerary{}, err
		}
	}
	return Itinerary{flight, room}, nil
}
