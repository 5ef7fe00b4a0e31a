package booking_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/sagagen/sagagen/examples/booking/booking"
	"github.com/sagagen/sagagen/examples/booking/fake"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/sagatest"
)

var toOslo = booking.Trip{Traveller: "Ada", To: "Oslo", Nights: 2}

func TestATripIsBookedWhollyOrNotAtAllUnderEveryFault(t *testing.T) {
	t.Parallel()
	exploreTrip(t)
}

func exploreTrip(t testing.TB) sagatest.Report {
	return sagatest.Explore(t, func(env *sagatest.Env) (*fake.Books, error) {
		books := new(fake.Books)
		if err := booking.RegisterSagas(env, books.Providers()); err != nil {
			return nil, err
		}
		_, err := booking.StartBookTrip(t.Context(), env, "trip", toOslo)
		return books, err
	}, holdsTheItinerary)
}

// holdsTheItinerary checks that the traveller holds what the run returned: after an error, nothing.
func holdsTheItinerary(books *fake.Books, run sagatest.Outcome) error {
	var it booking.Itinerary
	switch run.Status {
	case engine.NeedsReview:
		return nil // Explore lists these.
	case engine.Completed:
		if err := json.Unmarshal(run.Result, &it); err != nil {
			return err
		}
	}
	return books.Check(toOslo, it)
}

func TestABusinessTripIsBookedWhollyOrNotAtAllUnderEveryFault(t *testing.T) {
	t.Parallel()
	sagatest.Explore(t, func(env *sagatest.Env) (*fake.Books, error) {
		books := new(fake.Books)
		if err := booking.RegisterSagas(env, books.Providers()); err != nil {
			return nil, err
		}
		_, err := booking.StartBookBusinessTrip(t.Context(), env, "trip", toOslo)
		return books, errors.Join(err, booking.GetBookBusinessTrip(env, "trip").SendApproval(t.Context(), booking.Approval{By: "desk"}))
	}, holdsTheItinerary)
}

func BenchmarkExplore(b *testing.B) {
	schedules := 0
	for b.Loop() {
		schedules += exploreTrip(b).Schedules
	}
	b.ReportMetric(float64(schedules)/b.Elapsed().Seconds(), "schedules/s")
}
