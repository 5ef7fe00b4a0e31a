package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Plan is the migration that a database needs.
type Plan struct {
	From, To int // From is zero if there is no schema.
	Shards   int
	Target   int // While runs are being moved: the number of shards to come.
}

// PlanMigration reads the version of a schema, and changes nothing. With no pool, it plans for an empty database.
func PlanMigration(ctx context.Context, pool *pgxpool.Pool, name string, shards int) (Plan, error) {
	if pool == nil {
		return Plan{To: len(versions), Shards: max(shards, 1)}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	meta, err := readMeta(ctx, pool, name, shards)
	return Plan{From: int(meta.Version), To: len(versions), Shards: int(meta.Shards), Target: int(meta.Target)}, err
}

// SQL returns the plan as one transaction, or nothing if there is nothing to do.
func (p Plan) SQL(name string) string {
	if p.From == p.To {
		return ""
	}
	var b strings.Builder
	fmt.Fprintf(&b, "-- Takes sagagen's schema from version %d to %d.\nBEGIN;\n\n", p.From, p.To)
	for i := range p.Shards {
		sh := newSchema(shardSchema(name, i), p.Shards)
		b.WriteString(sh.upgrade(p.From, false) + "\n")
		if i > 0 {
			b.WriteString(sh.distribution() + "\n\n")
		}
	}
	return b.String() + "COMMIT;\n"
}
