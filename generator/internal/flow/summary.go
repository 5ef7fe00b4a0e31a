package flow

import (
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"slices"

	"github.com/sagagen/sagagen/generator/internal/contract"
)

// summary is what a function returns for some arguments, if it performs no
// operation. Such a function is interpreted once, not at each call.
type summary struct {
	inert   bool
	results []operand
}

type summaryID struct {
	decl ast.Node
	args string
}

// summarise interprets a call by its summaries, if it has them on every path.
func (b *builder) summarise(c *call, t *target, f frame) bool {
	if len(b.durable(t.receiver)) > 0 {
		return false
	}
	found, passed := make([]*summary, len(b.paths)), t.receiver
	for i, p := range b.paths {
		id, args := summaryID{decl: f.decl}, make([]operand, len(c.args))
		for j, x := range c.args {
			v := x(p.env).hard()
			if len(b.durable(v.targets)) > 0 || v.formula != nil {
				return false
			}
			if len(v.targets) > 0 {
				passed, v = union(passed, v.targets), value{truth: v.truth}
			}
			id.args, args[j] = id.args+fmt.Sprint(v.truth, v.exact, v.constant, ";"), fixed(v)
		}
		if b.summaries[id] == nil {
			b.probe(id, &call{site: c.site, results: f.sig.Results(), args: args}, f)
		}
		if found[i] = b.summaries[id]; !found[i].inert {
			return false
		}
	}
	b.abandon(passed)
	var out []path
	for i, p := range b.paths {
		b.paths = []path{p}
		b.yield(c, slices.Clone(found[i].results)...)
		out = append(out, b.paths...)
	}
	b.paths = out
	return true
}

func (b *builder) probe(id summaryID, c *call, f frame) {
	s := &summary{inert: !f.usesContext()} // what a recursive call finds meanwhile
	b.summaries[id] = s
	b.aside(true, func() {
		touches := b.touches
		b.enter(c, &f, nil)
		s.inert = b.touches == touches
		for _, k := range b.resultKeys(c) {
			v := b.joined(slot(k))
			s.inert, s.results = s.inert && len(b.durable(v.targets)) == 0, append(s.results, fixed(v))
		}
	})
}

// durable keeps the targets that can lead to an operation. The rest need not be
// followed, which keeps the cost of pure code in proportion to its size.
func (b *builder) durable(targets []*target) []*target {
	return slices.DeleteFunc(slices.Clone(targets), func(t *target) bool {
		if _, ok := b.operates[t]; !ok {
			b.operates[t] = false // for a target that leads back to itself
			b.operates[t] = b.canOperate(t)
		}
		return !b.operates[t]
	})
}

func (b *builder) canOperate(t *target) (operates bool) {
	var sig *types.Signature
	switch {
	case t.lit != nil:
		sig = t.frame.pkg.Info.TypeOf(t.lit).(*types.Signature)
	case t.fn != nil:
		sig = t.fn.Signature()
	case t.fields == nil:
		return true
	default:
		for _, name := range slices.Sorted(maps.Keys(t.fields)) {
			operates = operates || len(b.durable(t.fields[name].targets)) > 0
		}
		named, ok := types.Unalias(t.typ).(*types.Named)
		return operates || ok && b.program.mayOperate(named)
	}
	if contract.TakesContext(sig) {
		return true
	}
	var known env
	for i, p := range b.paths {
		if i == 0 {
			known = p.env
		}
		known = known.join(p.env)
	}
	b.aside(true, func() {
		touches := b.touches
		// Only which functions the variables hold will still be so when it is called.
		for k, v := range known {
			b.paths[0].env = b.paths[0].env.with(k, value{targets: v.targets})
		}
		b.invoke(&call{results: sig.Results()}, fixed(value{targets: []*target{t}}))
		operates = b.touches > touches
	})
	return operates
}

// abandon stops following function literals, so the variables that they assign
// may change at any time.
func (b *builder) abandon(targets []*target) {
	defer func(f *frame) { b.frame = f }(b.frame)
	for _, t := range targets {
		if t.lit == nil {
			continue
		}
		b.frame = t.frame
		for n := range ast.Preorder(t.lit) {
			var assigned []ast.Expr
			switch n := n.(type) {
			case *ast.AssignStmt:
				assigned = n.Lhs
			case *ast.IncDecStmt:
				assigned = []ast.Expr{n.X}
			}
			for _, e := range assigned {
				if k := b.variable(e); k.pos < t.lit.Pos() {
					b.untrack(k)
				}
			}
		}
	}
}
