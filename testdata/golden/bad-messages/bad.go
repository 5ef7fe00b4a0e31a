package bad

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/runtime/saga"
)

type Page[T any] struct{ Items []T }

//saga:signal Trip reply=Qoute
type Misspelt struct{}

//saga:signal Trip reply=time.Hour
type Value struct{}

//saga:signal Trip reply=Page
type Generic struct{}

//saga:signal Trip reply=[]
type Malformed struct{}

//saga:signal Trip reply=Page[error]
type Unstorable struct{}

//saga:signal Trip
type Taken struct{}

func WithTaken() {}

//saga:signal Trip reply=int
type Count struct{}

func (*TripRun) AskCount() {}

//saga:workflow
func Trip(ctx saga.Context) error {
	if err := SignalTripMisspelt(ctx, "other", Misspelt{}); err != nil {
		return err
	}
	_, _, err := AwaitMisspelt(ctx, time.Hour)
	return err
}

//saga:progress Export
type Offset int

//saga:progress Export
type Second int

//saga:progress Save
type Rows int

//saga:progress Exprot
type Lost int

//saga:progress Scan
type Private struct{ at int }

//saga:progress Trip name=x
type Stored int

//saga:step readonly
func Export(ctx context.Context) error { return HeartbeatPrivate(ctx, Private{}) }

//saga:step readonly retry-for=0s
func Scan(ctx context.Context) error { return nil }

//saga:step readonly
func Borrow(ctx context.Context) error {
	ResumeOffset(ctx)
	return nil
}

//saga:step no-undo
func Save(ctx context.Context, tx pgx.Tx) error { return HeartbeatRows(ctx, 1) }
