package store

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// Worker is a worker's row.
type Worker struct {
	ID               int64
	Name             string
	Offers           []journal.Offer
	Started, Expires history.Time
}

// writeWorker has a connection of its own, so that no load keeps a worker from renewing its lease.
func (s *Store) writeWorker(ctx context.Context, calls ...call) error {
	return explain(s.send(ctx, s.leases, s.home.schema, "0", calls...))
}

// AddWorker registers a worker, alive for one lease.
func (s *Store) AddWorker(ctx context.Context, w Worker, lease time.Duration) error {
	offers, _ := json.Marshal(w.Offers) // Strings and numbers always encode.
	return s.writeWorker(ctx, query(nil, (*db.Queries).AddWorker, db.AddWorkerParams{ID: w.ID, Lease: interval(lease), Name: w.Name, Offers: string(offers)}))
}

// RenewWorker extends a worker's life by one lease and returns the workers. A worker that was removed is not among them.
func (s *Store) RenewWorker(ctx context.Context, id int64, lease time.Duration) (workers []Worker, err error) {
	err = s.writeWorker(ctx, query(nil, (*db.Queries).RenewWorker, db.RenewWorkerParams{ID: id, Lease: interval(lease)}), listWorkers(&workers))
	if code(err) == undefinedTable {
		if meta, bad := s.home.on(s.leases).ReadMeta(ctx); bad == nil && (meta.Target != 0 || int(meta.Shards) != s.Shards) {
			err = ErrResharded
		}
	}
	return workers, err
}

// ErrResharded says that the store places runs by a number of shards that the database no longer has.
var ErrResharded = errors.New("`sagagen migrate --shards` has changed the number of shards: open the engine again when it has finished")

// Workers returns the workers that have not been removed.
func (s *Store) Workers(ctx context.Context) (workers []Worker, err error) {
	err = s.read(ctx, s.home, listWorkers(&workers))
	return workers, err
}

func listWorkers(workers *[]Worker) call {
	return func(ctx context.Context, q *db.Queries) error {
		rows, err := q.Workers(ctx)
		*workers = column(rows, func(r db.SagagenSchemaWorker) Worker {
			w := Worker{ID: r.ID, Name: r.Name, Started: timeOf(r.StartedAt, 0), Expires: timeOf(r.ExpiresAt, 0)}
			if err == nil {
				err = json.Unmarshal(r.Offers, &w.Offers)
			}
			return w
		})
		return err
	}
}

// RemoveDeadWorkers removes those whose lease has run out, unless Postgres started less than grace ago.
func (s *Store) RemoveDeadWorkers(ctx context.Context, grace time.Duration) (removed []int64, err error) {
	err = s.send(ctx, s.reads, s.home.schema, "0", query(&removed, (*db.Queries).RemoveDeadWorkers, interval(grace)))
	return removed, err
}

// RemoveWorker removes a worker that has stopped.
func (s *Store) RemoveWorker(ctx context.Context, id int64) error {
	return s.writeWorker(ctx, query(nil, (*db.Queries).RemoveWorker, id))
}
