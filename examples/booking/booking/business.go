package booking

import (
	"context"
	"errors"
	"time"

	"github.com/sagagen/sagagen/runtime/saga"
)

// BookBusinessTrip books the flight and the room at the same time, waits up to
// a day for a manager, and then charges the company.
//
//saga:workflow deadline=48h
func BookBusinessTrip(ctx saga.Context, trip Trip) (Itinerary, error) {
	hotel := saga.Go(ctx, func(ctx saga.Context) (Room, error) {
		return BookHotelStep(ctx, trip)
	})
	flight, err := BookFlightStep(ctx, trip)
	if err != nil {
		return Itinerary{}, err // The branch is waited for, and its room cancelled.
	}
	room, err := hotel.Get(ctx)
	if err != nil {
		return Itinerary{}, err
	}

	// While it waits, the run is rows in the database and holds no memory.
	approval, err := AwaitApproval(ctx, 24*time.Hour)
	if err != nil {
		return Itinerary{}, err
	}
	if approval.Declined {
		return Itinerary{}, ErrDeclined
	}

	receipt, err := ChargeAccountStep(ctx, trip, flight.Cents+room.Cents)
	if err != nil {
		return Itinerary{}, err
	}
	return Itinerary{Flight: flight, Room: room, Receipt: receipt}, nil
}

// Approval is a manager's answer.
//
//saga:signal BookBusinessTrip
type Approval struct {
	By       string
	Declined bool
}

// ErrDeclined ends a trip that the manager refused.
var ErrDeclined = errors.New("the manager declined the trip")

// ChargeAccount cannot be undone, repeated or looked up. If its reply is lost,
// the run stops for review until a person says whether the money moved.
//
//saga:step pivot timeout=10s
func (p *Providers) ChargeAccount(ctx context.Context, trip Trip, cents int64) (Receipt, error) {
	return p.Account.Charge(ctx, trip, cents)
}
