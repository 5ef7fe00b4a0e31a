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
	if err := report(append(result.Diagnostics, stale...)); err != nil {
		return err
	}
	// A check of the wrong directory would otherwise pass in CI for ever.
	if len(result.Files) == 0 {
		return usagef("nothing to check: %s", c.noDirectives())
	}
	if c.Database == "" {
		return nil
	}
	return c.checkRuns(ctx, c.options())
}
