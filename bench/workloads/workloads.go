// Package workloads has the benchmarks' workflows other than the trip. Each
// returns the booking that it was given, so that one check fits them all.
package workloads

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/internal/trip"
	"github.com/sagagen/sagagen/runtime/saga"
)

//go:generate go tool sagagen

// InsertEntry is the application's own write, in transactional steps and starts.
const InsertEntry = "INSERT INTO entries (reference, cents) VALUES ($1, $2)"

// Slow is three steps of 50 ms.
//
//saga:workflow
func Slow(ctx saga.Context, b trip.Booking) (_ trip.Booking, err error) {
	for range 3 {
		if b, err = PauseStep(ctx, b); err != nil {
			return b, err
		}
	}
	return b, nil
}

// Ledger is three transactional steps.
//
//saga:workflow
func Ledger(ctx saga.Context, b trip.Booking) (_ trip.Booking, err error) {
	for range 3 {
		if b, err = postStep(ctx, b); err != nil {
			return b, err
		}
	}
	return b, nil
}

// Approval carries the amount that the run must return.
//
//saga:signal Approved Long
type Approval struct{ Cents int64 }

// Approved is a step, a wait for a signal, and another step.
//
//saga:workflow
func Approved(ctx saga.Context, b trip.Booking) (trip.Booking, error) {
	b, err := EchoStep(ctx, b)
	if err != nil {
		return b, err
	}
	return afterApproval(ctx, b)
}

// Long is as many steps as the booking has cents, a wait for a signal, and another step.
//
//saga:workflow
func Long(ctx saga.Context, b trip.Booking) (_ trip.Booking, err error) {
	for range b.Cents {
		if b, err = LapStep(ctx, b); err != nil {
			return b, err
		}
	}
	return afterApproval(ctx, b)
}

func afterApproval(ctx saga.Context, b trip.Booking) (trip.Booking, error) {
	approval, err := AwaitApproval(ctx, saga.Forever)
	if err != nil {
		return b, err
	}
	b.Cents = approval.Cents
	return EchoStep(ctx, b)
}

// Sleeper sleeps until [WakeTime], and then takes a step.
//
//saga:workflow
func Sleeper(ctx saga.Context, b trip.Booking) (trip.Booking, error) {
	if err := saga.Sleep(ctx, WakeTime(b).Sub(saga.Now(ctx))); err != nil {
		return b, err
	}
	return WakeStep(ctx, b)
}

// WakeTime reads a sleeper's cents as Unix milliseconds.
func WakeTime(b trip.Booking) time.Time { return time.UnixMilli(b.Cents) }

// Wake spoils the result of a run that woke early, by more than clocks and rounding explain.
//
//saga:step idempotent no-undo
func Wake(_ context.Context, b trip.Booking) (trip.Booking, error) {
	if time.Until(WakeTime(b)) > 250*time.Millisecond {
		b.Route = "woke early"
	}
	return b, nil
}

// Echo has an empty body.
//
//saga:step idempotent
func Echo(_ context.Context, b trip.Booking) (trip.Booking, error) { return b, nil }

//saga:compensate Echo
func undoEcho(context.Context, trip.Booking, trip.Booking) error { return nil }

// Pause stands for a call to another service.
//
//saga:step idempotent
func Pause(_ context.Context, b trip.Booking) (trip.Booking, error) {
	time.Sleep(50 * time.Millisecond)
	return b, nil
}

//saga:compensate Pause
func undoPause(context.Context, trip.Booking, trip.Booking) error { return nil }

//saga:step
func post(ctx context.Context, tx pgx.Tx, b trip.Booking) (trip.Booking, error) {
	_, err := tx.Exec(ctx, InsertEntry, b.Reference, b.Cents)
	return b, err
}

//saga:compensate post
func reverse(ctx context.Context, tx pgx.Tx, b, _ trip.Booking) error {
	_, err := tx.Exec(ctx, InsertEntry, b.Reference, -b.Cents)
	return err
}

// A Stopwatch notes when each step of a long run was called.
type Stopwatch struct {
	mu   sync.Mutex
	laps []time.Time
}

// Lap notes the time.
//
//saga:step idempotent
func (s *Stopwatch) Lap(_ context.Context, b trip.Booking) (trip.Booking, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.laps = append(s.laps, time.Now())
	return b, nil
}

//saga:compensate Lap
func undoLap(context.Context, trip.Booking, trip.Booking) error { return nil }

// Laps returns the times noted so far.
func (s *Stopwatch) Laps() []time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.laps
}
