package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/runtime/internal/store/db"
	"github.com/sagagen/sagagen/sql/migrations"
)

// versions are the migrations. Their number is the version of the schema that this code uses.
var versions = func() (scripts []string) {
	names, _ := fs.Glob(migrations.Files, "*.sql")
	for _, name := range names {
		script, _ := migrations.Files.ReadFile(name) // Embedded files can be read.
		scripts = append(scripts, string(script))
	}
	return scripts
}()

// migrate brings the schemas up to date. A database that is up to date sees no DDL, so a role without that right can start.
func migrate(ctx context.Context, pool *pgxpool.Pool, name string, shards int) (db.ReadMetaRow, error) {
	meta, err := readMeta(ctx, pool, name, shards)
	if err != nil || int(meta.Version) == len(versions) {
		return meta, err
	}
	err = changeSchema(ctx, pool, name, func(tx pgx.Tx) error {
		if meta, err = readMeta(ctx, tx, name, shards); err != nil || int(meta.Version) == len(versions) {
			return err
		}
		for i := range int(meta.Shards) {
			if err := migrateShard(ctx, tx, name, i, int(meta.Shards), int(meta.Version)); err != nil {
				return err
			}
		}
		return nil
	})
	return meta, err
}

// changeSchema runs f in a transaction. Concurrent CREATE … IF NOT EXISTS can fail, so callers take turns.
func changeSchema(ctx context.Context, pool *pgxpool.Pool, name string, f func(pgx.Tx) error) error {
	err := pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('sagagen'), hashtext($1))", name); err != nil {
			return err
		}
		return f(tx)
	})
	if code(err) == "42501" {
		return fmt.Errorf("schema %q must be created or upgraded, and this role lacks the privilege: "+
			"grant it CREATE on the database, or run `sagagen migrate` as a role that has it: %w", name, err)
	}
	return explain(err)
}

func migrateShard(ctx context.Context, tx pgx.Tx, base string, i, shards, from int) error {
	sh := newSchema(shardSchema(base, i), shards)
	// Creating a schema takes a right that the owner of an existing one may lack.
	var exists bool
	if err := tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)", sh.name).Scan(&exists); err != nil {
		return err
	}
	if err := runScript(ctx, tx, sh.upgrade(from, exists)); err != nil || i == 0 {
		return err
	}
	return runScript(ctx, tx, sh.distribution())
}

func runScript(ctx context.Context, tx pgx.Tx, script string) error {
	_, err := tx.Conn().PgConn().Exec(ctx, script).ReadAll()
	return err
}

// upgrade returns the SQL that takes the schema from a version to the latest.
func (s *schema) upgrade(from int, exists bool) string {
	script := strings.Join(versions[from:], "\n") + fmt.Sprintf(
		"\nINSERT INTO %s.meta (version, shards) VALUES (%d, %d)\nON CONFLICT (one) DO UPDATE SET version = excluded.version;\n",
		placeholder, len(versions), s.shards)
	if exists {
		script = strings.Replace(script, "CREATE SCHEMA IF NOT EXISTS "+placeholder+";", "", 1)
	}
	return s.sql(script)
}

// distribution returns the statement that gives the schema to Citus to place, if the database has Citus
// and has not got it yet. It is not for the first shard: workers renew their leases there, which must outlast any node.
func (s *schema) distribution() string {
	return "DO " + literal(fmt.Sprintf(`BEGIN IF EXISTS (SELECT FROM pg_extension WHERE extname = $$citus$$) THEN
    IF NOT EXISTS (SELECT FROM pg_dist_schema WHERE schemaid = %[2]s::regnamespace) THEN PERFORM citus_schema_distribute(%[2]s); END IF;
    IF pg_get_viewdef(%[3]s::regclass) NOT LIKE $$%%count(%%$$ THEN
        CREATE OR REPLACE VIEW %[1]s.here AS SELECT count(*) >= 0 AS one FROM %[1]s.meta;
    END IF;
END IF; END`, s.quoted(), literal(s.quoted()), literal(s.quoted()+".here"))) + ";"
}

func literal(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, "'", "''").Replace(text) + "'"
}

// readMeta returns the stored version and number of shards, or version zero and the wanted number.
func readMeta(ctx context.Context, conn db.DBTX, name string, shards int) (db.ReadMetaRow, error) {
	var exists bool
	err := conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'meta')", name).Scan(&exists)
	if err != nil || !exists {
		return db.ReadMetaRow{Shards: int32(max(shards, 1))}, explain(err)
	}
	meta, err := newSchema(name, 0).on(conn).ReadMeta(ctx)
	switch {
	case errors.Is(err, pgx.ErrNoRows) || code(err) == "42703":
		err = fmt.Errorf("schema %q has a table meta that is not sagagen's: choose another schema", name)
	case err != nil:
		err = explain(err)
	case int(meta.Version) > len(versions):
		err = fmt.Errorf("schema %q is at version %d, and this build knows only %d: upgrade sagagen", name, meta.Version, len(versions))
	case shards != 0 && shards != int(meta.Shards):
		err = cmp.Or(settled(meta), fmt.Errorf(
			"the database has %d shards, not %d: leave Config.Shards at zero, or stop the workers and run `sagagen migrate --shards %d`",
			meta.Shards, shards, shards))
	}
	return meta, err
}

// settled returns an error while the number of shards is being changed.
func settled(meta db.ReadMetaRow) error {
	if meta.Target == 0 {
		return nil
	}
	return fmt.Errorf("the number of shards is being changed: wait for `sagagen migrate --shards %d`, or run it again if it was interrupted", meta.Target)
}
