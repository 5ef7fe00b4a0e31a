package store

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// retryHorizon is the longest pause between attempts in which a run is sure to be seen retrying.
const retryHorizon = time.Hour

// StuckSearch asks for live runs that have not progressed for Threshold, though
// no timer, signal, child or review holds them.
type StuckSearch struct {
	Threshold time.Duration
	Format    history.Format

	// Most bounds the runs of each kind whose rows and histories are read. Ten times as many are glanced at.
	Most int
}

// StuckRun is overdue, which is to say that no worker takes it, or is retrying one step.
type StuckRun struct {
	journal.Row
	Since history.Time

	// Step is empty for an overdue run.
	Step     string
	Op       int
	Role     history.Role
	Attempts int
	Err      *history.Error
}

// Stuck returns stuck runs, longest stuck first. With more, there were runs that
// it did not look at or could not read.
func (s *Store) Stuck(ctx context.Context, q StuckSearch) (stuck []StuckRun, more bool, err error) {
	workers, err := s.Workers(ctx)
	if err != nil {
		return nil, false, err
	}
	var mu sync.Mutex
	live := s.survey(ctx, (*db.Queries).ShardsWithLiveRuns)
	more = slices.ContainsFunc(s.shards, (*shard).down)
	err = s.eachShard(ctx, func(ctx context.Context, sh *shard) error {
		if !slices.Contains(live, sh.index) {
			return nil
		}
		found, cut, err := s.stuckIn(ctx, sh, q, workers)
		mu.Lock()
		defer mu.Unlock()
		stuck, more = append(stuck, found...), more || cut
		return err
	})
	slices.SortFunc(stuck, func(a, b StuckRun) int { return cmp.Or(cmp.Compare(a.Since, b.Since), compareUIDs(a.UID, b.UID)) })
	return stuck, more, err
}

func (s *Store) stuckIn(ctx context.Context, sh *shard, q StuckSearch, workers []Worker) (stuck []StuckRun, more bool, err error) {
	now, most := s.Now(), s.share(q.Most)
	before := now.Add(-q.Threshold)
	var alive, dead []int64
	died := map[int64]history.Time{}
	for _, w := range workers {
		if w.Expires < before {
			dead, died[w.ID] = append(dead, w.ID), w.Expires
		} else {
			alive = append(alive, w.ID)
		}
	}
	workflows, err := s.storedWorkflows(ctx, sh)
	if err != nil {
		return nil, false, err
	}
	var overdue []db.OverdueRunsRow
	var busy []db.BusyRunsRow
	if err := s.read(ctx, sh,
		query(&overdue, (*db.Queries).OverdueRuns, db.OverdueRunsParams{Workflows: workflows, Before: stamp(before), Dead: dead, Most: int32(most)}),
		query(&busy, (*db.Queries).BusyRuns, db.BusyRunsParams{Workflows: workflows, Since: stamp(before), Until: stamp(now.Add(retryHorizon)),
			Alive: alive, High: uuidBound(history.UID{}.At(before)), Most: int32(10 * most)})); err != nil {
		return nil, false, err
	}
	var suspects []journal.Key
	for _, b := range busy {
		if b.Data == nil {
			continue
		}
		last, err := q.Format.Decode(nil, b.Data)
		if more = more || err != nil; slices.ContainsFunc(last, mayRetry) || journal.Flags(b.Flags)&journal.Unserved != 0 {
			suspects = append(suspects, journal.Key{Workflow: b.Workflow, ID: b.ID})
		}
	}
	more = more || len(overdue) >= most || len(busy) >= 10*most || len(suspects) > most
	keys := append(column(overdue, func(r db.OverdueRunsRow) journal.Key { return journal.Key(r) }), suspects[:min(len(suspects), most)]...)
	if len(keys) == 0 {
		return nil, more, nil
	}
	slices.SortFunc(keys, func(a, b journal.Key) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Workflow, b.Workflow))
	})
	var rows, rest []journal.Row
	if err := s.read(ctx, sh, findRuns(slices.Compact(keys), false, &rows)); err != nil {
		return nil, false, err
	}
	for _, row := range rows {
		switch {
		case row.Status.Finished() || row.Status == history.NeedsReview:
		case died[row.Worker] != 0:
			stuck = append(stuck, StuckRun{Row: row, Since: died[row.Worker]})
		case row.Worker == 0 && row.Due < before:
			stuck = append(stuck, StuckRun{Row: row, Since: max(row.Due, row.Created)})
		default:
			rest = append(rest, row)
		}
	}
	histories, err := s.Histories(ctx, rest)
	for i, row := range rest {
		events, state, err := q.Format.Fold(row.Workflow, row.UID, histories[i])
		if err != nil {
			more = true
		} else if last := events[len(events)-1].At; row.Flags&journal.Unserved != 0 && last < before {
			stuck = append(stuck, StuckRun{Row: row, Since: last}) // Each worker that leaves it makes it due anew.
		} else if run := retrying(row, state, events); run.Since < before {
			stuck = append(stuck, run)
		}
	}
	return stuck, more, err
}

// mayRetry reports whether a run whose latest commit has e is worth folding. A
// signal can be the latest thing that happened to a run that is retrying.
func mayRetry(e history.Event) bool {
	return e.Kind == history.Attempted || e.Kind == history.AttemptEnded && e.Ending != history.Success ||
		e.Kind == history.Signaled || e.Kind == history.Canceled || e.Kind == history.Expired || e.Kind == history.Reported || e.Kind == history.Pivoting
}

// retrying returns the step or compensation that has been failing longest. Since is Never if there is none.
// An operator's action starts the time anew.
func retrying(row journal.Row, state *history.State, events []history.Event) StuckRun {
	run := StuckRun{Row: row, Since: history.Never}
	for _, e := range events {
		if e.Kind == history.Acted {
			run = StuckRun{Row: row, Since: history.Never}
		}
		if e.Kind != history.AttemptEnded || e.Ending == history.Success || e.Ending == history.Aborted || e.At >= run.Since {
			continue
		}
		op := state.Ops[e.Op]
		if !op.Settled || e.Role == history.Undo && op.Step.Owed {
			tries := op.Step.Tries[e.Role]
			run = StuckRun{Row: row, Since: e.At, Step: op.Label(), Op: op.N, Role: e.Role, Attempts: tries.Count, Err: tries.Err}
		}
	}
	return run
}
