package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/runtime/internal/store"
)

// Migration is what [Open] would do to a database's schema.
type Migration struct {
	Schema string `json:"schema"`
	From   int    `json:"from"` // The schema's version, or zero if there is no schema.
	To     int    `json:"to"`
	Shards int    `json:"shards"`

	// SQL is one transaction that does it. It is empty if the schema is up to date.
	SQL string `json:"sql,omitempty"`
}

// PlanMigration returns the migration that a database needs, and changes
// nothing. With a nil pool, it returns the one for an empty database.
func PlanMigration(ctx context.Context, pool *pgxpool.Pool, cfg Config) (Migration, error) {
	if _, err := cfg.resolve(); err != nil {
		return Migration{}, fmt.Errorf("sagagen: %w", err)
	}
	plan, err := store.PlanMigration(ctx, pool, cfg.Schema, cfg.Shards)
	if err != nil {
		return Migration{}, fmt.Errorf("sagagen: %w", err)
	}
	return Migration{Schema: cfg.Schema, From: plan.From, To: plan.To, Shards: plan.Shards, SQL: plan.SQL(cfg.Schema)}, nil
}

// OpenExisting is [Open] for tools, and for services that leave migrations to a
// deploy step. It refuses a schema that is missing or out of date.
func OpenExisting(ctx context.Context, pool *pgxpool.Pool, cfg Config) (*Engine, error) {
	if pool == nil {
		return nil, errors.New("sagagen: OpenExisting needs a pool")
	}
	switch m, err := PlanMigration(ctx, pool, cfg); {
	case err != nil:
		return nil, err
	case m.From == 0:
		return nil, fmt.Errorf("sagagen: database %q has no schema %q of sagagen's: check both names, or create it with `sagagen migrate`",
			pool.Config().ConnConfig.Database, m.Schema)
	case m.From < m.To:
		return nil, fmt.Errorf("sagagen: schema %q is at version %d, and this build needs %d: run `sagagen migrate`, or use the sagagen that the workers use",
			m.Schema, m.From, m.To)
	}
	return Open(ctx, pool, cfg)
}
