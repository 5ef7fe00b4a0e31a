package check

import (
	"cmp"
	"go/types"
	"maps"
	"slices"

	"github.com/sagagen/sagagen/generator/internal/gotypes"
	"github.com/sagagen/sagagen/generator/internal/model"
)

// workflow finds all the code that w can reach, and what that code needs.
func (p *pass) workflow(w *model.Workflow) {
	var uses []errorUse
	var records []typeUse
	instances := map[*types.TypeParam][]typeUse{}
	for _, object := range p.reach(w.Object) {
		switch wrapper := p.wrapper(object); {
		case wrapper.Step != nil:
			w.Steps = append(w.Steps, wrapper.Step)
			if c := wrapper.Step.Compensation; c != nil && c.Workflow != nil {
				w.Children = append(w.Children, c.Workflow)
			}
		case wrapper.Child != nil:
			w.Children = append(w.Children, wrapper.Child)
		case isDetached(object):
			p.detaches[w] = true
		}
		s := p.summary(object)
		uses = append(uses, s.errors...)
		records = append(records, s.records...)
		for param, args := range s.instances {
			instances[param] = append(instances[param], args...)
		}
	}
	// A generic helper records whatever its callers give it.
	for ; len(records) > 0; records = records[1:] {
		p.stored.check(records[0].pos, records[0].typ, "saga.Record")
		for _, param := range gotypes.TypeParams(records[0].typ) {
			records = append(records, instances[param]...)
			delete(instances, param)
		}
	}
	slices.SortFunc(w.Steps, func(a, b *model.Step) int { return compareDecls(&a.Decl, &b.Decl) })
	slices.SortFunc(w.Children, func(a, b *model.Workflow) int { return compareDecls(&a.Decl, &b.Decl) })
	w.Children = slices.Compact(w.Children)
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
