package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/sagagen/sagagen/bench/workloads"
)

// A load is callers that each start a run, wait for its result, check it, and start the next.
type load struct {
	callers int
	flow    workflow // The trip by default.
	fail    bool
	payload int  // Bytes of random text added to every value.
	inTx    bool // Each start shares a transaction with a row of the application's.
	workers int  // Processes that execute the runs, if the callers' does not.
	entries int  // Rows that each run must leave in the application's table.

	padding string
}

func (l load) measure(ctx context.Context, t *trial) error {
	if err := l.open(ctx, t); err != nil {
		return err
	}
	return l.measureOpen(ctx, t)
}

func (l load) open(ctx context.Context, t *trial) error {
	if l.workers == 0 {
		return t.openWorking(ctx)
	}
	if err := t.open(ctx); err != nil {
		return err
	}
	for j := t.job; j.Worker < l.workers; {
		j.Worker++
		worker, _, err := spawn(ctx, j)
		if err != nil {
			return err
		}
		t.workers = append(t.workers, worker)
	}
	return nil
}

func (l load) measureOpen(ctx context.Context, t *trial) error {
	noise := make([]byte, l.payload*3/4)
	_, _ = rand.Read(noise) // It never fails.
	l.padding = base64.StdEncoding.EncodeToString(noise)
	if err := t.exec(ctx, "CREATE TABLE IF NOT EXISTS entries (reference text NOT NULL, cents bigint NOT NULL)"); err != nil {
		return err
	}

	// The warm-up opens connections and prepares statements, for which a few callers are enough.
	warm := l
	warm.callers = min(l.callers, 128)
	warmed, err := warm.run(ctx, t, t.Duration/8)
	if err != nil {
		return err
	}
	if err := l.timed(ctx, t, t.Duration); err != nil {
		return err
	}
	var entries int
	if err := t.db.QueryRow(ctx, "SELECT count(*) FROM entries").Scan(&entries); err != nil {
		return err
	}
	if want := l.entries * (len(warmed) + int(t.found[runs])); entries != want {
		return fmt.Errorf("the runs left %d entries, want %d", entries, want)
	}
	return nil
}

// timed counts from an idle system to an idle system, so that no work falls outside the time.
func (l load) timed(ctx context.Context, t *trial, d time.Duration) error {
	var took []float64
	err := t.timed(ctx, func() (_ int, err error) {
		took, err = l.run(ctx, t, d)
		return len(took), err
	})
	if err == nil {
		t.found[p50], t.found[p99] = quantile(took, 0.5), quantile(took, 0.99)
	}
	return err
}

// run starts runs for d, and returns when all have finished, with the milliseconds that each took.
func (l load) run(ctx context.Context, t *trial, d time.Duration) ([]float64, error) {
	g, ctx := errgroup.WithContext(ctx)
	end, took := time.Now().Add(d), make([][]float64, min(l.callers, t.scaled(l.callers*4)))
	for i := range took {
		g.Go(func() error {
			for began := time.Now(); len(took[i]) == 0 || began.Before(end); began = time.Now() {
				if err := l.call(ctx, t); err != nil {
					return err
				}
				took[i] = append(took[i], millis(time.Since(began)))
			}
			return nil
		})
	}
	err := g.Wait()
	return slices.Concat(took...), err
}

func (l load) call(ctx context.Context, t *trial) (err error) {
	id, in := booking(t.ids.Add(1))
	in.Fail, in.Route = l.fail, cmp.Or(l.padding, in.Route)
	if l.flow == sleeperFlow {
		in.Cents = time.Now().Add(100 * time.Millisecond).UnixMilli()
	}
	var run handle
	start := func(tx pgx.Tx) (err error) {
		run, err = t.sys.start(ctx, cmp.Or(l.flow, tripFlow), id, in, tx)
		return err
	}
	if l.inTx {
		err = pgx.BeginFunc(ctx, t.pool, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, workloads.InsertEntry, in.Reference, in.Cents); err != nil {
				return err
			}
			return start(tx)
		})
	} else {
		err = start(nil)
	}
	if err == nil && l.flow == approvedFlow {
		in.Cents++
		err = run.approve(ctx, workloads.Approval{Cents: in.Cents})
	}
	if err != nil {
		return err
	}
	return run.check(ctx, in)
}

const roundTrip = "round trip ms"

// measureDistant also notes the round trip that the proxy really gives.
func (l load) measureDistant(ctx context.Context, t *trial) (err error) {
	if err := l.measure(ctx, t); err != nil {
		return err
	}
	conn, err := pgx.Connect(ctx, t.URL)
	if err != nil {
		return err
	}
	t.found[roundTrip], err = medianMillis(51, func() error { return conn.Ping(ctx) })
	return err
}

// underSnapshot holds a snapshot open under load, and times the last tenth of the period, when most dead rows have piled up.
func underSnapshot(ctx context.Context, t *trial) error {
	if t.Contender == empty {
		return fullLoad.measure(ctx, t)
	}
	if err := t.openWorking(ctx); err != nil {
		return err
	}
	reader, err := pgx.Connect(ctx, t.DirectURL)
	if err != nil {
		return err
	}
	if _, err := reader.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sagagen.runs"); err != nil {
		return err
	}
	for tenth := 1; tenth < 10; tenth++ {
		began := time.Now()
		took, err := fullLoad.run(ctx, t, t.Snapshot/10)
		if err != nil {
			return err
		}
		progress("  %d%% of the period: %s runs/s", 10*tenth, number(float64(len(took))/time.Since(began).Seconds()))
	}
	if err := fullLoad.timed(ctx, t, t.Snapshot/10); err != nil {
		return err
	}
	_, err = reader.Exec(ctx, "COMMIT") // It fails if the snapshot was lost on the way.
	return err
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

func medianMillis(times int, do func() error) (float64, error) {
	took := make([]float64, times)
	for i := range took {
		began := time.Now()
		if err := do(); err != nil {
			return 0, err
		}
		took[i] = millis(time.Since(began))
	}
	return quantile(took, 0.5), nil
}

// quantile interpolates between the two nearest values.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	at := q * float64(len(sorted)-1)
	low := int(at)
	return sorted[low] + (at-float64(low))*(sorted[min(low+1, len(sorted)-1)]-sorted[low])
}
