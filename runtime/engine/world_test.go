package engine_test

import (
	"bytes"
	"context"
	"flag"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/internal/faultproxy"
	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
)

var patience = flag.Duration("patience", 2*time.Minute, "how long one test may take")

// These tests mostly wait, so more can run at once than there are cores. The command line overrides this.
func init() {
	testing.Init()
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
}

// A world is one test's schema, its engines, and a ledger of what really happened.
type world struct {
	ledger
	t   testing.TB
	ctx context.Context // Ends with the test, or when the test has taken too long.
	db  *pgxpool.Pool   // The test's own connections.
	log logBuffer

	// Engines take these when they open.
	cfg      engine.Config
	tunePool func(*pgxpool.Config)
}

// newWorld returns the world of a test that runs in parallel with the others.
func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	return newQuietWorld(t)
}

// newQuietWorld is for a test or benchmark that needs the process to itself.
func newQuietWorld(t testing.TB) *world {
	t.Helper()
	w := &world{t: t, db: pgtest.Pool(t)}
	// A lease this long never lapses by accident, however busy the machine is.
	w.cfg = engine.Config{Schema: pgtest.Schema(t), Shards: pgtest.Shards(t), Lease: 2 * time.Minute, Poll: 100 * time.Millisecond,
		Logger: slog.New(slog.NewTextHandler(&w.log, nil))}
	var cancel context.CancelFunc
	w.ctx, cancel = context.WithTimeout(t.Context(), *patience)
	t.Cleanup(func() {
		cancel()
		if w.log.count("does not fit the history") > 0 {
			t.Error("the executor made an illegal transition")
		}
		if t.Failed() {
			t.Logf("ledger: %.40q\nengine log:\n%.4000s", w.entries(), w.log.String())
		}
	})
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// eventually waits until the condition holds.
func (w *world) eventually(what string, holds func() bool) {
	w.t.Helper()
	for pause := time.Millisecond; !holds(); pause = min(2*pause, 25*time.Millisecond) {
		select {
		case <-time.After(pause):
		case <-w.ctx.Done():
			w.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (w *world) await(what string, happened <-chan struct{}) {
	w.t.Helper()
	select {
	case <-happened:
	case <-w.ctx.Done():
		w.t.Fatalf("gave up waiting for %s", what)
	}
}

// sql puts the schema's name in place of {schema}.
func (w *world) sql(statement string) string {
	return strings.ReplaceAll(statement, "{schema}", pgx.Identifier{w.cfg.Schema}.Sanitize())
}

func (w *world) exec(statement string) {
	w.t.Helper()
	_, err := w.db.Exec(w.ctx, w.sql(statement))
	w.must(err)
}

func (w *world) number(query string) (n int) {
	w.t.Helper()
	w.must(w.db.QueryRow(w.ctx, w.sql(query)).Scan(&n))
	return n
}

func (w *world) begin() pgx.Tx {
	w.t.Helper()
	tx, err := w.db.Begin(w.ctx)
	w.must(err)
	w.t.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	return tx
}

// A node stands for one process.
type node struct {
	*engine.Engine
	w     *world
	pool  *pgxpool.Pool
	proxy *faultproxy.Proxy
	// stop stops the worker gracefully, and waits for it.
	stop func()
	// beginStop does not wait.
	beginStop func()
}

func (w *world) pool(url string) *pgxpool.Pool {
	w.t.Helper()
	cfg, err := pgxpool.ParseConfig(url)
	w.must(err)
	if w.tunePool != nil {
		w.tunePool(cfg)
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), cfg)
	w.must(err)
	w.t.Cleanup(pool.Close)
	return pool
}

func (w *world) open(url string) *node {
	w.t.Helper()
	n := &node{w: w, pool: w.pool(url)}
	var err error
	n.Engine, err = engine.Open(w.ctx, n.pool, w.cfg)
	w.must(err)
	w.t.Cleanup(n.Close)
	return n
}

// client returns a process that executes nothing.
func (w *world) client() *node {
	w.t.Helper()
	return w.open(pgtest.URL(w.t))
}

// worker returns a process that executes the definitions and the ledger's plain steps.
func (w *world) worker(defs ...bind.Definition) *node {
	w.t.Helper()
	return w.client().register(defs).work()
}

// mortal returns a worker that reaches the database through a proxy.
func (w *world) mortal(defs ...bind.Definition) *node {
	w.t.Helper()
	proxy, err := faultproxy.Start(pgtest.URL(w.t))
	w.must(err)
	w.t.Cleanup(proxy.Close)
	n := w.open(proxy.URL())
	n.proxy = proxy
	n.register(defs).work()
	w.t.Cleanup(proxy.Resume) // A worker needs its database to stop before its lease ends.
	return n
}

func (n *node) register(defs []bind.Definition) *node {
	n.w.t.Helper()
	n.w.must(bind.Register(n.Engine, pkg, append(n.w.plainSteps(), defs...)...))
	return n
}

// work starts the worker, and returns once it has joined.
func (n *node) work() *node {
	w := n.w
	w.t.Helper()
	var before time.Time
	w.must(w.db.QueryRow(w.ctx, "SELECT clock_timestamp()").Scan(&before))
	ctx, cancel := context.WithCancel(w.ctx)
	var working sync.WaitGroup
	working.Go(func() {
		if err := n.Work(ctx); err != nil {
			w.t.Errorf("Work: %v", err)
		}
	})
	n.beginStop, n.stop = cancel, func() { cancel(); working.Wait() }
	w.t.Cleanup(n.stop)
	w.eventually("the worker to join", func() (joined bool) {
		w.must(w.db.QueryRow(w.ctx, w.sql("SELECT count(*) > 0 FROM {schema}.workers WHERE started_at >= $1"), before).Scan(&joined))
		return joined
	})
	return n
}

// kill cuts the world's only live worker off for good, and ends its lease without
// the wait. The next worker to start takes its runs over.
func (n *node) kill() {
	n.w.t.Helper()
	n.proxy.Down()
	n.beginStop()
	n.w.exec("DELETE FROM {schema}.workers")
}

type logBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

func (b *logBuffer) count(text string) int { return strings.Count(b.String(), text) }
