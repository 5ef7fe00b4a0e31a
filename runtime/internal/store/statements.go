package store

import (
	"context"
	"crypto/sha256"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// Each function here turns the requests of one kind into a statement, and its rows into their replies.

// replies gives each row to the request with its uid. Rows come in the order of the requests.
func replies[R any](requests []*request, rows []R, uid func(*request) history.UID, reply func(R) (pgtype.UUID, int32)) {
	// If one of two requests for a run was skipped, a row does not say which. Both then ask what became of them.
	var counts map[history.UID]int
	if len(rows) > 0 && len(rows) < len(requests) {
		counts = make(map[history.UID]int, len(requests))
		for _, r := range requests {
			counts[uid(r)]++
		}
	}
	i := 0
	for _, row := range rows {
		id, counter := reply(row)
		if counts[id.Bytes] > 1 {
			continue
		}
		for range requests {
			r := requests[i]
			i = (i + 1) % len(requests)
			if !r.ok && uid(r) == id.Bytes {
				r.ok, r.counter = true, int(counter)
				break
			}
		}
	}
}

func writeUID(r *request) history.UID              { return r.write.UID }
func writeUUID(r *request) pgtype.UUID             { return uuid(r.write.UID) }
func writeToken(r *request) int64                  { return r.write.Lease.Token }
func writePos(r *request) int32                    { return int32(r.write.Pos) }
func writeData(r *request) []byte                  { return r.write.Data }
func onlyUID(uid pgtype.UUID) (pgtype.UUID, int32) { return uid, 0 }

type summary = *journal.Summary

func status(s summary) string { return string(s.Status) }
func base(s summary) int32    { return int32(s.Base) }
func version(s summary) int32 { return int32(s.Version) }
func replays(s summary) int32 { return int32(s.Replays) }
func needs(s summary) int32   { return int32(s.Needs) }
func flags(s summary) int16   { return int16(s.Flags) }

func (s *Store) startRuns(requests []*request) call {
	now := s.Now()
	sums := column(requests, func(r *request) summary { return &r.start.Summary })
	p := db.StartRunsParams{
		Uid:      column(requests, func(r *request) pgtype.UUID { return uuid(r.start.UID) }),
		Workflow: column(requests, func(r *request) string { return r.start.Workflow }),
		ID:       column(requests, func(r *request) string { return r.start.ID }),
		Labels:   column(requests, func(r *request) string { return r.labels }),
		Data:     column(requests, func(r *request) []byte { return r.start.Data }),
		Worker:   column(requests, func(r *request) int64 { return r.start.Lease.Worker }),
		Token:    column(requests, func(r *request) int64 { return r.start.Lease.Token }),
		Due:      column(requests, func(r *request) pgtype.Timestamptz { return dueStamp(r.start.Lease, max(r.start.Due, now)) }),
		Status:   column(sums, status), Version: column(sums, version), Replays: column(sums, replays),
		Needs: column(sums, needs), Flags: column(sums, flags),
	}
	return func(ctx context.Context, q *db.Queries) error {
		rows, err := q.StartRuns(ctx, p)
		replies(requests, rows, func(r *request) history.UID { return r.start.UID }, onlyUID)
		return err
	}
}

// dueStamp is null for a run that stays leased.
func dueStamp(kept journal.Lease, due history.Time) pgtype.Timestamptz {
	if kept.Worker != 0 {
		return pgtype.Timestamptz{}
	}
	return stamp(due)
}

func appendRuns(requests []*request) call {
	p := db.AppendRunsParams{Uid: column(requests, writeUUID), Token: column(requests, writeToken),
		Pos: column(requests, writePos), Data: column(requests, writeData)}
	return func(ctx context.Context, q *db.Queries) error {
		rows, err := q.AppendRuns(ctx, p)
		replies(requests, rows, writeUID, func(r db.AppendRunsRow) (pgtype.UUID, int32) { return r.Uid, r.Mail })
		return err
	}
}

func (s *Store) updateRuns(requests []*request) call {
	now := s.Now()
	kept := func(r *request) journal.Lease {
		if r.write.Park {
			return journal.Lease{}
		}
		return r.write.Lease
	}
	sums := column(requests, func(r *request) summary { return r.write.Summary })
	p := db.UpdateRunsParams{
		Now: stamp(now), Uid: column(requests, writeUUID), Token: column(requests, writeToken),
		Pos: column(requests, writePos), Data: column(requests, writeData),
		Seize:  column(requests, func(r *request) bool { return r.write.Seize }),
		Worker: column(requests, func(r *request) int64 { return kept(r).Worker }),
		Due:    column(requests, func(r *request) pgtype.Timestamptz { return dueStamp(kept(r), max(r.write.Due, now)) }),
		Seen:   column(requests, func(r *request) int32 { return int32(r.write.Seen) }),
		Answered: column(requests, func(r *request) int32 {
			if r.write.Answers {
				return int32(r.write.Pos + 1)
			}
			return 0
		}),
		Status: column(sums, status), Base: column(sums, base), Version: column(sums, version),
		Replays: column(sums, replays), Needs: column(sums, needs), Flags: column(sums, flags),
	}
	return func(ctx context.Context, q *db.Queries) error {
		rows, err := q.UpdateRuns(ctx, p)
		replies(requests, rows, writeUID, func(r db.UpdateRunsRow) (pgtype.UUID, int32) { return r.Uid, r.Mail })
		return err
	}
}

func endRuns(requests []*request) call {
	sums := column(requests, func(r *request) summary { return r.write.Summary })
	p := db.EndRunsParams{Uid: column(requests, writeUUID), Token: column(requests, writeToken),
		Pos: column(requests, writePos), Data: column(requests, writeData),
		Status: column(sums, status), Base: column(sums, base), Version: column(sums, version)}
	return func(ctx context.Context, q *db.Queries) error {
		rows, err := q.EndRuns(ctx, p)
		replies(requests, rows, writeUID, onlyUID)
		return err
	}
}

func checkWrites(requests []*request) call {
	p := db.CheckWritesParams{N: ordinals(len(requests)), Uid: column(requests, writeUUID), Pos: column(requests, writePos),
		Digest: column(requests, func(r *request) []byte { sum := sha256.Sum256(r.write.Data); return sum[:] })}
	return func(ctx context.Context, q *db.Queries) error {
		rows, err := q.CheckWrites(ctx, p)
		for _, row := range rows {
			requests[row.N].checked = row
		}
		return err
	}
}

func sendMail(requests []*request) call {
	p := db.SendMailParams{N: ordinals(len(requests)),
		Workflow: column(requests, func(r *request) string { return r.mail.Workflow }),
		ID:       column(requests, func(r *request) string { return r.mail.ID }),
		Uid:      column(requests, func(r *request) pgtype.UUID { return uuid(r.mail.UID) }),
		Key:      column(requests, func(r *request) string { return r.mail.Key }),
		Data:     column(requests, func(r *request) []byte { return r.mail.Data }),
		Veto:     column(requests, func(r *request) int16 { return int16(r.mail.Veto) }),
	}
	return func(ctx context.Context, q *db.Queries) error {
		rows, err := q.SendMail(ctx, p)
		for _, row := range rows {
			requests[row.N].reply = reply{ok: true, uid: row.Uid.Bytes, leased: row.Leased, workflow: row.Workflow}
		}
		return err
	}
}
