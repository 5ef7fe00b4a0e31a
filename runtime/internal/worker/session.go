package worker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store"
)

// session drives one run. It lasts while the run is held or any of its attempts is running.
//
// It has no goroutine of its own. Whoever brings news while nobody is driving
// starts a driver, and a driver with nothing left to do goes on to make an
// attempt itself. So a run of plain steps has one goroutine at a time, and a
// step that blocks holds up nothing.
type session struct {
	*exec.Session
	w     *Worker
	lease journal.Lease

	started  *client.Started // For a run that was born here.
	creating bool

	attempts context.Context
	cancel   context.CancelFunc
	timer    *time.Timer
	alarm    history.Time // When the timer rings.
	pollAt   history.Time
	bytes    int // Its part of the worker's.

	// Guarded by the worker's lock.
	token   int64 // Of the latest claim, or zero once the run is let go.
	counted bool

	mu      sync.Mutex
	driving bool // It stays set once the session is over.
	news
}

// news is what other goroutines have to tell a session.
type news struct {
	any               bool
	claim             *journal.Claim
	outcomes          []exec.Outcome
	saves             []save
	poke, drain, rang bool
}

// save is a step's progress, which waits for its answer.
type save struct {
	task     *exec.Task
	progress []byte
	answer   chan error
}

func (w *Worker) newSession(run journal.Ref) *session {
	s := &session{Session: exec.NewSession(w.env, run), w: w, alarm: history.Never}
	s.Linger = true
	return s
}

// tell adds news, and reports whether it had to start a driver to hear it.
func (s *session) tell(add func()) (started bool) {
	s.mu.Lock()
	add()
	started, s.any, s.driving = !s.driving, true, true
	s.mu.Unlock()
	if started {
		go s.drive()
	}
	return started
}

// rest gives up driving, unless there is news.
func (s *session) rest() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.driving = s.any
	return !s.driving
}

func (s *session) drive() {
	exec.GrowStack()
	for {
		saves := s.hear()
		var tasks []*exec.Task
		if s.Held() {
			tasks = s.turn()
		}
		for _, b := range saves {
			b.answer <- s.Interruption(b.task)
		}
		if s.Held() {
			s.weigh(s.State().Bytes)
		} else {
			s.weigh(0)
			s.letGo()
			if s.w.retire(s) {
				return
			}
		}
		ctx := s.attempts
		idle := (!s.Held() || s.setAlarm()) && s.rest()
		for i, t := range tasks {
			if !idle || i > 0 {
				go t.Do(ctx, s.finished)
			}
		}
		if idle {
			// The goroutine ends with the attempt, since the user's function may leave its thread locked.
			if len(tasks) > 0 {
				tasks[0].Do(ctx, s.finished)
			}
			return
		}
	}
}

// txPatience is how long a step's open transaction waits for a busy driver.
const txPatience = 5 * time.Second

func (s *session) weigh(bytes int) {
	s.w.bytes.Add(int64(bytes - s.bytes))
	s.bytes = bytes
}

func (s *session) finished(o exec.Outcome) {
	if s.tell(func() { s.outcomes = append(s.outcomes, o) }) || o.Tx == nil {
		return
	}
	// The driver may be waiting for a lock that this very transaction holds.
	time.AfterFunc(txPatience, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if i := slices.IndexFunc(s.outcomes, func(other exec.Outcome) bool { return other.Task == o.Task }); i >= 0 {
			o.Tx.Rollback()
			s.outcomes[i] = exec.Outcome{Task: o.Task, Ending: history.Aborted}
		}
	})
}

