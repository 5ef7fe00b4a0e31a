package bad

import (
	"context"

	"github.com/sagagen/sagagen/runtime/saga"
)

type Box[T any] struct{}

//saga:step readonly
func NoContext(id string) error { return nil }

//saga:step readonly
func WorkflowContext(saga.Context) error { return nil }

//saga:step readonly
func NoError(context.Context) int { return 0 }

//saga:step readonly
func TwoValues(context.Context) (int, int, error) { return 0, 0, nil }

//saga:step readonly
func Generic[T any](context.Context, T) error { return nil }

//saga:step readonly
func (Box[T]) Method(context.Context) error { return nil }

//saga:step readonly
func init() {}

//saga:step
func Good(context.Context) error { return nil }

//saga:compensate Good
func UndoWithoutError(context.Context) {}

//saga:probe Good
func ProbeWithoutBool(context.Context) error { return nil }

//saga:workflow
func PlainContext(context.Context) error { return nil }

//saga:workflow
func TwoInputs(ctx saga.Context, a, b int) error { return nil }

type Service struct{}

//saga:workflow
func (Service) Flow(saga.Context) error { return nil }

//saga:signal Caller
type Message[T any] struct{}

//saga:signal TwoInputs
type Go struct{}

// The names that those problems withhold are not reported as undefined.
//
//saga:workflow
func Caller(ctx saga.Context) error {
	if _, err := AwaitGo(ctx, 0); err != nil {
		return TwoInputsChild(ctx, 1, 2)
	}
	return NoContextStep(ctx, "id")
}
