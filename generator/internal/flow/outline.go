package flow

import (
	"slices"
)

// outline rebuilds structure from a graph.
func outline(first *Node) []*Item {
	n := &numbering{futures: map[*Item][]*target{}}
	return n.finish(n.structure(first))
}

// structurer writes each node of one body once. A node with one way in is
// written where that way leads to it. One with several is written after its
// dominator, and one that a loop leads out to is written after the loop. The
// outline is right wherever a node is put, since a goto can reach any node:
// the placing only makes gotos rare.
type structurer struct {
	*numbering
	done, failed     *Node
	rank             map[*Node]int
	loops            map[*Node]map[*Node]bool // each head's nodes
	after, afterLoop map[*Node][]*Node
	placed           map[*Node]bool
	labels           map[*Node]*Item
}

// surroundings are where control goes by falling through, by next and by break.
type surroundings struct{ next, head, exit *Node }

func (n *numbering) structure(first *Node) []*Item {
	s := &structurer{
		numbering: n, rank: map[*Node]int{}, loops: map[*Node]map[*Node]bool{},
		after: map[*Node][]*Node{}, afterLoop: map[*Node][]*Node{}, placed: map[*Node]bool{}, labels: map[*Node]*Item{},
	}
	first, s.done, s.failed = simplify(first)
	s.place(Reachable(first))
	return s.reach(nil, first, surroundings{next: s.done})
}

func (s *structurer) place(order []*Node) {
	for i, n := range order {
		s.rank[n] = i
	}
	preds, dominator := predecessors(order), map[*Node]*Node{}
	var heads []*Node
	ways := map[*Node]int{}
	for _, n := range order {
		for _, p := range preds[n] {
			if s.rank[p] >= s.rank[n] {
				if s.loops[n] == nil {
					s.loops[n], heads = map[*Node]bool{n: true}, append(heads, n)
				}
				s.growLoop(n, p, preds)
				continue
			}
			d := dominator[n]
			for d != nil && d != p {
				if s.rank[d] > s.rank[p] {
					d = dominator[d]
				} else {
					p = dominator[p]
				}
			}
			dominator[n] = p
			ways[n]++
		}
	}
	// Later nodes first, so that a loop's last exit is the one that follows it.
	for _, n := range slices.Backward(order[1:]) {
		if n == s.done || n == s.failed {
			continue
		}
		d := dominator[n]
		left := slices.IndexFunc(heads, func(h *Node) bool { return s.loops[h][d] && !s.loops[h][n] })
		switch {
		case left >= 0 && (ways[n] > 1 || d == heads[left] || s.afterLoop[heads[left]] == nil && !s.endsAt(heads[left])):
			s.afterLoop[heads[left]], s.placed[n] = slices.Insert(s.afterLoop[heads[left]], 0, n), true
		case ways[n] > 1:
			s.after[d], s.placed[n] = slices.Insert(s.after[d], 0, n), true
		}
	}
}

// endsAt reports whether a loop's head is itself a way out of the loop.
func (s *structurer) endsAt(head *Node) bool {
	return slices.ContainsFunc(head.Next, func(e Edge) bool { return !s.loops[head][e.To] })
}

func (s *structurer) growLoop(head, n *Node, preds map[*Node][]*Node) {
	if !s.loops[head][n] && s.rank[n] > s.rank[head] {
		s.loops[head][n] = true
		for _, p := range preds[n] {
			s.growLoop(head, p, preds)
		}
	}
}

// reach returns the items that take control along an edge.
func (s *structurer) reach(from, to *Node, around surroundings) []*Item {
	switch {
	case to == around.next:
		return nil
	case to == around.exit:
		return []*Item{{Kind: Break}}
	case to == around.head:
		return []*Item{{Kind: Next}}
	case to == s.done || to == s.failed:
		return []*Item{{Kind: to.Item.Kind}}
	case s.placed[to] || from != nil && s.rank[to] <= s.rank[from]:
		jump := &Item{Kind: Goto}
		s.gotos = append(s.gotos, [2]*Item{jump, s.label(to)})
		return []*Item{jump}
	}
	return s.node(to, around)
}