func (s *session) save(ctx context.Context, t *exec.Task, progress []byte) error {
	b := save{t, progress, make(chan error, 1)}
	s.tell(func() { s.saves = append(s.saves, b) })
	select {
	case err := <-b.answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// hear takes the news, and returns the saves to answer after the next turn.
func (s *session) hear() []save {
	s.mu.Lock()
	n := s.news
	s.news = news{}
	s.mu.Unlock()
	if n.rang {
		s.alarm = history.Never
	}
	if n.drain {
		s.Drain()
	}
	if n.claim != nil {
		s.letGo()
		s.lease = n.claim.Lease
		s.bytes += int(claimSize(*n.claim)) // The worker counted it when it was claimed.
		s.check(s.Load(*n.claim))
	}
	if s.w.ctx.Err() != nil {
		s.Close()
	}
	for _, b := range n.saves {
		s.check(s.SaveProgress(b.task, b.progress))
	}
	for _, o := range n.outcomes {
		s.check(s.Finish(s.w.ctx, o))
	}
	if n.poke || s.pollAt != 0 && s.pollAt <= s.w.store.Now() {
		s.pollAt = 0
		s.Poke()
	}
	return n.saves
}

// turn commits what the run has decided, and returns the tasks that may begin.
func (s *session) turn() []*exec.Task {
	err := s.Turn(s.w.ctx)
	if s.creating {
		s.creating = false
		if errors.Is(err, journal.ErrFenced) { // The run exists, in other hands.
			s.started.Create(s.Created, nil)
		} else {
			s.started.Create(s.Created, err)
		}
	}
	s.check(err)
	if !s.Held() {
		if what := s.Unserved(); what != "" && err == nil {
			s.w.env.Logger.Warn("left a run for a worker with other code", "workflow", s.Ref.Workflow, "run", s.Ref.ID, "missing", what)
		}
		if state := s.State(); err == nil && state.Ended && s.started != nil && s.Created == s.Ref.UID {
			s.started.Finish(&client.Outcome{Value: state.Root().Value, Err: s.Failure()})
			s.started = nil
		}
		return nil
	}
	if s.started != nil && s.State().Status() == history.NeedsReview {
		s.started.Finish(nil)
		s.started = nil
	}
	leased, ok := s.w.hold(s.lease.Worker)
	if !ok {
		s.Close()
		return nil
	}
	tasks := s.Launch()
	if len(tasks) > 0 && (s.attempts == nil || s.attempts.Err() != nil) {
		s.attempts, s.cancel = context.WithCancel(leased)
	}
	for _, t := range tasks {
		t.SaveProgress = s.save
	}
	return tasks
}

// retryDelay is how long a run rests after an error that another try may repeat.
const retryDelay = 5 * time.Second

// check deals with an error that made the session lose its run.
func (s *session) check(err error) {
	w := s.w
	switch {
	case err == nil || w.ctx.Err() != nil:
	case errors.Is(err, journal.ErrFenced):
		w.env.Logger.Info("a run was taken from this worker", "workflow", s.Ref.Workflow, "run", s.Ref.ID)
	default:
		w.env.Logger.Error("cannot execute a run", "workflow", s.Ref.Workflow, "run", s.Ref.ID, "error", err)
		held := []store.Held{{UID: s.Ref.UID, Token: s.lease.Token}}
		if n, _ := w.store.Release(w.ctx, w.store.ShardOf(s.Ref.Key), held, w.store.Now().Add(retryDelay), journal.Unserved); n == 0 {
			w.sweep.suspect()
		}
	}
}

// letGo cancels the running attempts, and sends a local caller to the database for the result.
func (s *session) letGo() {
	if s.creating { // A claim of this very run has overtaken its start, or the worker gives up.
		s.creating = false
		s.started.Create(s.Ref.UID, s.w.ctx.Err())
	}
	if s.cancel != nil {
		s.cancel()
	}
	if s.timer != nil {
		s.timer.Stop()
		s.alarm = history.Never
	}
	if s.started != nil {
		s.started.Finish(nil)
		s.started = nil
	}
}

// setAlarm arranges the run's next turn, or reports false if that is due now. An alarm that is too early does no harm.
func (s *session) setAlarm() bool {
	now, at := s.w.store.Now(), s.Wake()
	if !s.Listening() {
		s.pollAt = 0
	} else {
		if s.pollAt == 0 {
			s.pollAt = now.Add(s.w.store.Poll)
		}
		at = min(at, s.pollAt)
	}
	switch {
	case at <= now:
		return false
	case at >= s.alarm:
	case s.timer == nil:
		s.alarm, s.timer = at, time.AfterFunc(at.Sub(now), func() { s.tell(func() { s.rang = true }) })
	default:
		s.alarm = at
		s.timer.Reset(at.Sub(now))
	}
	return true
}
