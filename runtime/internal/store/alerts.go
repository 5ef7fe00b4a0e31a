package store

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// alertPage is how many causes of alerts one query returns.
const alertPage = 100

// Alert is a call of the alert hook that is owed. It holds none of users' data.
type Alert struct {
	ID                 history.UID
	Run                journal.Ref
	Kind, Reason, Step string
	At                 history.Time
	Seen               int // For a stop: the last position of the history that was searched.

	Attempt int
	token   int64
}

// UnalertedStops calls found with each stopped run whose history has grown since it was last searched.
func (s *Store) UnalertedStops(ctx context.Context, found func(journal.Ref) error) error {
	for _, i := range s.survey(ctx, (*db.Queries).ShardsWithStops) {
		p := db.UnalertedStopsParams{After: uuidBound(history.UID{}), Most: alertPage}
		for more := true; more; {
			rows, err := fetch(ctx, s, s.shards[i], (*db.Queries).UnalertedStops, p)
			if err != nil {
				return err
			}
			for _, r := range rows {
				if err := found(runRef(r.Workflow, r.ID, r.Uid)); err != nil {
					return err
				}
				p.AfterWorkflow, p.After = r.Workflow, r.Uid
			}
			more = len(rows) == alertPage
		}
	}
	return nil
}

// UnalertedFindings returns some of the open findings that have no alert.
func (s *Store) UnalertedFindings(ctx context.Context) ([]Finding, error) {
	rows, err := gather(ctx, s, s.numbered(s.survey(ctx, (*db.Queries).ShardsWithFindings)), (*db.Queries).UnalertedFindings, alertPage)
	return column(rows, finding), err
}

// RaiseAlerts stores a run's alerts together, except those that were raised before.
func (s *Store) RaiseAlerts(ctx context.Context, alerts ...Alert) error {
	if len(alerts) == 0 {
		return nil
	}
	return s.read(ctx, s.shard(alerts[0].Run.Key), column(alerts, func(a Alert) call {
		return query(nil, (*db.Queries).RaiseAlert, db.RaiseAlertParams{Alert: uuid(a.ID), At: stamp(a.At), Seen: int32(a.Seen),
			Kind: a.Kind, Reason: a.Reason, Step: a.Step, Workflow: a.Run.Workflow, ID: a.Run.ID, Uid: uuid(a.Run.UID)})
	})...)
}

// ClaimAlert leases an alert that is due, or returns nil.
func (s *Store) ClaimAlert(ctx context.Context, lease time.Duration) (*Alert, error) {
	shards := s.survey(ctx, (*db.Queries).ShardsWithAlerts)
	// A random order keeps a busy shard from starving the others.
	rand.Shuffle(len(shards), func(i, j int) { shards[i], shards[j] = shards[j], shards[i] })
	for _, i := range shards {
		rows, err := fetch(ctx, s, s.shards[i], (*db.Queries).ClaimAlert, db.ClaimAlertParams{Lease: interval(lease), Token: rand.Int64()})
		if err != nil {
			return nil, err
		}
		if len(rows) > 0 {
			r := rows[0]
			return &Alert{ID: r.Alert.Bytes, Run: runRef(r.Workflow, r.ID, r.Uid), Kind: r.Kind, Reason: r.Reason, Step: r.Step,
				At: timeOf(r.RaisedAt, 0), Attempt: int(r.Attempts), token: r.Token}, nil
		}
	}
	return nil, nil
}

// DeferAlert keeps others from a claimed alert for a time, and reports whether it was still the caller's.
func (s *Store) DeferAlert(ctx context.Context, a *Alert, pause time.Duration) (bool, error) {
	return s.deferAlert(ctx, a, interval(pause))
}

// FinishAlert marks a claimed alert as delivered.
func (s *Store) FinishAlert(ctx context.Context, a *Alert) error {
	_, err := s.deferAlert(ctx, a, pgtype.Interval{})
	return err
}

func (s *Store) deferAlert(ctx context.Context, a *Alert, pause pgtype.Interval) (bool, error) {
	rows, err := fetch(ctx, s, s.shard(a.Run.Key), (*db.Queries).DeferAlert,
		db.DeferAlertParams{Pause: pause, Uid: uuid(a.Run.UID), Alert: uuid(a.ID), Token: a.token})
	return len(rows) > 0, err
}
