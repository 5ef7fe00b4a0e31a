package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sagagen/sagagen/runtime/engine"
)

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

	// spares, if it is set, chooses runs for --all to leave out.
	spares func(context.Context, *engine.Engine, engine.Link) (bool, error)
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
			return f.each(ctx, eng, filter, a, apply)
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
func (f *bulkFlags) each(ctx context.Context, eng *engine.Engine, filter engine.Filter, a bulkAction, apply func(workflow, id string) error) error {
	counts, leftOut := map[string]int{}, 0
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
		errs, spared := make([]error, len(page.Runs)), make([]bool, len(page.Runs))
		var g errgroup.Group
		g.SetLimit(bulkWidth)
		for i, run := range page.Runs {
			g.Go(func() error {
				if a.spares != nil {
					spared[i], errs[i] = a.spares(ctx, eng, engine.Link{Workflow: run.Workflow, ID: run.ID})
				}
				if !spared[i] && errs[i] == nil {
					errs[i] = apply(run.Workflow, run.ID)
				}
				return nil
			})
		}
		_ = g.Wait() // Each run has its own error.
		for i, run := range page.Runs {
			if spared[i] {
				leftOut++
				continue
			}
			c := change{Workflow: run.Workflow, ID: run.ID, Action: a.name, Outcome: accepted, DryRun: f.DryRun}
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
	if leftOut > 0 {
		notef("Left out %d: schedules, and children that a parent waits for. To take them, give their --workflow.", leftOut)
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
