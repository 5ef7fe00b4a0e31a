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

	// Resharding is the number of shards that an unfinished [Migrate] is moving the runs to, or zero.
	Resharding int `json:"resharding,omitempty"`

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
	return Migration{Schema: cfg.Schema, From: plan.From, To: plan.To, Shards: plan.Shards, Resharding: plan.Target, SQL: plan.SQL(cfg.Schema)}, nil
}

// MoveProgress is how far [Migrate] has come in moving runs between shards.
type MoveProgress struct {
	Runs    int // In the database.
	Checked int // Known to be in their place.
	Moved   int // By this call.
}

// Migrate creates or upgrades the schema as [Open] does, and moves the runs to
// cfg.Shards shards if the database has another number. It calls progress, if that is not nil, as they move.
//
// It refuses to move runs while a worker is alive. From the start of the move, calls on engines
// that are open fail, and they must be opened again after it. If the move is
// interrupted, no engine opens until another Migrate has finished it, or taken it to any other number.
func Migrate(ctx context.Context, pool *pgxpool.Pool, cfg Config, progress func(MoveProgress)) error {
	if pool == nil {
		return errors.New("sagagen: Migrate needs a pool")
	}
	_, err := cfg.resolve()
	if err == nil {
		err = store.Reshard(ctx, pool, cfg.Schema, cfg.Shards, func(p store.Progress) {
			if progress != nil {
				progress(MoveProgress(p))
			}
		})
	}
	if err != nil {
		return fmt.Errorf("sagagen: %w", err)
	}
	return nil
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
	return open(ctx, pool, cfg)
}
