package sagatest_test

import (
	"testing"

	"github.com/sagagen/sagagen/examples/booking/booking"
	"github.com/sagagen/sagagen/examples/booking/fake"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/sagatest"
)

// One run, with one chosen fault.
func ExampleNew() {
	var t *testing.T // The test's.

	env, providers := sagatest.New(t), new(fake.Books).Providers()
	if err := booking.RegisterSagas(env, providers); err != nil {
		t.Fatal(err)
	}
	env.Inject(providers.BookHotel, sagatest.LostReply)

	run, err := booking.StartBookTrip(t.Context(), env, "trip", booking.Trip{To: "Oslo"})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := run.Result(t.Context()); err != nil {
		t.Fatal(err)
	}
	t.Log(env.Calls().Names()) // [BookFlight BookHotel FindRoom BookCar]
}

// Whatever goes wrong, a trip that was compensated leaves nothing booked.
func ExampleExplore() {
	var t *testing.T // The test's.

	trip := booking.Trip{Traveller: "Ada", To: "Oslo"}
	sagatest.Explore(t, func(env *sagatest.Env) (*fake.Books, error) {
		books := new(fake.Books)
		if err := booking.RegisterSagas(env, books.Providers()); err != nil {
			return nil, err
		}
		_, err := booking.StartBookTrip(t.Context(), env, "trip", trip)
		return books, err
	}, func(books *fake.Books, run sagatest.Outcome) error {
		if run.Status != engine.Compensated {
			return nil
		}
		return books.Check(trip, booking.Itinerary{})
	})
}
