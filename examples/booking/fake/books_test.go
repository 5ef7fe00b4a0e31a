package fake_test

import (
	"errors"
	"testing"

	"github.com/sagagen/sagagen/examples/booking/booking"
	"github.com/sagagen/sagagen/examples/booking/fake"
)

var trip = booking.Trip{Traveller: "Ada", From: "Lisbon", To: "Oslo", Nights: 2}

func TestALateRepeatReportsTheFirstOutcomeAndBooksNothing(t *testing.T) {
	t.Parallel()
	books := new(fake.Books)
	airline := books.Providers().Airline
	first, err := airline.Book(t.Context(), "key", trip)
	if err := errors.Join(err, airline.Cancel(t.Context(), first.ID), airline.Cancel(t.Context(), first.ID)); err != nil {
		t.Fatal(err)
	}
	books.SellOut(fake.Airline, trip.To)
	if again, err := airline.Book(t.Context(), "key", trip); again != first || err != nil {
		t.Errorf("the repeat gave %v, %v; want %v", again, err, first)
	}
	if _, err := airline.Book(t.Context(), "another key", trip); !errors.Is(err, booking.ErrSoldOut) {
		t.Errorf("a new request gave %v", err)
	}
	if err := books.Check(trip, booking.Itinerary{}); err != nil {
		t.Error(err)
	}
}

func TestCheckFindsALeftOverBookingAndAMissingOne(t *testing.T) {
	t.Parallel()
	books := new(fake.Books)
	hotels := books.Providers().Hotels
	room, err := hotels.Book(t.Context(), "key", trip)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := hotels.Book(t.Context(), "key", trip); err == nil {
		t.Error("the hotels took one reference twice")
	}
	if err := books.Check(trip, booking.Itinerary{Room: room}); err != nil {
		t.Error(err)
	}
	if books.Check(trip, booking.Itinerary{}) == nil {
		t.Error("a left-over room passed")
	}
	if err := hotels.Cancel(t.Context(), room.ID); err != nil {
		t.Fatal(err)
	}
	if books.Check(trip, booking.Itinerary{Room: room}) == nil {
		t.Error("a missing room passed")
	}
	if _, found, err := hotels.ByReference(t.Context(), "key"); found || err != nil {
		t.Errorf("looking up a cancelled room gave %v, %v", found, err)
	}
}
