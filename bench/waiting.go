package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/sagagen/bench/workloads"
	"github.com/sagagen/sagagen/internal/trip"
)

// A batch is runs that are started together, and checked once they have all finished.
type batch struct {
	flow  workflow
	n     int
	wake  time.Time // For sleepers.
	first int64
}

func (b *batch) input(n int64) (string, trip.Booking) {
	id, in := booking(n)
	if b.flow == sleeperFlow {
		in.Cents = b.wake.UnixMilli()
	}
	return id, in
}

func (b *batch) start(ctx context.Context, t *trial) (err error) {
	b.first, err = t.each(ctx, b.n, func(ctx context.Context, n int64) error {
		id, in := b.input(n)
		_, err := t.sys.start(ctx, b.flow, id, in, nil)
		return err
	})
	return err
}

// drain times how long the runs take to finish, from the instant that begin names.
func (b *batch) drain(ctx context.Context, t *trial, begin func() (time.Time, error)) error {
	var took time.Duration
	err := t.timed(ctx, func() (int, error) {
		began, err := begin()
		if err == nil {
			err = until(ctx, t.db, t.sys.queries().busy, false)
		}
		took = time.Since(began)
		return b.n, err
	})
	if err != nil {
		return err
	}
	t.found[rate] = float64(b.n) / took.Seconds()
	return across(ctx, b.first, b.n, func(ctx context.Context, n int64) error {
		id, in := b.input(n)
		run, err := t.sys.get(ctx, b.flow, id)
		if err != nil {
			return err
		}
		return run.check(ctx, in)
	})
}

// backlog starts runs while there is no worker, and then starts one.
func backlog(ctx context.Context, t *trial) error {
	b := batch{flow: tripFlow, n: t.scaled(10_000)}
	if err := t.open(ctx); err != nil {
		return err
	}
	if err := b.start(ctx, t); err != nil {
		return err
	}
	// A backlog takes a while to build up, in which autovacuum would have analysed it.
	if err := t.exec(ctx, "ANALYZE", "CHECKPOINT"); err != nil {
		return err
	}
	return b.drain(ctx, t, func() (time.Time, error) { return time.Now(), t.sys.work(ctx) })
}

// timers has sleepers wake at one instant. DBOS gets a tenth as many, since it keeps each in memory.
func timers(ctx context.Context, t *trial) error {
	b := batch{flow: sleeperFlow, n: t.scaled(100_000)}
	if t.Contender == dbosPeer {
		b.n = t.scaled(10_000)
	}
	if err := t.openWorking(ctx); err != nil {
		return err
	}
	// The instant must be chosen first, and fall after the last run is asleep. Whole runs tell how long that takes at most.
	began := time.Now()
	took, err := load{callers: 2048, flow: sleeperFlow}.run(ctx, t, t.Duration/4)
	if err != nil {
		return err
	}
	for lead := time.Second/2 + time.Since(began)*time.Duration(b.n)/time.Duration(len(took)); ; lead *= 2 {
		b.wake = time.Now().Add(lead)
		if err := b.start(ctx, t); err != nil {
			return err
		}
		time.Sleep(time.Until(b.wake) / 2)
		var asleep int
		if err := t.db.QueryRow(ctx, t.sys.queries().waiting).Scan(&asleep); err != nil {
			return err
		}
		if asleep == b.n && time.Now().Before(b.wake) {
			return b.drain(ctx, t, func() (time.Time, error) {
				time.Sleep(time.Until(b.wake))
				return b.wake, nil
			})
		}
		progress("  the runs were not all asleep in time; trying again")
		if err := until(ctx, t.db, t.sys.queries().busy, false); err != nil {
			return err
		}
	}
}

// sleepers reports the memory of a worker that has put runs to sleep.
func sleepers(ctx context.Context, t *trial) (err error) {
	b := batch{flow: sleeperFlow, n: t.scaled(20_000), wake: time.Now().Add(24 * time.Hour)}
	if err := t.openWorking(ctx); err != nil {
		return err
	}
	if err := b.start(ctx, t); err != nil {
		return err
	}
	if err := until(ctx, t.db, t.sys.queries().waiting, b.n); err != nil {
		return err
	}
	t.found[rss], err = peakMiB()
	return err
}

const (
	earlyStep  = "early step ms"
	lateStep   = "late step ms"
	stepGrowth = "late/early"
	resume     = "resume ms"
)

// longRun times the steps of one long run, and then how long a new worker takes to start, replay the run and finish it.
func longRun(ctx context.Context, t *trial) error {
	if err := t.openWorking(ctx); err != nil {
		return err
	}
	if _, err := (load{callers: 1}).run(ctx, t, t.Duration/8); err != nil {
		return err
	}
	steps := t.scaled(10_000)
	id, in := booking(t.ids.Add(1))
	in.Cents = int64(steps)
	if _, err := t.sys.start(ctx, longFlow, id, in, nil); err != nil {
		return err
	}
	for len(t.watch.Laps()) < steps {
		time.Sleep(10 * time.Millisecond)
	}
	if err := until(ctx, t.db, t.sys.queries().waiting, 1); err != nil {
		return err
	}
	laps, window := t.watch.Laps(), min(200, steps/2)
	t.found[earlyStep], t.found[lateStep] = medianGap(laps[:window]), medianGap(laps[steps-window:])
	t.found[stepGrowth] = t.found[lateStep] / t.found[earlyStep]

	t.sys.close()
	if err := t.open(ctx); err != nil {
		return err
	}
	run, err := t.sys.get(ctx, longFlow, id)
	if err != nil {
		return err
	}
	in.Cents++
	if err := run.approve(ctx, workloads.Approval{Cents: in.Cents}); err != nil {
		return err
	}
	err = t.timed(ctx, func() (int, error) { return 1, errors.Join(t.sys.work(ctx), run.check(ctx, in)) })
	if err != nil {
		return err
	}
	t.found[resume] = 1000 / t.found[rate]
	if called := len(t.watch.Laps()); called != steps {
		return fmt.Errorf("%d steps were called %d times", steps, called)
	}
	return nil
}

func medianGap(times []time.Time) float64 {
	gaps := make([]float64, len(times)-1)
	for i := range gaps {
		gaps[i] = millis(times[i+1].Sub(times[i]))
	}
	return quantile(gaps, 0.5)
}
