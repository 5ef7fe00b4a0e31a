package exec

import (
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

// shortWait is the longest wait for which every run stays in memory.
const shortWait = 50 * time.Millisecond

// parking decides whether the run leaves memory with this write, and when it is due back.
func (s *Session) parking() (due history.Time, park bool) {
	r := s.run
	s.parkAt = history.Never
	if r.Ended || len(r.unlaunched) > 0 || len(s.running) > 0 && (!s.draining || !s.onlyHung()) {
		return 0, false
	}
	due = r.nextTimer()
	switch {
	case r.unserved != "" && s.summary.Flags&journal.Unserved != 0:
		return r.now.Add(5 * time.Second), true
	case r.unserved != "":
		return r.now.Add(shortWait), true
	case len(r.Stops) > 0 && len(r.dirty) == 0:
		return history.Never, true
	case s.draining && (len(r.ready) > 0 || len(r.dirty) > 0 || r.mustCheck):
		return r.now, true
	case len(r.dirty) > 0 || r.mustCheck:
		s.parkAt = r.now
		return 0, false
	case s.draining || !s.Linger:
		return due, true
	}
	// A long history stays longer, so that loading it again never dominates the cost of its steps.
	linger := min(time.Duration(r.Events/100)*10*time.Millisecond, 5*time.Second)
	if r.children > 0 {
		linger = max(linger, shortWait)
	}
	if until := s.idleAt.Add(linger); due <= r.now.Add(shortWait) || until > r.now {
		s.parkAt = max(until, min(due, r.now.Add(shortWait)))
		return 0, false
	}
	return due, true
}

func (s *Session) onlyHung() bool {
	for t := range s.running {
		if !t.attempt() || !s.run.hung(t) {
			return false
		}
	}
	return true
}
