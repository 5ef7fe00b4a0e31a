package graph

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/generator/internal/flow"
)

// Mermaid returns one flowchart of the workflows.
func Mermaid(workflows []Workflow) []byte {
	m := &mermaid{used: map[style]bool{}}
	m.WriteString("flowchart TD\n")
	for _, w := range workflows {
		m.workflow(w)
	}
	for _, p := range palette {
		if m.used[p.style] {
			m.line(1, "classDef %s fill:%s,stroke:%s,color:#1c2430", p.style, p.fill, p.stroke)
		}
	}
	return m.Bytes()
}

type mermaid struct {
	bytes.Buffer
	count int
	used  map[style]bool
	ids   map[*flow.Node]string
}

func (m *mermaid) line(depth int, format string, args ...any) {
	fmt.Fprintf(m, strings.Repeat("  ", depth)+format+"\n", args...)
}

func (m *mermaid) id() string {
	m.count++
	return fmt.Sprint("n", m.count)
}

// quote writes whatever Mermaid, Markdown or HTML might act on as an entity.
func quote(lines ...string) string {
	lines = slices.DeleteFunc(lines, func(s string) bool { return s == "" })
	for i, s := range lines {
		var b strings.Builder
		for _, r := range s {
			if strings.ContainsRune("\"#&<>`|*\\%$", r) {
				fmt.Fprintf(&b, "#%d;", r)
			} else {
				b.WriteRune(r)
			}
		}
		lines[i] = b.String()
	}
	return `"` + strings.Join(lines, "<br/>") + `"`
}

var brackets = map[style][2]string{
	stepStyle: {"[", "]"}, pivotStyle: {"{{", "}}"}, undoStyle: {"(", ")"}, waitStyle: {"([", "])"},
	childStyle: {"[[", "]]"}, minorStyle: {"(", ")"}, edgeStyle: {"([", "])"},
}

func (m *mermaid) card(depth int, c card) string {
	id := m.id()
	m.used[c.style] = true
	m.line(depth, "%s%s%s%s:::%s", id, brackets[c.style][0], quote(c.title, c.note), brackets[c.style][1], c.style)
	if c.undo != nil {
		m.line(depth, "%s -. undo .-> %s", id, m.card(depth, *c.undo))
	}
	return id
}

func (m *mermaid) workflow(w Workflow) {
	first := flow.Compile(w.Outline)
	nodes := flow.Reachable(first)
	m.ids = map[*flow.Node]string{}
	start := m.card(1, w.start())
	m.declare(w, nodes, nil, 1)
	m.edge(start, "-->", "", first)
	for _, n := range nodes {
		switch it, from := n.Item, m.ids[n]; {
		case from == "" || it == nil || it.Kind == flow.Continue:
		case it.Kind == flow.Go:
			m.edge(from, "==>", "", n.Next[0].To)
			m.edge(from, "-->", "", n.End.Next[0].To)
			for _, waiter := range nodes {
				if waiter.Item != nil && slices.Contains(waiter.Item.Futures, it.N) {
					m.edge(m.ids[n.End], "-.->", "", waiter)
				}
			}
		default:
			for i, e := range n.Next {
				label := ""
				if it.Kind == flow.Either || it.Kind.Guards() {
					label = when(it, i)
				} else if it.Kind == flow.Repeat && i == 1 {
					label = "done"
				}
				m.edge(from, "-->", label, e.To)
			}
		}
	}
}

// declare writes the nodes of one scope or branch, or with nil the workflow's own.
func (m *mermaid) declare(w Workflow, nodes []*flow.Node, within *flow.Node, depth int) {
	for _, n := range nodes {
		it := n.Item
		switch {
		case n.Within != within:
		case it == nil && within != nil && within.End == n && within.Item.Kind == flow.Go:
			m.ids[n] = m.card(depth, card{style: minorStyle, title: "done"})
		case it == nil || it.Kind == flow.Label:
		case it.Kind == flow.Scope || it.Kind == flow.Go:
			if it.Kind == flow.Go {
				m.ids[n] = m.card(depth, card{style: minorStyle, title: "start " + frameTitle(it)})
			}
			m.line(depth, "subgraph %s [%s]", m.id(), quote(frameTitle(it)))
			m.declare(w, nodes, n, depth+1)
			m.line(depth, "end")
		case it.Kind == flow.Loop || it.Kind == flow.Repeat:
			m.ids[n] = m.card(depth, card{style: minorStyle, title: frameTitle(it)})
		case it.Kind == flow.Either || it.Kind.Guards():
			m.ids[n] = m.id()
			m.line(depth, `%s{" "}`, m.ids[n])
		case it.Kind == flow.Return:
			if n == nodes[0] || slices.ContainsFunc(nodes, func(p *flow.Node) bool {
				return (p.Item == nil || p.Item.Kind != flow.Continue) && slices.ContainsFunc(p.Next, func(e flow.Edge) bool { return e.To == n })
			}) {
				m.ids[n] = m.card(depth, completed)
			}
		default:
			m.ids[n] = m.card(depth, w.card(it))
		}
	}
}

// edge leads to the first node that is drawn, from to on.
func (m *mermaid) edge(from, arrow, label string, to *flow.Node) {
	for m.ids[to] == "" {
		to = to.Next[0].To
	}
	if label != "" {
		arrow += "|" + quote(label) + "|"
	}
	m.line(1, "%s %s %s", from, arrow, m.ids[to])
}
