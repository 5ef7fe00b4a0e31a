package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store"
)

// session is the goroutine of one run. It lasts while the run is held or any of its attempts is running.
type session struct {
	*exec.Session
	w     *Worker
	lease journal.Lease

	started  *client.Started // For a run that was born here.
	creating bool

	attempts context.Context
	cancel   context.CancelFunc
	timer    *time.Timer

	// Guarded by the worker's lock.
	token   int64 // Of the latest claim, or zero once the run is let go.
	counted bool

	wake chan struct{}
	mu   sync.Mutex
	news
}

// news is what other goroutines have to tell a session.
type news struct {
	claim       *journal.Claim
	outcomes    []exec.Outcome
	beats       []beat
	poke, drain bool
}

// beat is a step's heartbeat, which waits for its answer.
type beat struct {
	task     *exec.Task
	progress []byte
	answer   chan error
}

func (s *session) beat(ctx context.Context, t *exec.Task, progress []byte) error {
	b := beat{t, progress, make(chan error, 1)}
	s.tell(func() { s.beats = append(s.beats, b) })
	select {
	case err := <-b.answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *Worker) newSession(run journal.Ref) *session {
	s := &session{Session: exec.NewSession(w.env, run), w: w, wake: make(chan struct{}, 1)}
	s.Linger = true
	return s
}

func (s *session) tell(add func()) {
	s.mu.Lock()
	add()
	s.mu.Unlock()
	signal(s.wake)
}

func (s *session) drive() {
	defer func() {
		if s.timer != nil {
			s.timer.Stop()
		}
	}()
	for {
		beats := s.hear()
		if s.Held() {
			s.turn()
		}
		for _, b := range beats {
			b.answer <- s.Interruption(b.task)
		}
		if !s.Held() {
			s.letGo()
			if s.w.retire(s) {
				return
			}
		}
		s.wait()
	}
}

// hear takes the news, and returns the heartbeats to answer after the next turn.
func (s *session) hear() []beat {
	s.mu.Lock()
	n := s.news
	s.news = news{}
	s.mu.Unlock()
	if n.drain {
		s.Drain()
	}
	if n.claim != nil {
		s.letGo()
		s.lease = n.claim.Lease
		s.check(s.Load(*n.claim))
	}
	for _, b := range n.beats {
		s.check(s.Beat(b.task, b.progress))
	}
	for _, o := range n.outcomes {
		s.check(s.Finish(s.w.ctx, o))
	}
	if n.poke {
		s.Poke()
	}
	return n.beats
}

func (s *session) turn() {
	err := s.Turn(s.w.ctx)
	if s.creating {
		s.creating = false
		s.started.Create(s.Created, err)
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
		return
	}
	leased, ok := s.w.hold(s.lease.Worker)
	if !ok {
		s.Close()
		return
	}
	for _, t := range s.Launch() {
		if s.attempts == nil || s.attempts.Err() != nil {
			s.attempts, s.cancel = context.WithCancel(leased)
		}
		t.Beat = s.beat
		go t.Do(s.attempts, s.finished)
	}
}

func (s *session) finished(o exec.Outcome) {
	s.tell(func() { s.outcomes = append(s.outcomes, o) })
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
	if s.cancel != nil {
		s.cancel()
	}
	if s.started != nil {
		s.started.Finish(nil)
		s.started = nil
	}
}

func (s *session) wait() {
	if !s.Held() {
		<-s.wake
		return
	}
	d, polls := time.Duration(1<<63-1), false
	if at := s.Wake(); at != history.Never {
		d = at.Sub(s.w.store.Now())
	}
	if s.Listening() && d > s.w.store.Poll {
		d, polls = s.w.store.Poll, true
	}
	if d <= 0 {
		return
	}
	if s.timer == nil {
		s.timer = time.NewTimer(d)
	} else {
		s.timer.Reset(d)
	}
	select {
	case <-s.wake:
	case <-s.attemptsDone():
		if s.w.ctx.Err() != nil {
			s.Close()
		}
		s.attempts = nil
	case <-s.timer.C:
		if polls {
			s.Poke()
		}
	}
}

// attemptsDone is closed when the lease may have lapsed, or the worker gives up.
func (s *session) attemptsDone() <-chan struct{} {
	if s.attempts == nil {
		return s.w.ctx.Done()
	}
	return s.attempts.Done()
}
