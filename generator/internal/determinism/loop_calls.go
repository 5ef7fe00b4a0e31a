package determinism

import (
	"go/ast"
	"go/types"

	"golang.org/x/tools/go/ast/edge"

	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// callStatement judges a call that the body makes for its effect.
func (l *loop) callStatement(cur cursor) bool {
	call, ok := cur.Node().(*ast.CallExpr)
	if !ok {
		return false
	}
	fun := cur.ChildAt(edge.CallExpr_Fun, -1)
	switch fn := l.callee(call); {
	case l.builtin(call) == "delete":
		return l.changesEntry(cur.ChildAt(edge.CallExpr_Args, 0), cur.ChildAt(edge.CallExpr_Args, 1), "delete")
	case fn == nil:
		return false
	case l.prints(call):
		return true
	case l.isExactSum(call):
		return l.folds(fun.ChildAt(edge.SelectorExpr_X, -1), cur)
	case l.isEntryMethod(call) && l.all(cur, func(arg cursor) bool { return arg == fun || l.isPure(arg) }):
		m, key := fun.ChildAt(edge.SelectorExpr_X, -1), cur.ChildAt(edge.CallExpr_Args, 0)
		if (len(call.Args) == 1 || l.isKey(key)) && l.changesEntry(m, key, fn.Name()) {
			return true
		}
	}
	return l.actsAlone(cur) && l.isPure(cur)
}

// isEntryMethod reports whether call sets or removes one entry of a set, or of a map such as url.Values.
func (l *loop) isEntryMethod(call *ast.CallExpr) bool {
	sel, ok := call.Fun.(*ast.SelectorExpr)
	if !ok || len(call.Args) == 0 || !matches("Add Insert Put Set Del Delete Remove", sel.Sel.Name) {
		return false
	}
	m, ok := core(l.info.TypeOf(sel.X)).(*types.Map)
	if !ok || len(call.Args) > 1 {
		return ok
	}
	return types.Identical(m.Elem(), types.Typ[types.Bool]) || types.Identical(m.Elem(), types.NewStruct(nil, nil))
}

// changesEntry reports whether the map m can be changed at key, in the given way, in any order.
func (l *loop) changesEntry(m, key cursor, way string) bool {
	if l.isKey(key) {
		return l.changesBy(m, l.text(m)+"[", "key")
	}
	return l.isPure(key) && !same(m.Node().(ast.Expr), l.stmt.X) && l.changesBy(m, l.text(m)+"[", way)
}

// writesOut reports whether call adds to a stream other than the console, whatever it returns.
func (l *loop) writesOut(call *ast.CallExpr) bool {
	fn := l.callee(call)
	return fn != nil && len(call.Args) > 0 && !l.prints(call) && (!l.isUser(fn) || gotypes.IsAbstract(fn)) && matches("Write* Fprint* Encode", fn.Name())
}

func (l *loop) prints(call *ast.CallExpr) bool {
	fn := l.callee(call)
	return isLogging(fn) || isFunc(fn, "fmt", "Fprint*") && l.isConsole(call.Args[0])
}

// actsAlone reports whether the call at cur has nothing but the iteration's own values to act on.
func (l *loop) actsAlone(cur cursor) bool {
	for id := range cur.Preorder((*ast.Ident)(nil)) {
		if l.isOuter(id.Node()) && !l.isAtKey(id) && !is[*types.Basic](l.typeOf(l.withFields(id))) {
			return false
		}
	}
	return true
}

// yieldFate is the fate of the iterator whose yield function id names, if it names one.
func (c *checker) yieldFate(id cursor) fate {
	for f := range id.Enclosing((*ast.FuncLit)(nil), (*ast.FuncDecl)(nil)) {
		var sig *types.Signature
		if d, ok := f.Node().(*ast.FuncDecl); ok {
			sig, _ = c.info.TypeOf(d.Name).(*types.Signature)
		} else {
			sig, _ = c.typeOf(f).(*types.Signature)
		}
		if sig != nil && sig.Results().Len() == 0 && sig.Params().Len() == 1 && sig.Params().At(0) == c.variable(id.Node()) && is[*types.Signature](c.typeOf(id)) {
			return c.fate(f, nil)
		}
	}
	return harmless
}
