// Package worker executes runs from the Postgres store: it holds a lease, claims
// what is due, drives a session for each run, and takes over from dead workers.
package worker

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/bell"
	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store"
)

// Config is a worker's settings.
type Config struct {
	Name     string
	Lease    time.Duration
	MaxRuns  int
	MaxBytes int64 // The size of values past which it takes no more runs.
}

// Worker executes runs until its context ends.
type Worker struct {
	Config
	env    *exec.Env
	store  *store.Store
	offers []journal.Offer

	ctx  context.Context // Outlasts a graceful stop.
	term atomic.Pointer[term]

	mu       sync.Mutex
	sessions map[history.UID]*session
	claiming map[int64]int // The tokens of claims on their way, and the room kept for each.
	reserved int
	draining bool
	held     sync.WaitGroup // Sessions that hold a run.

	bytes atomic.Int64 // The size of the values in the held runs.

	cursors []*cursor
	sweep   sweeper
	tickets bell.Bell // A queue may have work.
}

// Run executes runs until ctx ends. Then it lets attempts finish, hands its runs over, and returns nil.
// It gives [store.ErrResharded] if the shards were changed while it was taken for dead.
func Run(ctx context.Context, c *client.Client, st *store.Store, cfg Config) error {
	env := c.Env()
	w := &Worker{Config: cfg, env: env, store: st, offers: env.Registry.Offers(),
		sessions: map[history.UID]*session{}, claiming: map[int64]int{}, tickets: bell.New()}
	w.sweep.init()
	var abort context.CancelFunc
	w.ctx, abort = context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	for warned := false; ; warned = true {
		err := c.Declare(ctx)
		if err == nil {
			err = w.join(ctx)
		}
		if err == nil {
			break
		}
		if ctx.Err() != nil {
			return nil
		}
		if !store.Unreachable(err) {
			return err
		}
		if !warned {
			env.Logger.Warn("the worker waits for the database", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(w.Lease / 10):
		}
	}

	var upkeep, claims sync.WaitGroup
	var fatal error
	ctx, stop := context.WithCancel(ctx)
	upkeep.Go(func() {
		fatal = w.renewOften()
		stop()
	})
	upkeep.Go(w.sweepOften)
	for shard := range st.Shards {
		w.cursors = append(w.cursors, &cursor{shard: shard, wake: bell.New()})
	}
	st.Subscribe(w, w.offers)
	c.SetLocal(w)
	for _, cur := range w.cursors {
		claims.Go(func() { w.claimOften(ctx, cur) })
	}
	claims.Go(func() { w.pollOften(ctx) })
	claims.Go(func() { w.admitOften(ctx) })

	<-ctx.Done()
	c.SetLocal(nil)
	claims.Wait()
	w.drain(abort)
	st.Subscribe(nil, nil)
	abort()
	upkeep.Wait()
	w.leave()
	return fatal
}

// drain waits until no run is held. Without a lease there is nothing to hand over, so it then gives up.
func (w *Worker) drain(abort func()) {
	tellAll := func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.draining = true
		for _, s := range w.sessions {
			s.tell(func() { s.drain = true })
		}
	}
	tellAll()
	defer context.AfterFunc(w.term.Load().ctx, func() { abort(); tellAll() })()
	w.held.Wait()
}

// room returns how many more runs the worker may hold. The caller has the lock.
func (w *Worker) room() int {
	if w.bytes.Load() >= w.MaxBytes {
		return 0
	}
	return w.MaxRuns - len(w.sessions) - w.reserved
}

func random() int64 {
	var b [8]byte
	_, _ = rand.Read(b[:]) // It never fails.
	return int64(binary.BigEndian.Uint64(b[:])>>1) | 1
}

// Start implements [client.Local]. It declines when older runs are waiting for their turn.
func (w *Worker) Start(start *journal.Start, events []history.Event) *client.Started {
	t := w.term.Load()
	if w.env.Registry.Workflows[start.Workflow] == nil || !t.valid() || w.store.Down(w.store.ShardOf(start.Key)) {
		return nil
	}
	for _, cur := range w.cursors {
		if cur.backlog.Load() {
			return nil
		}
	}
	lease := journal.Lease{Worker: t.id, Token: random()}
	s := w.newSession(start.Ref)
	s.token, s.counted, s.driving = lease.Token, true, true
	w.mu.Lock()
	if w.draining || w.room() <= 0 || w.sessions[start.UID] != nil {
		w.mu.Unlock()
		return nil
	}
	w.sessions[start.UID] = s
	w.held.Add(1)
	w.mu.Unlock()

	start.Lease, s.lease = lease, lease
	s.weigh(len(events[0].Value))
	s.Create(start, events...)
	result := client.NewStarted()
	s.started, s.creating = result, true
	go s.drive()
	return result
}

// adopt gives claimed runs to sessions. One that still has attempts running here goes back to its old session.
func (w *Worker) adopt(token int64, claims []journal.Claim) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reserved -= w.claiming[token]
	delete(w.claiming, token)
	for i := range claims {
		c := claims[i]
		s := w.sessions[c.UID]
		if s == nil {
			s = w.newSession(c.Ref)
			w.sessions[c.UID] = s
		}
		if s.token = token; !s.counted {
			s.counted = true
			w.held.Add(1)
		}
		w.bytes.Add(claimSize(c))
		s.tell(func() {
			if s.claim != nil {
				w.bytes.Add(-claimSize(*s.claim))
			}
			s.claim = &c
		})
	}
}

func claimSize(c journal.Claim) (n int64) {
	for _, row := range c.Rows {
		n += int64(len(row))
	}
	return n
}

// retire notes that a session holds its run no longer, and reports whether the session is over.
func (w *Worker) retire(s *session) (over bool) {
	w.mu.Lock()
	if s.token != s.lease.Token && s.token != 0 {
		w.mu.Unlock()
		return false // It has been claimed again.
	}
	if s.token = 0; s.counted {
		s.counted = false
		w.held.Done()
	}
	if over = s.Running() == 0; over {
		delete(w.sessions, s.Ref.UID)
	}
	w.mu.Unlock()
	for _, cur := range w.cursors {
		if over && cur.starved.Load() {
			cur.wake.Ring()
		}
	}
	return over
}

// Mail implements [store.Listener].
func (w *Worker) Mail(run history.UID) {
	w.mu.Lock()
	s := w.sessions[run]
	w.mu.Unlock()
	if s != nil {
		s.tell(func() { s.poke = true })
	}
}
