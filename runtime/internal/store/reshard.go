package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// A shard's tables. The rows of runTables have a uid, and move with their run.
var (
	runTables   = []string{"runs", "live", "ended", "history", "inbox", "tickets", "findings", "alerts"}
	otherTables = []string{"meta", "workers", "workflows", "queues", "passes"}
	views       = []string{fence(0), "here"}
)

const (
	// movePage is the most runs that one transaction looks at.
	movePage = 1000
	// fenceLimit is how long a change waits for transactions that use the shards.
	fenceLimit = 30 * time.Second
)

// Progress is how far a change of the number of shards has come.
type Progress struct{ Runs, Checked, Moved int }

// resharding changes the number of shards. Its first transaction renames each
// shard's fence to that of zero shards, which shuts out every open engine, and
// its last gives them the new number. In between, each run is whole in one
// schema, and meta says how many schemas there are. So it can start again from
// any point, towards any number.
type resharding struct {
	ctx    context.Context
	pool   *pgxpool.Pool
	name   string
	target int
	token  int64
	shards int // The schemas that exist.
}

// Reshard upgrades or creates the schema, and moves its runs to the given number
// of shards, or with zero finishes a change that was interrupted.
func Reshard(ctx context.Context, pool *pgxpool.Pool, name string, shards int, report func(Progress)) error {
	meta, err := readMeta(ctx, pool, name, 0)
	if err == nil && meta.Version == 0 {
		meta, err = migrate(ctx, pool, name, shards)
	} else if err == nil {
		meta, err = migrate(ctx, pool, name, 0)
	}
	if err != nil {
		return err
	}
	r := &resharding{ctx: ctx, pool: pool, name: name, target: shards, token: rand.Int64() | 1, shards: int(meta.Shards)}
	if shards == 0 {
		r.target = int(meta.Target)
	}
	if meta.Target == 0 && (shards == 0 || shards == r.shards) {
		return r.distribute()
	}
	if err := r.shut(); err != nil {
		return err
	}
	held := r.shards
	for err == nil && r.shards < r.target {
		err = r.step(r.shards+1, r.addShard)
	}
	if err == nil {
		err = r.moveAll(held, report)
	}
	for err == nil && r.shards > r.target {
		err = r.step(r.shards-1, r.dropLast)
	}
	if err == nil {
		err = r.step(r.shards, r.reopen)
	}
	if err != nil {
		return fmt.Errorf("the change to %d shards is unfinished, and engines are refused until it is run again: %w", r.target, err)
	}
	return r.distribute()
}

func (r *resharding) schema(i int) *schema { return newSchema(shardSchema(r.name, i), 0) }

// distribute is for shards that were made before the database had Citus.
func (r *resharding) distribute() (err error) {
	for i := 1; i < r.shards && err == nil; i++ {
		err = changeSchema(r.ctx, r.pool, r.name, func(tx pgx.Tx) error { return runScript(r.ctx, tx, r.schema(i).distribution()) })
	}
	return err
}

// shut keeps every engine out, unless a worker is alive.
func (r *resharding) shut() error {
	for began := time.Now(); ; {
		err := changeSchema(r.ctx, r.pool, r.name, r.tryShut)
		if c := code(err); c != lockNotAvailable && c != "40P01" {
			return err
		}
		if time.Since(began) > fenceLimit {
			return fmt.Errorf("a transaction that started or signalled a run has been open for %v: end it, and try again: %w", fenceLimit, err)
		}
	}
}

func (r *resharding) tryShut(tx pgx.Tx) error {
	home := r.schema(0).on(tx)
	noWorkers := func() error {
		names, err := home.LiveWorkers(r.ctx)
		if len(names) > 0 {
			err = fmt.Errorf("the number of shards cannot change while workers are alive: stop %s", strings.Join(names, ", "))
		}
		return err
	}
	meta, err := home.ReadMeta(r.ctx)
	if err != nil {
		return err
	}
	if r.shards = int(meta.Shards); meta.Target == 0 {
		// The first look spares live workers the locks. The second sees one that joined meanwhile.
		if err := noWorkers(); err != nil {
			return err
		}
		// In a deadlock with a user's transaction, this one gives way first.
		if err := runScript(r.ctx, tx, "SET LOCAL lock_timeout = '500ms'"); err != nil {
			return err
		}
		if err := r.renameFences(tx, r.shards, 0); err != nil {
			return err
		}
		if err := noWorkers(); err != nil {
			return err
		}
	}
	return home.SetShards(r.ctx, db.SetShardsParams{Shards: meta.Shards, Target: int32(r.target), Mover: r.token})
}

func (r *resharding) renameFences(tx pgx.Tx, from, to int) error {
	var script strings.Builder
	for i := range r.shards {
		fmt.Fprintf(&script, "ALTER VIEW %s.%s RENAME TO %s;", r.schema(i).quoted(), fence(from), fence(to))
	}
	return runScript(r.ctx, tx, script.String())
}

// step runs f in a transaction, after which so many schemas exist.
func (r *resharding) step(shards int, f func(pgx.Tx) error) error {
	err := changeSchema(r.ctx, r.pool, r.name, func(tx pgx.Tx) error {
		home := r.schema(0).on(tx)
		meta, err := home.ReadMeta(r.ctx)
		if err == nil && meta.Mover != r.token {
			err = errors.New("another command has taken it over")
		}
		if err == nil && shards != r.shards {
			err = home.SetShards(r.ctx, db.SetShardsParams{Shards: int32(shards), Target: meta.Target, Mover: r.token})
		}
		if err != nil {
			return err
		}
		return f(tx)
	})
	r.shards = shards
	return err
}

