package engine_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/internal/faultproxy"
	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

func (w *world) tryReshard(ctx context.Context, shards int, progress func(engine.MoveProgress)) error {
	w.cfg.Shards = 0
	return engine.Migrate(ctx, w.db, engine.Config{Schema: w.cfg.Schema, Shards: shards}, progress)
}

func (w *world) column(query string) []string {
	w.t.Helper()
	rows, _ := w.db.Query(w.ctx, w.sql(query))
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	w.must(err)
	return values
}

func (w *world) schemas() []string {
	return w.column("SELECT nspname::text FROM pg_namespace WHERE starts_with(nspname, '" + w.cfg.Schema + "') ORDER BY 1")
}

// runRows returns every row about a run, from whatever tables and shards there are.
func (w *world) runRows() map[string]int {
	rows := map[string]int{}
	for _, table := range w.column("SELECT table_name::text FROM information_schema.columns WHERE column_name = 'uid' AND table_schema = '" + w.cfg.Schema + "'") {
		found := 0
		for _, schema := range w.schemas() {
			// A ticket that waits for its key may be put back in line.
			for _, row := range w.column(fmt.Sprintf("SELECT replace(t::text, 'blocked', 'waiting') FROM %s.%s t", schema, table)) {
				rows[table+row]++
				found++
			}
		}
		if found == 0 {
			w.t.Fatalf("table %s has no rows, so nothing shows that they move", table)
		}
	}
	return rows
}

// stopOrDo stops, waits for a signal or just completes.
var stopOrDo = workflow{Name: "main", Run: func(ctx saga.Context, step string) (string, error) {
	if step == "stop" {
		return step, saga.Escalate(ctx, "look")
	}
	return step, do(ctx, "a", step)
}}

func TestChangingTheNumberOfShardsLosesNothing(t *testing.T) {
	t.Parallel()
	for name, counts := range map[string]struct{ from, interrupted, to int }{
		"more": {1, 0, 4}, "fewer": {4, 0, 1}, "interrupted": {2, 3, 3}, "interrupted and turned back": {3, 5, 2},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.cfg.Shards = counts.from
			defs := []bind.Definition{stopOrDo, named("child", doing("wait"))}
			old := w.worker(defs...)
			const each = 6
			id := func(kind string, i int) string { return fmt.Sprint(kind, i) }
			for i := range each {
				old.startAs(id("stopped", i), "stop").stops("escalated")
				old.startAs(id("again", i), "b").completes()
				twice := old.startAs(id("mailed", i), "stop")
				twice.stops("escalated")
				twice.send("first", engine.SignalKey("once"))
				old.startAs(id("keyed", i), "wait", engine.Exclusive("key"))
			}
			old.get("main", "keyed0").waits()
			old.startAs("parent", "child")
			old.kid().waits()
			w.onEveryShard(`WITH again AS MATERIALIZED (SELECT * FROM %[1]s.runs WHERE id LIKE 'again_'), found AS (
					INSERT INTO %[1]s.findings (finding, uid, step_key, found_at, generation, op, kind, step, workflow, id)
					SELECT uid, uid, uid, now(), 0, 0, 'missing', 'a', workflow, id FROM again
				)
				INSERT INTO %[1]s.alerts (uid, alert, raised_at, token, attempts, seen, kind, reason, step, workflow, id)
				SELECT uid, uid, now(), 0, 1, 0, 'finding', '', '', workflow, id FROM again`)
			for i := range each {
				old.startAs(id("again", i), "c", engine.Restart()).completes()
			}
			old.Close()
			w.exec("INSERT INTO {schema}.passes VALUES ('retention', 1, now(), NULL, 3, gen_random_uuid())")
			before := w.runRows()

			if counts.interrupted != 0 {
				ctx, interrupt := context.WithCancel(w.ctx)
				defer interrupt()
				w.failsSaying(w.tryReshard(ctx, counts.interrupted, func(p engine.MoveProgress) {
					if p.Moved > 0 {
						interrupt()
					}
				}), "run again")
				w.failsSaying(w.tryOpen(w.db.Config().ConnString()), fmt.Sprint("sagagen migrate --shards ", counts.interrupted))
			}
			var last engine.MoveProgress
			w.must(w.tryReshard(w.ctx, counts.to, func(p engine.MoveProgress) { last = p }))
			if runs := 5*each + 2; last.Runs != runs || last.Checked != runs || last.Moved == 0 {
				t.Errorf("the last progress is %+v, want %d runs checked and some moved", last, runs)
			}
			equal(w, "the number of schemas", len(w.schemas()), counts.to)
			equal(w, "the rows of runs", w.runRows(), before)
			equal(w, "the number of passes", w.number("SELECT count(*) FROM {schema}.passes"), 0)

			w.cfg.Shards = counts.to
			n := w.worker(defs...)
			for i := range each {
				n.get("main", id("again", i)).returns("c")
				n.get("main", id("mailed", i)).send("second", engine.SignalKey("once"))
				stopped := n.get("main", id("stopped", i))
				stopped.act(engine.Confirm)
				stopped.returns("stop")
				keyed := n.get("main", id("keyed", i))
				keyed.waits()
				keyed.send("")
				keyed.returns("wait")
			}
			n.kid().send("")
			n.get("main", "parent").returns("child")
			retired, repeats := 0, 0
			for _, schema := range w.schemas() {
				for _, id := range w.column("SELECT id FROM " + schema + ".findings") {
					n.get("main", id).returns("b")
					retired++
				}
				repeats += w.number("SELECT count(*) FROM " + schema + ".inbox WHERE position('second' IN data) > 0")
			}
			equal(w, "the number of retired runs that findings lead to", retired, each)
			equal(w, "the number of repeated signals", repeats, 0)
		})
	}
}

