package lock

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/generator/internal/flow"
)

// run stands for the stored runs that began at one version, and that no build
// newer than another has executed.
type run struct{ began, newest int }

// automaton accepts the sequences of operations that a run's history may hold.
// A history may stop anywhere, so every state accepts.
type automaton struct {
	run
	first    *flow.Node
	ids      map[*flow.Node]int
	asks     map[int]map[*flow.Node]bool // for each undecided Patched, the nodes that can reach it
	branches map[int]string              // a name for each future that needs no number
}

// point is a node, with the answers to Patched that still matter there.
type point struct {
	node    *flow.Node
	answers string // such as "+2 -3 "
}

// move is what may be recorded next: the items that record it, and where they lead.
type move struct {
	items []*flow.Item
	to    []point
}

func newAutomaton(outline []*flow.Item, r run) *automaton {
	a := &automaton{run: r, first: flow.Compile(outline), ids: map[*flow.Node]int{}, asks: map[int]map[*flow.Node]bool{}, branches: map[int]string{}}
	nodes, preds := flow.Reachable(a.first), map[*flow.Node][]*flow.Node{}
	for i, n := range nodes {
		a.ids[n] = i
		for _, next := range a.successors(n) {
			preds[next] = append(preds[next], n)
		}
		if n.Within != nil {
			preds[n.Within.End] = append(preds[n.Within.End], n)
		}
	}
	for _, n := range nodes {
		if n.Item == nil || !a.undecided(n.Item) {
			continue
		}
		if a.asks[n.Item.N] == nil {
			a.asks[n.Item.N] = map[*flow.Node]bool{}
		}
		for queue := []*flow.Node{n}; len(queue) > 0; queue = queue[1:] {
			if !a.asks[n.Item.N][queue[0]] {
				a.asks[n.Item.N][queue[0]], queue = true, append(queue, preds[queue[0]]...)
			}
		}
	}
	// A branch is known by how it begins, since numbers shift when one is added.
	begins := map[int][]string{}
	for _, n := range a.reachable() {
		if n.Item != nil && n.Item.Kind == flow.Go {
			begins[n.Item.N] = append(begins[n.Item.N], sorted(a.moves([]point{{node: n.Next[0].To}}))...)
		}
	}
	for future, all := range begins {
		all = slices.DeleteFunc(all, func(s string) bool { return s == endOfBranch })
		a.branches[future] = strings.Join(slices.Compact(slices.Sorted(slices.Values(all))), " or ")
	}
	return a
}

func (a *automaton) undecided(it *flow.Item) bool {
	return it.Kind == flow.Patched && a.began < it.N && it.N <= a.newest
}

// successors leaves out the side of a guard that the run cannot take.
func (a *automaton) successors(n *flow.Node) (next []*flow.Node) {
	for i, e := range n.Next {
		if n.Item == nil || !n.Item.Kind.Guards() || a.undecided(n.Item) || (i == 0) == (a.began >= n.Item.N) {
			next = append(next, e.To)
		}
	}
	if n.End != nil {
		next = append(next, n.End)
	}
	return next
}

func (a *automaton) reachable() []*flow.Node {
	nodes, seen := []*flow.Node{a.first}, map[*flow.Node]bool{a.first: true}
	for i := 0; i < len(nodes); i++ {
		for _, next := range a.successors(nodes[i]) {
			if !seen[next] {
				seen[next], nodes = true, append(nodes, next)
			}
		}
	}
	return nodes
}

const (
	endOfScope  = "the end of saga.Scope"
	endOfBranch = "the end of saga.Go"
)

var calls = map[flow.Kind]string{
	flow.Sleep: "saga.Sleep", flow.Now: "saga.Now", flow.Record: "saga.Record", flow.Commit: "saga.Commit",
	flow.Escalate: "saga.Escalate", flow.Scope: "saga.Scope", flow.Go: "saga.Go",
	flow.Get: "Get", flow.Cancel: "Cancel", flow.First: "saga.First",
	flow.Step: "step", flow.Await: "the wait for", flow.Child: "child", flow.Detach: "detached child", flow.Continue: "the continuation of",
	flow.Send: "the sending of", flow.Emit: "event", flow.Recurse: "a recursive call", flow.Opaque: "a call of an unknown function",
}

// letter names what a node records, for comparing and for people, or is empty.
func (a *automaton) letter(n *flow.Node) string {
	switch {
	case n.Within != nil && n.Within.End == n && n.Within.Item.Kind == flow.Go:
		return endOfBranch
	case n.Within != nil && n.Within.End == n:
		return endOfScope
	case n.Item == nil:
		return ""
	case named[n.Item.Kind]:
		return calls[n.Item.Kind] + " " + n.Item.StoredName()
	}
	var names []string
	for _, future := range n.Item.Futures {
		if name := a.branches[future]; name != "" {
			names = append(names, name)
		}
	}
	if n.Item.Kind != flow.First { // whose result is an index
		slices.Sort(names)
	}
	if len(names) == 0 {
		return calls[n.Item.Kind]
	}
	return calls[n.Item.Kind] + " (of the branch with " + strings.Join(slices.Compact(names), ", and that with ") + ")"
}

