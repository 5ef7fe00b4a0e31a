package check

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"slices"

	"github.com/sagagen/sagagen/generator/internal/model"
)

// workflow finds all the code that w can reach, and what that code needs.
func (p *pass) workflow(w *model.Workflow) {
	var uses []errorUse
	for _, object := range p.reach(w.Object) {
		switch wrapper := p.wrapper(object); {
		case wrapper.Step != nil:
			w.Steps = append(w.Steps, wrapper.Step)
		case wrapper.Child != nil:
			w.Children = append(w.Children, wrapper.Child)
		}
		s := p.summary(object)
		uses = append(uses, s.errors...)
		for _, r := range s.records {
			p.stored.check(r.pos, r.typ, "saga.Record")
		}
	}
	slices.SortFunc(w.Steps, func(a, b *model.Step) int { return compareDecls(&a.Decl, &b.Decl) })
	slices.SortFunc(w.Children, func(a, b *model.Workflow) int { return compareDecls(&a.Decl, &b.Decl) })
	p.keepErrors(w, uses)
}

func compareDecls(a, b *model.Decl) int {
	return cmp.Or(cmp.Compare(a.Package.Path, b.Package.Path), cmp.Compare(a.Name, b.Name))
}

func (c *Checker) wrapper(object types.Object) model.Wrapper {
	if object == nil || c.packages[object.Pkg()] == nil {
		return model.Wrapper{}
	}
	return c.packages[object.Pkg()].Wrappers[object]
}

// reach lists the functions and variables that root mentions, directly or not.
// An interface method leads to that method of every type that the reached code
// has a value of: stored values hold no interfaces, so no other type can arrive.
func (c *Checker) reach(root types.Object) []types.Object {
	reached, seen := []types.Object{root}, map[types.Object]bool{root: true}
	add := func(object types.Object) {
		if !seen[object] {
			seen[object] = true
			reached = append(reached, object)
		}
	}
	live, dynamic := map[*types.Named]bool{}, map[string]*types.Func{}
	for next := 0; next < len(reached); {
		for ; next < len(reached); next++ {
			s := c.summary(reached[next])
			for _, ref := range s.refs {
				add(ref)
			}
			maps.Copy(live, s.live)
			for _, method := range s.dynamic {
				dynamic[method.Id()] = method
			}
		}
		for t := range live {
			for _, method := range dynamic {
				if found, _, _ := types.LookupFieldOrMethod(t, true, method.Pkg(), method.Name()); found != nil {
					if f, ok := found.(*types.Func); ok {
						add(f.Origin())
					}
				}
			}
		}
		slices.SortFunc(reached[next:], func(a, b types.Object) int { return cmp.Compare(a.Pos(), b.Pos()) })
	}
	return reached
}

// continues refuses a Continue function anywhere but in a return statement of its workflow's own body.
func (p *pass) continues() {
	allowed := map[*ast.Ident]bool{}
	for _, w := range p.pkg.Workflows {
		for _, ret := range returns(w.Syntax.Body) {
			if len(ret.Results) != 1 {
				continue
			}
			if call, ok := ast.Unparen(ret.Results[0]).(*ast.CallExpr); ok {
				if id, ok := ast.Unparen(call.Fun).(*ast.Ident); ok && p.wrapper(p.pkg.Info.Uses[id]).Continue == w {
					allowed[id] = true
				}
			}
		}
	}
	for id, object := range p.pkg.Info.Uses {
		if w := p.wrapper(object).Continue; w != nil && !allowed[id] {
			p.report.Add(id.Pos(), fmt.Sprintf("%s is used outside a return statement in the body of %v", id.Name, w),
				fmt.Sprintf("write return %s(…) in %s itself, not in a helper, a scope or a branch", id.Name, w.Object.Name()))
		}
	}
}

// returns lists a function's own return statements, without those of the function literals in it.
func returns(body *ast.BlockStmt) []*ast.ReturnStmt {
	if body == nil {
		return nil
	}
	var list []*ast.ReturnStmt
	ast.Inspect(body, func(n ast.Node) bool {
		if ret, ok := n.(*ast.ReturnStmt); ok {
			list = append(list, ret)
		}
		_, literal := n.(*ast.FuncLit)
		return !literal
	})
	return list
}
