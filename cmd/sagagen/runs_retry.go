package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/sagagen/sagagen/runtime/engine"
)

type retryCommand struct {
	bulkFlags
	auditFlags
	stopFlags
}

func (*retryCommand) Help() string {
	return `A step in doubt is never repeated blindly: its run is refused. With --all, only runs that need review are taken.

Examples:

  sagagen runs retry BookTrip trip-42 --reason 'the hotel is back up'
  sagagen runs retry --all --workflow BookTrip --newer-than 2h --reason 'fixed in v41' --dry-run`
}

func (c *retryCommand) Run(ctx context.Context) error {
	if c.All && c.stopFlags != (stopFlags{}) {
		return usagef("--op and --revision are for one run, not --all")
	}
	return c.run(ctx, bulkAction{
		name: "retry", statuses: []engine.Status{engine.NeedsReview},
		do: func(eng *engine.Engine, workflow, id string) error {
			return eng.Act(ctx, workflow, id, engine.Action{Kind: engine.Retry, Actor: c.Actor, Reason: c.Reason, Op: c.Op, Revision: c.Revision})
		},
		foresee: func(run engine.Run) error {
			for _, stop := range run.Stops {
				if (c.Op == 0 || c.Op == stop.Op) && (c.Revision == 0 || c.Revision == run.Revision) && slices.Contains(stop.Actions, engine.Retry) {
					return nil
				}
			}
			return fmt.Errorf("%w: the run is %s at revision %d, and takes only %v", engine.ErrRefused, run.Status, run.Revision, run.Actions)
		},
	})
}
