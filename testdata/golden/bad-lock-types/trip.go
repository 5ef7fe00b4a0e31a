// Package trip changes the types, errors and undos that its lock has.
package trip

import (
	"context"
	"errors"

	"github.com/sagagen/sagagen/runtime/saga"
)

type Plan struct {
	Town   string
	Nights string
	Legs   []Leg
}

type Leg struct {
	From string
}

//saga:rejection
var ErrFull = errors.New("sold out")

//saga:state Trip
type Stage struct{ Done int }

//saga:step
func Flight(ctx context.Context, seats float64) (string, error) { return "", nil }

//saga:compensate Flight
func UndoFlight(context.Context) error { return nil }

func FindFlight(context.Context) (id string, found bool, err error) { return }

//saga:step no-undo
func Email(context.Context, string) error { return nil }

//saga:workflow
func Trip(ctx saga.Context, plan Plan) error {
	_ = saga.Record(ctx, func() bool { return true })
	if _, err := FlightStep(ctx, 1); err != nil {
		return err
	}
	return EmailStep(ctx, "")
}
