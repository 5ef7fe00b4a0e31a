package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/sagagen/sagagen/examples/booking/booking"
	"github.com/sagagen/sagagen/examples/booking/fake"
	"github.com/sagagen/sagagen/examples/internal/demo"
	"github.com/sagagen/sagagen/runtime/engine"
)

type story struct {
	title     string
	trip      booking.Trip
	want      engine.Status
	loseReply fake.Name // This provider books, and its reply never arrives.
	killAt    fake.Name // This provider books, and the worker dies before the reply.
}

const cityWithoutCars = "Bergen"

var stories = []story{
	{title: "Everything is available", want: engine.Completed,
		trip: booking.Trip{Traveller: "Ada", From: "Lisbon", To: "Oslo", Nights: 3}},
	{title: "There is no car, so the rest is undone in reverse", want: engine.Compensated,
		trip: booking.Trip{Traveller: "Grace", From: "Lisbon", To: cityWithoutCars, Nights: 2}},
	{title: "The hotel's reply is lost, and the probe finds the room", want: engine.Completed, loseReply: fake.Hotels,
		trip: booking.Trip{Traveller: "Alan", From: "London", To: "Turin", Nights: 4}},
	{title: "The worker is killed mid-step, and another finishes the run", want: engine.Completed, killAt: fake.Cars,
		trip: booking.Trip{Traveller: "Edsger", From: "Amsterdam", To: "Austin", Nights: 5}},
}

// stage is this process's part. It starts runs and plays the providers, and executes nothing.
type stage struct {
	db        demo.Database
	eng       *engine.Engine
	books     fake.Books
	providers string
	worker    *worker
	held      chan struct{} // Closed when the request that dooms the worker has landed.
	hold      sync.Once
}

// tell plays every story, and then holds the outcomes against the providers' books.
func tell(ctx context.Context, db demo.Database) error {
	eng, closeAll, err := openEngine(ctx, db)
	if err != nil {
		return err
	}
	defer closeAll()
	s := &stage{db: db, eng: eng, held: make(chan struct{})}
	s.books.SellOut(fake.Cars, cityWithoutCars)
	server := httptest.NewServer(fake.Line(s.unreliable))
	defer server.Close()
	s.providers = server.URL
	if s.worker, err = startWorker(db, s.providers); err != nil {
		return err
	}
	defer func() { s.worker.stop() }()

	itineraries := make([]booking.Itinerary, len(stories))
	for i, story := range stories {
		fmt.Printf("\n%d. %s\n", i+1, story.title)
		if itineraries[i], err = s.play(ctx, story); err != nil {
			return fmt.Errorf("%s's trip: %w", story.trip.Traveller, err)
		}
	}
	return s.audit(itineraries)
}

// unreliable is the providers, with each story's mishap.
func (s *stage) unreliable(ctx context.Context, r fake.Request) (fake.Reply, error) {
	reply, err := s.books.Call(ctx, r)
	for _, story := range stories {
		switch {
		case r.Trip != story.trip:
		case r.Provider == story.loseReply:
			err = errors.New("lost")
		case r.Provider == story.killAt:
			s.hold.Do(func() {
				close(s.held)
				<-ctx.Done()
			})
		}
	}
	return reply, err
}

func (s *stage) play(ctx context.Context, story story) (none booking.Itinerary, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	run, err := booking.StartBookTrip(ctx, s.eng, "trip-"+strings.ToLower(story.trip.Traveller), story.trip)
	if err != nil {
		return none, err
	}
	var notes []demo.Moment
	if story.killAt != "" {
		if notes, err = s.replaceWorker(ctx); err != nil {
			return none, err
		}
	}
	itinerary, err := run.Result(ctx)
	if err != nil && !errors.Is(err, booking.ErrSoldOut) {
		return none, err
	}
	described, err := run.Describe(ctx)
	if err != nil {
		return none, err
	}
	end := demo.Moment{At: described.EndedAt, Mark: "=", What: string(described.Status), Text: described.Error}
	for _, m := range append(demo.Timeline(described, notes...), end) {
		fmt.Printf("   %6.3fs  %v\n", m.At.Sub(described.StartedAt).Seconds(), m)
	}
	if described.Status != story.want {
		return none, fmt.Errorf("the run is %s, not %s", described.Status, story.want)
	}
	return itinerary, nil
}

func (s *stage) replaceWorker(ctx context.Context) ([]demo.Moment, error) {
	select {
	case <-s.held:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	dead := s.worker
	if err := dead.kill(); err != nil {
		return nil, err
	}
	killed := demo.Moment{At: time.Now(), Mark: "!", What: "kill -9", Text: fmt.Sprintf("worker %d dies waiting for the reply", dead.process.Pid)}
	next, err := startWorker(s.db, s.providers)
	if err != nil {
		return nil, err
	}
	s.worker = next
	return []demo.Moment{killed, {At: time.Now(), Mark: "!", What: "new worker", Text: fmt.Sprintf("worker %d waits for the lease to end", next.process.Pid)}}, nil
}

func (s *stage) audit(itineraries []booking.Itinerary) (err error) {
	fmt.Println("\nThe providers' own books")
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	entries := s.books.Entries()
	for i, story := range stories {
		fmt.Fprint(table, "   ", story.trip.Traveller)
		for _, e := range entries {
			if e.Traveller == story.trip.Traveller {
				fmt.Fprint(table, "\t", e.Provider, ": ", standing(e))
			}
		}
		fmt.Fprintln(table)
		err = errors.Join(err, s.books.Check(story.trip, itineraries[i]))
	}
	if err := errors.Join(err, table.Flush()); err != nil {
		return err
	}
	fmt.Println("\nThe books agree with every run: nothing was lost, booked twice or left behind.")
	return nil
}

func standing(e fake.Entry) string {
	switch {
	case e.SoldOut:
		return "sold out"
	case e.Cancelled:
		return e.ID + " cancelled"
	case e.Requests > 1:
		return fmt.Sprintf("%s (asked %d times, booked once)", e.ID, e.Requests)
	}
	return e.ID
}
