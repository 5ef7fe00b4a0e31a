package bad

import (
	"context"

	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:stpe
func Misspelt(context.Context) error { return nil }

//saga:frobnicate
func Unknown(context.Context) error { return nil }

// saga:step readonly
func Spaced(context.Context) error { return nil }

//saga:step readonly idempotant colour=red
func Options(context.Context) error { return nil }

//saga:step readonly=true timeout backoff=soon attempts=0 readonly
func Values(context.Context) error { return nil }

//saga:step no-undo idempotent=0s settle=-1s name="open as=9
func MoreValues(context.Context) error { return nil }

//saga:step readonly pivot no-undo settle=1s
func Contradictory(context.Context) error { return nil }

//saga:step readonly backoff=1m max-backoff=1s name="\t"
func Backwards(context.Context) error { return nil }

//saga:compensate
func Nothing(context.Context) error { return nil }

//saga:compensate 1st order=last
func Number(context.Context) error { return nil }

//saga:signal Flow Flow
type Twice int

//saga:workflow version=2 oldest=3 compensation=random deadline=7d
func Flow(ctx saga.Context) error {
	//saga:ignore
	return SpacedStep(ctx)
}
