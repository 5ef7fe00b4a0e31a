// Package workload is what the chaos suite runs: seeded plans, the workflows that
// carry them out, and a step of each safety kind.
package workload

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

//go:generate go run github.com/sagagen/sagagen/cmd/sagagen

// Kind says what makes a step safe.
type Kind uint8

// The kinds of step.
const (
	Idempotent Kind = iota
	Probed
	UndoneBefore
	ReadOnly
	NoUndo
	Bare // Only an operator can settle its doubt.
	PgxTx
	SQLTx
	Pivot
)

// Item is one call of a step. Its name is unique in a round.
type Item struct {
	Name   string
	Kind   Kind
	Refuse bool `json:",omitempty"`
}

// Shape is what a leg does with its items.
type Shape uint8

// The shapes of a leg.
const (
	Steps    Shape = iota // Takes them in order.
	Fork                  // Takes each in a branch.
	Race                  // Takes two in branches, and cancels the slower.
	Fallback              // Takes them in a scope. The last is refused, and the run goes on.
	Child                 // Has a child take them.
	Emit                  // Publishes an event whose subscribers take one each.
	Sleep
	Listen   // Waits for a caller's note.
	Relay    // Waits for a note from a detached child.
	Answer   // Replies to a caller's question.
	Continue // Continues as new.
	Idle     // Waits for a cancel.
)

// Leg is one part of a run.
type Leg struct {
	Shape Shape
	Name  string
	Items []Item        `json:",omitempty"`
	Pause time.Duration `json:",omitempty"`
}

// Plan is one run and what its caller does to it.
type Plan struct {
	ID   string
	Legs []Leg

	Event     bool // It is no run, but an event with the items of its one leg.
	Abandoned bool // It is started in a transaction that rolls back.
	Canceled  bool
	Queued    bool
	Exclusive string
}

// Prefix begins the name of every run, leg and item.
const Prefix = "run-"

// Runs that compete for the queue or for a key come in a burst, so that they
// reach the limits in a short round and do not slow a long one.
const burstEvery, burst = 1000, 20

var (
	kinds  = []Kind{Idempotent, Idempotent, Idempotent, Idempotent, Probed, Probed, Probed, Probed, Probed, UndoneBefore, UndoneBefore, ReadOnly, NoUndo, PgxTx, SQLTx}
	shapes = []Shape{Steps, Steps, Steps, Steps, Steps, Steps, Steps, Fork, Race, Fallback, Child, Child, Emit, Sleep, Listen, Listen, Listen, Relay, Answer, Continue}
)

type planner struct {
	*rand.Rand
	Plan
}

// NewPlan returns the nth plan of a seed.
func NewPlan(seed uint64, n int) Plan {
	p := planner{rand.New(rand.NewPCG(seed, uint64(n))), Plan{ID: fmt.Sprint(Prefix, n)}}
	if place := n%burstEvery - 3*burst; place >= -2*burst && place < 0 {
		if p.Queued = place < -burst/2; place >= -burst {
			p.Exclusive = fmt.Sprint("account-", n/burstEvery, "-", n%3)
		}
		// An effect on either side of a wait shows the ledger how long the run was under way.
		p.add(Steps).Items[0].Kind = Idempotent
		p.add(Sleep)
		p.add(Steps).Items[0].Kind = Idempotent
		return p.Plan
	}
	if p.Abandoned, p.Event = p.IntN(100) == 0, p.IntN(30) == 0; p.Event {
		p.add(Emit)
		return p.Plan
	}
	for range 1 + p.IntN(3) {
		p.add(shapes[p.IntN(len(shapes))])
	}
	if p.IntN(3) == 0 {
		// The run is still live when a frozen worker wakes, and is replayed after that worker's late writes.
		p.add(Sleep).Pause = 4 * time.Second
	}
	switch ending := p.IntN(20); {
	case ending < 3:
		items := p.add([]Shape{Steps, Fork, Child}[ending]).Items
		items[len(items)-1].Refuse = true
	case ending < 4:
		p.add(Idle)
		p.Canceled = true
	case ending < 7:
		leg := p.add(Steps)
		leg.Items = leg.Items[:1]
		leg.Items[0].Kind = Pivot
	}
	p.Canceled = p.Canceled || p.IntN(12) == 0
	return p.Plan
}

func (p *planner) add(shape Shape) *Leg {
	leg, items := Leg{Shape: shape, Name: fmt.Sprint(p.ID, ".", len(p.Legs))}, 0
	switch shape {
	case Steps, Child:
		items = 1 + p.IntN(2)
	case Fork:
		items = 2 + p.IntN(2)
	case Race, Fallback, Emit:
		items = 2
	case Sleep:
		leg.Pause = time.Duration(10+p.IntN(120)) * time.Millisecond
	}
	for i := range items {
		it := Item{Name: fmt.Sprint(leg.Name, ".", i), Kind: kinds[p.IntN(len(kinds))], Refuse: shape == Fallback && i == items-1}
		if p.IntN(40) == 0 {
			it.Kind = Bare
		}
		if shape == Emit {
			it.Kind = Probed
		}
		leg.Items = append(leg.Items, it)
	}
	p.Legs = append(p.Legs, leg)
	return &p.Legs[len(p.Legs)-1]
}

// Refused reports whether a refusal ends the run, unless a cancel does so first.
func (p *Plan) Refused() bool {
	last := p.Legs[len(p.Legs)-1]
	return last.Shape != Fallback && slices.ContainsFunc(last.Items, func(it Item) bool { return it.Refuse })
}
