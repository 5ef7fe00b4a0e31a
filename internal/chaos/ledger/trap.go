package ledger

import "time"

// Trap times a fault: it strikes while a process has requests that have been dealt with and are not yet answered.
type Trap struct {
	Process string
	Op      Op  // The kind of request that springs it,
	Skip    int // after this many have passed.

	// Gather is how long the process's replies are then held back, so that more attempts are caught.
	Gather time.Duration
	Strike func()

	sprung bool
	struck chan struct{}
}

// Set arms a trap, which strikes at most once. It takes the place of the process's last one.
func (l *Ledger) Set(t Trap) {
	t.struck = make(chan struct{})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.traps[t.Process] = &t
}

// pass returns once a request may be answered.
func (l *Ledger) pass(process string, op Op) {
	l.mu.Lock()
	t := l.traps[process]
	if t != nil && !t.sprung && t.Op == op {
		if t.Skip--; t.Skip < 0 {
			t.sprung = true
			time.AfterFunc(t.Gather, func() {
				defer close(t.struck)
				t.Strike()
			})
		}
	}
	held := t != nil && t.sprung
	l.mu.Unlock()
	if held {
		<-t.struck
	}
}
