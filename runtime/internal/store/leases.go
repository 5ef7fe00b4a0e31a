package store

import (
	"context"
	"encoding/json"
	"time"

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
		calls = append(calls, func(ctx context.Context, q *db.Queries) error {
			_, err := q.SkipSync(ctx)
			return err
		}, func(ctx context.Context, q *db.Queries) (err error) {
			rows, err = q.ClaimRuns(ctx, db.ClaimRunsParams{Worker: scan.Lease.Worker, Token: scan.Lease.Token, Workflow: workflows,
				Oldest: oldest, Version: versions, Since: stamp(scan.Since), Now: stamp(now), Most: int32(scan.Most)})
			return err
		})
	}
	calls = append(calls, func(ctx context.Context, q *db.Queries) (err error) {
		next, err = q.NextDue(ctx, db.NextDueParams{Workflow: workflows, Oldest: oldest, Version: versions,
			Since: stamp(scan.Since), Until: stamp(now.Add(2 * s.Poll))})
		return err
	})
	if err := s.send(ctx, s.claims, sh.schema, "0", calls...); err != nil {
		return Found{}, explain(err)
	}
	found := Found{Next: timeOf(next[0].Due, history.Never), Tickets: next[0].Tickets}
	for _, r := range rows {
		found.Claims = append(found.Claims, journal.Claim{
			Ref: journal.Ref{Key: journal.Key{Workflow: r.Workflow, ID: r.ID}, UID: r.Uid.Bytes},
			Summary: journal.Summary{Status: history.Status(r.Status), Version: int(r.Version), Replays: int(r.Replays),
				Needs: int(r.Needs), Flags: journal.Flags(r.Flags), Base: int(r.Base)},
			Lease: scan.Lease, At: now, Mail: int(r.Mail),
		})
	}
	if len(rows) == 0 {
		return found, nil
	}
	return found, s.load(ctx, sh, rows, found.Claims)
}

func offerColumns(offers []journal.Offer) (workflows []string, oldest, versions []int32) {
	workflows = column(offers, func(o journal.Offer) string { return o.Workflow })
	oldest = column(offers, func(o journal.Offer) int32 { return int32(o.Oldest) })
	versions = column(offers, func(o journal.Offer) int32 { return int32(o.Version) })
	return workflows, oldest, versions
}

