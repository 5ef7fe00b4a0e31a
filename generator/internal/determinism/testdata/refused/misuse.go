package refused

import (
	"context"

	"example.com/shop/lib"
	"example.com/shop/steps"
	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:signal Other name=ok
type Approval struct{}

//saga:state Another
type Progress int

//saga:workflow name=other as=Another
func Other(ctx saga.Context) (int, error) {
	SetProgress(ctx, 1)
	if _, err := AwaitApproval(ctx); err != nil {
		n, err := ContinueOther(ctx) // want continues from the wrong place
		return n, err
	}
	again := func() (int, error) {
		return ContinueOther(ctx) // want continues from the wrong place
	}
	if saga.Since(ctx, 2) {
		return again()
	} else if saga.Since(ctx, 3) {
		return restart(ctx)
	}
	return ContinueOther(ctx)
}

func restart(ctx saga.Context) (int, error) {
	return ContinueOther(ctx) // want continues from the wrong place: Other → restart → ContinueOther
}

//saga:workflow
func Misuse(ctx saga.Context) (int, error) {
	bg := context.Background()
	steps.Charge(bg, 1)  // want calls a step directly: Misuse → steps.Charge | call ChargeStep(ctx, …)
	steps.Refund(bg)     // want calls a compensation directly
	steps.FindCharge(bg) // want calls a probe directly
	var sender interface{ Send(context.Context) error } = steps.Mailer{}
	sender.Send(bg)               // want calls a step directly: Misuse → steps.Mailer.Send
	_, _ = AwaitApproval(ctx)     // want waits for signal ok, which is not declared for it
	_, _ = steps.AwaitRemote(ctx) // want waits for signal Remote
	SetProgress(ctx, 1)           // want sets state Progress, which is not declared for it
	return ContinueOther(ctx)     // want continues as another workflow
}

type flow struct{ ctx saga.Context }

func (f *flow) send() error               { return steps.SendStep(f.ctx) }
func (f *flow) branch(saga.Context) error { return f.send() }

//saga:workflow
func Branches(ctx saga.Context) error {
	_ = saga.Go(ctx, func(inner saga.Context) (int, error) {
		return steps.ChargeStep(ctx, 1) // want uses the saga.Context of another branch: Branches → ctx
	})
	_ = saga.Scope(ctx, func(outer saga.Context) error {
		return saga.Scope(outer, func(saga.Context) error {
			return steps.SendStep(outer) // want another branch
		})
	})
	send := func() error { return steps.SendStep(ctx) } // want another branch
	_ = saga.Scope(ctx, func(saga.Context) error { return send() })
	named := func(saga.Context) error { return steps.SendStep(ctx) } // want another branch
	_ = saga.Scope(ctx, named)
	_ = lib.Try(ctx, func(saga.Context) error { return steps.SendStep(ctx) }) // want another branch
	f := &flow{ctx}
	_ = saga.Scope(ctx, func(saga.Context) error { return f.send() }) // want another branch
	_ = saga.Scope(ctx, f.branch)                                     // want another branch
	var leaked int
	_ = saga.Record(ctx, func() error {
		saga.Now(ctx)     // want durable call inside saga.Record: Branches → saga.Now
		leaked = 1        // want changes an outer variable inside saga.Record
		steps.Refund(nil) // want calls a compensation directly
		return notify(ctx)
	})
	return saga.Sleep(ctx, 1<<leaked)
}

func notify(ctx saga.Context) error {
	return steps.SendStep(ctx) // want durable call inside saga.Record: Branches → notify → steps.SendStep
}

//saga:workflow
func Drops(ctx saga.Context) (int, error) {
	steps.SendStep(ctx)       // want drops an error: Drops → steps.SendStep
	defer steps.SendStep(ctx) // want drops an error
	OtherChild(ctx)           // want drops an error
	saga.Sleep(ctx, 1)        // want drops an error
	notify(ctx)               // want drops an error: Drops → notify
	(&flow{ctx}).send()       // want drops an error
	send := func() error { return steps.SendStep(ctx) }
	send()                           // want drops an error
	n, _ := steps.ChargeStep(ctx, 1) // want drops an error
	err := steps.SendStep(ctx)       // want drops an error
	err = steps.SendStep(ctx)
	if err != nil {
		return 0, err
	}
	saga.Go(ctx, OtherChild) // want drops a future: Drops → saga.Go
	var futures []*saga.Future[int]
	futures = append(futures, saga.Go(ctx, OtherChild)) // want drops a future
	saga.Go(ctx, OtherChild).Get(ctx)                   // want drops an error
	m, err := steps.ChargeStep(ctx, n)                  // want drops an error
	return m, nil
}

//saga:workflow
func Overwrites(ctx saga.Context, x bool) (err error) {
	if x {
		err = steps.SendStep(ctx) // want drops an error
	}
	if err = steps.SendStep(ctx); err != nil {
		return err
	}
	if x {
		err = steps.SendStep(ctx) // want drops an error
		return nil
	}
	err = steps.SendStep(ctx) // want drops an error
	if x {
		return context.Canceled
	}
	_, err = steps.ChargeStep(ctx, 1)
	return err
}
