package store

import (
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

// migrate brings the schemas up to date and returns the number of shards. A
// database that is up to date sees no DDL, so a role without that right can start.
func migrate(ctx context.Context, pool *pgxpool.Pool, name string, shards int) (int, error) {
	meta, err := readMeta(ctx, pool, name, shards)
	if err != nil || int(meta.Version) == len(versions) {
		return int(meta.Shards), err
	}
	err = pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		// Concurrent CREATE … IF NOT EXISTS can fail, so starters take turns.
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('sagagen'), hashtext($1))", name); err != nil {
			return err
		}
		if meta, err = readMeta(ctx, tx, name, shards); err != nil || int(meta.Version) == len(versions) {
			return err
		}
		for i := range int(meta.Shards) {
			// Creating a schema takes a right that the owner of an existing one may lack.
			var exists bool
			if err := tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)", shardSchema(name, i)).Scan(&exists); err != nil {
				return err
			}
			script := Script(shardSchema(name, i), int(meta.Version), int(meta.Shards), exists)
			if _, err := tx.Conn().PgConn().Exec(ctx, script).ReadAll(); err != nil {
				return err
			}
		}
		return nil
	})
	if code(err) == "42501" {
		return 0, fmt.Errorf("schema %q must be created or upgraded, and this role lacks the privilege: "+
			"grant it CREATE on the database, or run `sagagen migrate` as a role that has it: %w", name, err)
	}
	return int(meta.Shards), err
}

// Script returns the SQL that takes one shard's schema from a version to the latest.
func Script(schema string, from, shards int, exists bool) string {
	script := strings.Join(versions[from:], "\n") + fmt.Sprintf(
		"\nINSERT INTO %s.meta (version, shards) VALUES (%d, %d)\nON CONFLICT (one) DO UPDATE SET version = excluded.version;\n",
		placeholder, len(versions), shards)
	if exists {
		script = strings.Replace(script, "CREATE SCHEMA IF NOT EXISTS "+placeholder+";", "", 1)
	}
	return newSchema(schema).sql(script)
}

// readMeta returns the stored version and number of shards, or version zero and the wanted number.
func readMeta(ctx context.Context, conn db.DBTX, name string, shards int) (db.ReadMetaRow, error) {
	var exists bool
	err := conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'meta')", name).Scan(&exists)
	if err != nil || !exists {
		return db.ReadMetaRow{Shards: int32(max(shards, 1))}, err
	}
	meta, err := newSchema(name).on(conn).ReadMeta(ctx)
	switch {
	case errors.Is(err, pgx.ErrNoRows) || code(err) == "42703":
		err = fmt.Errorf("schema %q has a table meta that is not sagagen's: choose another schema", name)
	case err != nil:
		err = explain(err)
	case int(meta.Version) > len(versions):
		err = fmt.Errorf("schema %q is at version %d, and this build knows only %d: upgrade sagagen", name, meta.Version, len(versions))
	case shards != 0 && shards != int(meta.Shards):
		err = fmt.Errorf("the database has %d shards, not %d: leave Config.Shards at zero, or stop the workers and run `sagagen migrate --shards %d`",
			meta.Shards, shards, shards)
	}
	return meta, err
}
