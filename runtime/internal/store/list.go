package store

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// Search is a filter on runs, with a range of uids.
type Search struct {
	Statuses  []history.Status // Not empty.
	Workflow  string
	Prefix    string
	Labels    map[string]string
	Low, High history.UID // High is left out.
	Most      int

	// Patience is how long a search goes on to a further round.
	Patience time.Duration
}

// What the shards together read in one round of a search.
const (
	spanRows      = 25_000 // Rows of a table, which are cheap to pass over.
	candidateRows = 1_000  // Rows that are looked up in the other tables.
	narrowRows    = 10_000 // Rows with a prefix or labels, which come in no order.
)

// List returns matching runs, newest first. It has seen all from next up, and
// next is zero if that is all there are. It stops at Most, or when out of patience.
func (s *Store) List(ctx context.Context, q Search) (rows []journal.Row, next history.UID, err error) {
	began := time.Now()
	searches := column(s.shards, func(sh *shard) *search { return &search{store: s, shard: sh} })
	for round := 0; ; round++ {
		if err := s.eachShard(ctx, func(ctx context.Context, sh *shard) error {
			return searches[sh.index].round(ctx, q, round)
		}); err != nil {
			return nil, next, err
		}
		floor, found := q.Low, []journal.Row(nil)
		for _, x := range searches {
			floor, found = later(floor, x.floor), append(found, x.rows...)
		}
		found = slices.DeleteFunc(found, func(r journal.Row) bool { return compareUIDs(r.UID, floor) < 0 })
		slices.SortFunc(found, func(a, b journal.Row) int { return compareUIDs(b.UID, a.UID) })
		if len(found) > q.Most {
			return append(rows, found[:q.Most]...), found[q.Most-1].UID, nil
		}
		rows = append(rows, found...)
		if floor == q.Low {
			return rows, history.UID{}, nil
		}
		// The second round is the one that tries the indexes of prefixes and labels.
		if q.Most, q.High = q.Most-len(found), floor; q.Most == 0 || round > 0 && time.Since(began) > q.Patience {
			return rows, floor, nil
		}
	}
}

// search is one shard's part of a List.
type search struct {
	store *Store
	shard *shard

	narrowed bool
	narrow   []candidate // All runs with the prefix or the labels.

	rows  []journal.Row // What the last round found,
	floor history.UID   // which is every match from here up.
}

// candidate is a run that may match.
type candidate = db.ScanInReviewRow

func (x *search) round(ctx context.Context, q Search, round int) error {
	// One more than a page shows whether there is another.
	most := q.Most + 1
	if round > 0 {
		most = max(most, x.store.share(candidateRows))
	}
	// A common prefix or label fills the first round, and would be slow to look up.
	if round == 1 {
		if err := x.tryNarrow(ctx, q); err != nil {
			return err
		}
	}
	x.floor, x.rows = q.Low, nil
	candidates := slices.Clone(x.narrow)
	if !x.narrowed {
		var err error
		if candidates, err = x.scan(ctx, q, most); err != nil {
			return err
		}
	}
	candidates = slices.DeleteFunc(candidates, func(c candidate) bool {
		return compareUIDs(c.Uid.Bytes, x.floor) < 0 || compareUIDs(c.Uid.Bytes, q.High) >= 0 || q.Workflow != "" && c.Workflow != q.Workflow
	})
	slices.SortFunc(candidates, func(a, b candidate) int { return compareUIDs(b.Uid.Bytes, a.Uid.Bytes) })
	// A run that ends during the scan is in both tables.
	if candidates = slices.Compact(candidates); len(candidates) > most {
		candidates, x.floor = candidates[:most], candidates[most-1].Uid.Bytes
	}
	return x.match(ctx, q, candidates)
}

// match keeps the candidates that pass the whole filter, up to one more than a page.
func (x *search) match(ctx context.Context, q Search, candidates []candidate) error {
	if len(candidates) == 0 {
		return nil
	}
	var keys []journal.Key
	err := x.store.read(ctx, x.shard, func(ctx context.Context, queries *db.Queries) error {
		rows, err := queries.MatchRuns(ctx, db.MatchRunsParams{Statuses: texts(q.Statuses), Prefix: q.Prefix, Labels: q.labels(), Most: int32(q.Most + 1),
			Uids:      column(candidates, func(c candidate) pgtype.UUID { return c.Uid }),
			Workflows: column(candidates, func(c candidate) string { return c.Workflow })})
		keys = column(rows, func(r db.MatchRunsRow) journal.Key { return journal.Key(r) })
		return err
	})
	if err != nil || len(keys) == 0 {
		return err
	}
	if err := x.store.read(ctx, x.shard, findRuns(keys, false, &x.rows)); err != nil {
		return err
	}
	if len(keys) > q.Most && len(x.rows) > 0 {
		x.floor = later(x.floor, slices.MinFunc(x.rows, func(a, b journal.Row) int { return compareUIDs(a.UID, b.UID) }).UID)
	}
	// A run may have moved on, or its id been used again, since it matched.
	x.rows = slices.DeleteFunc(x.rows, func(r journal.Row) bool {
		return !slices.Contains(q.Statuses, r.Status) || compareUIDs(r.UID, q.High) >= 0
	})
	return nil
}

func (q Search) labels() string {
	labels := map[string]string{} // Nil would encode as null.
	maps.Copy(labels, q.Labels)
	text, _ := json.Marshal(labels) // Strings always encode.
	return string(text)
}

// Histories returns the rows of each run's current history.
func (s *Store) Histories(ctx context.Context, runs []journal.Row) ([][][]byte, error) {
	params := make([]db.ReadHistoriesParams, len(s.shards))
	for i, r := range runs {
		p := &params[s.ShardOf(r.Key)]
		p.N, p.Uid, p.First, p.Last = append(p.N, int32(i)), append(p.Uid, uuid(r.UID)), append(p.First, int32(r.Base)), journal.End
	}
	histories := make([][][]byte, len(runs))
	return histories, s.eachShard(ctx, func(ctx context.Context, sh *shard) error {
		if len(params[sh.index].N) == 0 {
			return nil
		}
		var rows []db.ReadHistoriesRow
		err := s.read(ctx, sh, query(&rows, (*db.Queries).ReadHistories, params[sh.index]))
		for _, r := range rows {
			histories[r.N] = append(histories[r.N], r.Data)
		}
		return err
	})
}

func (s *Store) storedWorkflows(ctx context.Context, sh *shard) (names []string, err error) {
	err = s.read(ctx, sh, plainQuery(&names, (*db.Queries).StoredWorkflows))
	return names, err
}

func compareUIDs(a, b history.UID) int { return bytes.Compare(a[:], b[:]) }

func later(a, b history.UID) history.UID {
	if compareUIDs(a, b) < 0 {
		return b
	}
	return a
}

func texts(statuses []history.Status) []string {
	return column(statuses, func(s history.Status) string { return string(s) })
}