func TestMoreRunsThanFitInATransactionAreMoved(t *testing.T) {
	w := newWorld(t)
	w.cfg.Shards = 1
	w.client()
	w.exec("INSERT INTO {schema}.runs (uid, created_at, id, workflow) SELECT gen_random_uuid(), now(), n, n % 3 FROM generate_series(1, 2500) n")
	w.must(w.tryReshard(w.ctx, 2, nil))
	for _, schema := range w.schemas() {
		if n := w.number("SELECT count(*) FROM " + schema + ".runs"); n < 1150 || n > 1350 {
			t.Errorf("%s has %d of 2500 runs", schema, n)
		}
	}
	w.exec("CREATE TABLE " + w.cfg.Schema + "_1.mine ()")
	w.must(w.tryReshard(w.ctx, 1, nil))
	equal(w, "the number of runs", w.number("SELECT count(*) FROM {schema}.runs"), 2500)
	equal(w, "what is left of the dropped shard", w.column("SELECT tablename::text FROM pg_tables WHERE schemaname = '"+w.cfg.Schema+"_1'"), []string{"mine"})
}

func TestTheNumberOfShardsStaysWhileAWorkerIsAlive(t *testing.T) {
	w := newWorld(t)
	w.cfg.Shards = 1
	n := w.worker(sequence("a"))
	w.failsSaying(w.tryReshard(w.ctx, 2, nil), "workers are alive")
	n.start().completes()
	w.must(w.tryReshard(w.ctx, 1, nil))
}

func TestAnEngineFromBeforeAChangeOfShardsIsRefused(t *testing.T) {
	w := newWorld(t)
	w.cfg.Shards = 2
	stale := w.client()
	r := stale.start()
	// Its snapshot shows the old number of shards, and its connection has prepared the statements.
	conn, err := stale.pool.Acquire(w.ctx)
	w.must(err)
	defer conn.Release()
	refused := func(do func(engine.Option) error) error {
		return pgx.BeginFunc(w.ctx, conn, func(tx pgx.Tx) error { return do(engine.InTx(tx)) })
	}
	start := func(o engine.Option) error { _, err := stale.tryStart("r", "", o); return err }
	w.must(refused(start))
	snapshot, err := w.db.BeginTx(w.ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead})
	w.must(err)
	defer func() { _ = snapshot.Rollback(w.ctx) }()
	_, err = snapshot.Exec(w.ctx, "SELECT")
	w.must(err)

	allRefused := func() {
		_, started := stale.tryStart("new", "")
		_, described := r.Describe(w.ctx)
		_, result := r.result()
		for _, err := range []error{started, described, result, r.trySend(""), refused(start),
			refused(func(o engine.Option) error { return r.trySend("", o) })} {
			w.failsSaying(err, "open the engine again")
		}
	}
	w.must(w.tryReshard(w.ctx, 3, func(engine.MoveProgress) { allRefused() }))
	allRefused()
	w.failsSaying(start(engine.InTx(snapshot)), "open the engine again")
	w.must(bind.Register(stale.Engine, pkg, sequence()))
	w.failsSaying(stale.Work(w.ctx), "open the engine again")
}

func TestAChangeOfShardsWaitsForAnOpenStart(t *testing.T) {
	w := newWorld(t)
	w.cfg.Shards = 1
	n, tx := w.client(), w.begin()
	for i := range 8 {
		n.startAs(fmt.Sprint(i), "", engine.InTx(tx))
	}
	changed := make(chan error)
	go func() { changed <- engine.Migrate(w.ctx, w.db, engine.Config{Schema: w.cfg.Schema, Shards: 3}, nil) }()
	w.eventually("the change to wait", func() bool {
		return w.number("SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = to_regclass('{schema}.of_1_shards')") > 0
	})
	w.must(tx.Commit(w.ctx))
	w.must(<-changed)
	w.cfg.Shards = 3
	n = w.worker(sequence("a"))
	for i := range 8 {
		n.get("main", fmt.Sprint(i)).completes()
	}
}

func TestARoleMayUseTheShardsThatAreAdded(t *testing.T) {
	w := newWorld(t)
	w.cfg.Shards = 1
	w.client()
	w.grantUse(w.useNewRole())
	w.must(w.tryReshard(w.ctx, 3, nil))
	n := w.worker(sequence("a"))
	for i := range 12 {
		n.startAs(fmt.Sprint(i), "").completes()
	}
}

func TestAWorkerThatSleptThroughAChangeOfShardsStops(t *testing.T) {
	w := newWorld(t)
	w.cfg.Shards, w.cfg.Lease = 1, 400*time.Millisecond
	proxy, err := faultproxy.Start(pgtest.URL(t))
	w.must(err)
	defer proxy.Close()
	n, stopped := w.open(proxy.URL()).register([]bind.Definition{sequence("a")}), make(chan error, 1)
	go func() { stopped <- n.Work(w.ctx) }()
	w.eventually("the worker to join", func() bool { return w.number("SELECT count(*) FROM {schema}.workers") > 0 })
	proxy.Down()
	w.eventually("the change", func() bool { return w.tryReshard(w.ctx, 2, nil) == nil })
	proxy.Resume()
	w.failsSaying(<-stopped, "open the engine again")
}
