package worker

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/bell"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/store"
)

// sweeper frees runs that are leased but that nobody executes: those of dead
// workers, and this worker's own when the reply to a claim was lost.
type sweeper struct {
	wake bell.Bell

	mu        sync.Mutex
	expiry    history.Time // The first at which another worker's lease runs out.
	graceEnds time.Time    // After an outage, others get as long as a lease to show that they live.
	suspected bool
}

func (s *sweeper) init() { s.wake, s.expiry = bell.New(), history.Never }

func (s *sweeper) saw(workers []store.Worker, self int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expiry = history.Never
	for _, w := range workers {
		if w.ID != self {
			s.expiry = min(s.expiry, w.Expires)
		}
	}
	s.wake.Ring()
}

func (s *sweeper) outage(grace time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.graceEnds = time.Now().Add(grace)
}

// suspect asks for a sweep soon.
func (s *sweeper) suspect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.suspected = true
	s.wake.Ring()
}

func (w *Worker) sweepOften() {
	s := &w.sweep
	pause := w.Lease / 50
	for next := time.Now(); ; {
		s.mu.Lock()
		reapIn := max(s.expiry.Sub(w.store.Now()), time.Until(s.graceEnds))
		suspected := s.suspected
		s.suspected = false
		s.mu.Unlock()

		if reapIn <= 0 {
			removed, err := w.store.RemoveDeadWorkers(w.ctx, w.Lease)
			if len(removed) > 0 && err == nil {
				w.env.Logger.Info("taking over from dead workers", "workers", len(removed))
			}
			suspected, reapIn = suspected || len(removed) > 0 || err != nil, w.Lease/10
		}
		if began := time.Now(); suspected || !began.Before(next) {
			// With an old snapshot open, a sweep walks over dead rows. It gets a fiftieth of the time.
			if err := w.sweepOnce(); err != nil {
				next = time.Now().Add(w.Lease / 10)
			} else {
				next = time.Now().Add(max(w.Lease, 50*time.Since(began)))
			}
		}
		select {
		case <-w.ctx.Done():
			return
		case <-s.wake:
		case <-time.After(max(pause, min(reapIn, time.Until(next)))):
		}
	}
}

// sweepOnce also pokes the sessions whose runs are no longer leased to this
// worker. With no notification, that is how a running attempt hears of a terminate.
func (w *Worker) sweepOnce() error {
	w.mu.Lock()
	unleased := maps.Clone(w.sessions)
	w.mu.Unlock()
	err := w.freeUnexecuted(func(h store.Held) bool {
		delete(unleased, h.UID)
		return w.executing(h)
	})
	if err == nil {
		for run := range unleased {
			w.Mail(run)
		}
	}
	return err
}

// freeUnexecuted frees the runs of dead workers, and those of its own that it is not to keep.
func (w *Worker) freeUnexecuted(keep func(store.Held) bool) error {
	var errs []error
	holders := make([][]int64, w.store.Shards)
	for shard := range holders {
		if w.store.Down(shard) {
			errs = append(errs, errDown) // So that it is swept soon after its return.
		}
	}
	for _, shard := range w.store.ShardsWithLeases(w.ctx) {
		var err error
		holders[shard], err = w.store.Holders(w.ctx, shard)
		errs = append(errs, err)
	}
	if !slices.ContainsFunc(holders, func(ids []int64) bool { return len(ids) > 0 }) {
		return errors.Join(errs...)
	}
	// A worker has its row before it holds a run, so this list comes second.
	alive, err := w.store.Workers(w.ctx)
	if err != nil {
		return err
	}
	for shard, ids := range holders {
		for _, id := range ids {
			if id == w.term.Load().id {
				errs = append(errs, w.release(w.ctx, shard, id, keep))
			} else if !slices.ContainsFunc(alive, func(other store.Worker) bool { return other.ID == id }) {
				errs = append(errs, w.release(w.ctx, shard, id, nil))
			}
		}
	}
	return errors.Join(errs...)
}

func (w *Worker) executing(h store.Held) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, claiming := w.claiming[h.Token]
	s := w.sessions[h.UID]
	return claiming || s != nil && s.token == h.Token
}

var (
	errBusy = errors.New("some runs are busy")
	errDown = errors.New("a shard is down")
)

// release frees a worker's runs, except those to keep.
func (w *Worker) release(ctx context.Context, shard int, id int64, keep func(store.Held) bool) error {
	held, err := w.store.Leases(ctx, shard, id)
	if err != nil {
		return err
	}
	if keep != nil {
		held = slices.DeleteFunc(held, keep)
	}
	n, err := w.store.Release(ctx, shard, held, w.store.Now(), 0)
	if err == nil && n < len(held) && keep == nil {
		return errBusy
	}
	return err
}
