// Package shop is the workflows that the dashboard's tests look at.
package shop

import (
	"context"
	"errors"
	"time"

	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

//go:generate go run github.com/sagagen/sagagen/cmd/sagagen

// Order says what is to go wrong with it.
type Order struct {
	Note   string `json:",omitempty"`
	Amount uint64 `json:",omitempty"`
	Card   string `json:",omitempty" saga:"secret"`
	Doubt  bool   `json:",omitempty"` // The charge's reply is lost.
	Jam    bool   `json:",omitempty"` // The reservation cannot be released.
	Refuse bool   `json:",omitempty"` // The charge is rejected.
	Busy   bool   `json:",omitempty"` // The charge is put off, again and again.
	Wait   bool   `json:",omitempty"` // For a Release.
}

// Receipt is a charge's result.
type Receipt struct{ Amount uint64 }

// Release lets an order go on.
//
//saga:signal Checkout Tour
type Release struct{ Amount uint64 }

//saga:workflow
func Checkout(ctx saga.Context, o Order) (Receipt, error) {
	if err := ReserveStep(ctx, o); err != nil {
		return Receipt{}, err
	}
	if o.Wait {
		release, err := AwaitRelease(ctx, saga.Forever)
		if err != nil {
			return Receipt{}, err
		}
		o.Amount = release.Amount
	}
	return ChargeStep(ctx, o)
}

//saga:step idempotent settle=1ms
func Reserve(context.Context, Order) error { return nil }

//saga:probe Reserve
func findReservation(context.Context, Order) (bool, error) { return false, nil }

//saga:compensate Reserve
func unreserve(_ context.Context, o Order) error {
	if o.Jam {
		return saga.Reject(errors.New("jammed " + o.Note))
	}
	return nil
}

//saga:step pivot attempts=forever
func Charge(_ context.Context, o Order) (Receipt, error) {
	switch {
	case o.Doubt:
		return Receipt{}, saga.Unknown(errors.New("no reply " + o.Note))
	case o.Busy:
		return Receipt{}, saga.Retry(errors.New("the bank is busy"))
	case o.Refuse:
		return Receipt{}, saga.Reject(errors.New("declined " + o.Note))
	}
	return Receipt{o.Amount}, nil
}

// Tour has one of every shape, and ends by asking a person.
//
//saga:workflow
func Tour(ctx saga.Context) error {
	_ = saga.Scope(ctx, func(ctx saga.Context) error {
		_, err := Checkout(ctx, Order{Refuse: true})
		return err
	})
	nap := saga.Go(ctx, func(ctx saga.Context) (bool, error) { return true, saga.Sleep(ctx, time.Hour) })
	stock := saga.Go(ctx, func(ctx saga.Context) (bool, error) { return true, ReserveStep(ctx, Order{}) })
	if _, err := stock.Get(ctx); err != nil {
		return err
	}
	if err := nap.Cancel(ctx); err != nil {
		return err
	}
	if _, err := CheckoutChild(ctx, Order{}, saga.ChildID("child of "+saga.RunID(ctx))); err != nil {
		return err
	}
	return saga.Escalate(ctx, "is the parcel too heavy?")
}

// Offer asks for a price, and is answered with another.
//
//saga:signal Haggle reply=Offer
type Offer struct {
	Amount uint64
	Card   string `saga:"secret"`
}

// Haggle refuses offers of nothing, and asks one more than the first of something.
//
//saga:workflow
func Haggle(ctx saga.Context) error {
	for {
		offer, reply, err := AwaitOffer(ctx, saga.Forever)
		if err != nil {
			return err
		}
		if offer.Amount > 0 {
			reply.Send(ctx, Offer{offer.Amount + 1, offer.Card})
			return nil
		}
		reply.Refuse(ctx, errors.New("<b>too little</b>"))
	}
}

// Batch is a run of many steps.
type Batch struct {
	Steps    int
	Parallel bool
}

//saga:workflow
func Stocktake(ctx saga.Context, b Batch) error {
	var branches []*saga.Future[bool]
	for i := range b.Steps {
		reserve := func(ctx saga.Context) (bool, error) { return true, ReserveStep(ctx, Order{Amount: uint64(i)}) }
		if b.Parallel {
			branches = append(branches, saga.Go(ctx, reserve))
		} else if _, err := reserve(ctx); err != nil {
			return err
		}
	}
	for _, branch := range branches {
		if _, err := branch.Get(ctx); err != nil {
			return err
		}
	}
	return saga.Escalate(ctx, "do the counts agree?")
}

//saga:queue concurrency=4 rate=50/1s
const Parcels engine.Queue = "parcels"

//saga:workflow
//saga:schedule cron="0 3 1 1 *"
func Sweep(saga.Context) error { return nil }