// moveAll puts the runs of the first so many schemas in their places.
func (r *resharding) moveAll(schemas int, report func(Progress)) error {
	var p Progress
	counts := make([]int, schemas)
	for i := range counts {
		n, err := r.schema(i).on(r.pool).CountRuns(r.ctx)
		if err != nil {
			return err
		}
		counts[i] = int(n)
		p.Runs += int(n)
	}
	report(p)
	arrived := make([]int, r.shards)
	for i := range schemas {
		page := db.PageOfRunsParams{After: uuidBound(history.UID{}), Most: movePage}
		before, seen := p.Checked, 0
		for more := true; more; {
			err := r.step(r.shards, func(tx pgx.Tx) error {
				// A plan that reads a whole table for each page would make the move quadratic.
				if err := runScript(r.ctx, tx, "SET LOCAL citus.propagate_set_commands = 'local'; SET LOCAL enable_seqscan = off; SET LOCAL jit = off"); err != nil {
					return err
				}
				runs, err := r.schema(i).on(tx).PageOfRuns(r.ctx, page)
				more, seen = len(runs) == movePage, seen+len(runs)
				leaving := map[int][]db.PageOfRunsRow{}
				for _, run := range runs {
					page.AfterWorkflow, page.After = run.Workflow, run.Uid
					if to := int(hash(journal.Key{Workflow: run.Workflow, ID: run.ID}) % uint64(r.target)); to != i {
						leaving[to] = append(leaving[to], run)
					}
				}
				for to, runs := range leaving {
					if err == nil {
						err = r.move(tx, i, to, runs)
						p.Moved, arrived[to] = p.Moved+len(runs), arrived[to]+len(runs)
					}
				}
				return err
			})
			if err != nil {
				return err
			}
			// Runs that came from an earlier schema are passed over here, and have been counted.
			p.Checked = before + seen*counts[i]/max(counts[i]+arrived[i], 1)
			report(p)
		}
	}
	return nil
}

func (r *resharding) move(tx pgx.Tx, from, to int, runs []db.PageOfRunsRow) error {
	uids := column(runs, func(run db.PageOfRunsRow) pgtype.UUID { return run.Uid })
	workflows := slices.Compact(column(runs, func(run db.PageOfRunsRow) string { return run.Workflow }))
	source, target := r.schema(from).quoted(), r.schema(to).quoted()
	var batch pgx.Batch
	for _, table := range runTables {
		rows, args := fmt.Sprintf("FROM %s.%s WHERE uid = ANY ($1::uuid[])", source, table), []any{uids}
		if table == "runs" {
			rows, args = rows+" AND workflow = ANY ($2::text[])", append(args, workflows)
		}
		batch.Queue(fmt.Sprintf("INSERT INTO %s.%s SELECT * %s", target, table, rows), args...)
		batch.Queue("DELETE "+rows, args...)
	}
	return tx.SendBatch(r.ctx, &batch).Close()
}

// grantsQuery returns the statements that give schema $2 and its tables the privileges of schema $1 and its own.
const grantsQuery = `
SELECT format('GRANT %s ON %s TO %s;', a.privilege_type, o.object, CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
FROM (
    SELECT format('SCHEMA %I', $2::text), coalesce(nspacl, acldefault('n', nspowner)) FROM pg_namespace WHERE nspname = $1
    UNION ALL
    SELECT format('%I.%I', $2::text, c.relname), coalesce(c.relacl, acldefault('r', c.relowner))
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = $1 AND c.relname = ANY ($3::text[])
) o (object, acl), aclexplode(o.acl) a`

// addShard creates the next schema. Whoever may use the first may use it.
func (r *resharding) addShard(tx pgx.Tx) error {
	if err := migrateShard(r.ctx, tx, r.name, r.shards, 0, 0); err != nil {
		return err
	}
	rows, _ := tx.Query(r.ctx, grantsQuery, r.name, r.schema(r.shards).name, slices.Concat(runTables, otherTables, views))
	grants, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	return runScript(r.ctx, tx, strings.Join(grants, ""))
}

// dropLast drops the last schema, which has no runs left. It leaves whatever else a user has put there.
func (r *resharding) dropLast(tx pgx.Tx) error {
	sh := r.schema(r.shards - 1)
	if n, err := sh.on(tx).CountRuns(r.ctx); err != nil || n > 0 {
		return errors.Join(err, fmt.Errorf("schema %q may still have runs", sh.name))
	}
	list := func(names ...[]string) string {
		return strings.Join(column(slices.Concat(names...), func(name string) string { return sh.quoted() + "." + name }), ", ")
	}
	if err := runScript(r.ctx, tx, "DROP VIEW "+list(views)+"; DROP TABLE "+list(runTables, otherTables)); err != nil {
		return err
	}
	var used bool
	err := tx.QueryRow(r.ctx, "SELECT EXISTS (SELECT FROM pg_depend d JOIN pg_namespace n ON n.oid = d.refobjid "+
		"WHERE d.refclassid = 'pg_namespace'::regclass AND d.deptype = 'n' AND n.nspname = $1)", sh.name).Scan(&used)
	if err != nil || used {
		return err
	}
	return runScript(r.ctx, tx, "DROP SCHEMA "+sh.quoted())
}

func (r *resharding) reopen(tx pgx.Tx) error {
	if err := r.renameFences(tx, 0, r.shards); err != nil {
		return err
	}
	for i := range r.shards {
		if err := r.schema(i).on(tx).UnblockAllTickets(r.ctx); err != nil {
			return err
		}
	}
	home := r.schema(0).on(tx)
	if err := home.ForgetPlaces(r.ctx); err != nil {
		return err
	}
	return home.SetShards(r.ctx, db.SetShardsParams{Shards: int32(r.shards)})
}
