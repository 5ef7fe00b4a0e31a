package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/sagagen/sagagen/runtime/engine"
)

type queuesCommand struct {
	databaseFlags
	outputFlags
}

func (*queuesCommand) Help() string {
	return `Counts stop at 10,000.

Example:

  sagagen queues --json`
}

func (c *queuesCommand) Run(ctx context.Context) error {
	return c.with(ctx, func(eng *engine.Engine) error {
		queues, err := eng.Queues(ctx)
		if err != nil {
			return err
		}
		return c.print(list(queues), func(t *table) {
			t.row("QUEUE", "WAITING", "RUNNING", "CONCURRENCY", "RATE")
			for _, q := range queues {
				concurrency, rate := "any", "any"
				if q.Concurrency > 0 {
					concurrency = fmt.Sprint(q.Concurrency)
				}
				if q.Rate > 0 {
					rate = fmt.Sprintf("%d/%v", q.Rate, q.Per)
				}
				t.row(cmp.Or(q.Name, "(exclusive keys)"), q.Waiting, q.Running, concurrency, rate)
			}
		})
	})
}
