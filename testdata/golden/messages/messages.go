// Package messages has replies, signals between runs, and progress.
package messages

import (
	"context"
	"errors"
	"math/big"
	"time"

	"github.com/sagagen/sagagen/runtime/saga"
)

var errTooLate = errors.New("too late")

type Overbooked struct{ Seats int }

func (Overbooked) Error() string { return "overbooked" }

type Quote struct{ Cents int }

//saga:signal BookTrip, Audit reply=Quote
type Change struct {
	Seats int
	Over  Overbooked
}

//saga:signal BookTrip, sweep reply="map[string] *big.Int" name=totals
type askTotals struct{}

//saga:progress Export Import
type Offset int64

//saga:step readonly retry-for=1h attempts=forever
func Export(ctx context.Context) error {
	at, _ := ResumeOffset(ctx)
	return HeartbeatOffset(ctx, at+1)
}

//saga:step readonly
func Import(ctx context.Context) error { return HeartbeatOffset(ctx, 1) }

//saga:workflow
func BookTrip(ctx saga.Context) error {
	change, reply, err := AwaitChange(ctx, time.Hour)
	switch {
	case err != nil:
		return err
	case change.Seats > 9:
		reply.Refuse(ctx, change.Over)
	case change.Seats < 0:
		reply.Refuse(ctx, errTooLate)
	default:
		reply.Send(ctx, Quote{100})
	}
	if _, totals, err := awaitAskTotals(ctx, 0); err == nil {
		totals.Send(ctx, map[string]*big.Int{})
	}
	if err := SignalAuditChange(ctx, "audit-1", change); err != nil {
		return err
	}
	return ExportStep(saga.WithRetry(ctx, saga.RetryPolicy{Attempts: 3}))
}

//saga:workflow name=audit-trail
func Audit(ctx saga.Context) (int, error) {
	change, _, err := AwaitChange(ctx, saga.Forever)
	return change.Seats, err
}

//saga:workflow
func sweep(ctx saga.Context) error { return signalBookTripAskTotals(ctx, "trip-1", askTotals{}) }
