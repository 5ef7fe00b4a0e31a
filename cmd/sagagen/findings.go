package main

import (
	"context"

	"github.com/sagagen/sagagen/runtime/engine"
)

type findingsCommand struct {
	List  listFindingsCommand `cmd:"" default:"withargs" help:"List findings, newest first."`
	Close closeFindingCommand `cmd:"" help:"Record that a finding has been dealt with."`
}

type listFindingsCommand struct {
	databaseFlags
	outputFlags
	Workflow word   `placeholder:"NAME" help:"Findings of this workflow."`
	ID       word   `name:"run" placeholder:"ID" help:"Findings of this run. It needs --workflow."`
	Closed   bool   `help:"Closed findings too."`
	Limit    int    `default:"100" help:"The most findings to list."`
	After    string `placeholder:"FINDING" help:"Go on from this finding."`
}

func (*listFindingsCommand) Help() string {
	return `Example:

  sagagen findings list --workflow BookTrip --run trip-42 --closed`
}

func (c *listFindingsCommand) Run(ctx context.Context) error {
	if c.ID != "" && c.Workflow == "" {
		return usagef("--run needs --workflow")
	}
	return c.with(ctx, func(eng *engine.Engine) error {
		findings, err := eng.Findings(ctx, engine.FindingFilter{Workflow: string(c.Workflow), RunID: string(c.ID), Closed: c.Closed, After: c.After, Limit: c.Limit})
		if err != nil {
			return err
		}
		if len(findings) > 0 && len(findings) == c.Limit {
			defer notef("There may be more: add --after %s.", findings[len(findings)-1].ID)
		}
		return c.print(list(findings), func(t *table) {
			t.row("FINDING", "KIND", "WORKFLOW", "RUN", "STEP", "KEY", "FOUND", "CLOSED BY", "REASON")
			for _, f := range findings {
				t.row(f.ID, f.Kind, f.Workflow, f.RunID, f.Step, f.Key, f.FoundAt, f.Actor, f.Reason)
			}
		})
	})
}

type closeFindingCommand struct {
	Finding string `arg:"" help:"The finding's id."`
	auditFlags
	databaseFlags
	outputFlags
}

func (*closeFindingCommand) Help() string {
	return `Example:

  sagagen findings close 7c0e4f3a-91d2-4b6e-8a55-0f1e2d3c4b5a --reason 'refunded by hand'`
}

func (c *closeFindingCommand) Run(ctx context.Context) error {
	return c.with(ctx, func(eng *engine.Engine) error {
		if err := eng.CloseFinding(ctx, c.Finding, c.Actor, c.Reason); err != nil {
			return err
		}
		return c.print(map[string]string{"closed": c.Finding}, func(t *table) { t.row("Closed finding " + c.Finding + ".") })
	})
}
