package sagatest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

const (
	// takeover is how long a crashed worker's run waits for another: the default lease.
	takeover = 10 * time.Second

	// A run that goes on for ever meets one of these limits, and fails its test rather than hang it.
	maxTicks = 100_000   // Moves of the clock in one call.
	maxMoves = 1_000_000 // Pieces of work at one instant.
)

// worker does one thing at a time, in an order that depends only on what the test did.
type worker struct {
	sessions []*session
	awake    []*session // Due a turn.
	queue    []*attempt // Launched and not begun.
	waiting  []*attempt // Begun, and blocked in the user's function.
	timers   []timer    // Earliest first.

	lineages  map[journal.Key]lineage
	seen      map[history.UID]position // Up to which the script has been asked about waits.
	outages   map[outage]bool
	downUntil history.Time // No run is claimed before this.
	claims    int64
	failed    error // A fault of the executor, or of the test's use of it. No work is done after it.
	panicked  error // The first panic of a step, probe or compensation.

	registry  *exec.Registry
	offers    []journal.Offer // Of that registry.
	admission []byte          // The mail that lets a queued run begin.

	pokes []journal.Key // Guarded by the Env's lock, not by the turn.
}

type session struct {
	*exec.Session
	lease journal.Lease
	awake bool
	dead  bool
}

// lineage is what a run has from those above it.
type lineage struct {
	top      journal.Key  // The run that the test started.
	deadline history.Time // The earliest on the way there.
}

type timer struct {
	at   history.Time
	fire func()
}

func (w *worker) at(at history.Time, fire func()) {
	i := sort.Search(len(w.timers), func(i int) bool { return w.timers[i].at > at })
	w.timers = slices.Insert(w.timers, i, timer{at, fire})
}

// runUntil does all that falls due up to a time. It leaves the clock at the last of it.
func (e *Env) runUntil(ctx context.Context, until history.Time) error {
	for range maxTicks {
		next, err := e.runDue(ctx)
		if err != nil || next > until || next == history.Never {
			return err
		}
		e.journal.SetNow(next)
	}
	return fmt.Errorf("%w: the runs go on after %d timers", ErrStuck, maxTicks)
}

// runDue does all that can be done without time passing, and returns when there is more.
func (e *Env) runDue(ctx context.Context) (next history.Time, err error) {
	for range maxMoves {
		if e.failed != nil {
			return 0, e.failed
		}
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		if next = e.move(); next > e.journal.Now() {
			return next, nil
		}
	}
	return 0, fmt.Errorf("%w: a workflow loops without ever waiting", ErrStuck)
}

// move does one piece of work if there is any, and returns when there may be more.
func (e *Env) move() history.Time {
	now := e.journal.Now()
	e.land()
	e.hear()
	switch {
	case len(e.awake) > 0:
		s := e.awake[0]
		e.awake = e.awake[1:]
		e.advance(s)
	case len(e.queue) > 0:
		e.beginNext()
	case e.resume():
	case len(e.timers) > 0 && e.timers[0].at <= now:
		t := e.timers[0]
		e.timers = e.timers[1:]
		t.fire()
	default:
		return e.look(now)
	}
	return now
}

// look wakes and claims the runs that are due, and returns when there is work.
func (e *Env) look(now history.Time) history.Time {
	next := e.downUntil
	if next <= now {
		next = e.claim()
	}
	for _, s := range e.sessions {
		if !s.Held() {
			continue
		}
		if next = min(next, s.Wake()); s.Wake() <= now {
			e.wake(s)
		}
	}
	if len(e.timers) > 0 {
		next = min(next, e.timers[0].at)
	}
	if len(e.awake) > 0 || e.failed != nil {
		return now
	}
	return next
}

func (e *Env) claim() (next history.Time) {
	env := e.client.Env()
	if env.Registry != e.registry {
		e.registry, e.offers = env.Registry, env.Registry.Offers()
		e.admission, e.failed = env.Format.Encode([]history.Event{{Kind: history.Admitted}})
		e.failed = errors.Join(e.failed, e.journal.Declare(working, nil, slices.Collect(maps.Values(env.Registry.Queues))))
	}
	admitted, more := e.journal.Admit(e.admission)
	for _, key := range admitted {
		e.poke(key)
	}
	e.claims++
	claims, next := e.journal.Claim(e.offers, journal.Lease{Worker: 1, Token: e.claims})
	for _, c := range claims {
		s := e.session(c.Key)
		if s == nil {
			s = &session{Session: exec.NewSession(env, c.Ref)}
			e.sessions = append(e.sessions, s)
		}
		s.lease = c.Lease
		e.check(s, s.Load(c))
		e.wake(s)
	}
	return min(next, more)
}