// marker is the letter for a true answer to Patched.
func marker(it *flow.Item) string { return fmt.Sprintf("saga.Patched(ctx, %d)", it.N) }

// moves gives all that may be recorded next from any of the points, by letter.
func (a *automaton) moves(from []point) map[string]*move {
	moves, seen := map[string]*move{}, map[point]bool{}
	record := func(letter string, it *flow.Item, to point) {
		if moves[letter] == nil {
			moves[letter] = &move{}
		}
		m := moves[letter]
		m.items, m.to = append(m.items, it), append(m.to, a.forget(to))
	}
	var visit func(point)
	visit = func(p point) {
		if p = a.forget(p); seen[p] {
			return
		}
		seen[p] = true
		n := p.node
		if n.Within != nil { // a body may stop anywhere
			visit(point{n.Within.End, p.answers})
		}
		switch letter := a.letter(n); {
		case letter != "" && n.Item == nil:
			record(letter, n.Within.Item, point{n.Next[0].To, p.answers})
		case letter != "":
			record(letter, n.Item, point{n.Next[0].To, p.answers})
		case n.Item != nil && a.undecided(n.Item):
			yes, no := fmt.Sprintf("+%d ", n.Item.N), fmt.Sprintf("-%d ", n.Item.N)
			switch {
			case strings.Contains(p.answers, yes):
				visit(point{n.Next[0].To, p.answers})
			case strings.Contains(p.answers, no):
				visit(point{n.Next[1].To, p.answers})
			default:
				record(marker(n.Item), n.Item, point{n.Next[0].To, p.answers + yes})
				visit(point{n.Next[1].To, p.answers + no})
			}
		default:
			for _, next := range a.successors(n) {
				visit(point{next, p.answers})
			}
		}
	}
	for _, p := range from {
		visit(p)
	}
	return moves
}

// forget drops the answers that will not be asked for again, without which the
// states would double with each Patched.
func (a *automaton) forget(p point) point {
	if p.answers == "" {
		return p
	}
	kept := ""
	for _, n := range slices.Sorted(maps.Keys(a.asks)) {
		for _, answer := range []string{fmt.Sprintf("+%d ", n), fmt.Sprintf("-%d ", n)} {
			if strings.Contains(p.answers, answer) && a.asks[n][p.node] {
				kept += answer
			}
		}
	}
	return point{p.node, kept}
}

func (a *automaton) state(points []point) string {
	var names []string
	for _, p := range points {
		names = append(names, fmt.Sprint(a.ids[p.node], p.answers))
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ",")
}

// places counts where the run can record the letter.
func (a *automaton) places(letter string) (count int) {
	for _, n := range a.reachable() {
		if a.letter(n) == letter || n.Item != nil && a.undecided(n.Item) && letter == marker(n.Item) {
			count++
		}
	}
	return count
}

// difference is the earliest place at which two automata disagree.
type difference struct {
	after          string     // the last letter that they agree on; empty at the start
	last           *flow.Item // that letter in the new code
	added, removed []string
	next           map[string]*move // in the new code
	tooLarge       bool
}

// maxStates bounds a comparison, whose worst case is exponential.
const maxStates = 100_000

// differ walks both automata in step, shortest histories first, and calls
// paired for each move that both can make. It returns nil if they agree.
func differ(old, now *automaton, paired func(old, now *move)) *difference {
	type pair struct {
		old, now []point
		after    string
		last     *flow.Item
	}
	seen := map[[2]string]bool{}
	for queue := []pair{{old: []point{{node: old.first}}, now: []point{{node: now.first}}}}; len(queue) > 0; queue = queue[1:] {
		p := queue[0]
		was, is := old.moves(p.old), now.moves(p.now)
		d := &difference{after: p.after, last: p.last, next: is, tooLarge: len(seen) > maxStates}
		d.added = slices.DeleteFunc(sorted(is), func(letter string) bool { return was[letter] != nil })
		d.removed = slices.DeleteFunc(sorted(was), func(letter string) bool { return is[letter] != nil })
		if d.tooLarge || len(d.added)+len(d.removed) > 0 {
			return d
		}
		for _, letter := range sorted(is) {
			paired(was[letter], is[letter])
			if id := [2]string{old.state(was[letter].to), now.state(is[letter].to)}; !seen[id] {
				seen[id] = true
				queue = append(queue, pair{was[letter].to, is[letter].to, letter, is[letter].items[0]})
			}
		}
	}
	return nil
}
