package engine

import (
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
	parents := parentNeeds{}
	for _, run := range runs {
		needed, err := parents.need(ctx, client.Of(e), run)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			e.cfg.Logger.Warn("kept a run, not knowing whether a parent needs it", "uid", run.UID.String(), "error", err)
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

// parentNeeds holds, for each parent that has been read, the children that it needs.
type parentNeeds map[history.UID]map[history.UID]bool

// need reports whether a live parent's current history has the run as a child. Such
// a parent may deliver the child's start again, which only the child's row makes harmless.
func (p parentNeeds) need(ctx context.Context, c *client.Client, run store.ExpiredRun) (bool, error) {
	events, err := c.Env().Format.Decode(nil, run.First)
	if err != nil || events[0].Link == nil {
		return false, err
	}
	link := events[0].Link
	if _, read := p[link.UID]; !read {
		parent, err := c.Load(ctx, journal.Key{Workflow: link.Workflow, ID: link.ID})
		if err != nil && !errors.Is(err, ErrNotFound) {
			return false, err
		}
		p[link.UID] = map[history.UID]bool{}
		if err == nil && !parent.Status.Finished() {
			for _, op := range parent.State.Ops {
				if op.Child != nil {
					p[link.UID][op.Child.Link.UID] = true
				}
			}
		}
	}
	return p[link.UID][run.UID], nil
}
