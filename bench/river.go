package main

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/sagagen/sagagen/internal/trip"
)

// A link is one job of a chain: a step of the trip, or a compensation.
type link struct {
	Run     string
	Step    string
	Booking trip.Booking
}

func (link) Kind() string { return "link" }

var nextLink = map[string]string{"flight": "hotel", "hotel": "car", "cancelHotel": "cancelFlight"}

// riverSystem runs the trip as a chain: each job completes in the transaction
// that inserts the next. Callers are told in memory, which costs River nothing.
type riverSystem struct {
	river.WorkerDefaults[link]
	client *river.Client[pgx.Tx]
	pool   *pgxpool.Pool
	ends   sync.Map // The last link of each run, on a channel.
}

func openRiver(ctx context.Context, pool *pgxpool.Pool, t tuning) (system, error) {
	driver := riverpgxv5.New(pool)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	s, workers, poll := &riverSystem{pool: pool}, river.NewWorkers(), cmp.Or(t.Poll, 20*time.Millisecond)
	river.AddWorker(workers, s)
	s.client, err = river.NewClient(driver, &river.Config{Workers: workers, Logger: quiet, FetchCooldown: poll, FetchPollInterval: poll,
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 1000}}})
	return s, err
}

// Work implements [river.Worker].
func (s *riverSystem) Work(ctx context.Context, job *river.Job[link]) error {
	next := job.Args
	if next.Step = nextLink[job.Args.Step]; job.Args.Step == "car" && next.Booking.Fail {
		next.Step = "cancelHotel"
	}
	err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) (err error) {
		if next.Step == "" {
			err = river.RecordOutput(ctx, next.Booking)
		} else {
			_, err = s.client.InsertTx(ctx, tx, next, nil)
		}
		if err == nil {
			_, err = river.JobCompleteTx[*riverpgxv5.Driver](ctx, tx, job)
		}
		return err
	})
	if err == nil && next.Step == "" {
		s.end(next.Run) <- job.Args
	}
	return err
}

func (s *riverSystem) end(id string) chan link {
	end, _ := s.ends.LoadOrStore(id, make(chan link, 1))
	return end.(chan link)
}

func (s *riverSystem) work(ctx context.Context) error { return s.client.Start(ctx) }

func (s *riverSystem) start(ctx context.Context, flow workflow, id string, in trip.Booking, tx pgx.Tx) (handle, error) {
	if flow != tripFlow || tx != nil {
		return handle{}, errors.New("the River chain runs only the plain trip")
	}
	if _, err := s.client.Insert(ctx, link{id, "flight", in}, nil); err != nil {
		return handle{}, err
	}
	return s.get(ctx, flow, id)
}

func (s *riverSystem) get(_ context.Context, _ workflow, id string) (handle, error) {
	return handle{result: func(ctx context.Context) (trip.Booking, error) {
		defer s.ends.Delete(id)
		select {
		case last := <-s.end(id):
			if last.Step == "cancelFlight" {
				return trip.Booking{}, trip.ErrNoCar
			}
			return last.Booking, nil
		case <-ctx.Done():
			return trip.Booking{}, ctx.Err()
		}
	}}, nil
}

func (*riverSystem) queries() queries {
	return queries{busy: "SELECT EXISTS (SELECT FROM river_job WHERE state IN ('available', 'running', 'retryable', 'scheduled'))"}
}

func (s *riverSystem) close() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	_ = s.client.Stop(ctx) // The measurement is over either way.
}
