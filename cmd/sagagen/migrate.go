package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/runtime/engine"
)

type migrateCommand struct {
	databaseFlags
	outputFlags
	SQL    bool `help:"Print the SQL and change nothing. With no database, print it for an empty one."`
	Shards int  `placeholder:"N" help:"The number of shards (default: what the database has, or one)."`
}

func (*migrateCommand) Help() string {
	return `engine.Open does the same, so this is for services whose role may not change the schema.

With --shards, it also moves the runs of an existing database to that many shards.
Stop the workers first, and restart every process that has an engine afterwards.
If it is interrupted, run it again.

Examples:

  sagagen migrate --database postgres://admin@db/app
  sagagen migrate --shards 8
  sagagen migrate --sql > sagagen.sql`
}

func (c *migrateCommand) Run(ctx context.Context) (err error) {
	cfg := engine.Config{Schema: c.Schema, Shards: c.Shards}
	var pool *pgxpool.Pool
	if !c.SQL || c.Database != "" {
		if pool, err = c.pool(ctx); err != nil {
			return err
		}
		defer pool.Close()
	}
	if c.SQL {
		m, err := engine.PlanMigration(ctx, pool, cfg)
		if err == nil && c.JSON {
			return writeJSON(os.Stdout, m)
		}
		if err == nil {
			_, err = os.Stdout.WriteString(m.SQL)
		}
		return err
	}

	before, err := engine.PlanMigration(ctx, pool, engine.Config{Schema: c.Schema})
	if err != nil {
		return err
	}
	var moved *engine.MoveProgress
	var shown time.Time
	if err := engine.Migrate(ctx, pool, cfg, func(p engine.MoveProgress) {
		if moved = &p; time.Since(shown) > time.Second {
			shown = time.Now()
			notef("checked %d of %d runs, moved %d", p.Checked, p.Runs, p.Moved)
		}
	}); err != nil {
		return err
	}
	m := engine.Migration{Schema: before.Schema, From: before.From, To: before.To, Shards: cmp.Or(c.Shards, before.Resharding, before.Shards)}
	return c.print(m, func(t *table) {
		switch {
		case m.From == 0:
			t.row(fmt.Sprintf("Created schema %s, at version %d.", c.Schema, m.To))
		case m.From < m.To:
			t.row(fmt.Sprintf("Upgraded schema %s from version %d to %d.", c.Schema, m.From, m.To))
		case moved == nil:
			t.row(fmt.Sprintf("Schema %s is up to date, at version %d.", c.Schema, m.To))
		}
		if moved != nil {
			t.row(fmt.Sprintf("Moved %d of %d runs. The number of shards is now %d.", moved.Moved, moved.Runs, m.Shards))
		}
	})
}
