package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/sagagen/sagagen/generator"
	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
)

// liveFlags have check compare the code with a database. DATABASE_URL does not
// count, so that a check in CI never reaches a database by accident.
type liveFlags struct {
	Database word `placeholder:"URL" help:"Also report this database's live runs that the code no longer supports."`
	schemaFlags
	Ignore []string `placeholder:"WORKFLOW" help:"Workflows in the database that are another service's."`
}

// mostShown is how many runs are named for one problem.
const mostShown = 3

func (f liveFlags) checkRuns(ctx context.Context, opts generator.Options) error {
	inventories, err := generator.Inventories(ctx, opts)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(inventories, func(i generator.Inventory) bool { return len(i.Workflows) > 0 }) {
		return usagef("there is no //saga:workflow to check runs against: name the packages, such as ./...")
	}
	return databaseFlags{string(f.Database), f.schemaFlags}.with(ctx, func(eng *engine.Engine) error {
		for _, inventory := range inventories {
			if err := registerOutline(eng, inventory); err != nil {
				return err
			}
		}
		report, err := eng.CheckSupport(ctx, engine.Filter{})
		if err != nil {
			return err
		}
		var causes []string
		ids := map[string][]string{}
		for _, p := range report.Problems {
			if cause := p.Workflow + ": " + p.Text; !slices.Contains(f.Ignore, p.Workflow) {
				if ids[cause] = append(ids[cause], p.ID); len(ids[cause]) == 1 {
					causes = append(causes, cause)
				}
			}
		}
		if len(causes) == 0 {
			return nil
		}
		for _, cause := range causes {
			runs, more := ids[cause], ""
			if len(runs) > mostShown {
				runs, more = runs[:mostShown], fmt.Sprintf(" and %d more", len(runs)-mostShown)
			}
			notef("%s", cause)
			notef("    live runs: %q%s", runs, more)
		}
		notef("Keep what these runs need until they have ended. If a workflow is another service's, give it to --ignore.")
		return errReported
	})
}

// registerOutline registers a package's names and versions without its code, which a check of support never calls.
func registerOutline(eng *engine.Engine, p generator.Inventory) error {
	var defs []bind.Definition
	for _, w := range p.Workflows {
		defs = append(defs, bind.Workflow[bind.None, bind.None]{Name: w.Name, Version: w.Version, Oldest: w.Oldest})
	}
	for _, s := range p.Steps {
		step := bind.Step[bind.None]{Name: s.Name}
		if s.Probe {
			step.Probe = &bind.Probe[bind.None]{}
		}
		if s.Compensation {
			step.Compensation = &bind.Compensation{}
		}
		defs = append(defs, step)
	}
	return bind.Register(eng, &bind.Package{Path: p.Path}, defs...)
}
