package flow

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/sagagen/sagagen/generator/internal/contract"
)

// frame is one function, as reached by one chain of calls.
type frame struct {
	pkg    *index
	decl   ast.Node
	body   *ast.BlockStmt
	sig    *types.Signature
	outer  *frame // around a function literal
	caller *frame
	// The caller names this function between called and opened.
	called, opened token.Pos

	parallel  bool // the body of a saga.Go
	captured  bool // a function literal may use its variables
	deferring bool // the operands of a deferred call are being evaluated
	defers    map[*ast.DeferStmt]*deferral
	jumps     []jump
	recursion []*Node
}

type frameID struct {
	caller *frame
	site   token.Pos
	callee *target
}

func (f *frame) results() []key {
	keys := make([]key, f.sig.Results().Len())
	for i := range keys {
		if v := f.sig.Results().At(i); v.Name() != "" {
			keys[i] = key{frame: f, pos: v.Pos()}
		} else {
			keys[i] = key{frame: f, slot: -2 - i}
		}
	}
	return keys
}

// outsideBranch reports whether a saga.Go lies between f and owner.
func (f *frame) outsideBranch(owner *frame) bool {
	for ; f != nil && f != owner; f = f.caller {
		if f.parallel {
			return true
		}
	}
	return false
}

// usesContext reports whether the function itself mentions a saga.Context.
func (f *frame) usesContext() bool {
	for n := range ast.Preorder(f.decl) {
		if id, ok := n.(*ast.Ident); ok && contract.IsContext(f.pkg.Info.TypeOf(id)) {
			return true
		}
	}
	return false
}

// maxNesting is how often a function may be running at once before a call of it
// counts as recursion. It allows retry(func() { retry(…) }).
const maxNesting = 4

func (b *builder) inline(c *call, t *target, callee frame) {
	depth, limit := 0, 1
	if slices.ContainsFunc(c.args, func(x operand) bool {
		return slices.ContainsFunc(b.joined(x).targets, func(t *target) bool { return t.lit != nil && t.frame == b.frame })
	}) {
		limit = maxNesting
	}
	for f := b.frame; f != nil; f = f.caller {
		if f.decl == callee.decl && (f.outer == callee.outer || limit == 1 && callee.outer == nil) {
			if depth++; depth >= limit {
				n := &Node{Item: &Item{Kind: Recurse, Pos: b.position(c)}}
				touches := b.touches
				b.emit(n)
				f.recursion, b.touches = append(f.recursion, n), touches
				b.yield(c)
				return
			}
		}
	}
	id := frameID{b.frame, c.site, t}
	if b.frames[id] == nil {
		callee.caller, callee.called, callee.parallel = b.frame, b.position(c), c.parallel
		if c.expr != nil {
			callee.opened = c.expr.Lparen
		}
		b.frames[id] = &callee
	}
	b.enter(c, b.frames[id], t.receiver)
}

// enter interprets a function's body and its deferred calls.
func (b *builder) enter(c *call, f *frame, receiver []*target) {
	var keys []key
	args := slices.Clone(c.args)
	if recv := f.sig.Recv(); recv != nil {
		keys = append(keys, key{frame: f, pos: recv.Pos()})
		if len(args) <= f.sig.Params().Len() { // or it is a method expression
			args = slices.Insert(args, 0, fixed(value{targets: receiver}))
		}
	}
	for v := range f.sig.Params().Variables() {
		keys = append(keys, key{frame: f, pos: v.Pos()})
	}
	for len(args) < len(keys) {
		args = append(args, anything)
	}
	args = args[:len(keys)]
	results := f.results()
	for i, k := range results {
		keys, args = append(keys, k), append(args, fixed(zero(f.sig.Results().At(i).Type())))
	}
	defers := deferStatements(f.body)
	for _, s := range defers {
		keys, args = append(keys, f.deferred(s)), append(args, fixed(value{truth: no}))
	}
	for _, k := range keys {
		delete(b.shared, k)
	}
	b.set(keys, args)

	caller, touches := b.frame, b.touches
	b.frame, f.jumps, f.recursion, f.defers = f, nil, nil, map[*ast.DeferStmt]*deferral{}
	b.block(f.body.List)
	b.arrive(0, token.RETURN, "")
	for _, s := range slices.Backward(defers) {
		b.runDeferred(s)
	}
	b.frame = caller
	if b.touches == touches {
		for _, n := range f.recursion {
			n.Item = nil // the function has no operation to repeat
		}
	}

	var values []operand
	for _, k := range results {
		values = append(values, func(e env) value {
			v := e[k]
			if v.soft = false; b.untracked[k] {
				return value{targets: v.targets}
			}
			return v
		})
	}
	b.yield(c, values...)
	b.tidy(func(k key, v value) bool {
		return k.frame == f && (k.slot != 0 || !f.captured || len(v.targets) == 0 && v.formula == nil)
	})
}
