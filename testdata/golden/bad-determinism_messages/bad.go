package bad

import (
	"context"
	"time"

	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:signal Trip reply=int
type Change struct{ Seats int }

//saga:event
type Placed struct{}

//saga:progress Export
type Offset int

//saga:step idempotent
func Export(ctx context.Context) error { return nil }

//saga:compensate Export
//saga:workflow
func Purge(ctx saga.Context) error {
	_, _, err := AwaitChange(ctx, time.Until(time.Time{}))
	return err
}

//saga:workflow
func Trip(ctx saga.Context) error {
	AwaitChange(ctx, time.Hour)
	SignalTripChange(ctx, "other", Change{})
	EmitPlaced(ctx, Placed{})
	ExportStep(saga.WithRetry(ctx, saga.RetryPolicy{Attempts: 1}))

	_, reply, _ := AwaitChange(ctx, time.Hour)
	saga.Record(ctx, func() bool {
		reply.Send(ctx, 1)
		return EmitPlaced(ctx, Placed{}) == nil
	})
	retrying := saga.WithRetry(ctx, saga.RetryPolicy{For: time.Hour})
	if err := saga.Scope(ctx, func(saga.Context) error { return ExportStep(retrying) }); err != nil {
		return err
	}

	at, _ := ResumeOffset(context.Background())
	if err := HeartbeatOffset(context.Background(), at); err != nil {
		return err
	}
	return PublishPlaced(context.Background(), nil, "id", Placed{})
}
