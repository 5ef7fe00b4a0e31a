package main

import (
	"context"
	"fmt"
	"os"

	"github.com/sagagen/sagagen/generator"
)

type generateCommand struct {
	packageFlags
	Accept bool `help:"Allow edits that would break stored runs of a workflow's current version. Use it only if that version was never deployed."`
}

func (c *generateCommand) Run(ctx context.Context) error {
	opts := c.options()
	opts.Accept = c.Accept
	result, err := generator.Generate(ctx, opts)
	if err != nil {
		return err
	}
	if err := report(result.Diagnostics); err != nil {
		return err
	}
	if len(result.Files) == 0 {
		fmt.Fprintln(os.Stderr, "sagagen: nothing to generate:", c.noDirectives())
	}
	return result.Write()
}
