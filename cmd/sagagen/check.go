package main

import (
	"context"

	"github.com/sagagen/sagagen/generator"
)

type checkCommand struct {
	packageFlags
	liveFlags
}

func (c *checkCommand) Run(ctx context.Context) error {
	result, err := generator.Generate(ctx, c.options())
	if err != nil {
		return err
	}
	stale, err := result.Stale()
	if err != nil {
		return err
	}
	if err := report(append(result.Diagnostics, stale...)); err != nil || c.Database == "" {
		return err
	}
	return c.checkRuns(ctx, c.options())
}
