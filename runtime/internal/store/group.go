package store

import (
	"context"
	"runtime"
	"strings"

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

// submit waits for the commit of the group that r joins. A run always has the
// same writer, so that the writers of one process never wait for each other.
// After ctx ends, r may still be committed, and must not be used again.
func (s *Store) submit(ctx context.Context, key journal.Key, r *request) error {
	r.done, r.err, r.reply = make(chan struct{}), nil, reply{}
	h := hash(key)
	queue := s.shards[h%uint64(len(s.shards))].queues[h>>40%writers]
	select {
	case queue <- r:
	default:
		select {
		case queue <- r:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.ctx.Done():
			return ErrClosed
		}
	}
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return ctx.Err()
	case <-s.ctx.Done():
		return ErrClosed
	}
}

// commitGroups is a writer. The next group leaves when the last returns, with no timer.
func (s *Store) commitGroups(sh *shard, queue chan *request) {
	var group []*request
	for {
		select {
		case r := <-queue:
			group = append(group[:0], r)
		case <-s.ctx.Done():
			return
		}
		runtime.Gosched() // Runs that the last commit woke are about to write again.
		for size := group[0].size(); len(group) < maxBatch && size < maxBatchBytes && len(queue) > 0; {
			r := <-queue
			group, size = append(group, r), size+r.size()
		}
		if err := s.commit(sh, s.writes, "50ms", group); splittable(err) {
			// One request waits for a user's transaction, or is bad. Finding it must not hold up this writer.
			failed := group
			group = nil
			s.wg.Go(func() { s.split(sh, failed, err) })
		} else {
			finish(group, err)
			clear(group)
		}
	}
}

const lockNotAvailable = "55P03"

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
		close(r.done)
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
	add(only(starts, hasTicket), addTickets)
	add(mail, sendMail)
	add(appends, appendRuns)
	add(updates, s.updateRuns)
	add(ends, endRuns)
	add(only(ends, isQueued), endTickets)
	add(checks, checkWrites)
	return s.send(s.ctx, conn, sh.schema, lockTimeout, calls...)
}
