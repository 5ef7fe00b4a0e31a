package fake

import (
	"context"
	"fmt"

	"github.com/sagagen/sagagen/examples/booking/booking"
)

// Verb is what a request asks for.
type Verb string

// The verbs.
const (
	Book   Verb = "book"
	Find   Verb = "find"
	Cancel Verb = "cancel"
)

// Request is a message to a provider.
type Request struct {
	Provider  Name
	Verb      Verb
	Reference string // For Book and Find.
	ID        string // For Cancel.
	Trip      booking.Trip
	Cents     int64
}

// Reply is a provider's answer.
type Reply struct {
	Sale    booking.Sale
	SoldOut bool
	Refusal string
}

// Line carries a request to the providers and brings back their reply. [Books.Call]
// is one, and a function that wraps it can lose, delay or repeat a message.
type Line func(context.Context, Request) (Reply, error)

// Providers returns providers that are reached over a line.
func Providers(line Line) *booking.Providers {
	return &booking.Providers{
		Airline: client[booking.Flight]{Airline, line},
		Hotels:  client[booking.Room]{Hotels, line},
		Cars:    client[booking.Car]{Cars, line},
		Account: client[booking.Receipt]{Account, line},
	}
}

type client[T booking.Flight | booking.Room | booking.Car | booking.Receipt] struct {
	name Name
	line Line
}

func (c client[T]) Book(ctx context.Context, reference string, trip booking.Trip) (T, error) {
	return c.ask(ctx, Request{Verb: Book, Reference: reference, Trip: trip})
}

func (c client[T]) Charge(ctx context.Context, trip booking.Trip, cents int64) (T, error) {
	return c.ask(ctx, Request{Verb: Book, Trip: trip, Cents: cents})
}

func (c client[T]) ByReference(ctx context.Context, reference string) (T, bool, error) {
	sale, err := c.ask(ctx, Request{Verb: Find, Reference: reference})
	return sale, booking.Sale(sale).ID != "", err
}

func (c client[T]) Cancel(ctx context.Context, id string) error {
	_, err := c.ask(ctx, Request{Verb: Cancel, ID: id})
	return err
}

func (c client[T]) ask(ctx context.Context, r Request) (T, error) {
	r.Provider = c.name
	reply, err := c.line(ctx, r)
	switch {
	case err != nil:
		return T{}, fmt.Errorf("%s: %w", c.name, err)
	case reply.SoldOut:
		return T{}, fmt.Errorf("%s in %s: %w", c.name, r.Trip.To, booking.ErrSoldOut)
	case reply.Refusal != "":
		return T{}, fmt.Errorf("%s: %s", c.name, reply.Refusal)
	}
	return T(reply.Sale), nil
}
