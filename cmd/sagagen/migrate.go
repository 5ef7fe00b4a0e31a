package main

import (
	"context"
	"fmt"
	"os"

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

Examples:

  sagagen migrate --database postgres://admin@db/app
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
	m, err := engine.PlanMigration(ctx, pool, cfg)
	if err != nil {
		return err
	}
	if c.SQL && !c.JSON {
		_, err := os.Stdout.WriteString(m.SQL)
		return err
	}
	if !c.SQL {
		eng, err := engine.Open(ctx, pool, cfg)
		if err != nil {
			return err
		}
		eng.Close()
		m.SQL = ""
	}
	return c.print(m, func(t *table) {
		switch m.From {
		case m.To:
			t.row(fmt.Sprintf("Schema %s is up to date, at version %d.", c.Schema, m.To))
		case 0:
			t.row(fmt.Sprintf("Created schema %s, at version %d.", c.Schema, m.To))
		default:
			t.row(fmt.Sprintf("Upgraded schema %s from version %d to %d.", c.Schema, m.From, m.To))
		}
	})
}
