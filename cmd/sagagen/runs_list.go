package main

import (
	"context"

	"github.com/sagagen/sagagen/runtime/engine"
)

type listCommand struct {
	databaseFlags
	outputFlags
	filterFlags
	Limit uint   `default:"50" help:"The most runs to list, or 0 for all."`
	After string `placeholder:"CURSOR" help:"Go on from where an earlier list stopped."`
}

func (*listCommand) Help() string {
	return `Examples:

  sagagen runs list --status needs_review
  sagagen runs list --workflow BookTrip --label tenant=acme --newer-than 2h
  sagagen runs list --status live --older-than 7d --limit 0 --json`
}

// largestPage is the most runs that the engine lists at once.
const largestPage = 1000

func (c *listCommand) Run(ctx context.Context) error {
	filter, err := c.filter()
	if err != nil {
		return err
	}
	return c.withWorkflow(ctx, filter.Workflow, func(eng *engine.Engine) error {
		all := engine.Page{Runs: []engine.Summary{}, Next: c.After}
		for more := true; more; more = all.Next != "" && (c.Limit == 0 || uint(len(all.Runs)) < c.Limit) {
			if filter.After, filter.Limit = all.Next, largestPage; c.Limit > 0 {
				filter.Limit = int(min(c.Limit-uint(len(all.Runs)), largestPage))
			}
			page, err := eng.List(ctx, filter)
			if err != nil {
				return err
			}
			page.Runs = append(all.Runs, page.Runs...)
			all = page
		}
		err := c.print(all, func(t *table) {
			t.row("WORKFLOW", "ID", "STATUS", "VERSION", "STARTED", "ENDED", "LABELS")
			for _, r := range all.Runs {
				t.row(r.Workflow, r.ID, r.Status, shownVersion(r.Version), r.StartedAt, r.EndedAt, r.Labels)
			}
		})
		if all.Next != "" && !c.JSON {
			notef("There may be more: add --after %s, or --limit 0.", all.Next)
		}
		return err
	})
}
