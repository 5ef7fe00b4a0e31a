package client

import (
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

// Local is a worker in this process.
type Local interface {
	// Start creates a run already leased and executing, or returns nil if it cannot take it.
	Start(start *journal.Start, events []history.Event) *Started
}

// SetLocal offers new runs to a worker. Nil ends that.
func (c *Client) SetLocal(l Local) {
	if l == nil {
		c.local.Store(nil)
	} else {
		c.local.Store(&l)
	}
}

// Started carries news of a run from the local worker to the caller who started it.
type Started struct {
	created, finished chan struct{}

	uid     history.UID
	err     error
	outcome *Outcome
}

// NewStarted returns a Started with no news yet.
func NewStarted() *Started {
	return &Started{created: make(chan struct{}), finished: make(chan struct{})}
}

// Create reports the first commit, and the UID of the run that has the key.
func (s *Started) Create(uid history.UID, err error) {
	s.uid, s.err = uid, err
	close(s.created)
}

// Finish reports the run's committed outcome, or with nil that the run has left this process's memory.
func (s *Started) Finish(o *Outcome) {
	s.outcome = o
	close(s.finished)
}
