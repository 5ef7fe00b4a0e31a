package store

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// Finding is a disagreement between a history and the outside world.
type Finding struct {
	ID             history.UID
	Run            journal.Ref
	Kind, Step     string
	StepKey        history.UID
	Generation, Op int
	Found, Closed  history.Time
	Actor, Reason  string
}

func finding(r db.SagagenSchemaFinding) Finding {
	return Finding{ID: r.Finding.Bytes, Run: runRef(r.Workflow, r.ID, r.Uid), Kind: r.Kind, Step: r.Step, StepKey: r.StepKey.Bytes,
		Generation: int(r.Generation), Op: int(r.Op), Found: timeOf(r.FoundAt, 0), Closed: timeOf(r.ClosedAt, 0), Actor: r.Actor, Reason: r.Reason}
}

// AddFinding stores a finding, unless it has been found before or its run is gone.
func (s *Store) AddFinding(ctx context.Context, f Finding) error {
	_, err := fetch(ctx, s, s.shard(f.Run.Key), (*db.Queries).AddFinding, db.AddFindingParams{
		Finding: uuid(f.ID), StepKey: uuid(f.StepKey), Generation: int32(f.Generation), Op: int32(f.Op), Kind: f.Kind, Step: f.Step,
		Workflow: f.Run.Workflow, ID: f.Run.ID, Uid: uuid(f.Run.UID)})
	return err
}

// Finding returns a finding of any run, or nil.
func (s *Store) Finding(ctx context.Context, id history.UID) (*Finding, error) {
	rows, err := gather(ctx, s, s.shards, (*db.Queries).GetFinding, uuidBound(id))
	if len(rows) == 0 {
		return nil, err
	}
	return new(finding(rows[0])), nil
}

// Findings returns findings, newest first, from after the given one on. The key's
// id, or all of it, may be empty.
func (s *Store) Findings(ctx context.Context, of journal.Key, closed bool, after *Finding, most int) ([]Finding, error) {
	p := db.OpenFindingsParams{Workflow: of.Workflow, Most: int32(most),
		BeforeAt: pgtype.Timestamptz{InfinityModifier: pgtype.Infinity, Valid: true}, Before: uuidBound(history.UID{})}
	if after != nil {
		p.BeforeAt, p.Before = stamp(after.Found), uuid(after.ID)
	}
	var rows []db.SagagenSchemaFinding
	var err error
	switch {
	case of.ID != "":
		rows, err = fetch(ctx, s, s.shard(of), (*db.Queries).RunFindings,
			db.RunFindingsParams{Workflow: of.Workflow, ID: of.ID, Closed: closed, BeforeAt: p.BeforeAt, Before: p.Before, Most: p.Most})
	case closed:
		rows, err = gather(ctx, s, s.shards, (*db.Queries).AllFindings, db.AllFindingsParams(p))
	default:
		rows, err = gather(ctx, s, s.shards, (*db.Queries).OpenFindings, p)
	}
	found := column(rows, finding)
	slices.SortFunc(found, func(a, b Finding) int { return cmp.Or(cmp.Compare(b.Found, a.Found), bytes.Compare(b.ID[:], a.ID[:])) })
	return found[:min(len(found), most)], err
}

// CountFindings returns the number of open findings of each workflow that has any.
func (s *Store) CountFindings(ctx context.Context) (map[string]int, error) {
	rows, err := gather(ctx, s, s.shards, func(q *db.Queries, ctx context.Context, _ struct{}) ([]db.CountFindingsRow, error) {
		return q.CountFindings(ctx)
	}, struct{}{})
	counts := map[string]int{}
	for _, r := range rows {
		counts[r.Workflow] += int(r.Findings)
	}
	return counts, err
}

// CloseFinding stores f's Closed, Actor and Reason, unless it is closed already.
func (s *Store) CloseFinding(ctx context.Context, f Finding) error {
	_, err := fetch(ctx, s, s.shard(f.Run.Key), (*db.Queries).CloseFinding,
		db.CloseFindingParams{Finding: uuid(f.ID), At: stamp(f.Closed), Actor: f.Actor, Reason: f.Reason})
	return err
}

// RunsToReconcile looks at a page of a workflow's runs, and returns those that
// are live or have ended since the given time, and where the next page starts.
func (s *Store) RunsToReconcile(ctx context.Context, workflow string, since history.Time, at Cursor) (runs []journal.Ref, next Cursor, err error) {
	const page = 1000
	rows, err := fetch(ctx, s, s.shards[at.Shard], (*db.Queries).RunsToReconcile,
		db.RunsToReconcileParams{Workflow: workflow, Since: stamp(since), After: uuidBound(at.After), Most: page})
	for _, r := range rows {
		if at.After = r.Uid.Bytes; r.Wanted {
			runs = append(runs, runRef(workflow, r.ID, r.Uid))
		}
	}
	return runs, at.next(len(rows) == page), err
}
