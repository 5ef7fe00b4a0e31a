package main

import (
	"context"
	"encoding/json"

	"github.com/sagagen/sagagen/runtime/engine"
)

// stopFlags say which stop of a run an action answers.
type stopFlags struct {
	Op       int `placeholder:"N" help:"The stop to answer, by its op in runs show (default: the first that the action fits)."`
	Revision int `placeholder:"N" help:"Refuse if the revision in runs show is no longer this, because someone else has acted."`
}

// actCommand is what the actions on one run have in common.
type actCommand struct {
	runArguments
	auditFlags
	stopFlags
	databaseFlags
	outputFlags
}

func (c *actCommand) act(ctx context.Context, kind engine.ActionKind, result json.RawMessage) error {
	return c.withWorkflow(ctx, c.Workflow, func(eng *engine.Engine) error {
		action := engine.Action{Kind: kind, Actor: c.Actor, Reason: c.Reason, Result: result, Op: c.Op, Revision: c.Revision}
		if err := eng.Act(ctx, c.Workflow, c.ID, action); err != nil {
			return err
		}
		return c.report(change{Workflow: c.Workflow, ID: c.ID, Action: string(kind), Outcome: accepted})
	})
}

type confirmCommand struct {
	actCommand
	Result string `placeholder:"JSON" help:"The step's result: JSON, @FILE, or - for standard input."`
}

func (*confirmCommand) Help() string {
	return `Look for the step's key at its provider first: runs show has the key, and the shape of the result.

Example:

  sagagen runs confirm BookTrip trip-42 --result '{"ID": "FL-7"}' --reason 'found at the airline'`
}

func (c *confirmCommand) Run(ctx context.Context) error {
	result, err := jsonArgument("--result", c.Result)
	if err != nil {
		return err
	}
	return c.act(ctx, engine.Confirm, result)
}

type denyCommand struct{ actCommand }

func (*denyCommand) Help() string {
	return `The step may then be attempted again, so be sure that its request can no longer land.

Example:

  sagagen runs deny BookTrip trip-42 --reason 'the airline has no such booking'`
}

func (c *denyCommand) Run(ctx context.Context) error { return c.act(ctx, engine.Deny, nil) }

type skipCommand struct{ actCommand }

func (*skipCommand) Help() string {
	return `Example:

  sagagen runs skip BookTrip trip-42 --reason 'not refundable, written off'`
}

func (c *skipCommand) Run(ctx context.Context) error { return c.act(ctx, engine.Skip, nil) }

type unwindCommand struct{ actCommand }

func (*unwindCommand) Help() string {
	return `A step in doubt must be confirmed or denied first.

Example:

  sagagen runs unwind BookTrip trip-42 --reason 'the customer withdrew'`
}

func (c *unwindCommand) Run(ctx context.Context) error { return c.act(ctx, engine.Unwind, nil) }

type terminateCommand struct{ actCommand }

func (*terminateCommand) Help() string {
	return `This is final. Afterwards, runs show goes on listing what was left owed.

Example:

  sagagen runs terminate BookTrip trip-42 --reason 'settled by hand, ticket 7'`
}

func (c *terminateCommand) Run(ctx context.Context) error { return c.act(ctx, engine.Terminate, nil) }
