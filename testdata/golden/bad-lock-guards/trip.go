// Package trip has version guards that cannot be checked.
package trip

import (
	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:workflow version=2
func Trip(ctx saga.Context, n int) (bool, error) {
	return saga.Since(ctx, 3) || saga.Patched(ctx, n) || saga.Since(ctx, 0) || since(ctx, 2), nil
}

func since(ctx saga.Context, n int) bool { return saga.Since(ctx, n) }
