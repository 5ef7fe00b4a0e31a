package bad

import (
	"context"

	"github.com/sagagen/sagagen/runtime/saga"
)

type (
	Order   struct{ ID string }
	Receipt struct{ ID string }
)

//saga:step idempotent
func Same(ctx context.Context, o Order) (Order, error) { return o, nil }

//saga:step idempotent
func Two(ctx context.Context, o Order, cents int) (Receipt, error) { return Receipt{}, nil }

//saga:workflow
//saga:compensate Same
//saga:compensate Two
func TakesOrder(ctx saga.Context, o Order) error { return nil }

//saga:step
func Doubtful(ctx context.Context, o Order) (Receipt, error) { return Receipt{}, nil }

//saga:step idempotent
func Retried(ctx context.Context, o Order) (Receipt, error) { return Receipt{}, nil }

//saga:step idempotent
func Named(ctx context.Context, o Order) (Receipt, error) { return Receipt{}, nil }

//saga:workflow
//saga:compensate Doubtful before
//saga:compensate Retried attempts=3
//saga:compensate Named name=other
func TakesReceipt(ctx saga.Context, r Receipt) error { return nil }

//saga:step idempotent
func Unmarked(ctx context.Context) error { return nil }

//saga:compensate Unmarked
func NotAWorkflow(ctx saga.Context) error { return nil }
