package booking_test

import (
	"errors"
	"testing"

	"github.com/sagagen/sagagen/examples/booking/booking"
	"github.com/sagagen/sagagen/examples/booking/fake"
	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/engine"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestABusinessTripStandsOnlyIfAllOfItIsBookedAndApproved(t *testing.T) {
	t.Parallel()
	eng, err := engine.Open(t.Context(), pgtest.Pool(t), engine.Config{Schema: pgtest.Schema(t)})
	if err != nil {
		t.Fatal(err)
	}
	defer eng.Close()
	books := new(fake.Books)
	books.SellOut(fake.Airline, "Atlantis")
	if err := booking.RegisterSagas(eng, books.Providers()); err != nil {
		t.Fatal(err)
	}
	go func() { _ = eng.Work(t.Context()) }()

	for _, c := range []struct {
		traveller, to string
		declined      bool
		want          error
	}{{"Ada", "Oslo", false, nil}, {"Grace", "Oslo", true, booking.ErrDeclined}, {"Alan", "Atlantis", false, booking.ErrSoldOut}} {
		trip := booking.Trip{Traveller: c.traveller, To: c.to, Nights: 1}
		run, err := booking.StartBookBusinessTrip(t.Context(), eng, c.traveller, trip)
		if err != nil {
			t.Fatal(err)
		}
		if err := run.SendApproval(t.Context(), booking.Approval{By: "desk", Declined: c.declined}); err != nil && !errors.Is(err, engine.ErrTooLate) {
			t.Fatal(err)
		}
		it, err := run.Result(t.Context())
		if !errors.Is(err, c.want) || err == nil && it.Receipt.Cents != 43400 {
			t.Errorf("%s's trip gave %+v, %v; want the error %v", c.traveller, it, err, c.want)
		}
		if err := books.Check(trip, it); err != nil {
			t.Error(err)
		}
	}
}
