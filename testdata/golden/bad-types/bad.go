package bad

import (
	"context"

	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:step readonly
func Quote(ctx context.Context, n int) (Price, error) { panic("unused") }

//saga:step readonly
func Count(ctx context.Context, n int) error { return nil }

//saga:workflow
func Flow(ctx saga.Context) error {
	if _, err := QuoteStep(ctx, 1); err != nil {
		return RemovedStep(ctx)
	}
	return CountStep(ctx, "one")
}

type Verdict struct{}

func Stamp(ctx context.Context) error { return nil }

//saga:compensate CountStep
func Uncount(ctx context.Context) error { return nil }

var _, _, _, _ = StampStep, AwaitVerdict, StepCount, CuontStep
