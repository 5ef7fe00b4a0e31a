package main

import (
	"context"
	"maps"
	"slices"

	"github.com/sagagen/sagagen/runtime/engine"
)

type workflowsCommand struct {
	databaseFlags
	outputFlags
}

func (*workflowsCommand) Help() string {
	return `Example:

  sagagen workflows --json`
}

func (c *workflowsCommand) Run(ctx context.Context) error {
	return c.with(ctx, func(eng *engine.Engine) error {
		workflows, err := eng.Workflows(ctx)
		if err != nil {
			return err
		}
		return c.print(list(workflows), func(t *table) {
			for i, w := range workflows {
				if i > 0 {
					t.row()
				}
				t.row(w.Name)
				t.field("  Version", w.Version)
				t.field("  Queue", w.Queue)
				t.field("  Event", w.Event)
				t.field("  Input", w.Input)
				for _, name := range slices.Sorted(maps.Keys(w.Signals)) {
					t.field("  Signal", name+" "+cell(w.Signals[name]))
				}
			}
		})
	})
}
