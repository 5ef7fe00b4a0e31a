package store

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/bell"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

// waiters are the callers of Await. A goroutine for each shard looks their runs up in
// batches: when they arrive, when a hint names them, and at every poll.
type waiters struct {
	mu    sync.Mutex
	byKey map[uint64][]*waiter
	stale []map[*waiter]struct{} // By shard, as is wake.
	wake  []bell.Bell

	// fresh holds runs that this process has started since the last poll, and that no hint has named.
	// Looking one up would only delay its worker. It is nil while hints do not arrive.
	fresh map[uint64]bool
}

const maxFresh = 4096

type waiter struct {
	run   journal.Ref
	shard int
	pos   int // A reply from here on ends the wait.
	done  chan struct{}
	once  sync.Once
	row   journal.Row
	err   error
}

func (ws *waiters) init(shards int) {
	ws.byKey = map[uint64][]*waiter{}
	for range shards {
		ws.stale, ws.wake = append(ws.stale, map[*waiter]struct{}{}), append(ws.wake, bell.New())
	}
}

// Await implements [journal.Journal].
func (s *Store) Await(ctx context.Context, key journal.Key) (journal.Row, error) {
	return s.AwaitReply(ctx, journal.Ref{Key: key}, journal.End)
}

// AwaitReply implements [journal.Journal].
func (s *Store) AwaitReply(ctx context.Context, run journal.Ref, pos int) (journal.Row, error) {
	s.listen()
	ws, h, w := &s.waiters, hash(run.Key), &waiter{run: run, shard: s.ShardOf(run.Key), pos: pos, done: make(chan struct{})}
	ws.mu.Lock()
	ws.byKey[h] = append(ws.byKey[h], w)
	if !ws.fresh[h] {
		ws.mark(w)
	}
	ws.mu.Unlock()
	defer func() {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		delete(ws.stale[w.shard], w)
		if ws.byKey[h] = slices.DeleteFunc(ws.byKey[h], func(other *waiter) bool { return other == w }); len(ws.byKey[h]) == 0 {
			delete(ws.byKey, h)
		}
	}()
	select {
	case <-w.done:
		return w.row, w.err
	case <-ctx.Done():
		return journal.Row{}, ctx.Err()
	case <-s.ctx.Done():
		return journal.Row{}, ErrClosed
	}
}

// starting precedes a start's commit, so that it cannot follow the hint of the run's end.
// If the start creates no run, refresh must follow.
func (ws *waiters) starting(h uint64) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.fresh != nil && len(ws.fresh) < maxFresh {
		ws.fresh[h] = true
	}
}

// hearing says whether hints arrive from now on. Those until now may be lost.
func (ws *waiters) hearing(hints bool) {
	ws.mu.Lock()
	if ws.fresh = nil; hints {
		ws.fresh = map[uint64]bool{}
	}
	ws.mu.Unlock()
	ws.refreshAll()
}

func (ws *waiters) refresh(h uint64) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	delete(ws.fresh, h)
	for _, w := range ws.byKey[h] {
		ws.mark(w)
	}
}

func (ws *waiters) refreshAll() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	clear(ws.fresh)
	for _, list := range ws.byKey {
		for _, w := range list {
			ws.mark(w)
		}
	}
}

// mark has w's run looked up. The caller holds the lock.
func (ws *waiters) mark(w *waiter) {
	ws.stale[w.shard][w] = struct{}{}
	ws.wake[w.shard].Ring()
}

func (s *Store) pollWaiters() {
	poll := time.NewTicker(s.Poll)
	defer poll.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-poll.C:
			s.waiters.refreshAll()
		}
	}
}

func (s *Store) serveWaiters(sh *shard) {
	ws := &s.waiters
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-ws.wake[sh.index]:
			ws.mu.Lock()
			list := slices.Collect(maps.Keys(ws.stale[sh.index]))
			clear(ws.stale[sh.index])
			ws.mu.Unlock()
			for chunk := range slices.Chunk(list, maxBatch) {
				s.lookUp(sh, chunk)
			}
		}
	}
}

func (s *Store) lookUp(sh *shard, list []*waiter) {
	var rows []journal.Row
	err := s.send(s.ctx, s.reads, sh.schema, "0", findRuns(column(list, func(w *waiter) journal.Key { return w.run.Key }), true, &rows))
	if err != nil && transient(err) {
		return // The next poll asks again.
	}
	found := make(map[journal.Key]*journal.Row, len(rows))
	for i := range rows {
		found[rows[i].Key] = &rows[i]
	}
	for _, w := range list {
		switch row := found[w.run.Key]; {
		case err != nil:
			w.finish(journal.Row{}, explain(err))
		case row == nil:
			w.finish(journal.Row{}, journal.NotFound(w.run.Key))
		case row.Status.Finished() || row.Status == history.NeedsReview || row.Answered > w.pos || w.run.Replaced(*row):
			w.finish(*row, nil)
		}
	}
}

func (w *waiter) finish(row journal.Row, err error) {
	w.once.Do(func() {
		w.row, w.err = row, err
		close(w.done)
	})
}
