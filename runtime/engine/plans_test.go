package engine_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// grownRuns is how many finished runs, and how many live ones, are put in the way of a bad plan.
const grownRuns = 20_000

var grownTables = []string{"runs", "live", "ended", "history", "inbox", "tickets"}

// growTables adds runs of the workflow that is in use. The live ones sleep, await a signal, hold a key or wait for one.
// It has no DDL, which could make Postgres plan again.
var growTables = fmt.Sprintf(`
	WITH made AS (
		SELECT n, lpad(to_hex(n), 32, '0')::uuid AS uid, 'made-' || n AS id, n <= %[1]d AS over FROM generate_series(1, 2 * %[1]d) n
	), runs AS (
		INSERT INTO {schema}.runs (uid, created_at, id, workflow) SELECT uid, now(), id, 'main' FROM made
	), history AS (
		INSERT INTO {schema}.history (uid, pos, data) SELECT uid, 0, '' FROM made
	), inbox AS (
		INSERT INTO {schema}.inbox (uid, sent_at, seq, key, data) SELECT uid, now(), 1, '', '' FROM made WHERE over
	), ended AS (
		INSERT INTO {schema}.ended (uid, ended_at, base, last, version, status, workflow)
		SELECT uid, now(), 0, 0, 1, 'completed', 'main' FROM made WHERE over
	), live AS (
		INSERT INTO {schema}.live (uid, token, due, mail, seen, base, version, replays, needs, flags, status, workflow, id)
		SELECT uid, 0, CASE WHEN n %% 2 = 0 THEN now() + interval '1 day' END, 0, 0, 0, 1, 1, 1, 0, 'waiting', 'main', id FROM made WHERE NOT over
	), tickets AS (
		INSERT INTO {schema}.tickets (uid, due, priority, state, queue, key)
		SELECT uid, now(), 0, CASE WHEN n %% 2 = 0 THEN 'admitted' ELSE 'blocked' END, '', 'made-' || n / 2 FROM made WHERE NOT over
	)
	SELECT pg_stat_force_next_flush()`, grownRuns)

// moveToOwnDatabase keeps the world's plans safe from other tests: a new schema drops all those of its database.
func (w *world) moveToOwnDatabase() {
	shared, name := w.db, w.cfg.Schema
	w.exec("CREATE DATABASE " + name)
	w.t.Cleanup(func() {
		if _, err := shared.Exec(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
			w.t.Error(err)
		}
	})
	w.tunePool = func(c *pgxpool.Config) { c.ConnConfig.Database = name }
	w.db = w.pool(pgtest.URL(w.t))
}

// tableUse is what statements have read of a table and its indexes. Blocks catch
// the scan of a whole index, whose rejected entries count as no rows.
type tableUse struct{ rows, blocks int }

func (w *world) tableUse(table string) tableUse {
	of := fmt.Sprintf("relid = '{schema}.%s'::regclass", table)
	return tableUse{
		w.number("SELECT (seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_all_indexes WHERE " + of + "))::bigint FROM pg_stat_all_tables WHERE " + of),
		w.number("SELECT heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit FROM pg_statio_all_tables WHERE " + of),
	}
}

