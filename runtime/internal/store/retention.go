package store

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// retentionBatch is the most runs that one transaction deletes.
const retentionBatch = 200

// ExpiredRun is a run that is old enough to delete.
type ExpiredRun struct {
	UID      history.UID
	Workflow string
	First    []byte // The first row of its history, which names its parent.
}

// ExpiredRuns looks at a page of runs, and returns those that ended before the
// given time, and where the next page starts.
func (s *Store) ExpiredRuns(ctx context.Context, before history.Time, at Cursor) (runs []ExpiredRun, next Cursor, err error) {
	if before <= 0 {
		return nil, at.next(false), nil
	}
	shard := s.shards[at.Shard]
	rows, err := fetch(ctx, s, shard, (*db.Queries).EndedRuns,
		db.EndedRunsParams{After: uuidBound(at.After), Until: uuidBound(history.UID{}.At(before)), Most: retentionBatch})
	var uids []pgtype.UUID
	var workflows []string
	for _, r := range rows {
		if at.After = r.Uid.Bytes; timeOf(r.EndedAt, 0) < before {
			uids, workflows = append(uids, r.Uid), append(workflows, r.Workflow)
		}
	}
	if next = at.next(len(rows) == retentionBatch); len(uids) == 0 {
		return nil, next, err
	}
	firsts, err := fetch(ctx, s, shard, (*db.Queries).ReadHistories,
		db.ReadHistoriesParams{N: ordinals(len(uids)), Uid: uids, First: make([]int32, len(uids))})
	return column(firsts, func(r db.ReadHistoriesRow) ExpiredRun {
		return ExpiredRun{uids[r.N].Bytes, workflows[r.N], r.Data}
	}), next, err
}

// DeleteExpired deletes ended runs of one shard, except those with an open
// finding or an undelivered alert, and returns how many.
func (s *Store) DeleteExpired(ctx context.Context, shard int, runs []history.UID) (int, error) {
	if len(runs) == 0 {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 4*callTimeout)
	defer cancel()
	uids := column(runs, uuid)
	// Each statement must see what was committed before the one before it took its locks.
	err := pgx.BeginTxFunc(ctx, s.reads, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		q := s.shards[shard].on(tx)
		_, err := q.Prepare(ctx, "0")
		if err == nil {
			_, err = q.LimitIdle(ctx, "15s")
		}
		for _, narrow := range []func(context.Context, []pgtype.UUID) ([]pgtype.UUID, error){q.LockEndedRuns, q.UnattendedRuns, q.DeleteRuns} {
			if err == nil && len(uids) > 0 {
				uids, err = narrow(ctx, uids)
			}
		}
		return err
	})
	if err != nil {
		return 0, explain(err)
	}
	return len(uids), nil
}

// Trim deletes the earlier histories of a live run, and the mail that it took before a time.
// Nothing may need them: reconciliation, replies and signals' keys do.
func (s *Store) Trim(ctx context.Context, run journal.Key, before history.Time) error {
	_, err := fetch(ctx, s, s.shard(run), (*db.Queries).TrimRun, db.TrimRunParams{Workflow: run.Workflow, ID: run.ID, Before: stamp(before)})
	return err
}
