package flow

import "slices"

// Node is a point in a workflow. A node with no Item only passes control on,
// and one with no Next ends the workflow.
type Node struct {
	Item *Item
	Next []Edge // for a guard, true and then false

	// Within is the innermost Scope or Go around the node. Such a node leads to
	// its body, every way out of which leads to its End.
	Within, End *Node

	body    *Node     // while extracting, a body is a graph of its own
	futures []*target // of a Go, Get, Cancel or First, while extracting
}

// Edge leads to a node that may come next.
type Edge struct {
	To   *Node
	When string
}

func (n *Node) link(to *Node, when string) { n.Next = append(n.Next, Edge{to, when}) }

// Compile returns the first node of the graph that an outline describes. Every
// Break and Next must be in a loop of the same body.
func Compile(items []*Item) *Node {
	end := &Node{Item: &Item{Kind: Return}}
	return compiler{labels: map[int]*Node{}, end: end, failed: &Node{Item: &Item{Kind: Fail}}}.sequence(items, end)
}

type compiler struct {
	labels                          map[int]*Node
	within, end, failed, head, exit *Node
}

func (c compiler) sequence(items []*Item, next *Node) *Node {
	for i := len(items) - 1; i >= 0; i-- {
		next = c.item(items[i], next)
	}
	return next
}

func (c compiler) item(it *Item, next *Node) *Node {
	n := &Node{Item: it, Within: c.within}
	switch it.Kind {
	case Return:
		return c.end
	case Fail:
		return c.failed
	case Break:
		return c.exit
	case Next:
		return c.head
	case Goto, Label:
		if c.labels[it.N] == nil {
			c.labels[it.N] = &Node{Within: c.within}
		}
		if n = c.labels[it.N]; it.Kind == Label {
			n.link(next, "")
		}
	case Either, Since, Patched:
		for _, arm := range it.Arms {
			n.link(c.sequence(arm.Items, next), arm.When)
		}
	case Loop, Repeat:
		c.head, c.exit = n, next
		n.link(c.sequence(it.Arms[0].Items, n), it.Arms[0].When)
		if it.Kind == Repeat {
			n.link(next, "")
		}
	case Scope, Go:
		n.End = &Node{Within: n, Next: []Edge{{To: next}}}
		c.within, c.end, c.failed = n, n.End, n.End
		n.link(c.sequence(it.Arms[0].Items, n.End), "")
	default:
		n.link(next, "")
	}
	return n
}

// Reachable lists the nodes that can follow first, itself included, in reverse
// postorder: a node comes before its successors, except along a loop.
func Reachable(first *Node) []*Node {
	var order []*Node
	seen := map[*Node]bool{}
	var visit func(*Node)
	visit = func(n *Node) {
		if seen[n] {
			return
		}
		seen[n] = true
		if n.End != nil {
			visit(n.End)
		}
		for i := len(n.Next) - 1; i >= 0; i-- {
			visit(n.Next[i].To)
		}
		order = append(order, n)
	}
	visit(first)
	slices.Reverse(order)
	return order
}
