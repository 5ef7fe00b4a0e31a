package check

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/sagagen/sagagen/generator/internal/gotypes"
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
	for _, file := range p.Sources {
		for _, decl := range file.Decls {
			var owner types.Object
			if f, ok := decl.(*ast.FuncDecl); ok {
				if owner = p.Info.Defs[f.Name]; owner != nil && f.Body != nil && !steps[f] {
					c.code[owner] = []code{{p, f.Body}}
				}
			}
			c.indexAssignments(p, decl, owner)
		}
	}
	for _, file := range p.Sources {
		for _, decl := range file.Decls {
			c.indexRegistrations(p, decl)
		}
	}
}

func (c *Checker) indexAssignments(p *model.Package, decl ast.Decl, owner types.Object) {
	for n := range ast.Preorder(decl) {
		targets, values := gotypes.Assignment(n)
		for i, target := range targets {
			if v := rootVariable(p.Info, target); v != nil && len(values) > 0 {
				c.code[v] = append(c.code[v], code{p, values[min(i, len(values)-1)]})
				c.assigns[owner] = append(c.assigns[owner], v)
			}
		}
	}
}

// indexRegistrations notes the functions and interface values that reach a package
// variable through a call, as in register("a", handler) or, in init, table.add(handler).
func (c *Checker) indexRegistrations(p *model.Package, decl ast.Decl) {
	f, _ := decl.(*ast.FuncDecl)
	for n := range ast.Preorder(decl) {
		call, ok := n.(*ast.CallExpr)
		if !ok {
			continue
		}
		callee := typeutil.StaticCallee(p.Info, call)
		if callee == nil || c.code[callee.Origin()] == nil {
			continue
		}
		keepers := c.assigns[callee.Origin()]
		if v := rootVariable(p.Info, call.Fun); v != nil && f != nil && gotypes.IsInit(f) {
			keepers = append(slices.Clip(keepers), v)
		}
		for _, v := range keepers {
			for _, arg := range call.Args {
				if t := p.Info.TypeOf(arg); t != nil && !gotypes.IsError(t) && hasBehaviour(t) {
					c.handed[v] = append(c.handed[v], code{p, arg})
					delete(c.summaries, v)
				}
			}
		}
	}
}

func hasBehaviour(t types.Type) bool {
	_, function := t.Underlying().(*types.Signature)
	return function || types.NewMethodSet(t).Len() > 0
}

// rootVariable returns the package variable that e is, or is a part of.
func rootVariable(info *types.Info, e ast.Expr) *types.Var {
	if v, ok := gotypes.ObjectOf(info, e).(*types.Var); ok && gotypes.TopLevel(v) {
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
