package store

import (
	"context"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// Scan is a search of one shard for runs to claim.
type Scan struct {
	Shard  int
	Offers []journal.Offer
	Lease  journal.Lease
	Most   int          // Zero only looks.
	Since  history.Time // Runs due before this are passed over.
}

// Found is what a scan found.
type Found struct {
	Claims  []journal.Claim
	Next    history.Time // When another is due, if that is within two polls.
	Tickets bool         // A queue may have work.
}

// Claim leases due runs and loads them. After an error, some may be leased all the same.
func (s *Store) Claim(ctx context.Context, scan Scan) (Found, error) {
	sh, now := s.shards[scan.Shard], s.Now()
	workflows, oldest, versions := offerColumns(scan.Offers)
	var rows []db.ClaimRunsRow
	var next []db.NextDueRow
	var calls []call
	if scan.Most > 0 {
		calls = []call{plainQuery(nil, (*db.Queries).SkipSync), query(&rows, (*db.Queries).ClaimRuns, db.ClaimRunsParams{
			Worker: scan.Lease.Worker, Token: scan.Lease.Token, Workflow: workflows, Oldest: oldest, Version: versions,
			Since: stamp(scan.Since), Now: stamp(now), Most: int32(scan.Most)})}
	}
	calls = append(calls, query(&next, (*db.Queries).NextDue, db.NextDueParams{Workflow: workflows, Oldest: oldest, Version: versions,
		Since: stamp(scan.Since), Until: stamp(now.Add(2 * s.Poll))}))
	if err := s.send(ctx, s.claims, sh.schema, "0", calls...); err != nil {
		return Found{}, explain(err)
	}
	found := Found{Next: timeOf(next[0].Due, history.Never), Tickets: next[0].Tickets}
	for _, r := range rows {
		found.Claims = append(found.Claims, journal.Claim{
			Ref: runRef(r.Workflow, r.ID, r.Uid), Summary: summaryOf(r.Status, r.Version, r.Replays, r.Needs, r.Flags, r.Base),
			Lease: scan.Lease, At: now, Mail: int(r.Mail),
		})
	}
	return found, s.load(ctx, sh, rows, found.Claims)
}

func offerColumns(offers []journal.Offer) (workflows []string, oldest, versions []int32) {
	workflows = column(offers, func(o journal.Offer) string { return o.Workflow })
	oldest = column(offers, func(o journal.Offer) int32 { return int32(o.Oldest) })
	versions = column(offers, func(o journal.Offer) int32 { return int32(o.Version) })
	return workflows, oldest, versions
}

// load reads the histories and the mail that did not come with the claims.
func (s *Store) load(ctx context.Context, sh *shard, rows []db.ClaimRunsRow, claims []journal.Claim) error {
	long, mail := db.ReadHistoriesParams{Last: journal.End}, db.ReadInboxesParams{}
	for i, r := range rows {
		if len(r.Data) > 0 {
			claims[i].Rows = [][]byte{r.Data}
		} else {
			long.N, long.Uid, long.First = append(long.N, int32(i)), append(long.Uid, r.Uid), append(long.First, r.Base)
		}
		if r.Mail > r.Seen {
			mail.N, mail.Uid, mail.After = append(mail.N, int32(i)), append(mail.Uid, r.Uid), append(mail.After, r.Seen)
		}
	}
	var histories []db.ReadHistoriesRow
	var inbox []db.ReadInboxesRow
	var calls []call
	if len(long.N) > 0 {
		calls = append(calls, query(&histories, (*db.Queries).ReadHistories, long))
	}
	if len(mail.N) > 0 {
		calls = append(calls, query(&inbox, (*db.Queries).ReadInboxes, mail))
	}
	if len(calls) == 0 {
		return nil
	}
	if err := s.send(ctx, s.claims, sh.schema, "0", calls...); err != nil {
		return err
	}
	for _, h := range histories {
		claims[h.N].Rows = append(claims[h.N].Rows, h.Data)
	}
	for _, l := range inbox {
		if c := &claims[l.N]; int(l.Seq) <= c.Mail { // Later mail is seen by a write, which also checks the lease.
			c.Inbox = append(c.Inbox, inboxRow(l))
		}
	}
	return nil
}

// Held is a run and the token of its lease.
type Held struct {
	UID   history.UID
	Token int64
}

// Holders returns the workers that hold leases in a shard, whether they live or not.
func (s *Store) Holders(ctx context.Context, shard int) (workers []int64, err error) {
	err = s.send(ctx, s.reads, s.shards[shard].schema, "0", plainQuery(&workers, (*db.Queries).LeaseHolders))
	return workers, err
}

// Leases returns what a worker holds in a shard.
func (s *Store) Leases(ctx context.Context, shard int, worker int64) ([]Held, error) {
	var rows []db.LeasesRow
	err := s.send(ctx, s.reads, s.shards[shard].schema, "0", query(&rows, (*db.Queries).Leases, worker))
	return column(rows, func(r db.LeasesRow) Held { return Held{r.Uid.Bytes, r.Token} }), err
}

// Release ends leases, and reports how many. It passes over rows that are busy.
func (s *Store) Release(ctx context.Context, shard int, held []Held, due history.Time, add journal.Flags) (int, error) {
	if len(held) == 0 {
		return 0, nil
	}
	sh := s.shards[shard]
	var workflows []string
	err := s.send(ctx, s.reads, sh.schema, "0", query(&workflows, (*db.Queries).ReleaseRuns, db.ReleaseRunsParams{Due: stamp(due), Flags: int16(add),
		Uid: column(held, func(h Held) pgtype.UUID { return uuid(h.UID) }), Token: column(held, func(h Held) int64 { return h.Token })}))
	if err != nil {
		return 0, err
	}
	for _, w := range workflows {
		s.hintDue(sh, w, due)
	}
	return len(workflows), nil
}

// ShardOf returns the number of a run's shard.
func (s *Store) ShardOf(key journal.Key) int { return s.shard(key).index }
