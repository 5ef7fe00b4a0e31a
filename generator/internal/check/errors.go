package check

import (
	"cmp"
	"fmt"
	"go/types"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/diag"
	"github.com/sagagen/sagagen/generator/internal/gotypes"
	"github.com/sagagen/sagagen/generator/internal/model"
)

// identity is a key that is equal for two mentions of one sentinel or one error type.
func identity(e *model.Error) any {
	if e.Type != nil {
		return typeKey(e.Type)
	}
	return e.Object
}

func typeKey(t types.Type) string { return types.TypeString(types.Unalias(gotypes.Deref(t)), nil) }

// declare notes the errors that have a directive in the package or in what it imports.
func (p *pass) declare() {
	for _, pkg := range p.pkg.Closure() {
		for _, e := range pkg.Errors {
			if known := p.declared[identity(e)]; known == nil || !known.Rejection {
				p.declared[identity(e)] = e
			}
		}
	}
}

// keepErrors lists the errors that w's code tests or returns, so that they keep their identity.
func (p *pass) keepErrors(w *model.Workflow, uses []errorUse) {
	var interfaces []errorUse
	for _, use := range uses {
		e := &model.Error{Object: use.sentinel, Pos: use.pos}
		switch named, isNamed := use.typ.(*types.Named); {
		case use.sentinel != nil:
			e.Name = use.sentinel.Name()
		case generic(use.typ):
			continue
		case types.IsInterface(use.typ):
			interfaces = append(interfaces, use)
			continue
		case isNamed && gotypes.IsError(types.NewPointer(named)):
			e.Object, e.Type = named.Obj(), named
			e.Name = strings.TrimPrefix(typeKey(named), named.Obj().Pkg().Path()+".")
		default:
			continue
		}
		// The runtime keeps the identity of its own errors.
		if e.Object.Pkg().Path() == contract.SagaPath || p.declared[identity(e)] != nil || p.refused[identity(e)] {
			continue
		}
		// A silenced line loses the complaint, but not an error that can be kept.
		judge := p
		if use.pkg.Ignored(use.pos) {
			judge = p.newPass(p.pkg, &diag.List{Fset: p.pkg.Fset})
		}
		if judge.keepable(w, e) {
			p.declared[identity(e)] = e
			p.pkg.Foreign = append(p.pkg.Foreign, e)
		} else {
			judge.refused[identity(e)] = true
		}
	}
	for _, use := range interfaces {
		if !p.satisfiable(use.typ.Underlying().(*types.Interface)) && !use.pkg.Ignored(use.pos) {
			p.report.Add(use.pos, fmt.Sprintf("%v tests for the interface %s, but no error that keeps its identity implements it, so the test is always false", w, p.pkg.TypeString(use.typ)),
				"make the test in the step and return a //saga:error from there, or mark the types that implement it //saga:error")
		}
	}
}

// keepable reports whether generated code can name e and a history can hold it, and complains if not.
func (p *pass) keepable(w *model.Workflow, e *model.Error) bool {
	name := p.pkg.ObjectString(e.Object)
	if !p.nameable(e) {
		fix := "mark it //saga:error and run sagagen on its package, or export it"
		if !gotypes.TopLevel(e.Object) {
			fix = "declare it at the top level"
		}
		p.report.Add(e.Pos, fmt.Sprintf("%v depends on the error %s, which generated code in package %s cannot name", w, name, p.pkg.Name), fix)
		return false
	}
	if owner := p.packages[e.Object.Pkg()]; owner != nil {
		if i := slices.IndexFunc(owner.Errors, func(other *model.Error) bool { return other.Name == e.Name }); i >= 0 {
			p.report.Add(e.Pos, fmt.Sprintf("%v depends on the error %s, but %s is stored under that name", w, name, owner.Errors[i].Object.Name()), "mark it //saga:error with another name=")
			return false
		}
	}
	return e.Type == nil || p.stored.checkError(e, w)
}

// satisfiable reports whether an error decoded from a history could implement the interface.
func (p *pass) satisfiable(iface *types.Interface) bool {
	plain := true
	for method := range iface.Methods() {
		plain = plain && slices.Contains([]string{"Error", "Unwrap", "Is", "As"}, method.Name())
	}
	if plain {
		return true
	}
	for _, e := range p.declared {
		if e.Type != nil && types.Implements(types.NewPointer(e.Type), iface) || types.Implements(p.dynamicType(e.Object), iface) {
			return true
		}
	}
	return false
}

// dynamicType is the type of the value that a sentinel holds, as far as its declaration shows.
func (p *pass) dynamicType(object types.Object) types.Type {
	if values := p.code[object]; len(values) == 1 {
		if t := values[0].pkg.Info.TypeOf(values[0].expr()); t != nil {
			return t
		}
	}
	return object.Type()
}

// generic reports whether t is or holds a type parameter. Its instances are found where they are made.
func generic(t types.Type) bool { return len(gotypes.TypeParams(t)) > 0 }

func (p *pass) sortForeign() {
	slices.SortFunc(p.pkg.Foreign, func(a, b *model.Error) int {
		return cmp.Or(cmp.Compare(a.Object.Pkg().Path(), b.Object.Pkg().Path()), cmp.Compare(a.Name, b.Name))
	})
}
