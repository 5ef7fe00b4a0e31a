package store

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/sagagen/sagagen/runtime/internal/bell"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// A group commit holds at most this much.
const (
	maxBatch      = 512
	maxBatchBytes = 4 << 20
)

// request is one caller's part of a group commit: a start, a write, a check of a write, or mail.
type request struct {
	start  *journal.Start
	labels string
	write  journal.Write
	check  bool
	mail   *journal.Mail

	ctx  context.Context
	done chan struct{}
	err  error
	reply
}

type reply struct {
	ok       bool // Its row was not skipped.
	counter  int
	uid      history.UID
	leased   bool
	workflow string
	checked  db.CheckWritesRow
	hinted   string // The hint that other processes have been sent with the commit.
}

func (r *request) size() int {
	switch {
	case r.start != nil:
		return len(r.start.Data)
	case r.mail != nil:
		return len(r.mail.Data)
	}
	return len(r.write.Data)
}

// writer gathers the requests for one connection's next group commit.
type writer struct {
	mu      sync.Mutex
	waiting []*request
	closed  bool
	wake    bell.Bell
}

// submit waits for the commit of the group that r joins. A run always has the
// same writer, so that the writers of one process never wait for each other.
// Each caller has one request waiting, which is the back-pressure.
// After ctx ends, r may still be committed, and must not be used again.
func (s *Store) submit(ctx context.Context, key journal.Key, r *request) error {
	if r.done == nil {
		r.done = make(chan struct{}, 1)
	}
	r.ctx, r.err, r.reply = ctx, nil, reply{}
	h := hash(key)
	w := &s.shards[h%uint64(len(s.shards))].writers[h>>40%writers]
	w.mu.Lock()
	closed, first := w.closed, len(w.waiting) == 0
	if !closed {
		w.waiting = append(w.waiting, r)
	}
	w.mu.Unlock()
	if closed {
		return ErrClosed
	}
	if first {
		w.wake.Ring()
	}
	// A worker's request does not watch its context, which thousands would contend for. Its group ends in bounded time.
	if r.write.Lease.Worker != 0 || r.start != nil && r.start.Lease.Worker != 0 {
		<-r.done
		return r.err
	}
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// next moves the requests of the next group into group.
func (w *writer) next(group []*request) []*request {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := 0
	for size := 0; n < min(len(w.waiting), maxBatch) && size < maxBatchBytes; n++ {
		size += w.waiting[n].size()
	}
	group = append(group[:0], w.waiting[:n]...)
	if w.waiting = slices.Delete(w.waiting, 0, n); len(w.waiting) > 0 {
		w.wake.Ring()
	}
	return group
}

// commitGroups runs a writer. The next group leaves when the last returns, with no timer.
func (s *Store) commitGroups(sh *shard, w *writer) {
	var group []*request
	for {
		select {
		case <-w.wake:
		case <-s.ctx.Done():
			w.mu.Lock()
			defer w.mu.Unlock()
			w.closed = true
			finish(w.waiting, ErrClosed)
			return
		}
		runtime.Gosched() // Runs that the last commit woke are about to write again.
		if group = w.next(group); len(group) == 0 {
			continue
		}
		switch err := s.commit(sh, s.writes, "50ms", group); {
		case splittable(err):
			// One request waits for a user's transaction, or is bad. Finding it must not hold up this writer.
			failed := group
			group = nil
			s.wg.Go(func() { s.split(sh, failed, err) })
		case err != nil:
			finish(group, err)
			w.dropAbandoned()
		default:
			finish(group, nil)
		}
		clear(group)
	}
}

// dropAbandoned keeps the requests of callers who gave up from piling up during an outage.
func (w *writer) dropAbandoned() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = slices.DeleteFunc(w.waiting, func(r *request) bool {
		err := r.ctx.Err()
		if err != nil {
			finish([]*request{r}, err)
		}
		return err != nil
	})
}

func splittable(err error) bool {
	c := code(err)
	return c == lockNotAvailable || c != "" && strings.Contains("21 22 23 54", c[:2])
}

func (s *Store) split(sh *shard, group []*request, err error) {
	if len(group) == 1 || !splittable(err) {
		finish(group, err)
		return
	}
	for _, half := range [][]*request{group[:len(group)/2], group[len(group)/2:]} {
		s.split(sh, half, s.commit(sh, s.reads, "5ms", half))
	}
}

func finish(group []*request, err error) {
	for _, r := range group {
		r.err = err
		r.done <- struct{}{}
	}
}

// commit sends a group, under the store's own context: a cancelled statement may still commit.
func (s *Store) commit(sh *shard, conn batcher, lockTimeout string, group []*request) error {
	var starts, mail, appends, updates, ends, checks []*request
	for _, r := range group {
		r.reply = reply{}
		switch w := &r.write; {
		case r.start != nil:
			starts = append(starts, r)
		case r.mail != nil:
			mail = append(mail, r)
		case r.check:
			checks = append(checks, r)
		case w.Summary == nil:
			appends = append(appends, r)
		case w.Summary.Status.Finished():
			ends = append(ends, r)
		default:
			updates = append(updates, r)
		}
	}
	calls := make([]call, 0, 6)
	add := func(requests []*request, statement func([]*request) call) {
		if len(requests) > 0 {
			calls = append(calls, statement(requests))
		}
	}
	// Starts go first, because only they can wait for a lock, and should hold none meanwhile.
	add(starts, s.startRuns)
	add(filter(starts, hasTicket), s.addTickets)
	add(mail, sendMail)
	add(appends, appendRuns)
	add(updates, s.updateRuns)
	add(ends, endRuns)
	add(filter(ends, isQueued), endTickets)
	add(checks, checkWrites)
	if hint := s.loneHint(sh, group); hint != "" {
		conn, group[0].hinted = notifying{conn, s.hints.channel, s.hints.sender + " " + hint}, hint
	}
	return s.send(s.ctx, conn, sh.schema, lockTimeout, calls...)
}
