package booking_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/sagagen/sagagen/examples/booking/booking"
	"github.com/sagagen/sagagen/examples/booking/fake"
	"github.com/sagagen/sagagen/runtime/sagatest"
)

func TestASoldOutHotelCancelsTheFlight(t *testing.T) {
	t.Parallel()
	env := sagatest.New(t)
	p := new(fake.Books).Providers()
	if err := booking.RegisterSagas(env, p); err != nil {
		t.Fatal(err)
	}
	env.Inject(p.BookFlight, sagatest.LostReply)
	sagatest.Fake(env, p.BookHotel, func(context.Context, booking.Trip) (booking.Room, error) {
		return booking.Room{}, booking.ErrSoldOut
	})

	run, err := booking.StartBookTrip(t.Context(), env, "trip-1", booking.Trip{To: "Oslo"})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := run.Result(t.Context()); !errors.Is(err, booking.ErrSoldOut) {
		t.Fatal(err)
	}
	if got := env.Calls().Names(); !slices.Equal(got, []string{"BookFlight", "BookFlight", "BookHotel", "CancelFlight"}) {
		t.Errorf("the calls were %v", got)
	}
}