func TestPlansMadeOnEmptyTablesStayGoodWhenTheyGrow(t *testing.T) {
	// Postgres may keep a generic plan from a statement's sixth use on. Forcing it makes sure that it does.
	for _, mode := range []string{"auto", "force_generic_plan"} {
		t.Run(mode, func(t *testing.T) {
			w := newWorld(t)
			w.cfg.Shards, w.cfg.Poll = 1, time.Second
			w.moveToOwnDatabase()
			w.tunePool = func(c *pgxpool.Config) {
				c.ConnConfig.Database = w.cfg.Schema
				c.MaxConns = 1 // Every transaction meets the plans of the first.
				c.ConnConfig.RuntimeParams["application_name"], c.ConnConfig.RuntimeParams["plan_cache_mode"] = w.cfg.Schema, mode
			}
			caller := w.client()
			for _, table := range grownTables {
				w.exec("ALTER TABLE {schema}." + table + " SET (autovacuum_enabled = false)")
				w.exec("VACUUM {schema}." + table)
			}
			worker := w.client()
			queued := &bind.Package{Path: pkgPath, Errors: pkg.Errors, Queues: []bind.Queue{{Name: "q", Concurrency: 2, Rate: 1000, Per: time.Second}}}
			w.must(bind.Register(worker.Engine, queued, append(w.plainSteps(), everyPath, named("child", doing("c")), w.transactional("post"))...))
			worker.work()

			const rounds = 7
			runs := 0
			for round := range rounds {
				runs += w.takeEveryPath(worker, caller, fmt.Sprint("empty-", round))
			}
			grower, err := w.db.Acquire(w.ctx)
			w.must(err)
			defer grower.Release()
			for _, statement := range []string{w.sql(growTables), "SELECT"} { // The second returns once the first's counts are in.
				_, err = grower.Exec(w.ctx, statement)
				w.must(err)
			}
			before := map[string]tableUse{}
			for _, table := range grownTables {
				before[table] = w.tableUse(table)
			}
			for round := range rounds {
				runs += w.takeEveryPath(worker, caller, fmt.Sprint("grown-", round))
			}

			// A connection reports its counts by the time it has gone. They may include those of the first rounds.
			for _, n := range []*node{worker, caller} {
				n.Close()
				n.pool.Close()
			}
			w.eventually("the connections to end", func() bool {
				return w.number("SELECT count(*) FROM pg_stat_activity WHERE application_name = '"+w.cfg.Schema+"'") == 0
			})
			for _, table := range grownTables {
				after := w.tableUse(table)
				rows, blocks := after.rows-before[table].rows, after.blocks-before[table].blocks
				t.Logf("%s: %d rows and %d blocks for %d runs", table, rows, blocks, runs)
				// Fewer rows than one scan of the table, and fewer blocks than a scan of an index for each run.
				if rows >= grownRuns/2 || blocks > 150*runs || blocks == 0 {
					t.Errorf("%d runs read %d rows and %d blocks of table %s", runs, rows, blocks, table)
				}
			}
		})
	}
}

// everyPath does what its input says.
var everyPath = workflow{Name: "main", Run: func(ctx saga.Context, path string) (string, error) {
	switch path {
	case "fail":
		return "", do(ctx, "a", "refuse")
	case "sleep":
		return "", saga.Sleep(ctx, 60*time.Millisecond)
	case "child":
		return child(ctx)
	}
	return "", do(ctx, "a", path, "b")
}}

func (w *world) transactional(name string) bind.Step[string] {
	return bind.Step[string]{Name: name, Retry: quick, Tx: bind.PgxTx, NoUndo: true,
		Do: func(context.Context, bind.Input) (string, error) { return name, nil }}
}

// takeEveryPath has runs use each hot statement, and returns their number.
func (w *world) takeEveryPath(worker, caller *node, prefix string) int {
	w.t.Helper()
	var started []*run
	start := func(n *node, path string, opts ...engine.Option) *run {
		started = append(started, n.startAs(fmt.Sprint(prefix, "-", len(started)), path, opts...))
		return started[len(started)-1]
	}
	inTx := func(do func(engine.Option)) {
		w.must(pgx.BeginFunc(w.ctx, caller.pool, func(tx pgx.Tx) error { do(engine.InTx(tx)); return nil }))
	}

	start(worker, "post")
	start(worker, "sleep")
	start(worker, "child")
	start(caller, "c", engine.InQueue("q"))
	first, second := start(caller, "wait", engine.Exclusive("key")), start(caller, "c", engine.Exclusive("key"))
	caller.startAs(second.ID(), "c", engine.Exclusive("key"))
	var waiter *run
	inTx(func(tx engine.Option) {
		waiter = start(caller, "wait", tx)
		caller.startAs(waiter.ID(), "wait", tx)
		start(caller, "c", tx, engine.InQueue("q"))
	})
	first.waits()
	first.send("", engine.SignalKey("once"))
	waiter.waits()
	inTx(func(tx engine.Option) { waiter.send("", tx) })
	for _, r := range started {
		caller.get("main", r.ID()).completes()
	}
	w.is(first.trySend(""), engine.ErrTooLate)
	inTx(func(tx engine.Option) { w.is(waiter.trySend("", tx), engine.ErrTooLate) })
	start(caller, "fail").compensates(errSoldOut)
	return len(started)
}
