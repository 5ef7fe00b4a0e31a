package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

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

type cancelCommand struct {
	bulkFlags
	Reason word `required:"" placeholder:"TEXT" help:"Why. It is kept with the run."`
}

func (*cancelCommand) Help() string {
	return `With --all, at least one filter is needed, and only live runs are taken.

Examples:

  sagagen runs cancel BookTrip trip-42 --reason 'the customer called'
  sagagen runs cancel --all --label tenant=acme --reason 'account closed' --dry-run`
}

func (c *cancelCommand) Run(ctx context.Context) error {
	if c.All && !c.given() {
		return usagef("--all needs a filter: to cancel every run, say --status live")
	}
	return c.run(ctx, bulkAction{
		name: "cancel", statuses: engine.LiveStatuses(),
		do: func(eng *engine.Engine, workflow, id string) error {
			return eng.Cancel(ctx, workflow, id, string(c.Reason))
		},
		foresee: func(run engine.Run) error {
			switch {
			case run.Status.Finished():
				return fmt.Errorf("%w: the run is %s", engine.ErrTooLate, run.Status)
			case run.Pivoted:
				return fmt.Errorf("%w: the run is past its pivot", engine.ErrTooLate)
			}
			return nil
		},
	})
}

// bulkFlags are the arguments of a command that changes one run or many.
type bulkFlags struct {
	selection
	DryRun bool `help:"Say what would be accepted and refused, and change nothing."`
	databaseFlags
	outputFlags
}

// bulkAction is something to do to each run.
type bulkAction struct {
	name     string
	statuses []engine.Status // That it can apply to.
	do       func(eng *engine.Engine, workflow, id string) error
	foresee  func(engine.Run) error // The refusal that do would meet.
}

// change is what became of a command for one run.
type change struct {
	Workflow string `json:"workflow"`
	ID       string `json:"id,omitempty"`
	Action   string `json:"action"`
	Outcome  string `json:"outcome"`
	DryRun   bool   `json:"dry_run,omitempty"`
	Error    string `json:"error,omitempty"`
}

// The outcomes of a change.
const (
	accepted = "accepted"
	declined = "refused"
	failed   = "failed"
)

func (f outputFlags) report(c change) error {
	return f.print(c, func(t *table) {
		outcome := c.Outcome
		if c.Error != "" {
			outcome += ": " + c.Error
		}
		if c.DryRun {
			outcome = "would be " + outcome
		}
		t.row(fmt.Sprintf("%s: %s %s", strings.TrimSpace(c.Workflow+" "+c.ID), c.Action, outcome))
	})
}

func (f *bulkFlags) run(ctx context.Context, a bulkAction) error {
	filter, err := f.filter()
	if err = errors.Join(err, f.check()); err != nil {
		return err
	}
	if len(filter.Statuses) == 0 {
		filter.Statuses = a.statuses
	}
	if filter.Statuses = slices.DeleteFunc(filter.Statuses, func(s engine.Status) bool {
		return slices.Contains(engine.Statuses(), s) && !slices.Contains(a.statuses, s)
	}); len(filter.Statuses) == 0 {
		return usagef("%s applies only to the statuses %v", a.name, a.statuses)
	}
	return f.withWorkflow(ctx, f.workflow(), func(eng *engine.Engine) error {
		apply := func(workflow, id string) error {
			if !f.DryRun {
				return a.do(eng, workflow, id)
			}
			run, err := eng.Describe(ctx, workflow, id)
			if err != nil {
				return err
			}
			return a.foresee(run)
		}
		if f.All {
			return f.each(ctx, eng, filter, a.name, apply)
		}
		if err := apply(f.Key[0], f.Key[1]); err != nil {
			return err
		}
		return f.report(change{Workflow: f.Key[0], ID: f.Key[1], Action: a.name, Outcome: accepted, DryRun: f.DryRun})
	})
}

// A page of runs is changed several at a time, so that they share commits.
const bulkPage, bulkWidth = 500, 32

// each goes from the newest run back, so it never meets a run twice, nor one that starts meanwhile.
func (f *bulkFlags) each(ctx context.Context, eng *engine.Engine, filter engine.Filter, action string, apply func(workflow, id string) error) error {
	counts := map[string]int{}
	progress := func(stage string) {
		if f.DryRun {
			stage += " (dry run, nothing changed)"
		}
		notef("%s: %d accepted, %d refused, %d failed.", stage, counts[accepted], counts[declined], counts[failed])
	}
	for filter.Limit = bulkPage; ; progress("So far") {
		page, err := eng.List(ctx, filter)
		if err != nil {
			return err
		}
		errs := make([]error, len(page.Runs))
		var g errgroup.Group
		g.SetLimit(bulkWidth)
		for i, run := range page.Runs {
			g.Go(func() error {
				errs[i] = apply(run.Workflow, run.ID)
				return nil
			})
		}
		_ = g.Wait() // Each run has its own error.
		for i, run := range page.Runs {
			c := change{Workflow: run.Workflow, ID: run.ID, Action: action, Outcome: accepted, DryRun: f.DryRun}
			if err := errs[i]; refused(err) {
				c.Outcome, c.Error = declined, strings.TrimPrefix(err.Error(), engine.ErrRefused.Error()+": ")
			} else if err != nil {
				c.Outcome, c.Error = failed, err.Error()
			}
			counts[c.Outcome]++
			if err := f.report(c); err != nil {
				return err
			}
		}
		if filter.After = page.Next; filter.After == "" {
			break
		}
	}
	progress("Done")
	switch {
	case counts[failed] > 0:
		return errReported
	case counts[declined] > 0:
		return errors.Join(errReported, engine.ErrRefused)
	}
	return nil
}
