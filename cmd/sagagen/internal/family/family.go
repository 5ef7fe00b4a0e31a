// Package family has the runs that other runs keep, for the command's tests: children, and a reply to a signal.
package family

import (
	"errors"

	"github.com/sagagen/sagagen/runtime/saga"
)

//go:generate go run github.com/sagagen/sagagen/cmd/sagagen

// Bid asks an auction to take a price. The reply is the price that it has beaten.
//
//saga:signal Auction reply=int
type Bid struct{ Cents int }

// Auction takes bids until it is cancelled.
//
//saga:workflow
func Auction(ctx saga.Context) error {
	for best := 10; ; {
		bid, reply, err := AwaitBid(ctx, saga.Forever)
		if err != nil {
			return err
		}
		if bid.Cents <= best {
			reply.Refuse(ctx, errors.New("too low"))
			continue
		}
		reply.Send(ctx, best)
		best = bid.Cents
	}
}

// Sale leaves one auction to itself, and waits for another that its cancel must not reach.
//
//saga:workflow
func Sale(ctx saga.Context) error {
	if err := AuctionChild(ctx, saga.ChildID("detached"), saga.Detached()); err != nil {
		return err
	}
	return AuctionChild(saga.Shield(ctx), saga.ChildID("shielded"))
}
