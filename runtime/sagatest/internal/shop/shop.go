// Package shop holds the sagas on which the test kit is tested. Its providers
// can be given one planted bug each.
package shop

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/sagagen/sagagen/runtime/saga"
	"github.com/sagagen/sagagen/runtime/sagatest"
)

//go:generate go run github.com/sagagen/sagagen/cmd/sagagen

// Bug is a planted fault.
type Bug string

// The bugs.
const (
	IgnoresKeys    Bug = "an idempotent step that is not"
	RefundsTwice   Bug = "an undo that refunds twice"
	StrictRelease  Bug = "a before undo that needs something to undo"
	DirtyErrors    Bug = "clean errors that are not clean"
	SwallowsError  Bug = "a swallowed error"
	RecallsAnother Bug = "an undo of the wrong thing"
	ForgetsKeys    Bug = "a refund that frees its key"
)

// Order is the input of most workflows here.
type Order struct {
	Cents int
	Bug   Bug `json:",omitempty"`
}

// Parcel is a shipment's number.
type Parcel int

// ErrNoStock rejects an order.
//
//saga:rejection
var ErrNoStock = errors.New("no stock")

// Buy has a step of each kind that can be settled without an operator, and one that cannot.
//
//saga:workflow deadline=1h
func Buy(ctx saga.Context, o Order) (Parcel, error) {
	if err := HoldStep(ctx, o); err != nil {
		return 0, err
	}
	if _, err := ChargeStep(ctx, o); err != nil {
		return 0, err
	}
	if err := StampStep(ctx); err != nil {
		return 0, err
	}
	parcel, err := ShipStep(ctx, o)
	if err != nil && o.Bug != SwallowsError {
		return 0, err
	}
	return parcel, saga.Sleep(ctx, time.Minute) // The customer may still change their mind.
}

// Shop is the providers and their books. The kit calls them one at a time.
type Shop struct {
	Bug     Bug
	holds   map[string]bool // True until it is released.
	charges map[string]bool // True until it is refunded.
	stamps  map[string]int
	paid    int
	parcels []parcel
}

type parcel struct {
	key      string
	recalled bool
}

// New returns a shop that has shipped one parcel to someone else.
func New(bug Bug) *Shop {
	return &Shop{Bug: bug, holds: map[string]bool{}, charges: map[string]bool{}, stamps: map[string]int{}, parcels: []parcel{{}}}
}

// Books sums up what stands.
func (s *Shop) Books() string {
	holds, stamps, shipped := 0, 0, ""
	for _, held := range s.holds {
		if held {
			holds++
		}
	}
	for _, n := range s.stamps {
		stamps += n
	}
	for i, p := range s.parcels {
		if !p.recalled {
			shipped += strconv.Itoa(i)
		}
	}
	return fmt.Sprintf("holds=%d paid=%d stamps=%d parcels=%s", holds, s.paid, stamps, shipped)
}

//saga:step
func (s *Shop) Hold(ctx context.Context, _ Order) error {
	s.holds[saga.Key(ctx)] = true
	return nil
}

//saga:compensate Hold before
func (s *Shop) Release(ctx context.Context) error {
	key := saga.StepKey(ctx)
	if _, seen := s.holds[key]; !seen && s.Bug == StrictRelease {
		return errors.New("no such hold")
	}
	s.holds[key] = false
	return nil
}

//saga:step idempotent
func (s *Shop) Charge(ctx context.Context, o Order) (string, error) {
	key := saga.Key(ctx)
	if _, seen := s.charges[key]; !seen || s.Bug == IgnoresKeys {
		s.charges[key] = true
		s.paid += o.Cents
	}
	return key, nil
}

//saga:compensate Charge
func (s *Shop) Refund(_ context.Context, o Order, charge string) error {
	if s.charges[charge] || s.Bug == RefundsTwice {
		s.paid -= o.Cents
	}
	if s.charges[charge] = false; s.Bug == ForgetsKeys {
		delete(s.charges, charge)
	}
	return nil
}

//saga:step clean-errors
func (s *Shop) Stamp(ctx context.Context) error {
	err := sagatest.MayFail(ctx)
	if err == nil || s.Bug == DirtyErrors {
		s.stamps[saga.Key(ctx)]++
	}
	return err
}

//saga:compensate Stamp
func (s *Shop) Void(ctx context.Context) error {
	s.stamps[saga.StepKey(ctx)] = 0
	return nil
}

//saga:step
func (s *Shop) Ship(ctx context.Context, _ Order) (Parcel, error) {
	s.parcels = append(s.parcels, parcel{key: saga.Key(ctx)})
	return Parcel(len(s.parcels) - 1), nil
}

//saga:probe Ship
func (s *Shop) Track(ctx context.Context) (Parcel, bool, error) {
	for i, p := range s.parcels {
		if p.key == saga.StepKey(ctx) {
			return Parcel(i), true, nil
		}
	}
	return 0, false, nil
}

//saga:compensate Ship
func (s *Shop) Recall(_ context.Context, p Parcel) error {
	if s.Bug == RecallsAnother {
		p--
	}
	s.parcels[p].recalled = true
	return nil
}
