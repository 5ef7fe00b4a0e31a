package engine

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/store"
)

// startJobs starts the background jobs that are configured. They end with ctx, or at stop, which waits for them.
func (e *Engine) startJobs(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var jobs sync.WaitGroup
	if e.cfg.OnAlert != nil {
		e.startAlerts(ctx, &jobs)
	}
	if keep := e.cfg.Retention; keep > 0 {
		jobs.Go(func() { e.makePasses(ctx, "retention", min(keep/10, 10*time.Minute), e.deletePage) })
	}
	if cfg := e.cfg.Reconcile; cfg.Every > 0 {
		pace := &pacer{gap: time.Duration(float64(time.Second) / cfg.Rate)}
		registry := client.Of(e).Env().Registry
		for workflow := range registry.Workflows {
			if !registry.Probes(workflow) {
				continue
			}
			jobs.Go(func() {
				e.makePasses(ctx, "reconcile "+workflow, cfg.Every, func(ctx context.Context, at store.Cursor, reached func(store.Cursor)) error {
					return e.reconcilePage(ctx, workflow, pace, at, reached)
				})
			})
		}
	}
	return func() { cancel(); jobs.Wait() }
}

// passPage does the next part of a pass, and tells reached how far it comes.
type passPage func(ctx context.Context, at store.Cursor, reached func(store.Cursor)) error

// makePasses goes over all runs again and again, with a rest between passes. Of
// all workers one at a time makes a pass, and another goes on from where it stopped.
func (e *Engine) makePasses(ctx context.Context, name string, rest time.Duration, page passPage) {
	for {
		if err := e.makePass(ctx, name, rest, page); err != nil && ctx.Err() == nil {
			e.cfg.Logger.Warn("a background job was interrupted", "job", name, "error", err)
		}
		if !pauseFor(ctx, max(e.cfg.Poll, min(rest/10, e.cfg.Lease))) {
			return
		}
	}
}

func (e *Engine) makePass(ctx context.Context, name string, rest time.Duration, page passPage) error {
	token := rand.Int64()
	start, ok, err := e.store.ClaimPass(ctx, name, token, e.cfg.Lease, rest)
	if !ok {
		return err
	}
	var at atomic.Pointer[store.Cursor]
	at.Store(&start)
	held, release := e.keepLease(ctx, func(ctx context.Context) (bool, error) {
		return e.store.SavePass(ctx, name, token, e.cfg.Lease, *at.Load())
	})
	for err == nil && at.Load().Shard < e.store.Shards {
		err = page(held, *at.Load(), func(c store.Cursor) { at.Store(&c) })
	}
	release()
	ctx, cancel := e.lastWrite(ctx)
	defer cancel()
	if _, unsaved := e.store.SavePass(ctx, name, token, 0, *at.Load()); err == nil {
		err = unsaved
	}
	return err
}

// keepLease renews a lease until release is called. The context that it returns
// ends before the lease can lapse.
func (e *Engine) keepLease(ctx context.Context, renew func(context.Context) (bool, error)) (held context.Context, release func()) {
	held, lose := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		defer lose()
		for ok := true; ok && pauseFor(held, e.cfg.Lease/4); {
			ctx, cancel := e.lastWrite(held)
			ok, _ = renew(ctx) // A failure loses the lease, and the work is done again.
			cancel()
		}
	})
	return held, func() { lose(); renewing.Wait() }
}

// lastWrite returns the context of a write that should land even while the worker stops.
func (e *Engine) lastWrite(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), e.cfg.Lease/2)
}

// pauseFor reports whether ctx is still alive after d.
func pauseFor(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
