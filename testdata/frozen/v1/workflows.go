package shop

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// Errand takes one step, and says what came of it.
//
//saga:workflow
func Errand(ctx saga.Context, step string) (err error) {
	var got any = "done"
	switch step {
	case "book":
		got, err = BookStep(ctx)
	case "weigh":
		got, err = WeighStep(ctx, 0)
	case "join":
		got, err = JoinStep(ctx)
	case "lock":
		err = LockStep(ctx)
	case "wire":
		err = WireStep(ctx)
	case "look":
		err = LookStep(ctx)
	case "post":
		err = PostStep(ctx)
	case "import":
		err = ImportStep(ctx)
	case "signal":
		err = SignalCheckoutConfirmation(ctx, "delayed", Confirmation{})
	}
	if err != nil {
		return err
	}
	return SayStep(ctx, fmt.Sprint(got))
}

//saga:workflow
//saga:compensate Join
func Leave(ctx saga.Context, club string) error {
	if err := SayStep(ctx, "leaving "+club); err != nil {
		return err
	}
	if _, err := AwaitProceed(ctx, saga.Forever); err != nil {
		return err
	}
	return SayStep(ctx, "left "+club)
}

// Deliver has its pivot that many children down.
//
//saga:workflow
func Deliver(ctx saga.Context, floor int) error {
	err := ReserveStep(ctx)
	if err == nil && floor > 0 {
		err = DeliverChild(ctx, floor-1, saga.ChildID(saga.RunID(ctx)+"/below"))
	} else if err == nil {
		err = ShipStep(ctx)
	}
	if err != nil {
		return err
	}
	return SayStep(ctx, fmt.Sprint("floor ", floor))
}

//saga:event
type Toured struct{ By string }

//saga:workflow
//saga:subscribe
func Thank(ctx saga.Context, e Toured) error { return SayStep(ctx, "thanks to "+e.By) }

// Tour makes the calls that the other workflows do not. After its wait it says
// what replay made of each, and fails to show what it still owes.
//
//saga:workflow deadline=876000h compensation=parallel on-undo-error=continue
func Tour(ctx saga.Context, o Order) error {
	_ = ReserveStep(ctx)
	saga.Commit(ctx)
	token := saga.Record(ctx, rand.Text)
	scope := saga.Scope(ctx, func(ctx saga.Context) error {
		_ = LockStep(ctx)
		return fmt.Errorf("the scope gave up: %w", io.EOF)
	})
	slow := saga.Go(ctx, func(ctx saga.Context) (Receipt, error) {
		return CheckoutChild(ctx, Order{Path: "wait", Card: "slow"})
	})
	fast := saga.Go(ctx, func(ctx saga.Context) (Proceed, error) { return AwaitProceed(ctx, 300*time.Millisecond) })
	first, _ := saga.First[saga.Waiter](ctx, slow, fast)
	_ = slow.Cancel(ctx)
	_, timeout := fast.Get(ctx)
	_, refused := WeighStep(ctx, math.NaN())
	unsent := SignalLateProceed(ctx, "nobody", Proceed{})
	_ = EmitToured(ctx, Toured{By: "the tour"})
	_ = ErrandChild(ctx, "", saga.Detached())
	denied := saga.Escalate(ctx, "may it go on?")
	_ = ReserveStep(ctx)
	receipt, err := ChargeStep(ctx, o)
	if err != nil {
		return err
	}
	if _, err := AwaitProceed(ctx, saga.Forever); err != nil {
		return err
	}
	_ = SayStep(ctx, fmt.Sprintf("%d %d %d %t", len(token), first, receipt.Cents, []bool{errors.Is(scope, io.EOF), errors.Is(timeout, saga.ErrTimeout),
		refused != nil, errors.Is(unsent, engine.ErrNotFound), errors.Is(denied, saga.ErrDenied)}))
	return ErrNone
}

// Late waits past its deadline.
//
//saga:workflow deadline=1ms
func Late(ctx saga.Context) error {
	_ = ReserveStep(saga.Shield(ctx))
	if _, err := AwaitProceed(saga.Shield(ctx), saga.Forever); err != nil {
		return err
	}
	return SayStep(ctx, "in time")
}

//saga:workflow version=2
func Upgrade(ctx saga.Context) error {
	_, _ = AwaitProceed(ctx, saga.Forever)
	text := "old"
	if saga.Patched(ctx, 2) {
		_ = LookStep(ctx)
		text = "patched"
	}
	_, _ = AwaitProceed(ctx, saga.Forever)
	if saga.Since(ctx, 2) {
		text = "new"
	}
	return SayStep(ctx, text)
}

//saga:workflow
//saga:schedule cron=@yearly overlap=queue missed=all
func Audit(ctx saga.Context) error { return SayStep(ctx, "audit") }

// Census has no effect until it is signalled, so a tick may come at any time.
//
//saga:workflow
//saga:schedule cron="0 9 1 JAN *" zone=Europe/Oslo
func Census(ctx saga.Context, tick time.Time) error {
	if _, err := AwaitProceed(ctx, saga.Forever); err != nil {
		return err
	}
	return SayStep(ctx, fmt.Sprint("census ", saga.RunID(ctx) == "schedule-"+tick.Format(time.RFC3339)))
}
