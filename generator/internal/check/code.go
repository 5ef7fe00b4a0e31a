package check

import (
	"go/ast"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/sagagen/sagagen/generator/internal/load"
	"github.com/sagagen/sagagen/generator/internal/model"
)

// code is the body of a function, or an expression that a package variable is given.
type code struct {
	pkg  *model.Package
	node ast.Node
}

// expr returns the expression, or nil for a function's body.
func (c code) expr() ast.Expr {
	e, _ := c.node.(ast.Expr)
	return e
}

// index notes the code behind each of the package's functions and variables.
// Steps are left out, because what they do is not workflow code.
func (c *Checker) index(p *model.Package) {
	steps := map[*ast.FuncDecl]bool{}
	for _, s := range p.Steps {
		steps[s.Syntax] = true
	}
	assign := func(target ast.Expr, values []ast.Expr, i int) {
		if v := rootVariable(p.Info, target); v != nil && len(values) > 0 {
			c.code[v] = append(c.code[v], code{p, values[min(i, len(values)-1)]})
		}
	}
	for _, file := range p.Sources {
		ast.Inspect(file, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.FuncDecl:
				if f := p.Info.Defs[n.Name]; f != nil && n.Body != nil && !steps[n] {
					c.code[f] = []code{{p, n.Body}}
				}
			case *ast.ValueSpec:
				for i, name := range n.Names {
					assign(name, n.Values, i)
				}
			case *ast.AssignStmt:
				for i, target := range n.Lhs {
					assign(target, n.Rhs, i)
				}
			}
			return true
		})
	}
}

// rootVariable returns the package variable that e is, or is a part of.
func rootVariable(info *types.Info, e ast.Expr) *types.Var {
	if v, ok := named(info, e).(*types.Var); ok && model.TopLevel(v) {
		return v
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.SelectorExpr:
		return rootVariable(info, e.X)
	case *ast.IndexExpr:
		return rootVariable(info, e.X)
	}
	return nil
}

// named returns the object that e names, if it is a name or a selector.
func named(info *types.Info, e ast.Expr) types.Object {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return info.ObjectOf(e)
	case *ast.SelectorExpr:
		return info.ObjectOf(e.Sel)
	}
	return nil
}

// summary is what one function or variable mentions.
type summary struct {
	refs    []types.Object        // functions and package variables
	live    map[*types.Named]bool // the user's types that it has values of
	dynamic []*types.Func         // interface methods
	errors  []errorUse
	records []recordUse
}

// errorUse is a sentinel, or else an error type, that code tests or returns.
type errorUse struct {
	pkg      *model.Package
	pos      token.Pos
	sentinel types.Object
	typ      types.Type
}

// recordUse is a call of saga.Record.
type recordUse struct {
	pos token.Pos
	typ types.Type
}

func (c *Checker) summary(object types.Object) *summary {
	s := c.summaries[object]
	if s == nil {
		s = &summary{live: map[*types.Named]bool{}}
		for _, code := range c.code[object] {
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
		if t, ok := types.Unalias(model.Deref(info.TypeOf(e))).(*types.Named); ok && t.NumMethods()+numFields(t) > 0 && s.packages[t.Obj().Pkg()] != nil {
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
			if !isSentinel(named(info, result)) {
				s.concreteError(result)
			}
		}
	case *ast.TypeAssertExpr:
		if n.Type != nil && model.IsError(info.TypeOf(n.X)) {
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
	case isFunc && f.Signature().Recv() != nil && types.IsInterface(f.Signature().Recv().Type()):
		s.dynamic = append(s.dynamic, f)
	case isFunc:
		s.refs = append(s.refs, f.Origin())
		// errors.AsType[E], and helpers like it.
		if instance, ok := s.pkg.Info.Instances[id]; ok {
			for i := range instance.TypeArgs.Len() {
				if model.IsError(f.Origin().Signature().TypeParams().At(i)) {
					s.errorType(id.Pos(), instance.TypeArgs.At(i))
				}
			}
		}
	case isSentinel(object):
		s.errors = append(s.errors, errorUse{pkg: s.pkg, pos: id.Pos(), sentinel: object})
	case model.TopLevel(object):
		s.refs = append(s.refs, object)
	}
}

// call reports whether the call's operands are workflow code.
func (s summarizer) call(call *ast.CallExpr) bool {
	info := s.pkg.Info
	switch callee := typeutil.Callee(info, call); {
	case model.Is(callee, load.SagaPath, "Record"):
		if t := info.TypeOf(call); t != nil {
			s.records = append(s.records, recordUse{call.Pos(), t})
		}
		return false
	case model.Is(callee, "errors", "As") && len(call.Args) == 2:
		if target := info.TypeOf(call.Args[1]); model.Deref(target) != target {
			s.errorType(call.Args[1].Pos(), model.Deref(target))
		}
	case isRefuse(callee) && len(call.Args) > 0:
		if given := call.Args[len(call.Args)-1]; !isSentinel(named(info, given)) {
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
	return ok && f.Name() == "Refuse" && f.Signature().Recv() != nil && model.IsNamed(model.Deref(f.Signature().Recv().Type()), load.SagaPath, "Reply")
}

func (s summarizer) typeSwitch(n *ast.TypeSwitchStmt) {
	var operand ast.Expr
	for node := range ast.Preorder(n.Assign) {
		if assertion, ok := node.(*ast.TypeAssertExpr); ok {
			operand = assertion.X
			break
		}
	}
	if !model.IsError(s.pkg.Info.TypeOf(operand)) {
		return
	}
	for _, clause := range n.Body.List {
		for _, t := range clause.(*ast.CaseClause).List {
			s.errorType(t.Pos(), s.pkg.Info.TypeOf(t))
		}
	}
}

func (s summarizer) concreteError(e ast.Expr) {
	if t := model.Deref(s.pkg.Info.TypeOf(e)); t != nil && !types.IsInterface(t) && model.IsError(types.NewPointer(t)) {
		s.errorType(e.Pos(), t)
	}
}

func (s summarizer) errorType(pos token.Pos, t types.Type) {
	if t != nil {
		s.errors = append(s.errors, errorUse{pkg: s.pkg, pos: pos, typ: types.Unalias(model.Deref(t))})
	}
}

// isSentinel reports whether object is a package-level variable or constant that is an error.
func isSentinel(object types.Object) bool {
	switch object.(type) {
	case *types.Var, *types.Const:
		return model.TopLevel(object) && model.IsError(object.Type())
	}
	return false
}
