package accepted

import (
	"errors"
	"math/rand"
	"os"
	"time"

	"example.com/libs/uuid"
	"example.com/shop/lib"
	"example.com/shop/steps"
	"github.com/sagagen/sagagen/runtime/saga"
)

type flow struct {
	ctx   saga.Context
	cents int
}

func (f flow) charge() (int, error) { return steps.ChargeStep(f.ctx, f.cents) }
func (f flow) run(ctx saga.Context) (int, error) {
	f.ctx = ctx
	return f.charge()
}

func region() string { return os.Getenv("REGION") }

//saga:workflow
func Durable(ctx saga.Context) (err error) {
	saga.Record(ctx, func() int64 { return time.Now().Unix() + rand.Int63() })
	saga.Record(ctx, uuid.NewString)
	saga.Record(ctx, region)
	roll := func() int { return rand.Int() }
	saga.Record(ctx, roll)
	lib.Once(ctx, time.Now)

	f := flow{ctx, 1}
	futures := []*saga.Future[int]{saga.Go(ctx, f.run)}
	futures = append(futures, saga.Go(ctx, func(inner saga.Context) (int, error) {
		_ = saga.RunID(ctx)
		return steps.ChargeStep(saga.Shield(inner), f.cents)
	}))
	first, _ := saga.First(ctx, futures...)
	futures[first].Cancel(ctx)
	send := func() error { return steps.SendStep(ctx) }
	if err := send(); err != nil {
		return err
	}
	_ = steps.SendStep(ctx)
	type action func(saga.Context) (int, error)
	converted := action(f.run)
	_, _ = converted(ctx)
	_, _ = steps.ChargeStep(ctx, 1)
	defer func() { err = errors.Join(err, steps.SendStep(ctx)) }()

	var last error
	for i := 0; i < 3 && last == nil; i++ {
		last = steps.SendStep(ctx)
	}
	for i, err := 0, error(nil); i < 3 && err == nil; i++ {
		err = steps.SendStep(ctx)
	}
	var either error
	if first == 0 {
		either = steps.SendStep(ctx)
	} else {
		either = saga.Sleep(ctx, 1)
	}
	both := steps.SendStep(ctx)
	both = errors.Join(both, either)
	if both != nil {
		return both
	}
	err = steps.SendStep(ctx)
	return
}
