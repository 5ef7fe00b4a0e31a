package model

import (
	"fmt"
	"go/ast"
	"maps"
	"slices"

	"github.com/sagagen/sagagen/annotations"
)

// origins gives, for a generated name that user code calls, the directive that asks for it.
var origins = []struct {
	name func(*Decl) string
	kind annotations.Kind
}{
	{(*Decl).StepName, annotations.Step},
	{(*Decl).ChildName, annotations.Workflow},
	{(*Decl).StartName, annotations.Workflow},
	{(*Decl).GetName, annotations.Workflow},
	{(*Decl).ContinueName, annotations.Workflow},
	{(*Decl).AwaitName, annotations.Signal},
	{(*Decl).SetName, annotations.State},
	{(*Decl).PublishName, annotations.Event},
	{(*Decl).EmitName, annotations.Event},
	{(*Decl).HeartbeatName, annotations.Progress},
	{(*Decl).ResumeName, annotations.Progress},
}

// FixUndefined says what to do about an undefined name that was probably meant
// as a generated one. For any other it returns "".
func (p *Package) FixUndefined(name string) string {
	for _, declared := range p.declaredNames() {
		for _, s := range origins {
			if s.name(&Decl{Stem: declared}) == name {
				return fmt.Sprintf("it is generated when %s is marked %s%s", declared, annotations.Prefix, s.kind)
			}
		}
	}
	generated := slices.Sorted(maps.Keys(p.Names))
	if near := annotations.Nearest(name, generated); near != "" {
		return "did you mean " + near + "?"
	}
	// StepBook for BookStep.
	letters := slices.Sorted(slices.Values([]rune(name)))
	for _, g := range generated {
		if slices.Equal(letters, slices.Sorted(slices.Values([]rune(g)))) {
			return "did you mean " + g + "?"
		}
	}
	return ""
}

// declaredNames lists the package's functions, methods and types.
func (p *Package) declaredNames() []string {
	var names []string
	for _, file := range p.Sources {
		for _, decl := range file.Decls {
			switch decl := decl.(type) {
			case *ast.FuncDecl:
				names = append(names, decl.Name.Name)
			case *ast.GenDecl:
				for _, spec := range decl.Specs {
					if spec, ok := spec.(*ast.TypeSpec); ok {
						names = append(names, spec.Name.Name)
					}
				}
			}
		}
	}
	return names
}
