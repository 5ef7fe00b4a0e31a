package determinism

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// isFunc reports whether fn, which may be nil, is one of the functions of the package at path.
func isFunc(fn *types.Func, path, names string) bool {
	return fn != nil && fn.Pkg() != nil && fn.Pkg().Path() == path && matches(names, refOf(fn).Name)
}

func isFuture(t types.Type) bool {
	return gotypes.IsNamed(gotypes.Deref(t), contract.SagaPath, "Future")
}

func receiverName(fn *types.Func) string {
	if recv := fn.Signature().Recv(); recv != nil {
		if n, ok := types.Unalias(gotypes.Deref(recv.Type())).(*types.Named); ok {
			return n.Obj().Name()
		}
	}
	return ""
}

// core returns the underlying type of t. For a type parameter it is that of the first type in its constraint.
func core(t types.Type) types.Type {
	if t == nil {
		return nil
	}
	if _, ok := types.Unalias(t).(*types.TypeParam); !ok {
		return t.Underlying()
	}
	for {
		switch u := t.Underlying().(type) {
		case *types.Union:
			t = u.Term(0).Type()
		case *types.Interface:
			if u.NumEmbeddeds() == 0 {
				return u
			}
			t = u.EmbeddedType(0)
		default:
			return u
		}
	}
}

// is reports whether the core type of t is a T.
func is[T types.Type](t types.Type) bool {
	_, ok := core(t).(T)
	return ok
}

func (c *checker) typeOf(cur cursor) types.Type { return c.info.TypeOf(cur.Node().(ast.Expr)) }

// callee returns the function or method that call names, or nil.
func (c *checker) callee(call *ast.CallExpr) *types.Func {
	if fn, ok := typeutil.Callee(c.info, call).(*types.Func); ok {
		return fn.Origin()
	}
	return nil
}

// builtin returns the name of the built-in function that n calls, or "".
func (c *checker) builtin(n ast.Node) string {
	if call, ok := n.(*ast.CallExpr); ok {
		if b, ok := typeutil.Callee(c.info, call).(*types.Builtin); ok {
			return b.Name()
		}
	}
	return ""
}

func (c *checker) isConversion(call *ast.CallExpr) bool { return c.info.Types[call.Fun].IsType() }

// variable returns the variable, not a field, that n is the name of, or nil.
func (c *checker) variable(n ast.Node) *types.Var {
	if id, ok := n.(*ast.Ident); ok {
		if v, ok := c.info.ObjectOf(id).(*types.Var); ok && !v.IsField() && id.Name != "_" {
			return v
		}
	}
	return nil
}

// local is like variable, but leaves out package variables.
func (c *checker) local(n ast.Node) *types.Var {
	if v := c.variable(n); v != nil && !gotypes.TopLevel(v) {
		return v
	}
	return nil
}

// reference widens the name of a function or variable to all of pkg.F[T] or x.M.
func reference(cur cursor) cursor {
	for {
		switch cur.ParentEdgeKind() {
		case edge.SelectorExpr_Sel, edge.ParenExpr_X:
		default:
			return cur
		}
		cur = cur.Parent()
	}
}

// instantiated widens a reference to a function to take in its type arguments.
func instantiated(cur cursor) cursor {
	if k := cur.ParentEdgeKind(); k == edge.IndexExpr_X || k == edge.IndexListExpr_X {
		return cur.Parent().UnparenEnclosing()
	}
	return cur
}

// withFields widens x to all of x.a.b, stopping before a method.
func (c *checker) withFields(cur cursor) cursor {
	for cur = reference(cur); cur.ParentEdgeKind() == edge.SelectorExpr_X; cur = cur.Parent().UnparenEnclosing() {
		if sel := c.info.Selections[cur.Parent().Node().(*ast.SelectorExpr)]; sel == nil || sel.Kind() != types.FieldVal {
			break
		}
	}
	return cur
}

// assignee returns the expression that is given the value at cur, or its first value, or nil.
func assignee(cur cursor) ast.Expr {
	switch kind, i := cur.ParentEdge(); kind {
	case edge.AssignStmt_Rhs:
		return cur.Parent().Node().(*ast.AssignStmt).Lhs[i]
	case edge.ValueSpec_Values:
		return cur.Parent().Node().(*ast.ValueSpec).Names[i]
	}
	return nil
}

// function returns the innermost function declaration or literal around cur, if there is one.
func function(cur cursor) (cursor, bool) {
	for f := range cur.Parent().Enclosing((*ast.FuncDecl)(nil), (*ast.FuncLit)(nil)) {
		return f, true
	}
	return cursor{}, false
}

// returnsFromDeclaration reports whether cur is the first result of a return statement outside any literal.
func returnsFromDeclaration(cur cursor) bool {
	if kind, i := cur.ParentEdge(); kind != edge.ReturnStmt_Results || i != 0 {
		return false
	}
	f, _ := function(cur)
	_, ok := f.Node().(*ast.FuncDecl)
	return ok
}

// usesAfter returns the uses of v that follow pos in the source.
func (c *checker) usesAfter(v *types.Var, pos token.Pos) []cursor {
	uses := c.uses[v]
	i, _ := slices.BinarySearchFunc(uses, pos, func(use cursor, pos token.Pos) int { return cmp.Compare(use.Node().Pos(), pos) })
	return uses[i:]
}

// spell returns the source of an expression, shortened to suit a message.
func spell(e ast.Expr) string {
	if call, ok := ast.Unparen(e).(*ast.CallExpr); ok && len(call.Args) > 0 {
		return spell(call.Fun) + "(…)"
	}
	if _, ok := ast.Unparen(e).(*ast.FuncLit); ok {
		return "func literal"
	}
	return types.ExprString(e)
}

// overlaps reports whether two paths, such as order and order.Total, share storage.
func overlaps(a, b string) bool {
	return a == b || strings.HasPrefix(a, b+".") || strings.HasPrefix(b, a+".")
}
