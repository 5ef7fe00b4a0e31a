package store

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// Count is a number of runs. With More, counting stopped early and there may be more.
type Count struct {
	N    int
	More bool
}

// Census counts the runs of all shards, as far as that is quick.
type Census struct {
	Workflows []string // All that have a stored run, sorted.
	Statuses  map[history.Status]Count
	Live      []LiveGroup
}

// LiveGroup counts live runs that ask the same of a worker. Groups may repeat.
type LiveGroup struct {
	Workflow string
	journal.Summary
	Count
}

// Census counts up to about most runs in each status.
func (s *Store) Census(ctx context.Context, most int) (Census, error) {
	c := Census{Statuses: map[history.Status]Count{}}
	add := func(status history.Status, n int64, more bool) {
		have := c.Statuses[status]
		c.Statuses[status] = Count{have.N + int(n), have.More || more}
	}
	most = s.share(most)
	var mu sync.Mutex
	err := s.eachShard(ctx, func(ctx context.Context, sh *shard) error {
		workflows, err := s.storedWorkflows(ctx, sh)
		if err != nil {
			return err
		}
		var live []db.CountLiveRow
		var counts []db.CountByIndexRow
		if err := s.read(ctx, sh, query(&live, (*db.Queries).CountLive, db.CountLiveParams{Workflows: workflows, Most: int32(most), Extra: int32(most/4 + 1),
			Each: int32(most/4/(len(workflows)+1) + 1)}),
			query(&counts, (*db.Queries).CountByIndex, int32(most))); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		c.Workflows = append(c.Workflows, workflows...)
		var seen int64
		for _, g := range live {
			seen += g.Runs
		}
		limit := int64(most)
		for _, status := range []history.Status{history.Pending, history.Running, history.Waiting, history.Compensating} {
			add(status, 0, seen > limit)
		}
		for _, g := range live {
			status := history.Status(g.Status)
			c.Live = append(c.Live, LiveGroup{g.Workflow, summaryOf(g.Status, g.Version, g.Replays, g.Needs, g.Flags, 0), Count{int(g.Runs), seen > limit}})
			if status != history.NeedsReview {
				add(status, g.Runs, false)
			}
		}
		n := counts[0]
		add(history.NeedsReview, n.InReview, n.InReview == limit)
		add(history.Compensated, n.Compensated, n.Compensated == limit)
		add(history.Terminated, n.Terminated, n.Terminated == limit)
		add(history.Completed, n.Completed, n.Ended == 2*limit)
		return nil
	})
	slices.Sort(c.Workflows)
	c.Workflows = slices.Compact(c.Workflows)
	return c, err
}

// Starts counts the runs that started in one second and have one outcome, which is empty while they live.
type Starts struct {
	At      history.Time
	Outcome history.Status
	N       int
}

// RecentStarts counts the runs that started since a time, and returns the time
// from which the counts are whole. That is later if there were more than most.
func (s *Store) RecentStarts(ctx context.Context, since history.Time, most int) (starts []Starts, whole history.Time, err error) {
	most, whole = s.share(most), since
	var mu sync.Mutex
	err = s.eachShard(ctx, func(ctx context.Context, sh *shard) error {
		var rows []db.CountStartsRow
		err := s.read(ctx, sh, query(&rows, (*db.Queries).CountStarts, db.CountStartsParams{Low: uuidBound(history.UID{}.At(since)), Most: int32(most)}))
		mu.Lock()
		defer mu.Unlock()
		for _, finished := range []bool{false, true} {
			seen, first := 0, history.Never
			for _, r := range rows {
				if n := (Starts{history.TimeOf(time.Unix(r.Second, 0)), history.Status(r.Outcome), int(r.Runs)}); n.Outcome.Finished() == finished {
					starts, seen, first = append(starts, n), seen+n.N, min(first, n.At)
				}
			}
			if seen == most {
				whole = max(whole, first.Add(time.Second))
			}
		}
		return err
	})
	return starts, whole, err
}
