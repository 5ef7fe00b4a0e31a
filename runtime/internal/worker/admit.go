package worker

import (
	"context"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
)

// Tickets implements [store.Listener].
func (w *Worker) Tickets() { w.tickets.Ring() }

// admitOften lets queued runs begin. Any worker does so for all queues. It makes no query until a ticket is seen.
func (w *Worker) admitOften(ctx context.Context) {
	var again <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.tickets:
		case <-again:
		}
		again = nil
		mail, err := w.env.Format.Encode([]history.Event{{Kind: history.Admitted}})
		next := history.Never
		if err == nil {
			next, err = w.store.Admit(ctx, mail)
		}
		if err != nil && ctx.Err() == nil {
			w.env.Logger.Warn("cannot admit queued runs", "error", err) // The next poll tries again.
		} else if next != history.Never {
			again = time.After(next.Sub(w.store.Now()))
		}
	}
}
