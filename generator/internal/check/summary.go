package check

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/gotypes"
	"github.com/sagagen/sagagen/generator/internal/model"
)

// summary is what one function or variable mentions.
type summary struct {
	refs      []types.Object        // functions and package variables
	live      map[*types.Named]bool // the user's types that it has values of
	dynamic   []*types.Func         // interface methods
	errors    []errorUse
	records   []typeUse                      // the values of saga.Record
	instances map[*types.TypeParam][]typeUse // the type arguments that it gives
}

// errorUse is a sentinel, or else an error type, that code tests or returns.
type errorUse struct {
	pkg      *model.Package
	pos      token.Pos
	sentinel types.Object
	typ      types.Type
}

// typeUse is a type, and where code uses it.
type typeUse struct {
	pos token.Pos
	typ types.Type
}

func (c *Checker) summary(object types.Object) *summary {
	s := c.summaries[object]
	if s == nil {
		s = &summary{live: map[*types.Named]bool{}, instances: map[*types.TypeParam][]typeUse{}}
		for _, code := range slices.Concat(c.code[object], c.handed[object]) {
			ast.Inspect(code.node, summarizer{c, s, code.pkg}.visit)
		}
		c.summaries[object] = s
	}
	return s
}

type summarizer struct {
	*Checker
	*summary
	pkg *model.Package
}

func (s summarizer) visit(n ast.Node) bool {
	info := s.pkg.Info
	if e, ok := n.(ast.Expr); ok {
		if t, ok := types.Unalias(gotypes.Deref(info.TypeOf(e))).(*types.Named); ok && t.NumMethods()+numFields(t) > 0 && s.packages[t.Obj().Pkg()] != nil {
			s.live[t] = true
		}
	}
	switch n := n.(type) {
	case *ast.Ident:
		s.name(n)
	case *ast.CompositeLit:
		s.concreteError(n)
	case *ast.ReturnStmt:
		for _, result := range n.Results {
			if !isSentinel(gotypes.ObjectOf(info, result)) {
				s.concreteError(result)
			}
		}
	case *ast.TypeAssertExpr:
		if n.Type != nil && gotypes.IsError(info.TypeOf(n.X)) {
			s.errorType(n.Type.Pos(), info.TypeOf(n.Type))
		}
	case *ast.TypeSwitchStmt:
		s.typeSwitch(n)
	case *ast.CallExpr:
		return s.call(n)
	}
	return true
}

// numFields counts a struct's fields, any of which may bring methods with it.
func numFields(t types.Type) int {
	if s, ok := t.Underlying().(*types.Struct); ok {
		return s.NumFields()
	}
	return 0
}

func (s summarizer) name(id *ast.Ident) {
	object := s.pkg.Info.Uses[id]
	switch f, isFunc := object.(*types.Func); {
	case isFunc && gotypes.IsAbstract(f):
		s.dynamic = append(s.dynamic, f)
	case isFunc:
		s.refs = append(s.refs, f.Origin())
		for param, arg := range gotypes.TypeArgs(s.pkg.Info, id, f) {
			s.instances[param] = append(s.instances[param], typeUse{id.Pos(), arg})
			if gotypes.IsError(param) { // errors.AsType[E], and helpers like it
				s.errorType(id.Pos(), arg)
			}
		}
	case isSentinel(object):
		s.errors = append(s.errors, errorUse{pkg: s.pkg, pos: id.Pos(), sentinel: object})
	case gotypes.TopLevel(object):
		s.refs = append(s.refs, object)
	}
}

// call reports whether the call's operands are workflow code.
func (s summarizer) call(call *ast.CallExpr) bool {
	info := s.pkg.Info
	switch callee := typeutil.Callee(info, call); {
	case gotypes.Is(callee, contract.SagaPath, "Record"):
		if t := info.TypeOf(call); t != nil {
			s.records = append(s.records, typeUse{call.Pos(), t})
		}
		return false
	case gotypes.Is(callee, "errors", "As") && len(call.Args) == 2:
		if target := info.TypeOf(call.Args[1]); gotypes.IsPointer(target) {
			s.errorType(call.Args[1].Pos(), gotypes.Deref(target))
		}
	case isRefuse(callee) && len(call.Args) > 0:
		if given := call.Args[len(call.Args)-1]; !isSentinel(gotypes.ObjectOf(info, given)) {
			s.concreteError(given)
		}
	case info.Types[call.Fun].IsType():
		s.concreteError(call)
	}
	return true
}

// isRefuse reports whether callee is saga.Reply's Refuse, whose error goes to the caller of Ask.
func isRefuse(callee types.Object) bool {
	f, ok := callee.(*types.Func)
	return ok && f.Name() == "Refuse" && f.Signature().Recv() != nil && gotypes.IsNamed(gotypes.Deref(f.Signature().Recv().Type()), contract.SagaPath, "Reply")
}

func (s summarizer) typeSwitch(n *ast.TypeSwitchStmt) {
	var operand ast.Expr
	for node := range ast.Preorder(n.Assign) {
		if assertion, ok := node.(*ast.TypeAssertExpr); ok {
			operand = assertion.X
			break
		}
	}
	if !gotypes.IsError(s.pkg.Info.TypeOf(operand)) {
		return
	}
	for _, clause := range n.Body.List {
		for _, t := range clause.(*ast.CaseClause).List {
			s.errorType(t.Pos(), s.pkg.Info.TypeOf(t))
		}
	}
}

func (s summarizer) concreteError(e ast.Expr) {
	if t := gotypes.Deref(s.pkg.Info.TypeOf(e)); t != nil && !types.IsInterface(t) && gotypes.IsError(types.NewPointer(t)) {
		s.errorType(e.Pos(), t)
	}
}

func (s summarizer) errorType(pos token.Pos, t types.Type) {
	if t != nil {
		s.errors = append(s.errors, errorUse{pkg: s.pkg, pos: pos, typ: types.Unalias(gotypes.Deref(t))})
	}
}

// isSentinel reports whether object is a package-level variable or constant that is an error.
func isSentinel(object types.Object) bool {
	switch object.(type) {
	case *types.Var, *types.Const:
		return gotypes.TopLevel(object) && gotypes.IsError(object.Type())
	}
	return false
}
