// Package shop is the code that wrote the files beside it, with the first
// version of every stored format. Every release must open them and finish their
// runs. In this folder, only the files named saga_gen.go may be written again.
package shop

import (
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// Order says by its Path what its run does.
type Order struct {
	Path  string
	Cents int64
	Card  string `saga:"secret"`
}

// Receipt is the result of a charge.
type Receipt struct {
	Key   string
	Cents int64
}

//saga:rejection
type Declined struct{ Code int }

func (d Declined) Error() string { return fmt.Sprint("declined with code ", d.Code) }

//saga:error
type Jam struct{ Tray int }

func (j *Jam) Error() string { return fmt.Sprint("tray ", j.Tray, " is jammed") }

func (j *Jam) Is(err error) bool {
	other, ok := err.(*Jam)
	return ok && *other == *j
}

//saga:rejection
var ErrNone = errors.New("there is none")

//saga:queue concurrency=1
const Single engine.Queue = "single"

//saga:queue rate=1/876000h
const OnceACentury engine.Queue = "century"

//saga:signal Checkout reply=Receipt
type Confirmation struct{ Declined bool }

//saga:signal Errand Leave Tour Late Upgrade Census
type Proceed struct{}

//saga:state Checkout
type Stage struct{ Name string }

//saga:workflow
func Pay(ctx saga.Context, o Order) (Receipt, error) { return ChargeStep(ctx, o) }

//saga:workflow
func Checkout(ctx saga.Context, o Order) (Receipt, error) {
	paying := saga.Go(ctx, func(ctx saga.Context) (Receipt, error) { return PayChild(ctx, o) })
	receipt, err := paying.Get(ctx)
	if err != nil {
		return Receipt{}, err
	}
	if err := ReserveStep(ctx); err != nil {
		return Receipt{}, err
	}
	if err := saga.Sleep(ctx, time.Millisecond); err != nil {
		return Receipt{}, err
	}
	switch o.Path {
	case "decline":
		return Receipt{}, Declined{Code: 51}
	case "panic":
		panic("as ordered")
	case "escalate":
		return receipt, saga.Escalate(ctx, "it is a lot")
	case "continue":
		return ContinueCheckout(ctx, Order{Path: "wait", Cents: o.Cents, Card: o.Card})
	case "wait":
		SetStage(ctx, Stage{Name: "waiting since " + saga.Now(ctx).Format(time.RFC3339Nano)})
		c, reply, err := AwaitConfirmation(ctx, saga.Forever)
		if err != nil {
			return Receipt{}, err
		}
		if c.Declined {
			reply.Refuse(ctx, ErrNone)
			return Receipt{}, Declined{Code: 5}
		}
		reply.Send(ctx, receipt)
	}
	return receipt, nil
}
