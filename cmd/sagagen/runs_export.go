package main

import (
	"context"
	"errors"
	"os"

	"github.com/sagagen/sagagen/runtime/engine"
)

type exportCommand struct {
	selection
	databaseFlags
	Limit   uint `placeholder:"N" help:"With --all, only the newest N."`
	Decrypt bool `help:"Write encrypted histories in the clear."`
	Secrets bool `help:"Keep the fields tagged saga:\"secret\"."`
}

func (*exportCommand) Help() string {
	return `Writes a line of JSON for each run, for engine.ReplayExports. Secret fields are emptied, and with SAGAGEN_KEYS the histories stay encrypted.

Examples:

  sagagen runs export BookTrip trip-42 > testdata/trip-42.jsonl
  sagagen runs export --all --status live --limit 1000 > live.jsonl`
}

func (c *exportCommand) Run(ctx context.Context) error {
	filter, err := c.filter()
	if err = errors.Join(err, c.check()); err != nil {
		return err
	}
	return c.withWorkflow(ctx, c.workflow(), func(eng *engine.Engine) error {
		var n uint
		var last engine.Export
		export := func(workflow, id string) error {
			x, err := eng.Export(ctx, workflow, id, engine.ExportOptions{Decrypt: c.Decrypt, Secrets: c.Secrets})
			if err != nil {
				return err
			}
			n, last = n+1, x
			return writeJSON(os.Stdout, x)
		}
		if c.All {
			for run, err := range eng.Runs(ctx, filter) {
				if err == nil {
					err = export(run.Workflow, run.ID)
				}
				// Retention may have deleted it since it was listed.
				if err != nil && !errors.Is(err, engine.ErrNotFound) {
					return err
				}
				if c.Limit > 0 && n == c.Limit {
					break
				}
			}
		} else if err := export(c.Key[0], c.Key[1]); err != nil {
			return err
		}
		if n > 0 && last.Codec == "" {
			notef("Exported %d, not encrypted: whoever has the export can read their inputs, results and errors.", n)
		} else {
			notef("Exported %d.", n)
		}
		return nil
	})
}
