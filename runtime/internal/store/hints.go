package store

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/bell"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// Hints make things prompt; polling makes them certain. A hint is acted on in
// this process at once, and sent to the others by NOTIFY after the commit, with
// whatever else has gathered. A payload is the sender's name, then hints:
//
//	d<shard>:<hash of workflow>   a run is due
//	m<uid>                        a leased run has mail
//	o<hash of key>                a run has finished, stopped or replied
//	q                             a queued run has started or ended

// Listener is a worker, as hints reach it. Its methods must not block.
type Listener interface {
	// Due says that a run in a shard can be claimed at a time.
	Due(shard int, at history.Time)
	// Mail says that a run should look at its inbox.
	Mail(run history.UID)
	// Tickets says that a queue may have runs to admit.
	Tickets()
}

type subscription struct {
	Listener
	workflows map[uint64]bool
}

type hints struct {
	channel, sender string
	listening       sync.Once
	worker          atomic.Pointer[subscription]

	mu          sync.Mutex
	outbox      map[string]struct{}
	uncommitted map[string]time.Time // Hints about a user's open transaction, and when it was made.
	urgent      bell.Bell
	lazy        bell.Bell
}

func (h *hints) init(schema string) {
	h.channel, h.sender = fmt.Sprintf("sagagen_%x", hash(journal.Key{ID: schema})), rand.Text()[:12]
	h.outbox, h.uncommitted = map[string]struct{}{}, map[string]time.Time{}
	h.urgent, h.lazy = bell.New(), bell.New()
}

// Subscribe sends l the hints about the given workflows. Nil ends that.
func (s *Store) Subscribe(l Listener, offers []journal.Offer) {
	if l == nil {
		s.hints.worker.Store(nil)
		return
	}
	sub := &subscription{l, map[uint64]bool{}}
	for _, o := range offers {
		sub.workflows[hash(journal.Key{Workflow: o.Workflow})] = true
	}
	s.hints.worker.Store(sub)
	s.listen()
}

func dueHint(sh *shard, workflow string) string {
	return "d" + strconv.Itoa(sh.index) + ":" + strconv.FormatUint(hash(journal.Key{Workflow: workflow}), 16)
}

func outcomeHint(key uint64) string { return "o" + strconv.FormatUint(key, 16) }

func mailHint(run history.UID) string { return "m" + hex.EncodeToString(run[:]) }

func (s *Store) hintDue(sh *shard, workflow string, due history.Time) {
	if sub := s.hints.worker.Load(); sub != nil && sub.workflows[hash(journal.Key{Workflow: workflow})] {
		sub.Due(sh.index, due)
	}
	// A later time is seen by every worker's next poll.
	if due < s.Now().Add(s.Poll) {
		s.post(dueHint(sh, workflow), s.hints.urgent)
	}
}

func (s *Store) hintMail(run history.UID) { s.hint(mailHint(run)) }

const ticketHint = "q"

func (s *Store) hint(hint string) {
	s.hear(hint)
	s.post(hint, s.hints.urgent)
}

// hintOutcome takes its time when the caller who waits is probably in this process.
func (s *Store) hintOutcome(key journal.Key, local bool) {
	h, wake := hash(key), s.hints.urgent
	if local {
		wake = s.hints.lazy
	}
	s.waiters.refresh(h)
	s.post(outcomeHint(h), wake)
}

func (s *Store) post(hint string, wake bell.Bell) {
	if s.PollOnly {
		return
	}
	s.hints.mu.Lock()
	s.hints.outbox[hint] = struct{}{}
	s.hints.mu.Unlock()
	wake.Ring()
}

// hintUncommitted repeats hints at growing intervals for one poll, since nothing says when a user's transaction commits.
func (s *Store) hintUncommitted(hints ...string) {
	s.hints.mu.Lock()
	for _, hint := range hints {
		s.hints.uncommitted[hint] = time.Now()
	}
	s.hints.mu.Unlock()
	s.hints.urgent.Ring()
}

const (
	// When this many hints gather at once, a pause lets the next notification carry more.
	busyHints = 4
	busyPause = 2 * time.Millisecond

	lazyHints    = 20 * time.Millisecond
	firstRepeat  = 500 * time.Microsecond
	maxPayload   = 7900 // Postgres allows 8000 bytes.
	clockRefresh = 30 * time.Second
)

func (s *Store) notify() {
	h := &s.hints
	timer := time.NewTimer(clockRefresh)
	defer timer.Stop()
	for next := time.Now().Add(clockRefresh); ; timer.Reset(time.Until(next)) {
		select {
		case <-s.ctx.Done():
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			s.flush(ctx)
			return
		case <-h.lazy:
			select {
			case <-time.After(min(lazyHints, time.Until(next))):
			case <-h.urgent:
			}
		case <-h.urgent:
		case <-timer.C:
		}
		next = time.Now().Add(s.repeat())
		if s.flush(s.ctx) >= busyHints {
			time.Sleep(busyPause)
		}
		if monotonic()-s.observed.Load() > clockRefresh.Microseconds()/2 {
			_ = s.send(s.ctx, s.claims, s.home.schema, "0") // Only for the clock.
		}
	}
}

// repeat posts the hints about open transactions, and says how long to wait before doing so again.
func (s *Store) repeat() (wait time.Duration) {
	var due []string
	wait = clockRefresh
	s.hints.mu.Lock()
	for hint, made := range s.hints.uncommitted {
		age := time.Since(made)
		if age >= firstRepeat || hint[0] != 'm' {
			due = append(due, hint)
		}
		if wait = min(wait, max(age, firstRepeat)); age > s.Poll || hint[0] == 'm' && len(s.hints.uncommitted) > maxBatch && age > lazyHints {
			delete(s.hints.uncommitted, hint)
		}
	}
	s.hints.mu.Unlock()
	for _, hint := range due {
		s.hear(hint)
		s.post(hint, nil)
	}
	return wait
}

// flush sends what has gathered, and returns how many hints that was.
func (s *Store) flush(ctx context.Context) (sent int) {
	h := &s.hints
	var payloads []string
	var b strings.Builder
	h.mu.Lock()
	for hint := range h.outbox {
		if b.Len()+len(hint) > maxPayload {
			payloads = append(payloads, h.sender+b.String())
			b.Reset()
		}
		b.WriteString(" " + hint)
	}
	sent = len(h.outbox)
	clear(h.outbox)
	h.mu.Unlock()
	if b.Len() == 0 {
		return 0
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// A hint that is lost costs one poll.
	_, _ = db.New(s.claims).Notify(ctx, db.NotifyParams{Channel: h.channel, Payloads: append(payloads, h.sender+b.String())})
	return sent
}

func (s *Store) hear(hint string) {
	sub := s.hints.worker.Load()
	switch body := hint[1:]; hint[0] {
	case 'o':
		if h, err := strconv.ParseUint(body, 16, 64); err == nil {
			s.waiters.refresh(h)
		}
	case 'q':
		if sub != nil {
			sub.Tickets()
		}
	case 'm':
		if uid, err := hex.DecodeString(body); err == nil && len(uid) == len(history.UID{}) && sub != nil {
			sub.Mail(history.UID(uid))
		}
	case 'd':
		index, workflow, _ := strings.Cut(body, ":")
		i, err := strconv.Atoi(index)
		h, _ := strconv.ParseUint(workflow, 16, 64)
		if err == nil && i >= 0 && i < len(s.shards) && sub != nil && sub.workflows[h] {
			sub.Due(i, 0)
		}
	}
}
