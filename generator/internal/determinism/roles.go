package determinism

import (
	"go/ast"
	"go/types"
	"iter"

	"golang.org/x/tools/go/ast/edge"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// role is the set of things that a function does with a value that it is given. A function's slots
// are its receiver, which is slot 0, and then its parameters.
type role uint8

const (
	mutated      role = 1 << iota // changes what the value points to
	sorted                        // sorts it, or has no use for its order
	recorded                      // calls it only inside saga.Record
	branch                        // calls it inside saga.Go or saga.Scope
	holdsContext                  // uses a saga.Context that is one of its fields
	shuffled                      // calls it for the entries of a map, in map order

	called = recorded | branch | shuffled
)

func (c *checker) slotRole(fn *types.Func, slot int) role {
	sig := fn.Signature()
	slot = min(slot, sig.Params().Len()) // variadic arguments share the last
	switch {
	case fn.Pkg() == nil:
		return 0
	case !c.isUser(fn):
		return externalRole(fn, slot)
	case fn.Pkg() != c.pkg:
		if n := c.node(refOf(fn)); n != nil && slot < len(n.Params) {
			return n.Params[slot]
		}
		return 0
	case slot > 0:
		return c.variableRole(sig.Params().At(slot - 1))
	case gotypes.IsAbstract(fn):
		return c.implementationsRole(fn)
	case sig.Recv() != nil:
		return c.variableRole(sig.Recv())
	}
	return 0
}

// implementationsRole says what this package's implementations of an interface method do with their receivers.
func (c *checker) implementationsRole(fn *types.Func) (r role) {
	recv := fn.Signature().Recv()
	if r, ok := c.roles[recv]; ok {
		return r
	}
	c.roles[recv] = 0
	iface := recv.Type().Underlying().(*types.Interface)
	for _, name := range c.pkg.Scope().Names() {
		t, ok := c.pkg.Scope().Lookup(name).Type().(*types.Named)
		if !ok || t.Obj().Name() != name || t.TypeParams().Len() > 0 {
			continue
		}
		for m := range t.Methods() {
			if m.Name() == fn.Name() && types.Implements(types.NewPointer(t), iface) {
				r |= c.slotRole(m, 0)
			}
		}
	}
	c.roles[recv] = r
	return r
}

// argumentRole says what the call or method that is given the value at cur does with it.
func (c *checker) argumentRole(cur cursor) role {
	switch kind, i := cur.ParentEdge(); kind {
	case edge.SelectorExpr_X:
		if sel := c.info.Selections[cur.Parent().Node().(*ast.SelectorExpr)]; sel != nil && sel.Kind() == types.MethodVal {
			return c.slotRole(sel.Obj().(*types.Func).Origin(), 0)
		}
	case edge.CallExpr_Args:
		call := cur.Parent().Node().(*ast.CallExpr)
		if fn := c.callee(call); fn != nil {
			if fun, ok := call.Fun.(*ast.SelectorExpr); ok && c.info.Types[fun.X].IsType() {
				i-- // T.M takes its receiver first
			}
			return c.slotRole(fn, i+1)
		}
	}
	return 0
}

// variableRole says what the code in scope of a parameter or local variable does with its value.
func (c *checker) variableRole(v *types.Var) (r role) {
	uses := c.uses[v]
	if r, ok := c.roles[v]; ok || len(uses) == 0 || is[*types.Basic](v.Type()) || contract.IsContext(v.Type()) {
		return r
	}
	c.roles[v] = 0
	if is[*types.Signature](v.Type()) {
		r = c.callsRole(v)
	}
	if c.changesThrough(v, v.Pos()) {
		r |= mutated
	}
	if is[*types.Slice](v.Type()) || is[*types.Signature](v.Type()) {
		if c.fateAfter(v, v.Name(), v.Pos(), nil) == harmless {
			r |= sorted
		}
	}
	for _, use := range uses {
		if c.yieldsContext(use) {
			// A field that is first given a context holds that one, and not the caller's.
			if c.withFields(use).ParentEdgeKind() != edge.AssignStmt_Lhs {
				r |= holdsContext
			}
			break
		}
	}
	c.roles[v] = r
	return r
}

// callsRole says where the function that v holds is called.
func (c *checker) callsRole(v *types.Var) role {
	every, some := recorded, role(0)
	for _, use := range c.uses[v] {
		if use.ParentEdgeKind() == edge.AssignStmt_Lhs {
			continue
		}
		r := c.funcRole(use)
		for lit := range use.Enclosing((*ast.FuncLit)(nil)) {
			if !gotypes.Within(v.Pos(), lit.Node()) {
				r |= c.funcRole(lit)
			}
		}
		if v.Kind() == types.ParamVar && use.ParentEdgeKind() == edge.CallExpr_Fun && c.inMapLoop(use) {
			r |= shuffled
		}
		every, some = every&r, some|r
	}
	return some & (every | branch | shuffled)
}

func (c *checker) inMapLoop(cur cursor) bool {
	for loop := range cur.Enclosing((*ast.RangeStmt)(nil)) {
		if n := loop.Node().(*ast.RangeStmt); n.Key != nil && is[*types.Map](c.info.TypeOf(n.X)) && !c.isIgnored(n.Pos()) {
			return true
		}
	}
	return false
}

// funcRole says where the function value at cur is called.
func (c *checker) funcRole(cur cursor) role {
	cur = cur.UnparenEnclosing()
	if v := c.local(assignee(cur)); v != nil {
		return c.variableRole(v) & called
	}
	return c.argumentRole(cur) & called
}

func (c *checker) inRecord(cur cursor) bool {
	for f := range c.functionsAround(cur) {
		if c.funcRole(f)&recorded != 0 {
			return true
		}
	}
	return false
}

// functionsAround yields the function values that hold the code at cur: a method value that
// it is the receiver of, and the literals around it.
func (c *checker) functionsAround(cur cursor) iter.Seq[cursor] {
	return func(yield func(cursor) bool) {
		if x := c.withFields(cur); x.ParentEdgeKind() == edge.SelectorExpr_X && x.Parent().ParentEdgeKind() != edge.CallExpr_Fun && !yield(x.Parent()) {
			return
		}
		cur.Enclosing((*ast.FuncLit)(nil))(yield)
	}
}

// yieldsContext reports whether this use of a variable gets at a saga.Context, itself or in a field,
// for something that belongs to one branch.
func (c *checker) yieldsContext(use cursor) bool {
	cur := c.withFields(use)
	if !contract.IsContext(c.typeOf(cur)) {
		return c.argumentRole(cur)&holdsContext != 0
	}
	call, ok := cur.Parent().Node().(*ast.CallExpr)
	return !ok || !isFunc(c.callee(call), contract.SagaPath, "Logger RunID Since")
}

// isDurableCall reports whether call is handed a saga.Context: as an argument, in a field, or in a closure.
func (c *checker) isDurableCall(cur cursor) bool {
	call := cur.Node().(*ast.CallExpr)
	if sig, ok := core(c.info.TypeOf(call.Fun)).(*types.Signature); !ok || c.isConversion(call) {
		return false
	} else if contract.TakesContext(sig) {
		return !isFunc(c.callee(call), contract.SagaPath, "Logger Since")
	}
	if fn := c.callee(call); fn != nil {
		for slot := range len(call.Args) + 1 {
			if c.slotRole(fn, slot)&holdsContext != 0 {
				return true
			}
		}
		return false
	}
	return c.closureUses(cur.ChildAt(edge.CallExpr_Fun, -1), func(id, _ cursor) bool { return c.yieldsContext(id) })
}

// closureUses reports whether the literal at fun, or the one that the variable at fun is declared
// with, has a use of a local variable for which test holds.
func (c *checker) closureUses(fun cursor, test func(id, lit cursor) bool) bool {
	if v := c.local(fun.Node()); v != nil {
		name, ok := c.root.FindByPos(v.Pos(), v.Pos()+1)
		if !ok {
			return false
		}
		fun = name.Parent()
	}
	for lit := range fun.Preorder((*ast.FuncLit)(nil)) {
		for id := range lit.Preorder((*ast.Ident)(nil)) {
			if c.local(id.Node()) != nil && test(id, lit) {
				return true
			}
		}
	}
	return false
}
