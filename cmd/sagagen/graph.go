package main

import (
	"context"
	"os"

	"github.com/sagagen/sagagen/generator"
)

type graphCommand struct {
	packageFlags
	Workflow string           `placeholder:"NAME" help:"The workflow to draw (default: all of them)."`
	Format   generator.Format `enum:"mermaid,svg" default:"mermaid" help:"mermaid or svg."`
}

func (c *graphCommand) Run(ctx context.Context) error {
	drawing, diagnostics, err := generator.Graph(ctx, c.options(), c.Workflow, c.Format)
	if err != nil {
		return err
	}
	if err := report(diagnostics); err != nil {
		return err
	}
	_, err = os.Stdout.Write(drawing)
	return err
}
