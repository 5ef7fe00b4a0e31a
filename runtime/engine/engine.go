// Package engine is what services call: it opens the database, executes runs,
// and lets operators read and mend them. Runs are started through the functions
// that sagagen generates, which take an [Engine] as their [Client].
package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store"
	"github.com/sagagen/sagagen/runtime/internal/value"
	"github.com/sagagen/sagagen/runtime/internal/worker"
)

// The errors of calls on runs.
var (
	// ErrConflict says that the id belongs to a run with another input.
	ErrConflict = value.ErrConflict
	// ErrNotFound says that no run of the workflow has the id.
	ErrNotFound = value.ErrNotFound
	// ErrTooLate says that the run is past taking a signal or a cancel.
	ErrTooLate = value.ErrTooLate
	// ErrRefused says that an [Action] does not fit the run, and changed nothing.
	ErrRefused = client.ErrRefused
	// ErrClosed says that the engine has been closed.
	ErrClosed = store.ErrClosed
)

// Client is what generated functions take: an *[Engine], or a *sagatest.Env in tests.
type Client interface{ client.Holder }

// Engine is the runtime on one database. It is safe for concurrent use.
type Engine struct {
	Operator
	cfg    Config
	store  *store.Store
	detach func()

	mu      sync.Mutex
	closing context.Context
	close   context.CancelFunc
	working sync.WaitGroup
}

// Open connects to the database, and creates or upgrades the engine's schema.
//
// The pool serves transactional steps. For everything else the engine opens up
// to ten connections of its own, or twelve with shards, with the pool's settings, so steps cannot starve it.
func Open(ctx context.Context, pool *pgxpool.Pool, cfg Config) (*Engine, error) {
	e, err := open(ctx, pool, cfg)
	if err != nil {
		return nil, err
	}
	entries, err := e.store.Entries(ctx, "", "", nil)
	if err == nil {
		err = client.Of(e).CheckCodec(entries...)
	}
	if err != nil {
		e.Close()
		return nil, fmt.Errorf("sagagen: %w", err)
	}
	return e, nil
}

func open(ctx context.Context, pool *pgxpool.Pool, cfg Config) (*Engine, error) {
	if pool == nil {
		return nil, errors.New("sagagen: Open needs a pool")
	}
	storeConfig, err := cfg.resolve()
	if err != nil {
		return nil, fmt.Errorf("sagagen: %w", err)
	}
	st, err := store.Open(ctx, pool, storeConfig)
	if err != nil {
		return nil, fmt.Errorf("sagagen: %w", err)
	}
	c := client.New(exec.Env{
		Journal: st, Format: history.Format{Codec: cfg.Codec}, Logger: cfg.Logger, Patience: cfg.patience, MaxEvents: cfg.maxEvents,
		Intercept: hooks(cfg.Hooks).intercept(), Observe: newObserver(&cfg).observe,
		Begin: func(ctx context.Context, kind exec.TxKind, idle time.Duration) (journal.StepTx, error) {
			if kind == exec.SQLTx {
				return st.BeginSQL(ctx, idle)
			}
			return st.Begin(ctx, idle)
		},
	})
	c.Capture = hooks(cfg.Hooks).capture()
	c.Offers = func(ctx context.Context) (offers []journal.Offer, err error) {
		workers, err := st.Workers(ctx)
		for _, w := range workers {
			if w.Expires > st.Now() {
				offers = append(offers, w.Offers...)
			}
		}
		return offers, err
	}
	e := &Engine{Operator: Operator{c.Handle()}, cfg: cfg, store: st}
	e.closing, e.close = context.WithCancel(context.Background())
	if e.detach, err = hooks(cfg.Hooks).attach(e); err != nil {
		e.Close()
		return nil, fmt.Errorf("sagagen: Config.Hooks: %w", err)
	}
	return e, nil
}

// Work executes the registered workflows until ctx ends or the engine is closed.
// It then stops gracefully: running attempts finish, their runs pass to other
// workers, and Work returns nil. It outlasts database outages.
func (e *Engine) Work(ctx context.Context) error {
	e.mu.Lock()
	closed := e.closing.Err() != nil
	if !closed {
		e.working.Add(1)
		defer e.working.Done()
	}
	e.mu.Unlock()
	if closed {
		return ErrClosed
	}
	c := client.Of(e)
	thaw, ok := c.Freeze()
	if !ok {
		return errors.New("sagagen: Work is already running on this engine")
	}
	defer thaw()
	registry := c.Env().Registry
	if len(registry.Workflows) == 0 {
		return errors.New("sagagen: no workflow is registered: call the generated RegisterSagas before Work")
	}
	if err := registry.Check(); err != nil {
		return fmt.Errorf("sagagen: %w", err)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(e.closing, stop)()
	defer e.startJobs(ctx)()
	host, _ := os.Hostname() // The name is only shown to operators.
	cfg := worker.Config{Name: fmt.Sprintf("%s:%d", host, os.Getpid()), Lease: e.cfg.Lease, MaxRuns: e.cfg.MaxRuns, MaxBytes: e.cfg.maxBytes}
	if err := worker.Run(ctx, c, e.store, cfg); err != nil {
		return fmt.Errorf("sagagen: %w", err)
	}
	return nil
}

// Close stops [Engine.Work] gracefully, waits for it, and closes the engine's own connections.
func (e *Engine) Close() {
	e.mu.Lock()
	e.close()
	e.mu.Unlock()
	e.working.Wait()
	e.detach()
	e.store.Close()
}
