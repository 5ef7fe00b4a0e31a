package exec

import (
	"context"
	"slices"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Session executes one run while its driver holds the lease. The driver calls
// Turn, does the tasks that Launch gives, passes their outcomes to Finish, and
// calls Turn again after that, after Poke, or at Wake. It calls Close at the end.
// One goroutine at a time may use a session.
//
// After an error the run is no longer held, and Load may bring it back. Attempts
// that are still running in this process then carry on as its own.
type Session struct {
	Ref journal.Ref

	// Linger keeps a run in memory over short waits. Without it, every wait parks the run.
	Linger bool

	env          *Env
	run          *run
	lease        journal.Lease
	start        *journal.Start // Until the first write.
	local        bool
	pos          int
	seen         int
	next         journal.Summary // This and writing belong to Turn, and are here to save allocations.
	writing      journal.Write
	summary      journal.Summary
	running      map[*Task]struct{}
	transactions int // Among those.

	held      bool
	poked     bool
	draining  bool
	idleAt    history.Time // When the run was last written.
	parkAt    history.Time
	overdueAt history.Time // No running attempt is hung before this. Until then they need no timers.

	// Created is the UID of the run that has the key, once a new run's first write is done.
	Created history.UID
}

// NewSession returns a session that holds nothing yet.
func NewSession(env *Env, run journal.Ref) *Session {
	return &Session{Ref: run, env: env, running: map[*Task]struct{}{}, overdueAt: history.Never}
}

// Create makes the session's first write create the run, with all that it has decided by then.
func (s *Session) Create(start *journal.Start, events ...history.Event) {
	s.reset(start.Lease)
	s.start, s.local = start, true
	for _, e := range events {
		s.run.append(e)
	}
}

func (s *Session) reset(lease journal.Lease) {
	s.Close()
	s.run = &run{State: &history.State{Workflow: s.Ref.Workflow, UID: s.Ref.UID}, env: s.env, id: s.Ref.ID,
		workflow: s.env.Registry.Workflows[s.Ref.Workflow], now: s.env.Journal.Now(), draining: s.draining}
	s.run.pending = make([]history.Event, 0, 4)
	s.lease, s.held, s.start, s.idleAt = lease, true, nil, s.run.now
}

// Load takes over a claimed run.
func (s *Session) Load(c journal.Claim) (err error) {
	defer s.guard(&err)
	s.reset(c.Lease)
	s.pos, s.seen, s.summary = c.Base+len(c.Rows), c.Mail, c.Summary
	events, err := s.env.Format.Decode(nil, c.Rows...)
	if err != nil {
		return err
	}
	mail, err := s.env.Open(c.Inbox)
	if err != nil {
		return err
	}
	r := s.run
	events = history.Current(events)
	if err := r.load(events, c.Replays != 0 && !standsStill(events)); err != nil {
		return err
	}
	for t := range s.running {
		if t.Generation == r.Generation && t.Op < len(r.Ops) {
			r.slot(r.Ops[t.Op]).task = t
		}
	}
	r.buryAttempts()
	r.receive(mail, c.At)
	return nil
}

// standsStill reports whether a history waits for an operator, so that its code need not be replayed.
func standsStill(events []history.Event) bool {
	for i := len(events) - 1; i >= 0 && events[i].Kind != history.Acted; i-- {
		if k := events[i].Kind; k == history.Stopped || k == history.Halted {
			return true
		}
	}
	return false
}

// buryAttempts records the end of each attempt that another worker left open.
func (r *run) buryAttempts() {
	for _, op := range r.Ops {
		if op.Step == nil || r.Outcome != "" || len(r.Stops) > 0 {
			continue
		}
		for role, t := range op.Step.Tries {
			if own := r.slot(op).task; t.Open && (own == nil || own.Role != history.Role(role) || own.Attempt != t.Count) {
				r.record(history.Event{Kind: history.AttemptEnded, Op: op.N, Role: history.Role(role), Ending: history.Died,
					Content: history.Content{Err: value.Text("the worker died or lost its lease during attempt %d", t.Count)}})
			}
		}
	}
}

// guard is deferred by the methods that may lose the run.
func (s *Session) guard(err *error) {
	if p := recover(); p != nil {
		bad, ok := p.(illegal)
		if !ok {
			panic(p)
		}
		*err = bad.error
	}
	if *err != nil {
		s.Close()
	}
}

// Close lets the run go, and frees its workflow code. It writes nothing.
func (s *Session) Close() {
	if s.held {
		s.held = false
		s.run.unload()
	}
}

// Held reports whether the session has the run: it is not parked, ended or lost.
func (s *Session) Held() bool { return s.held }

// Running returns the number of tasks whose outcomes are still to come.
func (s *Session) Running() int { return len(s.running) }

// State returns the run's state, which may be ahead of what is committed until Turn returns nil.
func (s *Session) State() *history.State { return s.run.State }

// Failure returns the error that an ended run ended with.
func (s *Session) Failure() *history.Error { return s.run.failure() }

// Unserved names the function that the run needs and this build lacks, if any.
func (s *Session) Unserved() string { return s.run.unserved }

// Poke says that there may be mail.
func (s *Session) Poke() { s.poked = true }

// mustLook holds a poke back while a step's transaction is open, since that may be what sent the mail, and holds the run's row.
func (s *Session) mustLook() bool { return s.poked && s.transactions == 0 }

// Listening reports whether the run should be poked now and then, in case a notification was lost.
func (s *Session) Listening() bool {
	return s.run.Root().Body.Open > len(s.running) || s.run.children > 0 || s.run.awaits > 0
}

// Drain starts no more attempts, and parks the run when those that are running have ended.
func (s *Session) Drain() {
	s.draining = true
	if s.run != nil {
		s.run.draining = true
	}
}

// Wake returns when Turn has work to do if nothing else happens.
func (s *Session) Wake() history.Time {
	r := s.run
	if len(r.pending) > 0 || len(r.dirty) > 0 || r.newlyReady || r.mustCheck || s.mustLook() {
		return r.now
	}
	return min(r.nextTimer(), s.parkAt, s.overdueAt)
}

// Turn decides what can be decided, commits it, and takes any mail.
func (s *Session) Turn(ctx context.Context) (err error) {
	defer s.guard(&err)
	r := s.run
	r.now = max(r.now, s.env.Journal.Now())
	if s.overdueAt <= r.now {
		s.overdueAt = history.Never
		for t := range s.running {
			if op := s.attemptOf(t); op != nil {
				r.touch(op)
			}
		}
	}
	r.advance()
	if len(r.pending) > 0 {
		s.idleAt = r.now
	}
	base := s.summary.Base
	if r.previous != nil {
		base = s.pos
	}
	sum, w := &s.next, &s.writing
	*sum = Summarize(r.State, base)
	if sum.Status.Finished() && !r.Ended {
		sum.Status = history.Running // The parent is told first.
	}
	*w = journal.Write{Ref: s.Ref, Lease: s.lease, Pos: s.pos, Seen: s.seen, Local: s.local}
	if w.Due, w.Park = s.parking(); r.unserved != "" {
		sum.Flags |= journal.Unserved
	}
	w.Answers, r.answers = r.answers, false
	if w.Park || w.Answers || *sum != s.summary {
		w.Summary = sum
	}
	if len(r.pending) == 0 && w.Summary == nil && !r.mustCheck && !s.mustLook() {
		return nil
	}
	if err := s.write(ctx, w); err != nil {
		return err
	}
	s.summary = *sum
	if w.Park || r.Ended || s.Created != (history.UID{}) && s.Created != s.Ref.UID {
		s.Close()
		return nil
	}
	return s.takeMail(ctx, w.Seen)
}

// write commits the pending events. It leaves the inbox's counter in w.Seen.
func (s *Session) write(ctx context.Context, w *journal.Write) (err error) {
	r := s.run
	if len(r.pending) > 0 {
		if w.Data, err = s.env.Format.Encode(r.pending); err != nil {
			return err
		}
	}
	if start := s.start; start != nil {
		start.Data, start.Summary = w.Data, *w.Summary
		if w.Park {
			start.Lease, start.Due = journal.Lease{}, w.Due
		}
		if s.Created, err = s.env.Journal.Start(ctx, start); err != nil || s.Created != s.Ref.UID {
			return err
		}
		s.start = nil
	} else if w.Seen, err = s.env.Journal.Write(ctx, w); err != nil {
		return err
	}
	if w.Data != nil {
		s.pos++
	}
	if events := r.pending; s.env.Observe != nil {
		if r.previous != nil {
			i := slices.IndexFunc(events, func(e history.Event) bool { return e.Kind == history.Started && e.Target > 0 })
			s.env.Observe(s.Ref, r.previous, events[:i])
			events = events[i:]
		}
		s.env.Observe(s.Ref, r.State, events)
	}
	for _, log := range r.logs {
		log()
	}
	clear(r.pending)
	r.pending, r.logs, r.previous, s.poked = r.pending[:0], nil, nil, false
	return nil
}

// takeMail follows a write that found the inbox's counter at latest.
func (s *Session) takeMail(ctx context.Context, latest int) error {
	r := s.run
	var mail []history.Event
	if latest > s.seen {
		inbox, err := s.env.Journal.Inbox(ctx, s.Ref, s.seen)
		if err != nil {
			return err
		}
		// Later mail may answer what another worker has done since, if this one has lost the run.
		inbox = slices.DeleteFunc(slices.Clone(inbox), func(l journal.InboxRow) bool { return l.Seq > latest })
		if mail, err = s.env.Open(inbox); err != nil {
			return err
		}
		s.seen = latest
	}
	checked := r.now
	r.now = max(r.now, s.env.Journal.Now())
	r.receive(mail, checked)
	return nil
}
