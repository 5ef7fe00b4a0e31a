// Package fake is an airline, a hotel chain, a car rental and a travel account
// that keep their own books in memory, so that a test can hold a run's outcome
// against what really happened:
//
//	books := new(fake.Books)
//	booking.RegisterSagas(c, books.Providers())
//	…
//	itinerary, _ := run.Result(ctx)
//	err := books.Check(trip, itinerary)
package fake

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/sagagen/sagagen/examples/booking/booking"
)

// Name is a provider's name.
type Name string

// The providers. The airline and the car rental answer a repeated reference as
// they did the first time, even after a cancellation. The hotels refuse it. The
// account takes no references, and charges as often as it is asked.
const (
	Airline Name = "airline"
	Hotels  Name = "hotels"
	Cars    Name = "cars"
	Account Name = "account"
)

// Entry is a line of the books.
type Entry struct {
	booking.Sale
	Provider  Name
	Traveller string
	Reference string
	Requests  int // How often the provider was asked to make it.
	SoldOut   bool
	Cancelled bool
}

// Stands reports whether the traveller holds the booking.
func (e Entry) Stands() bool { return !e.SoldOut && !e.Cancelled }

// Books are the records of all the providers. The zero value is empty, and safe for concurrent use.
type Books struct {
	mu      sync.Mutex
	entries []Entry
	soldOut []stock
}

type stock struct {
	provider Name
	city     string
}

// SellOut makes a provider refuse new trips to a city with [booking.ErrSoldOut].
func (b *Books) SellOut(provider Name, city string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.soldOut = append(b.soldOut, stock{provider, city})
}

// Providers returns providers that write to the books directly.
func (b *Books) Providers() *booking.Providers { return Providers(b.Call) }

// Entries returns the books, oldest line first.
func (b *Books) Entries() []Entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.entries)
}

// Check returns an error unless the trip's traveller holds exactly what the
// itinerary lists. A run that failed has the zero itinerary, and must hold nothing.
func (b *Books) Check(trip booking.Trip, it booking.Itinerary) error {
	var held []string
	for _, e := range b.Entries() {
		if e.Traveller == trip.Traveller && e.Stands() {
			held = append(held, e.ID)
		}
	}
	listed := slices.DeleteFunc([]string{it.Flight.ID, it.Room.ID, it.Car.ID, it.Receipt.ID}, func(id string) bool { return id == "" })
	slices.Sort(held)
	slices.Sort(listed)
	if !slices.Equal(held, listed) {
		return fmt.Errorf("%s holds %v, but the itinerary lists %v", trip.Traveller, held, listed)
	}
	return nil
}

// Call serves one request. It does not look at ctx, since a request that has
// been sent lands whether or not its sender is still waiting.
func (b *Books) Call(_ context.Context, r Request) (Reply, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.IndexFunc(b.entries, func(e Entry) bool {
		if r.Verb == Cancel {
			return e.Provider == r.Provider && e.ID == r.ID && !e.SoldOut
		}
		return e.Provider == r.Provider && e.Reference == r.Reference && r.Reference != ""
	})
	switch {
	case r.Verb == Find:
		if i < 0 || !b.entries[i].Stands() {
			return Reply{}, nil
		}
		return Reply{Sale: b.entries[i].Sale}, nil
	case r.Verb == Cancel:
		if i < 0 {
			return Reply{Refusal: fmt.Sprintf("no booking %q", r.ID)}, nil
		}
		b.entries[i].Cancelled = true
		return Reply{}, nil
	case i < 0:
		i = len(b.entries)
		b.entries = append(b.entries, b.sell(r))
	}
	e := &b.entries[i]
	e.Requests++
	if e.Provider == Hotels && e.Requests > 1 && !e.SoldOut {
		return Reply{Refusal: "that reference has been used"}, nil
	}
	return Reply{Sale: e.Sale, SoldOut: e.SoldOut}, nil
}

func (b *Books) sell(r Request) Entry {
	e := Entry{Provider: r.Provider, Traveller: r.Trip.Traveller, Reference: r.Reference}
	if e.SoldOut = slices.Contains(b.soldOut, stock{r.Provider, r.Trip.To}); e.SoldOut {
		return e
	}
	number, nights := strconv.Itoa(101+len(b.entries)), int64(r.Trip.Nights)
	switch r.Provider {
	case Airline:
		e.Sale = booking.Sale{ID: "FL-" + number, Cents: 28900}
	case Hotels:
		e.Sale = booking.Sale{ID: "RM-" + number, Cents: 14500 * nights}
	case Cars:
		e.Sale = booking.Sale{ID: "CR-" + number, Cents: 4200 * nights}
	case Account:
		e.Sale = booking.Sale{ID: "RC-" + number, Cents: r.Cents}
	}
	return e
}
