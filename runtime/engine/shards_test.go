package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
)

// idsByShard returns ids that fall in one schema, and ids that do not. It finds them in a transaction that it rolls back.
func (n *node) idsByShard(schema string) (inside, outside []string) {
	w := n.w
	tx := w.begin()
	defer func() { w.must(tx.Rollback(w.ctx)) }()
	for i := range 60 {
		id, here := fmt.Sprint("id", i), false
		n.startAs(id, "", engine.InTx(tx))
		if w.must(tx.QueryRow(w.ctx, "SELECT count(*) > 0 FROM "+schema+".runs WHERE id = $1", id).Scan(&here)); here {
			inside = append(inside, id)
		} else {
			outside = append(outside, id)
		}
	}
	return inside, outside
}

// lockShard holds every table of a shard until the function that it returns is called.
func (w *world) lockShard(schema string) (restore func()) {
	var tx pgx.Tx
	w.eventually("the shard's locks", func() bool { // It may deadlock with the engine's statements.
		tx = w.begin()
		_, err := tx.Exec(w.ctx, strings.ReplaceAll("LOCK s.runs, s.live, s.ended, s.history, s.inbox, s.tickets NOWAIT", "s.", schema+"."))
		return err == nil || tx.Rollback(w.ctx) != nil
	})
	restore = func() { _ = tx.Rollback(context.Background()) }
	w.t.Cleanup(restore)
	return restore
}

func (w *world) hideShard(schema string) (restore func()) {
	w.exec("ALTER SCHEMA " + schema + " RENAME TO " + schema + "_gone")
	return func() { w.exec("ALTER SCHEMA " + schema + "_gone RENAME TO " + schema) }
}

// loseNode makes a shard's writes fail as Citus does when it cannot reach the node: the coordinator's connection stays open.
func (w *world) loseNode(schema string) (restore func()) {
	w.exec("CREATE FUNCTION {schema}.lost() RETURNS boolean LANGUAGE plpgsql AS $$BEGIN RAISE connection_failure; END$$")
	w.exec("ALTER TABLE " + schema + ".history ADD CONSTRAINT lost CHECK ({schema}.lost()) NOT VALID")
	return func() { w.exec("ALTER TABLE " + schema + ".history DROP CONSTRAINT lost") }
}

// hangNode makes a shard's writes wait as Citus does for a node that is silent: not even a cancel ends them.
func (w *world) hangNode(schema string) (restore func()) {
	if w.number("SELECT count(*) FROM pg_extension WHERE extname = 'citus'") > 0 {
		w.t.Skip("Citus refuses triggers")
	}
	w.exec(`CREATE TABLE {schema}.silence ();
		CREATE FUNCTION {schema}.hang() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN LOOP
			BEGIN LOCK {schema}.silence IN SHARE MODE; RETURN NULL;
			EXCEPTION WHEN query_canceled OR lock_not_available THEN NULL; END;
		END LOOP; END$$;
		CREATE TRIGGER hang BEFORE INSERT OR UPDATE ON ` + schema + ".history EXECUTE FUNCTION {schema}.hang()")
	tx := w.begin()
	_, err := tx.Exec(w.ctx, w.sql("LOCK {schema}.silence"))
	w.must(err)
	return func() { _ = tx.Rollback(w.ctx) }
}

func TestAShardThatIsDownDoesNotStallTheOthers(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		suffix string
		begin  func(*world, string) func()
	}{"locked": {"_1", (*world).lockShard}, "the first locked": {"", (*world).lockShard}, "missing": {"_2", (*world).hideShard}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.cfg.Shards, w.cfg.PollOnly = 3, true
			caller, worker := w.client(), w.client()
			down, up := caller.idsByShard(w.cfg.Schema + fault.suffix)
			queued := &bind.Package{Path: pkgPath, Queues: []bind.Queue{{Name: "q", Concurrency: 2}}}
			w.must(bind.Register(worker.Engine, queued, append(w.plainSteps(), stopOrDo)...))
			worker.work()
			holder := caller.startAs(down[0], "wait", engine.InQueue("q"), engine.Exclusive("key"))
			holder.waits()

			restore := fault.begin(w, w.cfg.Schema+fault.suffix)
			// These callers would take every connection that the engines have.
			var stuck sync.WaitGroup
			defer stuck.Wait()
			ctx, release := context.WithCancel(w.ctx)
			defer release()
			for i, id := range down[1:] {
				n := []*node{caller, worker}[i%2]
				stuck.Go(func() { _, _ = bind.Start(ctx, n.Engine, pkg, "main", id, new("b"), nil) })
				stuck.Go(func() { _, _ = bind.Wait[string](ctx, n.get("main", holder.ID()).Run) })
				stuck.Go(func() { _, _ = n.Describe(ctx, "main", holder.ID()) })
			}
			w.eventually("both engines to notice", func() bool { return w.log.count("a shard is down, and its runs wait") >= 2 })

			keyed := caller.startAs(up[0], "b", engine.Exclusive("key"))
			last := caller.startAs(up[1], "wait", engine.InQueue("q"))
			last.waits()
			beyond := caller.startAs(up[2], "b", engine.InQueue("q"))
			for i, id := range up[3:13] {
				[]*node{caller, worker}[i%2].startAs(id, "b").completes()
			}
			equal(w, "the status of a run beyond the queue's limit", beyond.describe().Status, engine.Pending)
			equal(w, "the status of a run whose key is held", keyed.describe().Status, engine.Pending)
			last.send("")
			beyond.completes()

			restore()
			w.eventually("the shard to be back", func() bool { return holder.trySend("") == nil })
			holder.completes()
			keyed.completes()
		})
	}
}