func (s *structurer) label(n *Node) *Item {
	if s.labels[n] == nil {
		s.labels[n] = &Item{Kind: Label}
	}
	return s.labels[n]
}

// node returns the items for n and for all that is written after it.
func (s *structurer) node(n *Node, around surroundings) []*Item {
	items := []*Item{s.label(n)}
	if s.loops[n] == nil {
		return append(items, s.construct(n, around)...)
	}
	return append(items, s.followed(s.afterLoop[n], around, func(around surroundings) []*Item {
		return []*Item{{Kind: Loop, Arms: []Arm{{Items: s.construct(n, surroundings{n, n, around.next})}}}}
	})...)
}

func (s *structurer) followed(by []*Node, around surroundings, first func(surroundings) []*Item) []*Item {
	before := func(i int) surroundings {
		if i == len(by) {
			return around
		}
		return surroundings{by[i], around.head, around.exit}
	}
	items := first(before(0))
	for i, n := range by {
		items = append(items, s.node(n, before(i+1))...)
	}
	return items
}

func (s *structurer) construct(n *Node, around surroundings) []*Item {
	return s.followed(s.after[n], around, func(around surroundings) []*Item {
		it := &Item{Kind: Either}
		if n.Item != nil {
			*it = *n.Item
		}
		if it.Kind != Either && !it.Kind.Guards() {
			if s.futures[it] = n.futures; n.body != nil {
				it.Arms = []Arm{{Items: s.structure(n.body)}}
			}
			return append([]*Item{it}, s.reach(n, n.Next[0].To, around)...)
		}
		for _, e := range n.Next {
			it.Arms = append(it.Arms, Arm{e.When, s.reach(n, e.To, around)})
		}
		return []*Item{it}
	})
}

// numbering gives labels and futures their numbers, in reading order.
type numbering struct {
	gotos   [][2]*Item // each with its label
	futures map[*Item][]*target
}

func (n *numbering) finish(items []*Item) []*Item {
	for _, pair := range n.gotos {
		pair[1].N = -1
	}
	items = polish(items)
	labels, futures := 0, map[*target]int{}
	for it := range All(items) {
		switch it.Kind {
		case Label:
			labels++
			it.N = labels
		case Go:
			future := n.futures[it][0]
			if futures[future] == 0 {
				futures[future] = len(futures) + 1
			}
			it.N = futures[future]
		}
	}
	for _, pair := range n.gotos {
		pair[0].N = pair[1].N
	}
	for it := range All(items) {
		for _, future := range n.futures[it] {
			if it.Kind != Go && futures[future] != 0 {
				it.Futures = append(it.Futures, futures[future])
			}
		}
	}
	return items
}

// polish drops unused labels, turns a loop that begins with its test into a
// Repeat, and brings the only arm that carries on out of its branch.
func polish(items []*Item) (out []*Item) {
	for _, it := range items {
		if it.Kind == Label && it.N == 0 {
			continue
		}
		out = append(out, it)
		var onward []int
		for i := range it.Arms {
			arm := polish(it.Arms[i].Items)
			if it.Arms[i].Items = arm; len(arm) == 0 || !arm[len(arm)-1].Kind.Jumps() {
				onward = append(onward, i)
			}
		}
		switch {
		case it.Kind == Loop:
			hoistTest(it)
		case it.Kind == Either && len(onward) == 1:
			out = append(out, it.Arms[onward[0]].Items...)
			it.Arms[onward[0]].Items = nil
		}
	}
	return out
}

func hoistTest(loop *Item) {
	body := &loop.Arms[0]
	if len(body.Items) == 0 || body.Items[0].Kind != Either {
		return
	}
	test := body.Items[0]
	i := slices.IndexFunc(test.Arms, func(a Arm) bool { return len(a.Items) == 1 && a.Items[0].Kind == Break })
	if i < 0 {
		return
	}
	loop.Kind, test.Arms = Repeat, slices.Delete(test.Arms, i, i+1)
	if len(test.Arms) == 1 {
		body.When, body.Items = test.Arms[0].When, slices.Concat(test.Arms[0].Items, body.Items[1:])
	}
}
