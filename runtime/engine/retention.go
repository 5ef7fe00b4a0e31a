package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/schedule"
	"github.com/sagagen/sagagen/runtime/internal/store"
)

// deletePage deletes a batch of the runs that have outlived Config.Retention, as part of a pass.
func (e *Engine) deletePage(ctx context.Context, at store.Cursor, reached func(store.Cursor)) error {
	began, before := time.Now(), e.store.Now().Add(-e.cfg.Retention)
	if at == (store.Cursor{}) {
		if err := e.trimSchedules(ctx, before); err != nil {
			return err
		}
	}
	runs, next, err := e.store.ExpiredRuns(ctx, before, at)
	if err != nil {
		return err
	}
	var unneeded []history.UID
	starters := starters{client.Of(e), map[history.UID]map[string]bool{}, map[string]history.Time{}}
	for _, run := range runs {
		needed, err := starters.need(ctx, run)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			e.cfg.Logger.Warn("kept a run, not knowing whether its start may be repeated", "uid", run.UID.String(), "error", err)
		case !needed:
			unneeded = append(unneeded, run.UID)
		}
	}
	n, err := e.store.DeleteExpired(ctx, at.Shard, unneeded)
	if err != nil {
		return err
	}
	reached(next)
	if n > 0 {
		e.cfg.Logger.Debug("deleted finished runs", "runs", n)
		pauseFor(ctx, time.Since(began)) // A backlog takes at most half of one connection's time.
	}
	return nil
}

// trimSchedules deletes the past ticks of schedules, whose runs never end.
func (e *Engine) trimSchedules(ctx context.Context, before history.Time) error {
	_, scheduled, err := schedule.Catalog(ctx, client.Of(e))
	for _, workflow := range scheduled {
		err = errors.Join(err, e.store.Trim(ctx, schedule.Key(workflow), before))
	}
	return err
}

// starters reads the live runs that may deliver a run's start again, which only that run's row makes harmless.
type starters struct {
	c       *client.Client
	parents map[history.UID]map[string]bool // The UIDs of each one's children, and the ids of the events that it is emitting.
	ticks   map[string]history.Time         // By workflow: since when its schedule has been starting runs, or Never.
}

// clockSlack covers the error in workers' estimates of the database's time.
const clockSlack = time.Minute

func (s starters) need(ctx context.Context, run store.ExpiredRun) (bool, error) {
	events, err := s.c.Env().Format.Decode(nil, run.First)
	if err != nil {
		return false, err
	}
	if link := events[0].Link; link != nil {
		started, err := s.startedBy(ctx, link)
		return started[cmp.Or(events[0].Name, run.UID.String())], err
	}
	since, err := s.ticking(ctx, run.Workflow)
	first := history.UID{}.At(since)
	return since != history.Never && bytes.Compare(run.UID[:], first[:]) >= 0, err
}

func (s starters) startedBy(ctx context.Context, parent *history.Link) (map[string]bool, error) {
	if started, read := s.parents[parent.UID]; read {
		return started, nil
	}
	state, err := s.live(ctx, journal.Key{Workflow: parent.Workflow, ID: parent.ID})
	if err != nil {
		return nil, err
	}
	started := map[string]bool{}
	for _, op := range state.Ops {
		if op.Child != nil {
			started[op.Child.Link.UID.String()] = true
		} else if op.Call == history.CallEmit && !op.Settled {
			started[state.Key(op).String()] = true
		}
	}
	s.parents[parent.UID] = started
	return started, nil
}

func (s starters) ticking(ctx context.Context, workflow string) (history.Time, error) {
	if since, read := s.ticks[workflow]; read {
		return since, nil
	}
	since := history.Never
	state, err := s.live(ctx, schedule.Key(workflow))
	if err != nil {
		return since, err
	}
	for _, op := range state.Ops {
		if op.Step != nil && !op.Settled {
			since = op.At.Add(-clockSlack)
		}
	}
	s.ticks[workflow] = since
	return since, nil
}

// live returns the state of a run's current history, which is empty unless the run is live.
func (s starters) live(ctx context.Context, key journal.Key) (*history.State, error) {
	run, err := s.c.Load(ctx, key)
	switch {
	case errors.Is(err, ErrNotFound) || err == nil && run.Status.Finished():
		return &history.State{}, nil
	case err != nil:
		return nil, err
	}
	return run.State, nil
}