func TestATransactionalStepWhoseShardGoesDownKeepsItsAttemptAndFreesThePool(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*world, string) func(){
		"locked": (*world).lockShard, "its node is lost": (*world).loseNode, "its node hangs": (*world).hangNode,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.cfg.Shards = 3
			w.tunePool = func(c *pgxpool.Config) { c.MaxConns = 1 }
			down, up := w.client().idsByShard(w.cfg.Schema + "_1")
			g := w.gate()
			var first sync.Once
			once := w.posting(func(context.Context, pgx.Tx) error { first.Do(g.pass); return nil })
			once.Retry.Attempts = 1
			n := w.worker(sequence("x"), once).withBooks()
			defer g.open()
			r := n.startAs(down[0], "")
			g.reached()

			restore := fault(w, w.cfg.Schema+"_1")
			began := time.Now()
			var stuck sync.WaitGroup
			defer stuck.Wait()
			for _, id := range down[1:8] { // These take the connections of the group commit.
				stuck.Go(func() { _, _ = n.tryStart(id, "") })
			}
			g.open()
			w.eventually("the step to give its connection up", func() bool { return n.pool.Stat().AcquiredConns() == 0 })
			n.startAs(up[0], "").completes()
			// A statement times out after 15s, and pgx gives a server as long to close a connection.
			if took := time.Since(began); took > 14*time.Second {
				t.Errorf("a run on another shard waited for %v", took)
			}
			restore()
			stuck.Wait()
			for _, id := range down[:8] {
				n.get("main", id).completes()
			}
			equal(w, "the endings", r.endings("x"), []string{"step worker_died", "step success"})
			w.expectBooks(9, 0)
		})
	}
}

// statements records what a pool's connections send.
type statements struct {
	mu   sync.Mutex
	sent []string
}

func (s *statements) TraceQueryStart(ctx context.Context, _ *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sent = append(s.sent, data.SQL)
	return ctx
}

func (s *statements) TraceBatchQuery(ctx context.Context, conn *pgx.Conn, data pgx.TraceBatchQueryData) {
	s.TraceQueryStart(ctx, conn, pgx.TraceQueryStartData{SQL: data.SQL})
}

func (*statements) TraceBatchStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	return ctx
}
func (*statements) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}
func (*statements) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData) {}

func TestAnIdleWorkerAsksManyShardsAtOnce(t *testing.T) {
	w := newWorld(t)
	w.cfg.Shards, w.cfg.PollOnly, w.cfg.Lease = 8, true, time.Second
	w.cfg.OnAlert = func(context.Context, engine.Alert) error { return nil }
	caller := w.client()
	var traced statements
	var open, most atomic.Int32
	w.tunePool = func(c *pgxpool.Config) {
		c.ConnConfig.Tracer = &traced
		c.AfterConnect = func(context.Context, *pgx.Conn) error { most.Store(max(most.Load(), open.Add(1))); return nil }
		c.BeforeClose = func(*pgx.Conn) { open.Add(-1) }
	}
	w.worker(sequence("a"))
	count := func(sent []string, part string) int {
		return len(slices.DeleteFunc(slices.Clone(sent), func(sql string) bool { return !strings.Contains(sql, part) }))
	}
	w.eventually("fifteen polls and a sweep with no query of one shard", func() bool {
		traced.mu.Lock()
		defer traced.mu.Unlock()
		for i, sql := range slices.Backward(traced.sent) {
			if strings.Contains(sql, w.cfg.Schema+"_") && !strings.Contains(sql, "UNION ALL (") {
				traced.sent = traced.sent[i+1:]
				break
			}
		}
		return count(traced.sent, "ShardsWithWork") >= 15 && count(traced.sent, "ShardsWithLeases") > 0
	})
	for i := range 24 {
		caller.startAs(fmt.Sprint(i), "").completes()
	}
	if n := most.Load(); n > 11 {
		t.Errorf("the worker had %d connections", n)
	}
}
