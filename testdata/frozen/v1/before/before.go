// Package before is the deploy that came before package shop, as far as its runs got.
package before

import (
	"time"

	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:signal Upgrade Census
type Proceed struct{}

//saga:workflow
func Upgrade(ctx saga.Context) error {
	_, _ = AwaitProceed(ctx, saga.Forever)
	_, err := AwaitProceed(ctx, saga.Forever)
	return err
}

//saga:workflow
//saga:schedule cron="@every 1s"
func Census(ctx saga.Context, tick time.Time) error {
	_, err := AwaitProceed(ctx, saga.Forever)
	return err
}
