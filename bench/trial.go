package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/pprof"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/sagagen/sagagen/bench/workloads"
	"github.com/sagagen/sagagen/internal/trip"
)

// The metrics that more than one row has.
const (
	rate  = "runs/s"
	p50   = "p50 ms"
	p99   = "p99 ms"
	wal   = "WAL B/run"
	goCPU = "Go CPU s"
	pgCPU = "Postgres CPU s"
	runs  = "runs"
	rss   = "MiB"
)

// A trial is one measurement, in a process and on a database of its own.
type trial struct {
	job
	db      *pgx.Conn     // The harness's own connection.
	pool    *pgxpool.Pool // The application's.
	sys     system
	watch   workloads.Stopwatch
	workers []*child
	ids     atomic.Int64
	found   sample
}

func newTrial(ctx context.Context, j job) (*trial, error) {
	db, err := pgx.Connect(ctx, j.DirectURL)
	t := &trial{job: j, db: db, found: sample{}}
	t.ids.Store(int64(j.Round) * 100_000_000) // Rounds on a seeded database must not repeat an id.
	return t, err
}

// open opens the system, without executing runs.
func (t *trial) open(ctx context.Context) error {
	cfg, err := pgxpool.ParseConfig(t.URL)
	if err != nil {
		return err
	}
	cfg.MaxConns = int32(t.Tuning.Pool)
	if t.pool, err = pgxpool.NewWithConfig(ctx, cfg); err != nil {
		return err
	}
	t.sys, err = openSystem(ctx, t.job, t.pool, &t.watch)
	return err
}

func (t *trial) openWorking(ctx context.Context) error {
	if err := t.open(ctx); err != nil {
		return err
	}
	return t.sys.work(ctx)
}

// scaled is a size of the full benchmark, under the -scale flag.
func (t *trial) scaled(n int) int { return max(int(float64(n)*t.Scale), 4) }

// booking returns the id and the input of run n. Inputs differ, so that a result given to the wrong caller is noticed.
func booking(n int64) (string, trip.Booking) {
	id := "trip-" + strconv.FormatInt(10_000_000_000+n, 10)
	return id, trip.Booking{Traveller: "Passenger 0001", Route: "LIS-OSL-LIS", Reference: "2027-" + id, Cents: 129900}
}

// each calls do for n new run numbers, from many goroutines, and returns the first of the numbers.
func (t *trial) each(ctx context.Context, n int, do func(context.Context, int64) error) (first int64, err error) {
	first = t.ids.Add(int64(n)) - int64(n) + 1
	return first, across(ctx, first, n, do)
}

func across(ctx context.Context, first int64, n int, do func(context.Context, int64) error) error {
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(256)
	for i := int64(0); i < int64(n) && ctx.Err() == nil; i++ {
		g.Go(func() error { return do(ctx, first+i) })
	}
	return g.Wait()
}

func (t *trial) exec(ctx context.Context, statements ...string) error {
	for _, s := range statements {
		if _, err := t.db.Exec(ctx, s); err != nil {
			return fmt.Errorf("%.60s: %w", s, err)
		}
	}
	return nil
}

// until repeats a query until it gives want. It pauses for long enough to take
// little of the machine, and briefly enough to add little to the time.
func until[T comparable](ctx context.Context, db *pgx.Conn, query string, want T) error {
	for began := time.Now(); ; {
		var got T
		asked := time.Now()
		if err := db.QueryRow(ctx, query).Scan(&got); err != nil || got == want {
			return err
		}
		time.Sleep(max(5*time.Millisecond, min(20*time.Since(asked), time.Since(began)/20), time.Since(began)/100))
	}
}

// timed measures work, which returns how many runs it finished.
func (t *trial) timed(ctx context.Context, work func() (int, error)) error {
	if t.Statements {
		if err := t.exec(ctx, "CREATE EXTENSION IF NOT EXISTS pg_stat_statements", "SELECT pg_stat_statements_reset()"); err != nil {
			return err
		}
	}
	before, err := t.usage(ctx)
	if err = errors.Join(err, t.startProfile()); err != nil {
		return err
	}
	began := time.Now()
	n, workErr := work()
	elapsed := time.Since(began)
	pprof.StopCPUProfile()
	after, err := t.usage(ctx)
	if err = errors.Join(workErr, err); err != nil {
		return err
	}
	t.found[runs], t.found[rate] = float64(n), float64(n)/elapsed.Seconds()
	t.found[wal] = (after[wal] - before[wal]) / float64(n)
	t.found[goCPU], t.found[pgCPU] = after[goCPU]-before[goCPU], after[pgCPU]-before[pgCPU]
	if t.Statements {
		return t.printStatements(ctx)
	}
	return nil
}

// usage reads the counters of which a measurement reports the growth.
func (t *trial) usage(ctx context.Context) (sample, error) {
	var written float64
	var postmaster string
	err := t.db.QueryRow(ctx, `SELECT pg_current_wal_insert_lsn() - '0/0', split_part(pg_read_file('postmaster.pid'), E'\n', 1)`).Scan(&written, &postmaster)
	return sample{wal: written, goCPU: familyCPU("self"), pgCPU: familyCPU(postmaster)}, err
}

func (t *trial) printStatements(ctx context.Context) error {
	var table string
	err := t.db.QueryRow(ctx, `SELECT string_agg(format('%8s ms run %6s ms plan %8s calls %8s rows %9s blocks  %s',
			round(total_exec_time), round(total_plan_time), calls, rows, shared_blks_hit + shared_blks_read,
			left(regexp_replace(query, '\s+', ' ', 'g'), 70)), E'\n')
		FROM (SELECT * FROM pg_stat_statements ORDER BY total_exec_time + total_plan_time DESC LIMIT 10) s`).Scan(&table)
	fmt.Fprintln(os.Stderr, table)
	return err
}
