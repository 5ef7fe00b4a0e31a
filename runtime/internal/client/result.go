package client

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Outcome is a run's result or error, as stored.
type Outcome struct {
	Value []byte
	Err   *history.Error
}

// Result waits until a run has finished or needs review. local may be nil.
func (c *Client) Result(ctx context.Context, key journal.Key, local *Started) (Outcome, error) {
	if local != nil {
		select {
		case <-local.finished:
			if local.outcome != nil {
				return *local.outcome, nil
			}
		case <-ctx.Done():
			return Outcome{}, ctx.Err()
		}
	}
	if err := known(key); err != nil {
		return Outcome{}, err
	}
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		row, err := c.Env().Journal.Await(ctx, key)
		if err != nil {
			return Outcome{}, err
		}
		if row.Status.Finished() {
			return c.outcome(row.Data)
		}
		if stopped, err := c.review(ctx, key); stopped != nil || err != nil {
			return Outcome{Err: stopped}, err
		}
		// An operator has acted since, here or on a child whose report is on its way.
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return Outcome{}, ctx.Err()
		}
	}
}

func (c *Client) outcome(lastRow []byte) (o Outcome, err error) {
	events, err := c.Env().Format.Decode(nil, lastRow)
	for _, e := range events {
		switch {
		case e.Kind == history.Returned && e.Op == 0:
			o.Value = e.Value
		case e.Kind == history.Ended && e.Value != nil:
			o.Value = e.Value
		case e.Kind == history.Ended:
			o.Err = e.Err
		}
	}
	return o, err
}

// review returns the error of a run that needs review, with all of its causes, or nil if it does not.
func (c *Client) review(ctx context.Context, key journal.Key) (*history.Error, error) {
	run, err := c.Load(ctx, key)
	if err != nil {
		return nil, err
	}
	var causes []*history.Error
	for _, stop := range run.State.Reviews() {
		if stop.Reason != history.ChildStopped {
			causes = append(causes, &history.Error{Text: stop.Text}, stop.Err)
			for in := stop.Op.Scope; stop.Role == history.Undo && in != nil && in.N != 0; in = in.Scope {
				if in.Err != nil {
					causes = append(causes, value.Text("while undoing after"), in.Err)
					break
				}
			}
			continue
		}
		child := stop.Op.Child.Link
		stopped, err := c.review(ctx, journal.Key{Workflow: child.Workflow, ID: child.ID})
		if err != nil && !errors.Is(err, value.ErrNotFound) {
			return nil, err
		}
		if stopped != nil {
			causes = append(causes, value.Text("child %s %q", child.Workflow, child.ID), value.Absolute(stop.Op.Text, stopped))
		}
	}
	if len(causes) == 0 {
		return nil, nil
	}
	if first := run.State.Root().Err; first != nil && run.State.Reviews()[0].Reason != history.Pivoted {
		causes = append(causes, value.Text("while undoing after"), first)
	}
	return value.Wrap(value.ErrNeedsReview, "", causes...), nil
}

// Run is a stored run with its current history.
type Run struct {
	journal.Row
	Events []history.Event
	State  *history.State
	Next   int // The position of its next row.
}

// Load reads a run and folds its history.
func (c *Client) Load(ctx context.Context, key journal.Key) (*Run, error) {
	if err := known(key); err != nil {
		return nil, err
	}
	env := c.Env()
	row, err := env.Journal.Find(ctx, key)
	if err != nil {
		return nil, err
	}
	rows, err := env.Journal.History(ctx, row.Ref, row.Base, journal.End, nil)
	if err != nil || len(rows) == 0 {
		return nil, cmp.Or(err, journal.NotFound(key))
	}
	run := &Run{Row: row, Next: row.Base + len(rows)}
	if run.Events, run.State, err = env.Format.Fold(key.Workflow, row.UID, rows); err != nil {
		return nil, fmt.Errorf("run %s %q: %w", key.Workflow, key.ID, err)
	}
	return run, nil
}

// Revision grows with each action of an operator. An action is a row, so a later history has a higher one.
// Its last six digits come from the UID, and tell the run from an earlier one that had its id.
func (r *Run) Revision() int {
	n := r.Base + 1
	for i := range r.Events {
		if r.Events[i].Kind == history.Acted {
			n++
		}
	}
	return r.revision(n)
}

const runTags = 1_000_000

func (r *Run) revision(n int) int {
	tag := r.UID.Derive()
	return n*runTags + int(binary.BigEndian.Uint32(tag[:])%runTags)
}
