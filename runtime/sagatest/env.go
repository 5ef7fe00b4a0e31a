// Package sagatest runs sagas in tests: the real executor on a journal in
// memory, with virtual time and injected faults.
//
// An [Env] takes the place of the engine. [Explore] runs a saga under every
// fault and every pair of faults, and checks an invariant after each.
package sagatest

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/memory"
)

// ErrStuck comes from Result when the run cannot end unless the test does something more.
var ErrStuck = errors.New("sagatest: the run cannot end")

// Env is an [engine.Client] with a worker of its own. It is safe for concurrent use.
//
// A start, a signal, a cancel or an action returns when every run has gone as far
// as it can without time passing. Time passes only in Result and [Env.Advance].
type Env struct {
	engine.Operator
	*config

	client  *client.Client
	journal *memory.Journal

	turn chan struct{} // Whoever has put a token here drives, and owns the worker.
	worker
	starts atomic.Uint32
	uncommitted

	mu      sync.Mutex
	script  script
	fakes   map[*exec.Func]caller
	rejects map[*exec.Func]error
	story   []line
}

// config is what the environments of one Explore share.
type config struct {
	t        testing.TB
	start    time.Time
	patience time.Duration
	logger   *slog.Logger
	without  []Fault
	runners  runners
	database
}

// Option is an option of [New] and [Explore].
type Option func(*config)

// StartAt sets the virtual clock. The default is the start of 2030, UTC.
func StartAt(t time.Time) Option { return func(c *config) { c.start = t } }

// Database gives transactional steps their database. Without it, the first use starts a local Postgres.
func Database(pool *pgxpool.Pool) Option { return func(c *config) { c.pool = pool } }

// Patience is how long, in real time, a function may wait on a channel before it
// counts as waiting for good, so that virtual time may pass. The default is 100ms.
func Patience(d time.Duration) Option {
	return func(c *config) { c.patience = max(d, time.Millisecond) }
}

func newConfig(t testing.TB, logs slog.Handler, opts []Option) *config {
	c := &config{t: t, start: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), patience: 100 * time.Millisecond, logger: slog.New(logs)}
	c.runners = runners{make(chan func(*[]byte)), make(chan struct{})}
	for _, opt := range opts {
		opt(c)
	}
	t.Cleanup(func() {
		close(c.runners.stop)
		if err := c.closeDatabase(); err != nil {
			t.Errorf("sagatest: %v", err)
		}
	})
	return c
}

// New returns an environment that lasts until the test ends. It then fails the
// test if a history does not replay, or if an injected fault never happened.
func New(t testing.TB, opts ...Option) *Env {
	t.Helper()
	chosen := injected{}
	e := newEnv(newConfig(t, slog.NewTextHandler(t.Output(), nil), opts), chosen)
	t.Cleanup(func() {
		t.Helper()
		if err := e.close(); err != nil {
			t.Errorf("sagatest: %v", err)
		}
		if t.Failed() {
			t.Logf("sagatest: what happened:\n%s", e.tell())
		} else if err := chosen.unused(); err != nil {
			t.Errorf("sagatest: %v", err)
		}
	})
	return e
}

func newEnv(c *config, s script) *Env {
	e := &Env{config: c, script: s, story: make([]line, 0, 12), journal: memory.New(history.TimeOf(c.start)), turn: make(chan struct{}, 1)}
	e.lineages, e.seen, e.outages = map[journal.Key]lineage{}, map[history.UID]position{}, map[outage]bool{}
	e.fakes, e.rejects = map[*exec.Func]caller{}, map[*exec.Func]error{}
	e.client = client.New(exec.Env{Journal: driven{e.journal, e}, Logger: c.logger, Begin: c.begin})
	e.Operator = engine.Operate(e.client.Handle())
	return e
}

// close stops the worker, and reports any fault of the executor or history that does not replay.
func (e *Env) close() error {
	e.turn <- struct{}{}
	defer func() { <-e.turn }()
	failed := e.failed
	e.failed = engine.ErrClosed
	for len(e.sessions) > 0 {
		e.crash(e.sessions[0])
	}
	// A cancelled function must be done with the test's state before the test is.
	for _, a := range e.waiting {
		if a.wait(e.patience) {
			discard(a.outcome)
		}
	}
	if failed != nil {
		return failed
	}
	return e.replay()
}

// StartSchedules starts the registered workflows' schedules, which then fire as time passes.
// Without it they never do, so that a month's wait does not bring a month's ticks.
func (e *Env) StartSchedules() {
	e.t.Helper()
	if err := e.client.Declare(context.Background()); err != nil {
		e.t.Fatalf("sagatest: StartSchedules: %v", err)
	}
}

// builtIn reports whether a workflow is the runtime's own, such as a schedule.
func (e *Env) builtIn(workflow string) bool {
	w := e.client.Env().Registry.Workflows[workflow]
	return w != nil && w.Prepare != nil
}

// Now returns the virtual time.
func (e *Env) Now() time.Time { return e.journal.Now().Std() }

// Advance lets d pass, and runs all that falls due on the way, each at its time.
func (e *Env) Advance(d time.Duration) {
	e.t.Helper()
	if d < 0 {
		e.t.Fatalf("sagatest: Advance(%v): time cannot go back", d)
	}
	e.turn <- struct{}{}
	defer func() { <-e.turn }()
	until := e.journal.Now().Add(d)
	if err := e.runUntil(context.Background(), until); err != nil {
		e.t.Errorf("sagatest: Advance(%v): %v", d, err)
	} else if until != history.Never {
		e.journal.SetNow(until)
	}
}