func (w *worker) session(key journal.Key) *session {
	for _, s := range w.sessions {
		if s.Ref.Key == key {
			return s
		}
	}
	return nil
}

func (w *worker) wake(s *session) {
	if !s.awake {
		s.awake, w.awake = true, append(w.awake, s)
	}
}

// poke tells the worker that a run has mail or was seized.
func (e *Env) poke(key journal.Key) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.pokes = append(e.pokes, key)
}

func (e *Env) hear() {
	e.mu.Lock()
	pokes := e.pokes
	e.pokes = nil
	e.mu.Unlock()
	for _, key := range pokes {
		if s := e.session(key); s != nil && s.Held() {
			s.Poke()
			e.wake(s)
		}
	}
}

// advance gives a run its turn, and queues the tasks that it launches.
func (e *Env) advance(s *session) {
	s.awake = false
	if s.Held() {
		e.check(s, s.Turn(working))
		e.trace(s)
		e.interfereWithWaits(s)
	}
	for _, t := range s.Launch() {
		e.queue = append(e.queue, &attempt{env: e, session: s, task: t})
	}
	switch {
	case !s.Held():
		e.letGo(s)
	case s.Wake() <= e.journal.Now():
		e.wake(s)
	}
}

func (w *worker) trace(s *session) {
	state, l := s.State(), lineage{top: s.Ref.Key, deadline: history.Never}
	if p := state.Parent; p != nil && p.Op != 0 {
		l = w.lineages[journal.Key{Workflow: p.Workflow, ID: p.ID}]
	}
	if state.Deadline != 0 {
		l.deadline = min(l.deadline, state.Deadline)
	}
	w.lineages[s.Ref.Key] = l
}

// check takes the error of a session. An operator may fence it; anything else is a fault of the executor.
func (w *worker) check(s *session, err error) {
	if err != nil && !errors.Is(err, journal.ErrFenced) && w.failed == nil {
		w.failed = fmt.Errorf("cannot execute %s %q: %w", s.Ref.Workflow, s.Ref.ID, err)
	}
}

// letGo cancels the attempts of a run that is not held, and forgets it when none is left.
func (w *worker) letGo(s *session) {
	for _, a := range w.waiting {
		if a.session == s {
			a.interrupt(context.Canceled)
		}
	}
	if s.Running() == 0 || s.dead {
		w.sessions = slices.DeleteFunc(w.sessions, func(other *session) bool { return other == s })
	}
}

// crash loses all that the worker knows of a run, as its death would.
func (e *Env) crash(s *session) {
	s.dead = true
	s.Close()
	e.letGo(s)
	e.queue = slices.DeleteFunc(e.queue, func(a *attempt) bool { return a.session == s })
	e.journal.Release(s.Ref, s.lease, e.journal.Now().Add(takeover))
}

// beginNext does the next task until it ends or blocks.
func (e *Env) beginNext() {
	a := e.queue[0]
	e.queue = e.queue[1:]
	if a.task.Func == nil { // A delivery runs no user's code.
		a.task.Do(working, func(o exec.Outcome) { e.finish(a.session, o) })
		return
	}
	if a.session != nil {
		e.prepare(a)
	}
	if a.fault == CrashBefore {
		e.crash(a.session)
		return
	}
	if a.begin(); a.wait(e.patience) {
		e.ended(a)
		return
	}
	e.waiting = append(e.waiting, a)
	e.at(a.task.Deadline, func() { a.interrupt(context.DeadlineExceeded) })
}

// resume takes the outcome of one blocked attempt that has ended since, and reports whether there was one.
func (e *Env) resume() bool {
	if len(e.waiting) == 0 {
		return false
	}
	all := goroutines()
	for i, a := range e.waiting {
		if a.stirred(all) && a.wait(e.patience) {
			e.waiting = slices.Delete(e.waiting, i, i+1)
			e.ended(a)
			return true
		}
	}
	return false
}

func (e *Env) finish(s *session, o exec.Outcome) {
	if !s.dead {
		e.check(s, s.Finish(working, o))
		e.wake(s)
	} else {
		discard(o)
	}
}

// discard drops an outcome that no worker will record.
func discard(o exec.Outcome) {
	if o.Tx != nil {
		o.Tx.Rollback()
	}
}
