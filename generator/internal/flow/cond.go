package flow

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// test divides the paths by a condition.
func (b *builder) test(e ast.Expr) (then, otherwise []path) { return b.testAs(e, false) }

// testAs tests e, or !e if negated.
func (b *builder) testAs(e ast.Expr, negated bool) (then, otherwise []path) {
	subject, holds := e, yes
	switch e := ast.Unparen(e).(type) {
	case *ast.UnaryExpr:
		if e.Op == token.NOT {
			return b.testAs(e.X, !negated)
		}
	case *ast.BinaryExpr:
		switch {
		case e.Op == token.LAND || e.Op == token.LOR:
			return b.shortCircuit((e.Op == token.LAND) != negated,
				func() (_, _ []path) { return b.testAs(e.X, negated) },
				func() (_, _ []path) { return b.testAs(e.Y, negated) })
		case b.frame.pkg.Info.Types[e.Y].IsNil():
			subject, holds = e.X, truthOf(e.Op == token.NEQ)
		}
	}
	x, when := b.eval(e), describe(e)
	if negated {
		if _, binary := ast.Unparen(e).(*ast.BinaryExpr); binary {
			when = "(" + when + ")"
		}
		x, when, holds = not(x), "!"+when, -holds
	}
	if label, matches := b.errorTest(e); label == "" {
		then, otherwise = b.choose(x, when)
	} else if then, otherwise = b.choose(x, ""); matches != negated {
		then = labelled(then, label)
	} else {
		otherwise = labelled(otherwise, label)
	}
	if k := b.variable(subject); k.frame != nil {
		note(then, k, holds)
		note(otherwise, k, -holds)
	}
	return then, otherwise
}

// note records what a test showed of a variable.
func note(paths []path, k key, t truth) {
	for i, p := range paths {
		if v := p.env[k].hard(); v.truth == unknown && v.formula == nil {
			v.truth, v.soft = t, true
			paths[i].env = p.env.with(k, v)
		}
	}
}

func (b *builder) shortCircuit(and bool, left, right func() (then, otherwise []path)) (then, otherwise []path) {
	then, otherwise = left()
	if b.paths = otherwise; and {
		b.paths = then
	}
	alsoThen, alsoOtherwise := right()
	if and {
		return alsoThen, slices.Concat(otherwise, alsoOtherwise)
	}
	return slices.Concat(then, alsoThen), alsoOtherwise
}

// choose divides the paths by a value. One on which it is unknown goes both ways.
func (b *builder) choose(x operand, when string) (then, otherwise []path) {
	for _, p := range b.paths {
		t, o := b.decide(p, x(p.env).hard(), when)
		then, otherwise = append(then, t...), append(otherwise, o...)
	}
	return then, otherwise
}

func (b *builder) decide(p path, v value, when string) (then, otherwise []path) {
	f := v.formula
	switch {
	case v.truth == yes:
		return []path{p}, nil
	case v.truth == no:
		return nil, []path{p}
	case f == nil:
		return []path{p.fork(when)}, []path{p.fork("")}
	case f.guard != nil:
		guard := path{&Node{Item: f.guard}, p.env}
		p.at.link(guard.at, "")
		answer := func(t truth) []path {
			return []path{{guard.fork("").at, p.env.with(key{guard: f.guard}, value{truth: t})}}
		}
		return answer(yes), answer(no)
	case f.op == token.NOT:
		otherwise, then = b.decide(p, f.x, "")
		return then, otherwise
	}
	defer func(paths []path) { b.paths = paths }(b.paths)
	return b.shortCircuit(f.op == token.LAND,
		func() (_, _ []path) { return b.decide(p, f.x, when) },
		func() (_, _ []path) { return b.choose(fixed(f.y), when) })
}

// splitError divides the paths on which an error variable may or may not be
// nil, so that whatever is worked out from it agrees with later tests of it.
func (b *builder) splitError(e ast.Expr) {
	k := b.variable(e)
	if k.frame == nil || b.untracked[k] || !isErrorType(b.typeOf(e)) {
		return
	}
	var paths []path
	for _, p := range b.paths {
		if p.env[k].hard().truth != unknown {
			paths = append(paths, p)
			continue
		}
		failed, fine := p.fork(onError), p.fork("")
		failed.env, fine.env = p.env.with(k, value{truth: yes}), p.env.with(k, value{truth: no})
		paths = append(paths, failed, fine)
	}
	b.paths = paths
}

// equals is the value of x == y.
func (b *builder) equals(xe ast.Expr, x operand, ye ast.Expr, y operand) operand {
	b.splitError(xe)
	b.splitError(ye)
	// Such a value counts as an error, since it is one once returned, and yet it may be nil here.
	if t := b.typeOf(xe); gotypes.IsError(t) && !types.IsInterface(t) && !gotypes.IsPointer(t) && b.frame.pkg.Info.Types[ye].IsNil() {
		return anything
	}
	basic, _ := b.typeOf(xe).Underlying().(*types.Basic)
	boolean := basic != nil && basic.Info()&types.IsBoolean != 0
	return func(e env) value {
		v, w := x(e).hard(), y(e).hard()
		if v.truth == no || boolean && v.truth == yes {
			v, w = w, v
		}
		switch {
		case v.constant != "" && w.constant != "":
			return value{truth: truthOf(v.constant == w.constant)}
		case w.truth == no:
			return not(fixed(v))(e)
		case boolean && w.truth == yes:
			return v
		}
		return value{}
	}
}

func not(x operand) operand {
	return func(e env) value {
		v := x(e)
		if v.formula != nil {
			return value{formula: &formula{op: token.NOT, x: v}}
		}
		return value{truth: -v.truth, soft: v.soft}
	}
}

// falseIfNil is the value of a question about x, such as errors.Is.
func falseIfNil(x operand) operand {
	return func(e env) value { return value{truth: min(x(e).hard().truth, unknown)} }
}

// logical is the value of x && y or x || y outside a condition.
func (b *builder) logical(e *ast.BinaryExpr) operand {
	calls := false
	for n := range ast.Preorder(e.Y) {
		if c, ok := n.(*ast.CallExpr); ok {
			tv := b.frame.pkg.Info.Types[c.Fun]
			calls = calls || !tv.IsType() && !tv.IsBuiltin() && !b.isSince(c)
		}
	}
	if calls { // y may perform an operation, and only if x lets it
		k := key{frame: b.frame, pos: e.OpPos, slot: 1}
		then, otherwise := b.test(e)
		b.paths = then
		b.set([]key{k}, []operand{fixed(value{truth: yes})})
		then, b.paths = b.paths, otherwise
		b.set([]key{k}, []operand{fixed(value{truth: no})})
		b.paths = slices.Concat(then, b.paths)
		return slot(k)
	}
	x, y, decisive := b.eval(e.X), b.eval(e.Y), truthOf(e.Op == token.LOR)
	return func(known env) value {
		switch v, w := x(known).hard(), y(known).hard(); {
		case v.truth == decisive || w.truth == -decisive:
			return v
		case w.truth == decisive || v.truth == -decisive:
			return w
		case v.formula != nil || w.formula != nil:
			return value{formula: &formula{op: e.Op, x: v, y: w}}
		}
		return value{}
	}
}
