package flow

import (
	"go/ast"
	"slices"
)

// deferral is a call that waits for its function to return. Its operands read what the defer statement evaluated.
type deferral struct {
	call     *call
	callee   operand
	repeated bool // the statement may run more than once
}

// deferred is the key that tells whether s has run.
func (f *frame) deferred(s *ast.DeferStmt) key { return key{frame: f, pos: s.Pos(), slot: -1} }

// deferStatements lists a function's own, without those of the function literals in it.
func deferStatements(body *ast.BlockStmt) (list []*ast.DeferStmt) {
	ast.Inspect(body, func(n ast.Node) bool {
		if s, ok := n.(*ast.DeferStmt); ok {
			list = append(list, s)
		}
		_, literal := n.(*ast.FuncLit)
		return !literal
	})
	return list
}

func (b *builder) deferCall(s *ast.DeferStmt) {
	f := b.frame
	if f.pkg.Info.Types[s.Call.Fun].IsBuiltin() {
		b.evalAll(s.Call.Args...)
		return
	}
	f.deferring = true
	c, callee := b.prepare(s.Call)
	if f.deferring = false; c == nil || len(b.paths) == 0 {
		return
	}
	ran := f.deferred(s)
	keys, values := []key{ran}, []operand{fixed(value{truth: yes})}
	keep := func(x operand) operand {
		k := key{frame: f, pos: ran.pos, slot: -1 - len(keys)}
		keys, values = append(keys, k), append(values, func(e env) value {
			if e[ran].truth == no {
				return x(e)
			}
			return e[k].join(x(e))
		})
		return slot(k)
	}
	callee = keep(callee)
	for i, x := range c.args {
		c.args[i] = keep(x)
	}
	f.defers[s] = &deferral{c, callee, b.joined(slot(ran)).truth != no}
	b.set(keys, values)
}

func (b *builder) runDeferred(s *ast.DeferStmt) {
	d := b.frame.defers[s]
	if d == nil {
		return
	}
	var skipped []path
	b.paths, skipped = b.choose(slot(b.frame.deferred(s)), "")
	if d.repeated {
		b.cycle(func() (out []path) {
			b.invoke(d.call, d.callee)
			b.paths, out = b.choose(anything, "")
			return out
		})
	} else {
		b.invoke(d.call, d.callee)
	}
	b.paths = slices.Concat(b.paths, skipped)
}
