package store

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// Find implements [journal.Journal].
func (s *Store) Find(ctx context.Context, key journal.Key) (journal.Row, error) {
	var rows []journal.Row
	if err := s.read(ctx, s.shard(key), findRuns([]journal.Key{key}, false, &rows)); err != nil {
		return journal.Row{}, err
	}
	if len(rows) == 0 {
		return journal.Row{}, journal.NotFound(key)
	}
	return rows[0], nil
}

func findRuns(keys []journal.Key, outcome bool, found *[]journal.Row) call {
	p := db.FindRunsParams{Outcome: outcome,
		Workflow: column(keys, func(k journal.Key) string { return k.Workflow }), ID: column(keys, func(k journal.Key) string { return k.ID })}
	return func(ctx context.Context, q *db.Queries) error {
		rows, err := q.FindRuns(ctx, p)
		*found = column(rows, func(r db.FindRunsRow) journal.Row {
			row := journal.Row{
				Ref: runRef(r.Workflow, r.ID, r.Uid), Summary: summaryOf(r.Status, r.Version, r.Replays, r.Needs, r.Flags, r.Base),
				Created: timeOf(r.CreatedAt, 0), Ended: timeOf(r.EndedAt, 0), Due: timeOf(r.Due, history.Never),
				Last: int(r.Last), Data: r.Data, Mail: int(r.Mail), Answered: int(r.Answered), Worker: r.Worker,
			}
			if r.Labels != nil && err == nil {
				err = json.Unmarshal(r.Labels, &row.Labels)
			}
			return row
		})
		return err
	}
}

// History implements [journal.Journal].
func (s *Store) History(ctx context.Context, run journal.Ref, from, to int, in journal.Tx) ([][]byte, error) {
	var rows []db.ReadHistoriesRow
	read := query(&rows, (*db.Queries).ReadHistories,
		db.ReadHistoriesParams{N: []int32{0}, Uid: []pgtype.UUID{uuid(run.UID)}, First: []int32{int32(from)}, Last: int32(to)})
	err := s.readIn(ctx, s.shard(run.Key), in, read)
	return column(rows, func(r db.ReadHistoriesRow) []byte { return r.Data }), err
}

// Inbox implements [journal.Journal].
func (s *Store) Inbox(ctx context.Context, run journal.Ref, after int) ([]journal.InboxRow, error) {
	var rows []db.ReadInboxesRow
	err := s.read(ctx, s.shard(run.Key), query(&rows, (*db.Queries).ReadInboxes,
		db.ReadInboxesParams{N: []int32{0}, Uid: []pgtype.UUID{uuid(run.UID)}, After: []int32{int32(after)}}))
	return column(rows, inboxRow), err
}

func inboxRow(r db.ReadInboxesRow) journal.InboxRow {
	return journal.InboxRow{Seq: int(r.Seq), At: timeOf(r.SentAt, 0), Data: r.Data}
}
