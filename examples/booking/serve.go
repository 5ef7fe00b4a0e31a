package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sagagen/sagagen/examples/booking/booking"
	"github.com/sagagen/sagagen/examples/booking/fake"
	"github.com/sagagen/sagagen/examples/internal/demo"
	"github.com/sagagen/sagagen/runtime/dashboard"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// agency is a travel agency on a bad day, for the dashboard to show.
type agency struct {
	eng     *engine.Engine
	books   fake.Books
	refused atomic.Bool // The hotels refuse one cancellation.
}

// The travellers to whom something happens.
var (
	chargeReplyLost = []string{"Margaret", "Donald"}
	hotelReplyLost  = "Alan"
	roomVanishes    = "Frances"
)

func serve(ctx context.Context, db demo.Database) error {
	eng, closeAll, err := openEngine(ctx, db)
	if err != nil {
		return err
	}
	defer closeAll()
	a := &agency{eng: eng}
	a.books.SellOut(fake.Cars, cityWithoutCars)
	if err := booking.RegisterSagas(eng, fake.Providers(a.unreliable)); err != nil {
		return err
	}
	local, err := dashboard.Listen(eng, dashboard.LocalConfig{Actor: "travel-desk"})
	if err != nil {
		return err
	}
	group, open := errgroup.WithContext(ctx)
	group.Go(func() error { return eng.Work(open) })
	group.Go(func() error { return local.Serve(open) })
	group.Go(func() error {
		if err := a.makeTrouble(open); err != nil {
			return err
		}
		fmt.Println("\nSome runs need you. To settle the charges in doubt, here are the account's own books:")
		for _, e := range a.books.Entries() {
			if e.Provider == fake.Account && slices.Contains(chargeReplyLost, e.Traveller) {
				fmt.Printf("   %-9s {\"ID\": %q, \"Cents\": %d}\n", e.Traveller, e.ID, e.Cents)
			}
		}
		fmt.Println("\nDashboard:", local.URL())
		fmt.Println("Press Ctrl-C to stop.")
		group.Go(func() error { return a.loseRoom(open) })
		return a.keepBooking(open)
	})
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (a *agency) unreliable(ctx context.Context, r fake.Request) (fake.Reply, error) {
	time.Sleep(40*time.Millisecond + rand.N(120*time.Millisecond))
	if r.Provider == fake.Hotels && r.Verb == fake.Cancel && a.refused.CompareAndSwap(false, true) {
		return fake.Reply{}, saga.Reject(errors.New("the booking is locked by the front desk"))
	}
	reply, err := a.books.Call(ctx, r)
	if r.Provider == fake.Account && slices.Contains(chargeReplyLost, r.Trip.Traveller) || r.Provider == fake.Hotels && r.Trip.Traveller == hotelReplyLost {
		return fake.Reply{}, errors.New("504 Gateway Timeout")
	}
	return reply, err
}

// makeTrouble leaves a run in each state that is worth a look.
func (a *agency) makeTrouble(ctx context.Context) error {
	for _, c := range []struct {
		traveller, to      string
		business, approved bool
	}{
		{traveller: "Barbara", to: cityWithoutCars}, // Hers is the first cancellation.
		{traveller: "Ada", to: "Oslo"},
		{traveller: "Grace", to: cityWithoutCars},
		{traveller: hotelReplyLost, to: "Turin"},
		{traveller: roomVanishes, to: "Kyoto"},
		{traveller: "Leslie", to: "Paxos", business: true, approved: true},
		{traveller: "Tony", to: "Oxford", business: true},
		{traveller: chargeReplyLost[1], to: "Stanford", business: true, approved: true},
		{traveller: chargeReplyLost[0], to: "Houston", business: true, approved: true},
	} {
		id, trip := "trip-"+strings.ToLower(c.traveller), booking.Trip{Traveller: c.traveller, From: "Lisbon", To: c.to, Nights: 3}
		var err error
		if c.business {
			err = a.businessTrip(ctx, id, trip, c.approved)
		} else {
			err = a.holiday(ctx, id, trip)
		}
		if err != nil && !errors.Is(err, saga.ErrNeedsReview) && !errors.Is(err, booking.ErrSoldOut) {
			return err
		}
	}
	return nil
}

// loseRoom has a hotel drop a booking behind its run's back, and reconciliation notice.
func (a *agency) loseRoom(ctx context.Context) error {
	for _, e := range a.books.Entries() {
		if e.Provider == fake.Hotels && e.Traveller == roomVanishes {
			if err := a.books.Providers().Hotels.Cancel(ctx, e.ID); err != nil {
				return err
			}
		}
	}
	_, err := a.eng.Reconcile(ctx, "BookTrip", "trip-"+strings.ToLower(roomVanishes))
	return err
}

func (a *agency) holiday(ctx context.Context, id string, trip booking.Trip) error {
	run, err := booking.StartBookTrip(ctx, a.eng, id, trip)
	if err == nil {
		_, err = run.Result(ctx)
	}
	return err
}

func (a *agency) businessTrip(ctx context.Context, id string, trip booking.Trip, approved bool) error {
	run, err := booking.StartBookBusinessTrip(ctx, a.eng, id, trip, engine.Labels(map[string]string{"company": "acme"}))
	if err != nil || !approved {
		return err
	}
	time.Sleep(400 * time.Millisecond) // The manager thinks it over.
	if err := run.SendApproval(ctx, booking.Approval{By: "Radia"}); err != nil {
		return err
	}
	_, err = run.Result(ctx)
	return err
}

// keepBooking starts ordinary trips until ctx ends.
func (a *agency) keepBooking(ctx context.Context) error {
	cities := []string{"Oslo", "Turin", "Kyoto", "Lima", "Accra", cityWithoutCars}
	for n := 1001; ; n++ {
		trip := booking.Trip{Traveller: fmt.Sprint("Guest ", n), From: "Lisbon", To: cities[rand.N(len(cities))], Nights: 1 + rand.N(6)}
		if _, err := booking.StartBookTrip(ctx, a.eng, fmt.Sprint("trip-", n), trip); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(rand.N(time.Second)):
		}
	}
}
