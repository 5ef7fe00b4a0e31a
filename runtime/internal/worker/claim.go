package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/bell"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store"
)

const (
	// A claim grows from firstClaim to maxClaim runs, while they load as less than claimBytes.
	firstClaim = 32
	maxClaim   = 512
	claimBytes = 16 << 20

	// lookBack is how late a run may be committed after it became due, and still be claimed before the next poll.
	lookBack = 250 * time.Millisecond
	// maxBusyPause bounds the pause between claims while a due run is locked by a user's transaction.
	maxBusyPause = 25 * time.Millisecond
)

// cursor is the worker's place among one shard's due runs.
type cursor struct {
	shard   int
	wake    bell.Bell
	backlog atomic.Bool // More is due than the last claim could take.
	starved atomic.Bool // The claimer waits for room.
	pollNow atomic.Bool
	active  atomic.Bool // It has claimed runs since the last survey, or has many dead rows, so it polls for itself.

	mu  sync.Mutex
	due history.Time // When to claim next.

	since     history.Time // Claims start here, past the dead rows of earlier ones.
	fullAfter time.Time    // When a poll may next start from the beginning.
	busyPause time.Duration
	most      int // For the next claim.
}

// Due implements [store.Listener].
func (w *Worker) Due(shard int, at history.Time) { w.cursors[shard].expect(at) }

func (c *cursor) expect(at history.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if at < c.due {
		c.due = at
		c.wake.Ring()
	}
}

// take reports whether it is time to claim, or else how long until it is.
func (c *cursor) take(now history.Time) (wait time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if wait = c.due.Sub(now); wait <= 0 {
		c.due = history.Never
	}
	return wait
}

func (w *Worker) claimOften(ctx context.Context, c *cursor) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		if c.pollNow.Swap(false) {
			w.poll(ctx, c)
		}
		wait := c.take(w.store.Now())
		if wait <= 0 {
			if wait = w.claim(c); wait == 0 {
				continue
			}
		}
		timer.Reset(min(wait, w.store.Poll))
		select {
		case <-ctx.Done():
		case <-c.wake:
		case <-timer.C:
		}
	}
}

// pollOften has those cursors poll whose shards may have work.
func (w *Worker) pollOften(ctx context.Context) {
	tick := time.NewTicker(w.store.Poll)
	defer tick.Stop()
	poll := func(shard int) {
		w.cursors[shard].pollNow.Store(true)
		w.cursors[shard].wake.Ring()
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		var active []int
		for _, c := range w.cursors {
			if c.active.Swap(false) {
				active = append(active, c.shard)
				poll(c.shard)
			}
		}
		for _, shard := range w.store.ShardsWithWork(ctx, w.offers, active) {
			poll(shard)
		}
	}
}

// poll looks for what no hint announced. It starts from the beginning unless that takes over a fiftieth of the time.
func (w *Worker) poll(ctx context.Context, c *cursor) {
	scan, began := store.Scan{Shard: c.shard, Offers: w.offers, Since: c.since}, time.Now()
	full := !began.Before(c.fullAfter)
	if full {
		scan.Since = 0
	}
	found, err := w.store.Claim(ctx, scan)
	if err != nil {
		return
	}
	if found.Tickets {
		w.Tickets()
	}
	if full && time.Since(began) > w.store.Poll/10 {
		c.fullAfter = began.Add(min(20*time.Since(began), w.Lease))
	}
	if time.Now().Before(c.fullAfter) {
		c.active.Store(true)
	}
	c.since = min(c.since, found.Next)
	c.expect(found.Next)
}

// claim takes what there is room for. It returns how long to wait if it could not try.
func (w *Worker) claim(c *cursor) (wait time.Duration) {
	if w.store.Down(c.shard) { // A hint says when it is back.
		c.backlog.Store(false)
		return 0
	}
	t, token := w.term.Load(), random()
	c.starved.Store(true)
	w.mu.Lock()
	room := min(w.room(), max(c.most, firstClaim))
	if room > 0 && t.valid() {
		w.claiming[token] = room
		w.reserved += room
	}
	_, reserved := w.claiming[token]
	w.mu.Unlock()
	if !reserved {
		c.backlog.Store(true)
		c.mu.Lock()
		c.due = 0
		c.mu.Unlock()
		return maxBusyPause
	}
	c.starved.Store(false)

	now := w.store.Now()
	found, err := w.store.Claim(w.ctx, store.Scan{Shard: c.shard, Offers: w.offers, Lease: journal.Lease{Worker: t.id, Token: token}, Most: room, Since: c.since})
	if err != nil {
		w.adopt(token, nil)
		w.env.Logger.Debug("a claim failed", "error", err)
		w.sweep.suspect()
		c.backlog.Store(false)
		c.expect(w.store.Now().Add(min(w.store.Poll, 100*time.Millisecond)))
		return 0
	}
	w.adopt(token, found.Claims)
	if len(found.Claims) > 0 {
		c.active.Store(true)
	}
	full := len(found.Claims) == room
	size := int64(1)
	for _, claim := range found.Claims {
		size += claimSize(claim)
	}
	c.most = int(min(maxClaim, 4*int64(len(found.Claims)), claimBytes*int64(len(found.Claims))/size))
	c.backlog.Store(full && found.Next <= now)
	c.since = min(now.Add(-lookBack), found.Next)
	if len(found.Claims) == 0 && found.Next <= now {
		c.busyPause = min(max(2*c.busyPause, time.Millisecond/2), maxBusyPause)
		found.Next = now.Add(c.busyPause)
	} else {
		c.busyPause = 0
	}
	c.expect(found.Next)
	return 0
}
