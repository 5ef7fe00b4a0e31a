package engine_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/internal/faultproxy"
	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/engine"
)

// tryOpen opens an engine and closes it again.
func (w *world) tryOpen(url string) error {
	eng, err := engine.Open(w.ctx, w.pool(url), w.cfg)
	if err == nil {
		eng.Close()
	}
	return err
}

// useNewRole makes later engines connect as a role with no rights, and returns its name.
func (w *world) useNewRole() string {
	w.t.Helper()
	role := w.cfg.Schema + "_role"
	w.exec("CREATE ROLE " + role + " LOGIN") // Citus connects to its nodes as the role.
	w.t.Cleanup(func() {
		if _, err := w.db.Exec(context.Background(), "DROP OWNED BY "+role+"; DROP ROLE "+role); err != nil {
			w.t.Error(err)
		}
	})
	w.tunePool = func(c *pgxpool.Config) { c.ConnConfig.RuntimeParams["role"] = role }
	return role
}

// onEveryShard runs a statement once for each schema, whose name stands for %[1]s.
func (w *world) onEveryShard(statement string) {
	w.t.Helper()
	rows, _ := w.db.Query(w.ctx, "SELECT nspname FROM pg_namespace WHERE starts_with(nspname, $1)", w.cfg.Schema)
	schemas, err := pgx.CollectRows(rows, pgx.RowTo[string])
	w.must(err)
	for _, schema := range schemas {
		w.exec(fmt.Sprintf(statement, schema))
	}
}

func (w *world) grantUse(role string) {
	w.t.Helper()
	w.onEveryShard("GRANT USAGE ON SCHEMA %[1]s TO " + role + "; GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA %[1]s TO " + role)
}

func TestManyProcessesMayCreateTheSchemaAtOnce(t *testing.T) {
	w := newWorld(t)
	url := pgtest.URL(t)
	w.together(8, func(int) error { return w.tryOpen(url) })
	w.worker(sequence("a")).start().completes()
}

func TestARoleWithoutDDLRightsUsesASchemaThatIsUpToDate(t *testing.T) {
	w := newWorld(t)
	w.client()
	w.grantUse(w.useNewRole())
	r := w.worker(sequence("a", "child", "wait", "refuse"), named("child", doing("b"))).start()
	r.send("")
	r.compensates(errSoldOut)
}

func TestAMissingPrivilegeIsNamed(t *testing.T) {
	w := newWorld(t)
	role := w.useNewRole()
	w.failsSaying(w.tryOpen(pgtest.URL(t)), w.cfg.Schema, "privilege", "CREATE")

	owner, err := engine.Open(w.ctx, w.db, w.cfg)
	w.must(err)
	owner.Close()
	w.failsSaying(w.tryOpen(pgtest.URL(t)), "privilege", "USAGE")

	w.grantUse(role)
	w.onEveryShard("REVOKE INSERT ON %[1]s.history FROM " + role)
	_, err = w.client().tryStart("r", "")
	w.failsSaying(err, "privilege", "history")
	_, err = w.worker(sequence("a")).tryStart("r", "")
	w.failsSaying(err, "privilege", "history")
	w.expect()
}

func TestAWrongURLIsNamed(t *testing.T) {
	w := newWorld(t)
	proxy, err := faultproxy.Start(pgtest.URL(t))
	w.must(err)
	defer proxy.Close()
	proxy.Down()
	w.failsSaying(w.tryOpen(proxy.URL()), "cannot reach database", "127.0.0.1")
	w.tunePool = func(c *pgxpool.Config) { c.ConnConfig.Database = "no_such_database" }
	w.failsSaying(w.tryOpen(pgtest.URL(t)), `"no_such_database" does not exist`)
}

func TestASchemaThatThisBuildCannotUseIsRefused(t *testing.T) {
	w := newWorld(t)
	w.client()
	shards := w.cfg.Shards
	w.cfg.Shards = shards + 2
	w.failsSaying(w.tryOpen(pgtest.URL(t)), "shards")
	w.cfg.Shards = shards
	w.exec("UPDATE {schema}.meta SET version = version + 1")
	w.failsSaying(w.tryOpen(pgtest.URL(t)), "upgrade sagagen")
}

func TestASchemaWithSomeoneElsesTablesIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	w.exec("CREATE SCHEMA {schema} CREATE TABLE meta (note text)")
	w.failsSaying(w.tryOpen(pgtest.URL(t)), "choose another schema")
	equal(w, "the number of tables", w.number("SELECT count(*) FROM pg_tables WHERE schemaname = '"+w.cfg.Schema+"'"), 1)
}

func TestAnySchemaNameWorks(t *testing.T) {
	t.Parallel()
	for _, suffix := range []string{` "Odd"; --`, `'$1 %s\`, "é.🚀\n", "sagagen_schema", "_123456789_123456789_123456789_123456"} {
		t.Run(suffix, func(t *testing.T) {
			w := newWorld(t)
			w.cfg.Schema += suffix
			w.cfg.Poll = time.Hour // So that notifications must work too.
			w.worker(sequence("a", "wait", "refuse"))
			r := w.client().start()
			r.waits()
			r.send("")
			r.compensates(errSoldOut)
		})
	}
}

func TestABadConfigNamesEachFieldAndItsBound(t *testing.T) {
	w := newWorld(t)
	_, err := engine.Open(w.ctx, w.db, engine.Config{Schema: "a\x00", Shards: -1, Lease: time.Millisecond, Poll: -1, MaxRuns: -1})
	w.failsSaying(err, "Config.Schema", "Config.Shards", "Config.Lease is 1ms, and must be at least 100ms", "Config.Poll", "Config.MaxRuns")
	_, err = engine.Open(w.ctx, nil, engine.Config{})
	w.failsSaying(err, "needs a pool")
}
