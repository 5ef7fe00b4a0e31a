package main

import (
	"context"

	"github.com/sagagen/sagagen/runtime/engine"
)

type signalCommand struct {
	runArguments
	Signal string `arg:"" help:"The signal's stored name."`
	Value  string `arg:"" optional:"" default:"{}" help:"Its value: JSON, @FILE, or - for standard input."`
	databaseFlags
	outputFlags
	Key word `placeholder:"TEXT" help:"Drop the signal if one was sent with this key before."`
}

func (*signalCommand) Help() string {
	return `Examples:

  sagagen runs signal BookTrip trip-42 Approval '{"By": "desk"}'
  sagagen runs signal BookTrip trip-42 Approval @approval.json --key ticket-7`
}

func (c *signalCommand) Run(ctx context.Context) error {
	value, err := jsonArgument("the signal's value", c.Value)
	if err != nil {
		return err
	}
	var opts []engine.Option
	if c.Key != "" {
		opts = append(opts, engine.SignalKey(string(c.Key)))
	}
	return c.withWorkflow(ctx, c.Workflow, func(eng *engine.Engine) error {
		if err := eng.Signal(ctx, c.Workflow, c.ID, c.Signal, value, opts...); err != nil {
			return err
		}
		return c.report(change{Workflow: c.Workflow, ID: c.ID, Action: "signal", Outcome: accepted})
	})
}
