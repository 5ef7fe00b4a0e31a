package store

import (
	"context"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// Cursor is how far a pass over all runs has come. The zero value is its start,
// and it is over when Shard is the number of shards.
type Cursor struct {
	Shard int
	After history.UID
}

func (c Cursor) next(moreInShard bool) Cursor {
	if moreInShard {
		return c
	}
	return Cursor{Shard: c.Shard + 1}
}

// ClaimPass leases a pass that is unfinished, or that last ended at least rest ago.
func (s *Store) ClaimPass(ctx context.Context, name string, token int64, lease, rest time.Duration) (at Cursor, ok bool, err error) {
	rows, err := fetch(ctx, s, s.home, (*db.Queries).ClaimPass,
		db.ClaimPassParams{Name: name, Token: token, Lease: interval(lease), Rest: interval(rest)})
	if len(rows) == 0 {
		return Cursor{}, false, err
	}
	return Cursor{int(rows[0].Shard), rows[0].After.Bytes}, true, nil
}

// SavePass records progress and renews the lease. It reports whether the pass was still the caller's.
func (s *Store) SavePass(ctx context.Context, name string, token int64, lease time.Duration, at Cursor) (bool, error) {
	p := db.SavePassParams{Name: name, Token: token, Lease: interval(lease)}
	if at.Shard >= s.Shards {
		p.EndedAt, at = stamp(s.Now()), Cursor{}
	}
	p.Shard, p.After = int32(at.Shard), uuidBound(at.After)
	rows, err := fetch(ctx, s, s.home, (*db.Queries).SavePass, p)
	return len(rows) > 0, err
}
