//go:build linux

package chaos

import (
	"math/rand/v2"
	"time"

	"github.com/sagagen/sagagen/internal/chaos/workload"
)

// story is what the callers of one plan were told.
type story struct {
	n       int
	over    bool     // All its calls were answered.
	outcome Answer   // Of Result.
	late    []string // The legs whose keyed note or question came too late.
}

// rolledBack is the Try of a note whose transaction is never committed.
const rolledBack = -1

// caller makes one plan's calls. It repeats a call, through any process, until one
// acknowledges it, and after that only where a repeat must change nothing.
type caller struct {
	*round
	*story
	dice *rand.Rand
	plan workload.Plan
	last *node // That answered the last call.
}

func (r *round) tell(s *story) {
	c := caller{round: r, story: s, dice: rand.New(rand.NewPCG(^r.seed, uint64(s.n))), plan: workload.NewPlan(r.seed, s.n)}
	begin := Request{Verb: start, Plan: c.plan, Via: c.via(), RollBack: c.plan.Abandoned}
	if c.plan.Event {
		begin.Verb = publish
	}
	if begin.RollBack {
		begin.Via = max(begin.Via, pgxTx)
	}
	c.callAt(r.target.Load(), begin, done)
	if !c.plan.Event && !c.plan.Abandoned {
		c.follow(c.last)
	} else if c.dice.IntN(2) == 0 {
		c.call(begin, done)
	}
	s.over = r.ctx.Err() == nil
}

func (c *caller) via() via {
	return []via{noTx, noTx, noTx, noTx, noTx, noTx, pgxTx, sqlTx}[c.dice.IntN(8)]
}

func (c *caller) follow(starter *node) {
	id := workload.Plan{ID: c.plan.ID}
	if c.dice.IntN(20) == 0 {
		// The repeat comes last, because it would bring a lost start back.
		defer c.call(Request{Verb: start, Plan: c.plan, Via: c.via()}, done)
	}
	for _, leg := range c.plan.Legs {
		switch leg.Shape {
		case workload.Listen:
			c.notify(id, leg)
		case workload.Answer:
			a := c.call(Request{Verb: question, Plan: id, Note: workload.Note{Leg: leg.Name}, Keyed: true}, done, tooLate)
			if a.Fate == tooLate {
				c.late = append(c.late, leg.Name)
			} else if a.Fate == done && a.Text != leg.Name+" "+leg.Name {
				c.violate(wrongSignal, "the question for %s got the reply %q", leg.Name, a.Text)
			}
		}
	}
	if c.plan.Canceled {
		c.sleep(time.Duration(c.dice.IntN(100)) * time.Millisecond)
		c.call(Request{Verb: cancel, Plan: id}, done, tooLate)
	}
	c.outcome = c.callAt(starter, Request{Verb: result, Plan: id}, done, refused, canceled)
}

func (c *caller) notify(id workload.Plan, leg workload.Leg) {
	q := Request{Verb: send, Plan: id, Note: workload.Note{Leg: leg.Name}, Via: c.via(), Keyed: c.dice.IntN(3) > 0}
	if c.dice.IntN(10) == 0 {
		ghost := q
		ghost.Note.Try, ghost.Via, ghost.RollBack = rolledBack, max(q.Via, pgxTx), true
		c.call(ghost, done, tooLate)
	}
	// Notes come before the wait, as the run is being parked, and after that.
	if c.dice.IntN(2) == 0 {
		c.sleep(time.Duration(c.dice.IntN(60)) * time.Millisecond)
	}
	switch a := c.call(q, done, tooLate); {
	case !q.Keyed:
	case a.Fate == tooLate:
		c.late = append(c.late, leg.Name)
	case c.dice.IntN(4) == 0:
		c.call(q, done)
	}
}

func (c *caller) call(q Request, expected ...fate) Answer { return c.callAt(nil, q, expected...) }

var verbs = map[verb]string{start: "starts", publish: "events", send: "signals", question: "questions", cancel: "cancels", result: "results"}

// callAt makes its first try at a given node, if there is one.
func (c *caller) callAt(at *node, q Request, expected ...fate) (a Answer) {
	if !c.until(func() bool {
		if c.last, at = at, nil; c.last == nil {
			c.last = c.nodes[c.dice.IntN(len(c.nodes))]
		}
		if a = c.last.current().ask(c.ctx, q); a.Fate == unknown && q.Verb != result {
			c.count("calls that were cut off and made again", 1)
		}
		if !q.Keyed && !q.RollBack {
			q.Note.Try++
		}
		return a.Fate != unknown && a.Fate != needsReview
	}) {
		return Answer{Fate: unknown}
	}
	for _, f := range expected {
		if a.Fate == f {
			c.count("answered: "+verbs[q.Verb], 1)
			return a
		}
	}
	check := wrongOutcome
	if a.Fate == notFound {
		check = lostStart
	}
	c.violate(check, "%s: one of its %s was answered %q: %s", c.plan.ID, verbs[q.Verb], a.Fate, a.Text)
	return a
}
