package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/sagagen/sagagen/bench/workloads"
)

// seedStored fills the database with copies of a finished run.
func seedStored(ctx context.Context, t *trial) error {
	if err := t.openWorking(ctx); err != nil {
		return err
	}
	// The second run is born leased, like those of a worker that has been up for a while.
	for range 2 {
		if err := fullLoad.call(ctx, t); err != nil {
			return err
		}
	}
	id, in := booking(t.ids.Load())
	n := t.scaled(2_000_000)
	if err := copyRun(ctx, t, id, 1, n); err != nil {
		return err
	}
	run, err := t.sys.get(ctx, tripFlow, copyID(n))
	if err != nil {
		return err
	}
	return run.check(ctx, in)
}

// seedAsleep fills the database with copies of a run that sleeps and of one that awaits a signal.
func seedAsleep(ctx context.Context, t *trial) error {
	if err := t.openWorking(ctx); err != nil {
		return err
	}
	half := t.scaled(500_000)
	originals := []*batch{{flow: sleeperFlow, n: 1, wake: time.Now().Add(24 * time.Hour)}, {flow: approvedFlow, n: 1}}
	for i, b := range originals {
		if err := b.start(ctx, t); err != nil {
			return err
		}
		if err := until(ctx, t.db, t.sys.queries().waiting+" AND worker IS NULL", i*(half+1)+1); err != nil {
			return err
		}
		id, _ := b.input(b.first)
		if err := copyRun(ctx, t, id, i*half+1, (i+1)*half); err != nil {
			return err
		}
	}
	// A copy that can be woken and finished is as good as a real run.
	_, in := booking(originals[1].first)
	run, err := t.sys.get(ctx, approvedFlow, copyID(2*half))
	if err != nil {
		return err
	}
	if err := run.approve(ctx, workloads.Approval{Cents: in.Cents}); err != nil {
		return err
	}
	return run.check(ctx, in)
}

func copyID(n int) string { return fmt.Sprintf("copy-%011d", n) }

// copyRun copies all rows of a run once for each number from first to last, under a new id and an older uid.
func copyRun(ctx context.Context, t *trial, id string, first, last int) error {
	fresh := map[string]string{"uid": "lpad(to_hex(n), 32, '0')::uuid", "id": "'copy-' || lpad(n::text, 11, '0')"}
	g, ctx := errgroup.WithContext(ctx)
	for _, table := range []string{"sagagen.history", "sagagen.runs", "sagagen.live", "sagagen.ended"} {
		g.Go(func() error {
			rows, _ := t.pool.Query(ctx, "SELECT attname FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum", table)
			columns, err := pgx.CollectRows(rows, pgx.RowTo[string])
			if err != nil {
				return err
			}
			for i, name := range columns {
				if columns[i] = fresh[name]; columns[i] == "" {
					columns[i] = pgx.Identifier{"o", name}.Sanitize()
				}
			}
			// The lateral join keeps each copy's rows together, as a real run's nearly are.
			_, err = t.pool.Exec(ctx, fmt.Sprintf(`WITH original AS MATERIALIZED (SELECT * FROM %[1]s WHERE uid = (SELECT uid FROM sagagen.runs WHERE id = $1))
				INSERT INTO %[1]s SELECT %[2]s FROM generate_series($2::integer, $3::integer) n, LATERAL (SELECT * FROM original WHERE n > 0 OFFSET 0) o`,
				table, strings.Join(columns, ", ")), id, first, last)
			return err
		})
	}
	return g.Wait()
}

// amongSleepers notes the memory of a worker that has had time to look at its database, and then puts it under load.
func amongSleepers(ctx context.Context, t *trial) (err error) {
	if err := t.openWorking(ctx); err != nil {
		return err
	}
	if t.Contender == ours {
		time.Sleep(t.Duration * 3 / 4)
		if t.found[rss], err = peakMiB(); err != nil {
			return err
		}
	}
	return fullLoad.measureOpen(ctx, t)
}
