package dashboard

import (
	"cmp"
	"slices"
	"time"

	"github.com/sagagen/sagagen/runtime/engine"
)

// part is a piece of a run's outline: the path it took, before any geometry.
type part struct {
	kind  partKind
	op    *engine.Operation // A leaf's or a scope's own, or the first in a fold.
	parts []*part

	size    int  // Leaves within.
	owed    int  // Of them, those whose compensation is owed.
	notable bool // Something within is unfinished or went wrong.

	width, height int
}

type partKind int

const (
	leaf     partKind = iota
	sequence          // Its parts came one after another. It is a scope or a branch if it has an op.
	parallel          // Its parts overlapped.
	fold              // It stands for parts that are not drawn.
)

// The limits that keep the diagram of any run readable.
const (
	maxLeaves = 16
	maxLanes  = 3
	maxDepth  = 6
)

func outline(run *engine.Run) *part {
	within := map[int][]*engine.Operation{}
	for i := range run.Operations {
		op := &run.Operations[i]
		// These record a value and do nothing, so they are left to the timeline.
		if op.Kind != "now" && op.Kind != "record" && op.Kind != "patched" {
			within[op.Scope] = append(within[op.Scope], op)
		}
	}
	root := &part{kind: sequence}
	root.add(arrange(within, 0)...)
	root.prune(maxLeaves, 0)
	return root
}

func (p *part) add(parts ...*part) {
	for _, q := range parts {
		p.parts = append(p.parts, q)
		p.size, p.owed, p.notable = p.size+q.size, p.owed+q.owed, p.notable || q.notable
	}
}

// arrange returns what a scope called. A branch runs beside everything that its scope called before the branch ended.
func arrange(within map[int][]*engine.Operation, scope int) (parts []*part) {
	for ops := within[scope]; len(ops) > 0; {
		if ops[0].Kind != "branch" {
			parts, ops = append(parts, newPart(within, ops[0])), ops[1:]
			continue
		}
		var lanes []*part
		var until time.Time
		trunk, open := &part{kind: sequence}, false
		for ; len(ops) > 0 && (lanes == nil || open || ops[0].CalledAt.Before(until)); ops = ops[1:] {
			op := ops[0]
			if op.Kind != "branch" {
				trunk.add(newPart(within, op))
				continue
			}
			lanes, open = append(lanes, newPart(within, op)), open || op.SettledAt.IsZero()
			if op.SettledAt.After(until) {
				until = op.SettledAt
			}
		}
		group := &part{kind: parallel}
		if trunk.size > 0 {
			group.add(trunk)
		}
		group.add(lanes...)
		parts = append(parts, group)
	}
	return parts
}

func newPart(within map[int][]*engine.Operation, op *engine.Operation) *part {
	if len(within[op.Op]) > 0 {
		p := &part{kind: sequence, op: op}
		p.add(arrange(within, op.Op)...)
		return p
	}
	p := &part{kind: leaf, op: op, size: 1, notable: op.Pivot || op.State != "done" && op.State != "owed" && op.State != "undone"}
	if op.State == "owed" || op.State == "undoing" {
		p.owed = 1
	}
	return p
}

// prune folds parts away until about the given number of leaves is left. It
// keeps what is notable first, and then both ends.
func (p *part) prune(leaves, depth int) {
	if p.kind == leaf {
		return
	}
	if depth > maxDepth || leaves <= 1 && p.size > 1 && !p.notable {
		*p = *folded([]*part{p})
		return
	}
	limit := max(leaves, 1)
	if p.kind == parallel {
		limit = min(limit, maxLanes)
	}
	kept := slices.Clone(p.parts)
	if len(kept) > limit {
		kept = p.keep(max(min(limit-1, maxLeaves/2), 1))
	}
	// Small parts leave the rest of their share to large ones.
	slices.SortStableFunc(kept, func(a, b *part) int { return cmp.Compare(a.size, b.size) })
	for i, q := range kept {
		share := min(q.size, leaves/(len(kept)-i))
		q.prune(share, depth+1)
		leaves -= share
	}
}

// keep replaces all but n of the parts with folds, and returns the n.
func (p *part) keep(n int) (kept []*part) {
	count := len(p.parts)
	rank := func(i int) int {
		if p.parts[i].notable {
			return min(i, count-1-i) - count
		}
		return min(i, count-1-i)
	}
	order := make([]int, count)
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(rank(a), rank(b)) })
	chosen := order[:n]

	var parts, hidden []*part
	flush := func() {
		if len(hidden) == 1 && hidden[0].kind == leaf {
			parts = append(parts, hidden[0])
		} else if len(hidden) > 0 {
			parts = append(parts, folded(hidden))
		}
		hidden = nil
	}
	for i, q := range p.parts {
		if !slices.Contains(chosen, i) {
			hidden = append(hidden, q)
			continue
		}
		if p.kind == sequence {
			flush()
		}
		parts, kept = append(parts, q), append(kept, q)
	}
	flush()
	p.parts = parts
	return kept
}

func folded(parts []*part) *part {
	f := &part{kind: fold}
	f.add(parts...)
	for p := f; f.op == nil; p = p.parts[0] {
		if p.kind == leaf {
			f.op = p.op
		}
		if len(p.parts) == 0 {
			break
		}
	}
	f.parts = nil
	return f
}