// load reads what was claimed. The claim's own snapshot could miss the last holder's last write.
func (s *Store) load(ctx context.Context, sh *shard, rows []db.ClaimRunsRow, claims []journal.Claim) error {
	var histories []db.ReadHistoriesRow
	var letters []db.ReadInboxesRow
	calls := []call{func(ctx context.Context, q *db.Queries) (err error) {
		histories, err = q.ReadHistories(ctx, db.ReadHistoriesParams{N: ordinals(len(rows)), Last: journal.End,
			Uid:   column(rows, func(r db.ClaimRunsRow) pgtype.UUID { return r.Uid }),
			First: column(rows, func(r db.ClaimRunsRow) int32 { return r.Base })})
		return err
	}}
	var mail db.ReadInboxesParams
	for i, r := range rows {
		if r.Mail > r.Seen {
			mail.N, mail.Uid, mail.After = append(mail.N, int32(i)), append(mail.Uid, r.Uid), append(mail.After, r.Seen)
		}
	}
	if len(mail.N) > 0 {
		calls = append(calls, func(ctx context.Context, q *db.Queries) (err error) {
			letters, err = q.ReadInboxes(ctx, mail)
			return err
		})
	}
	if err := s.send(ctx, s.claims, sh.schema, "0", calls...); err != nil {
		return err
	}
	for _, h := range histories {
		claims[h.N].Rows = append(claims[h.N].Rows, h.Data)
	}
	for _, l := range letters {
		if c := &claims[l.N]; int(l.Seq) <= c.Mail { // Later mail is seen by a write, which also checks the lease.
			c.Letters = append(c.Letters, letter(l))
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
	err = s.send(ctx, s.reads, s.shards[shard].schema, "0", func(ctx context.Context, q *db.Queries) (err error) {
		workers, err = q.LeaseHolders(ctx)
		return err
	})
	return workers, err
}

// Leases returns what a worker holds in a shard.
func (s *Store) Leases(ctx context.Context, shard int, worker int64) ([]Held, error) {
	var rows []db.LeasesRow
	err := s.send(ctx, s.reads, s.shards[shard].schema, "0", func(ctx context.Context, q *db.Queries) (err error) {
		rows, err = q.Leases(ctx, worker)
		return err
	})
	return column(rows, func(r db.LeasesRow) Held { return Held{r.Uid.Bytes, r.Token} }), err
}

// Release ends leases, and reports how many. It passes over rows that are busy.
func (s *Store) Release(ctx context.Context, shard int, held []Held, due history.Time, add journal.Flags) (int, error) {
	if len(held) == 0 {
		return 0, nil
	}
	sh := s.shards[shard]
	var workflows []string
	err := s.send(ctx, s.reads, sh.schema, "0", func(ctx context.Context, q *db.Queries) (err error) {
		workflows, err = q.ReleaseRuns(ctx, db.ReleaseRunsParams{Due: stamp(due), Flags: int16(add),
			Uid: column(held, func(h Held) pgtype.UUID { return uuid(h.UID) }), Token: column(held, func(h Held) int64 { return h.Token })})
		return err
	})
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

// Worker is a worker's row.
type Worker struct {
	ID               int64
	Name             string
	Offers           []journal.Offer
	Started, Expires history.Time
}

func (s *Store) beat(ctx context.Context, calls ...call) error {
	return explain(s.send(ctx, s.beats, s.home.schema, "0", calls...))
}

// AddWorker registers a worker, alive for one lease.
func (s *Store) AddWorker(ctx context.Context, w Worker, lease time.Duration) error {
	offers, _ := json.Marshal(w.Offers) // Strings and numbers always encode.
	return s.beat(ctx, func(ctx context.Context, q *db.Queries) error {
		_, err := q.AddWorker(ctx, db.AddWorkerParams{ID: w.ID, Lease: interval(lease), Name: w.Name, Offers: string(offers)})
		return err
	})
}

// Heartbeat extends a worker's life by one lease and returns the workers. A worker that was removed is not among them.
func (s *Store) Heartbeat(ctx context.Context, id int64, lease time.Duration) (workers []Worker, err error) {
	err = s.beat(ctx, func(ctx context.Context, q *db.Queries) error {
		_, err := q.Heartbeat(ctx, db.HeartbeatParams{ID: id, Lease: interval(lease)})
		return err
	}, listWorkers(&workers))
	return workers, err
}

// Workers returns the workers that have not been removed.
func (s *Store) Workers(ctx context.Context) (workers []Worker, err error) {
	err = s.read(ctx, s.home, listWorkers(&workers))
	return workers, err
}

func listWorkers(workers *[]Worker) call {
	return func(ctx context.Context, q *db.Queries) error {
		rows, err := q.Workers(ctx)
		*workers = column(rows, func(r db.SagagenSchemaWorker) Worker {
			w := Worker{ID: r.ID, Name: r.Name, Started: timeOf(r.StartedAt, 0), Expires: timeOf(r.ExpiresAt, 0)}
			if err == nil {
				err = json.Unmarshal(r.Offers, &w.Offers)
			}
			return w
		})
		return err
	}
}

// RemoveDeadWorkers removes those whose lease has run out, unless Postgres started less than grace ago.
func (s *Store) RemoveDeadWorkers(ctx context.Context, grace time.Duration) (removed []int64, err error) {
	err = s.send(ctx, s.reads, s.home.schema, "0", func(ctx context.Context, q *db.Queries) (err error) {
		removed, err = q.RemoveDeadWorkers(ctx, interval(grace))
		return err
	})
	return removed, err
}

// RemoveWorker removes a worker that has stopped.
func (s *Store) RemoveWorker(ctx context.Context, id int64) error {
	return s.beat(ctx, func(ctx context.Context, q *db.Queries) error {
		_, err := q.RemoveWorker(ctx, id)
		return err
	})
}
