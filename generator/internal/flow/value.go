package flow

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
)

// truth is what is known of a bool, or of whether something is not nil.
type truth int8

const (
	no      truth = -1
	unknown truth = 0
	yes     truth = 1
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

// value is what is known of a Go value. The zero value knows nothing.
type value struct {
	truth truth
	// A soft truth was learned by testing a bool or a pointer. It counts only
	// once returned, so that testing a variable twice means the same as testing
	// a field twice.
	soft     bool
	constant string   // of an enumeration
	formula  *formula // a bool that depends on version guards
	targets  []*target
	exact    bool // a slice whose elements are its targets, in order
}

// formula is a guard, or an operator over x and y.
type formula struct {
	guard *Item
	op    token.Token
	x, y  value
}

// target is something that a value may be or hold, and that may lead to an
// operation: a function, a future, the Detached option, or a value of a type
// that has such fields or methods.
type target struct {
	fn       *types.Func
	receiver []*target
	lit      *ast.FuncLit
	frame    *frame // where lit was evaluated
	typ      types.Type
	fields   map[string]value
	future   bool
	detached bool
}

type targetID struct {
	frame *frame
	pos   token.Pos
	of    any
}

// intern makes the same code yield the same target each time it is interpreted.
func (b *builder) intern(id targetID, t target) *target {
	if b.targets[id] == nil {
		b.targets[id] = &t
	}
	return b.targets[id]
}

func (b *builder) function(fn *types.Func) *target {
	return b.intern(targetID{of: fn.Origin()}, target{fn: fn.Origin()})
}

func (v value) hard() value {
	if v.soft {
		v.truth, v.soft = unknown, false
	}
	return v
}

func (v value) equal(w value) bool {
	return v.truth == w.truth && v.soft == w.soft && v.constant == w.constant && v.exact == w.exact &&
		v.formula.equal(w.formula) && slices.Equal(v.targets, w.targets)
}

func (f *formula) equal(g *formula) bool {
	return f == g || f != nil && g != nil && f.guard == g.guard && f.op == g.op && f.x.equal(g.x) && f.y.equal(g.y)
}

// join returns what is known of a value that is v or w.
func (v value) join(w value) value {
	if v.equal(w) {
		return v
	}
	j := value{targets: union(v.targets, w.targets)}
	if v.truth == w.truth && v.truth != unknown {
		j.truth, j.soft = v.truth, v.soft || w.soft
	}
	return j
}

func union(a, b []*target) []*target {
	var all []*target
	for _, t := range slices.Concat(a, b) {
		if !slices.Contains(all, t) {
			all = append(all, t)
		}
	}
	return all
}

// key names a variable, or a value that has no name, in one frame.
type key struct {
	frame *frame
	pos   token.Pos
	slot  int   // 0 for a variable, from 1 for an expression's results, below 0 for the frame's own
	guard *Item // set alone, for the answer that a path got from a guard
}

// env is what is known on a path. It is never changed in place.
type env map[key]value

func (e env) with(k key, v value) env {
	if e[k].equal(v) {
		return e
	}
	c := make(env, len(e)+1)
	maps.Copy(c, e)
	if c[k] = v; v.equal(value{}) {
		delete(c, k)
	}
	return c
}

func (e env) without(drop func(key, value) bool) env {
	for k, v := range e {
		if drop(k, v) {
			e = maps.Clone(e)
			maps.DeleteFunc(e, drop)
			break
		}
	}
	return e
}

func (e env) join(f env) env {
	j := env{}
	for _, side := range []env{e, f} {
		for k := range side {
			if v := e[k].join(f[k]); !v.equal(value{}) {
				j[k] = v
			}
		}
	}
	return j
}

// agrees reports whether e and f differ in soft truths at most.
func (e env) agrees(f env) bool {
	for _, side := range []env{e, f} {
		for k := range side {
			if !e[k].hard().equal(f[k].hard()) {
				return false
			}
		}
	}
	return true
}

// operand gives an evaluated expression's value on each path.
type operand func(env) value

func fixed(v value) operand { return func(env) value { return v } }
func slot(k key) operand    { return func(e env) value { return e[k] } }

var anything = fixed(value{})

// path is one way of reaching the code being interpreted.
type path struct {
	at  *Node // the end of the graph so far; it has no Item
	env env
}

func (p path) fork(when string) path {
	next := path{&Node{}, p.env}
	p.at.link(next.at, when)
	return next
}

// merge joins paths, of which there must be at least one.
func merge(paths ...path) path {
	m := path{&Node{}, paths[0].env}
	for i, p := range paths {
		p.at.link(m.at, "")
		if i > 0 {
			m.env = m.env.join(p.env)
		}
	}
	var guards []*Item
	for _, p := range paths {
		for k := range p.env {
			if k.guard != nil && m.env[k].truth == unknown && !slices.Contains(guards, k.guard) {
				guards = append(guards, k.guard)
			}
		}
	}
	slices.SortFunc(guards, func(a, b *Item) int { return int(a.Pos - b.Pos) })
	for _, guard := range guards {
		m.env = tieToGuard(m.env, guard, yes, paths)
		m.env = tieToGuard(m.env, guard, no, paths)
	}
	return m
}

// tieToGuard keeps, of each variable that only one side of a guard has set, that
// it is false or nil on the other side. A later test of it is then guarded too.
func tieToGuard(merged env, guard *Item, side truth, paths []path) env {
	others := slices.DeleteFunc(slices.Clone(paths), func(p path) bool { return p.env[key{guard: guard}].truth == side })
	if len(others) == 0 {
		return merged
	}
	answer := value{formula: &formula{guard: guard}}
	if side == no {
		answer = not(fixed(answer))(nil)
	}
	for k := range others[0].env {
		v := merged[k]
		if k.frame != nil && v.truth == unknown && v.formula == nil && !slices.ContainsFunc(others, func(p path) bool { return p.env[k].hard().truth != no }) {
			v.formula = &formula{op: token.LAND, x: answer}
			merged = merged.with(k, v)
		}
	}
	return merged
}

// maxPaths bounds the paths kept apart between two operations. Past it they are
// merged, which can only add to what a workflow seems able to do.
const maxPaths = 64

// tidy forgets some values, and merges the paths that then know the same.
func (b *builder) tidy(drop func(key, value) bool) {
	var kept []path
	for _, p := range b.paths {
		p.env = p.env.without(drop)
		if i := slices.IndexFunc(kept, func(q path) bool { return q.env.agrees(p.env) }); i >= 0 {
			kept[i] = merge(kept[i], p)
		} else {
			kept = append(kept, p)
		}
	}
	if b.paths = kept; len(kept) > maxPaths {
		b.paths = []path{merge(kept...)}
	}
}

// set assigns to all the keys at once. A key with no frame is skipped.
func (b *builder) set(keys []key, values []operand) {
	paths := slices.Clone(b.paths)
	for i, p := range b.paths {
		for j, k := range keys {
			if k.frame != nil && j < len(values) {
				paths[i].env = paths[i].env.with(k, values[j](p.env))
			}
		}
	}
	b.paths = paths
}

// joined is an operand's value whichever path was taken.
func (b *builder) joined(x operand) value {
	var v value
	for i, p := range b.paths {
		if i == 0 {
			v = x(p.env)
		} else {
			v = v.join(x(p.env))
		}
	}
	return v
}
