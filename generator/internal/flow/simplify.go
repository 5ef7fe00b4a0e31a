package flow

import (
	"fmt"
	"slices"
	"strings"
)

// simplifier removes from a graph whatever has no bearing on its operations.
// Afterwards a node with no Item is a choice between at least two others.
type simplifier struct {
	done, failed *Node
	replaced     map[*Node]*Node
	errors       map[*Node]string // the label of a replaced choice's only edge, if it names an error
}

func simplify(first *Node) (entry, done, failed *Node) {
	s := &simplifier{&Node{Item: &Item{Kind: Return}}, &Node{Item: &Item{Kind: Fail}}, map[*Node]*Node{}, map[*Node]string{}}
	for s.reduce(s.find(first)) || s.collapseCycle(s.find(first)) || s.flatten(s.find(first)) {
	}
	return s.find(first), s.done, s.failed
}

func (s *simplifier) find(n *Node) *Node {
	for s.replaced[n] != nil {
		n = s.replaced[n]
	}
	return n
}

// mend leads an edge past the nodes that have been replaced, and keeps what they said of its error.
func (s *simplifier) mend(e Edge) Edge {
	for ; s.replaced[e.To] != nil; e.To = s.replaced[e.To] {
		if e.When == "" || e.When == onError {
			e.When = both(e.When, s.errors[e.To])
		}
	}
	return e
}

// reduce makes one pass from the ends backwards, and reports whether it changed anything.
func (s *simplifier) reduce(first *Node) (changed bool) {
	twins := map[string]*Node{}
	for _, n := range slices.Backward(Reachable(first)) {
		if s.replaced[n] != nil { // reached by an edge that this pass will mend
			continue
		}
		before := slices.Clone(n.Next)
		for i := range n.Next {
			n.Next[i] = s.mend(n.Next[i])
		}
		by := s.standIn(n)
		if by == nil && (n.Item == nil || n.Item.Kind.Guards()) {
			// Paths that knew different things may each have made the same choice.
			id := fmt.Sprintf("%p", n.Item)
			for _, e := range n.Next {
				id += fmt.Sprintf(" %p", e.To)
			}
			if by = twins[id]; by == nil {
				twins[id] = n
			}
		}
		if by != nil && by != n {
			s.replaced[n], changed = by, true
		}
		changed = changed || !slices.Equal(before, n.Next)
	}
	return changed
}

// standIn returns a node that can take the place of n, or nil.
func (s *simplifier) standIn(n *Node) *Node {
	switch {
	case n.Item == nil:
		var edges []Edge
		for _, e := range n.Next {
			switch i := slices.IndexFunc(edges, func(f Edge) bool { return f.To == e.To }); {
			case e.To == n || e.To == s.failed:
			case i < 0:
				edges = append(edges, e)
			case edges[i].When == "" || e.When == "":
				edges[i].When = ""
			case !strings.Contains(edges[i].When, e.When):
				edges[i].When += " or " + e.When
			}
		}
		switch n.Next = edges; len(edges) {
		case 0:
			return s.failed
		case 1:
			if namesError(edges[0].When) {
				s.errors[n] = edges[0].When
			}
			return edges[0].To
		}
	case n.Item.Kind == Return:
		return s.done
	case n.Item.Kind == Fail:
		return s.failed
	case n.Item.Kind.Guards() && n.Next[0].To == n.Next[1].To:
		if next := n.Next[0].To; n.Item.Kind == Since || next.Item == n.Item {
			if next == n {
				return s.failed
			}
			return next
		}
	}
	return nil
}

// collapseCycle makes one choice of each loop that has no operation in it.
func (s *simplifier) collapseCycle(first *Node) (changed bool) {
	order := Reachable(first)
	preds := predecessors(order)
	merged := map[*Node]bool{}
	for _, n := range order {
		if n.Item != nil || merged[n] {
			continue
		}
		merged[n] = true
		ahead := choicesAfter(n)
		for part := []*Node{n}; len(part) > 0; part = part[1:] {
			for _, p := range preds[part[0]] {
				if ahead[p] && !merged[p] {
					merged[p], changed = true, true
					n.Next, p.Next = append(n.Next, p.Next...), []Edge{{To: n}}
					part = append(part, p)
				}
			}
		}
	}
	return changed
}

func choicesAfter(n *Node) map[*Node]bool {
	found := map[*Node]bool{}
	for queue := []*Node{n}; len(queue) > 0; queue = queue[1:] {
		for _, e := range queue[0].Next {
			if e.To.Item == nil && !found[e.To] {
				found[e.To], queue = true, append(queue, e.To)
			}
		}
	}
	return found
}

// flatten makes one choice of a choice that only another leads to, as in else if.
func (s *simplifier) flatten(first *Node) (changed bool) {
	order := Reachable(first)
	preds := predecessors(order)
	for _, n := range slices.Backward(order) {
		if n.Item != nil {
			continue
		}
		var edges []Edge
		for _, e := range n.Next {
			if e.To.Item != nil || e.To == first || len(preds[e.To]) > 1 {
				edges = append(edges, e)
				continue
			}
			changed = true
			for _, inner := range e.To.Next {
				inner.When = both(e.When, inner.When)
				edges = append(edges, inner)
			}
		}
		n.Next = edges
	}
	return changed
}

func predecessors(nodes []*Node) map[*Node][]*Node {
	preds := map[*Node][]*Node{}
	for _, n := range nodes {
		for _, e := range n.Next {
			preds[e.To] = append(preds[e.To], n)
		}
	}
	return preds
}
