package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/store"
)

// term is the time for which one renewal makes this worker sure of its leases.
// It is measured on the monotonic clock from when the renewal was sent, so it
// ends before any other worker can find the row expired.
type term struct {
	id    int64
	until time.Time
	next  chan struct{} // Closed when another term follows.

	// ctx ends when a term runs out with no other to follow it. Attempts run under it.
	ctx   context.Context
	lapse *time.Timer
	end   context.CancelFunc
}

func (t *term) valid() bool { return time.Now().Before(t.until) && t.ctx.Err() == nil }

func (w *Worker) beginTerm(id int64, sent time.Time) {
	old := w.term.Load()
	t := &term{id: id, until: sent.Add(w.Lease), next: make(chan struct{})}
	if old != nil && old.lapse.Stop() && old.id == id {
		t.ctx, t.end = old.ctx, old.end
	} else {
		t.ctx, t.end = context.WithCancel(w.ctx)
	}
	t.lapse = time.AfterFunc(time.Until(t.until), t.end)
	w.term.Store(t)
	if old != nil {
		if old.ctx != t.ctx {
			old.end()
		}
		close(old.next)
	}
}

// hold waits until the leases given to a worker id are sure to be good, and
// returns the context for attempts. It reports false if they are lost.
func (w *Worker) hold(id int64) (context.Context, bool) {
	for {
		t := w.term.Load()
		if t.id != id {
			return nil, false
		}
		if t.valid() {
			return t.ctx, true
		}
		select {
		case <-t.next:
		case <-w.ctx.Done():
			return nil, false
		}
	}
}

// join registers the worker under a new id.
func (w *Worker) join(ctx context.Context) error {
	id, sent := random(), time.Now()
	if err := w.store.AddWorker(ctx, store.Worker{ID: id, Name: w.Name, Offers: w.offers}, w.Lease); err != nil {
		return err
	}
	w.beginTerm(id, sent)
	return nil
}

// renewOften keeps the worker's row alive. A row that is late but still there
// means that nobody took a run over, so after an outage the worker keeps them all.
// It returns an error only if the worker can never go on.
func (w *Worker) renewOften() error {
	failing := false
	for pause := time.Duration(0); ; {
		select {
		case <-w.ctx.Done():
			return nil
		case <-time.After(pause):
		}
		err := w.renew()
		if errors.Is(err, store.ErrResharded) {
			return err
		}
		if pause = w.Lease / 4; err != nil && w.ctx.Err() == nil {
			if !failing {
				w.env.Logger.Warn("the worker cannot renew its lease", "error", err)
			}
			pause = w.Lease / 50
			w.sweep.outage(w.Lease)
		}
		failing = err != nil
	}
}

func (w *Worker) renew() error {
	ctx, cancel := context.WithTimeout(w.ctx, w.Lease/3)
	defer cancel()
	id, sent := w.term.Load().id, time.Now()
	workers, err := w.store.RenewWorker(ctx, id, w.Lease)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(workers, func(other store.Worker) bool { return other.ID == id }) {
		w.env.Logger.Warn("the worker lost its lease, and its runs pass to others")
		defer w.sweep.suspect()
		return w.join(ctx)
	}
	w.beginTerm(id, sent)
	w.sweep.saw(workers, id)
	return nil
}

// leave removes the worker's row, and frees any run that it still has.
func (w *Worker) leave() {
	t := w.term.Load()
	t.lapse.Stop()
	ctx, cancel := context.WithTimeout(context.Background(), min(w.Lease, 2*time.Second))
	defer cancel()
	// If this fails, the lease runs out and another worker does the same.
	if w.store.RemoveWorker(ctx, t.id) == nil {
		for shard := range w.store.Shards {
			_ = w.release(ctx, shard, t.id, nil)
		}
	}
}
