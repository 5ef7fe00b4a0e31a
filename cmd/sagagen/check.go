package main

import (
	"context"

	"github.com/sagagen/sagagen/generator"
)

type checkCommand struct {
	packageFlags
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
	return report(append(result.Diagnostics, stale...))
}
