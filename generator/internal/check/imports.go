package check

import (
	"cmp"
	"fmt"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sagagen/sagagen/generator/internal/gotypes"
	"github.com/sagagen/sagagen/generator/internal/model"
)

// linkImports makes every declared error that the package can meet known to the
// runtime: through the SagaPackage of its own package, or else by listing it here.
func (p *pass) linkImports() {
	covered, seen := map[string]*model.Package{}, map[*model.Package]bool{}
	var unlinked []func()
	var visit func(dep *model.Package, via token.Pos)
	visit = func(dep *model.Package, via token.Pos) {
		if seen[dep] {
			return
		}
		seen[dep] = true
		if dep.Generates && !dep.Empty() && importable(dep.Types, p.pkg.Path) {
			p.pkg.Uses = append(p.pkg.Uses, dep)
			maps.Copy(covered, dep.Closure())
			return
		}
		unlinked = append(unlinked, func() {
			if covered[dep.Path] == nil {
				p.listErrorsOf(dep, via)
			}
		})
		for _, next := range dep.Deps {
			visit(next, via)
		}
	}
	for _, dep := range p.pkg.Deps {
		visit(dep, p.importPos(dep))
	}
	for _, list := range unlinked {
		list()
	}
	slices.SortFunc(p.pkg.Uses, func(a, b *model.Package) int { return cmp.Compare(a.Path, b.Path) })
}

func (p *pass) listErrorsOf(dep *model.Package, via token.Pos) {
	for _, e := range dep.Errors {
		if p.nameable(e) {
			p.pkg.Foreign = append(p.pkg.Foreign, e)
			if e.Type != nil && !dep.Generates {
				p.stored.check(e.Pos, e.Type, "error "+p.pkg.ObjectString(e.Object))
			}
			continue
		}
		fix := "run sagagen on " + dep.Path + " too, or export the error"
		if !importable(dep.Types, p.pkg.Path) {
			fix = "run sagagen on " + dep.Path + " and on a package that imports it for this one; that package needs a directive, such as on var ErrNo = " + p.pkg.ObjectString(e.Object)
		}
		p.report.Add(via, fmt.Sprintf("this import brings the declared error %s, which generated code here cannot name", p.pkg.ObjectString(e.Object)), fix)
	}
}

func (p *pass) importPos(dep *model.Package) token.Pos {
	for _, file := range p.pkg.Sources {
		for _, spec := range file.Imports {
			if path, _ := strconv.Unquote(spec.Path.Value); path == dep.Path {
				return spec.Path.Pos()
			}
		}
	}
	return token.NoPos
}

// ungenerated refuses a package whose generated names are used here when nothing will write them.
func (p *pass) ungenerated() {
	for _, object := range p.pkg.Info.Uses {
		if dep := p.packages[object.Pkg()]; dep != nil && !dep.Generates && dep.Names[object.Name()] && gotypes.TopLevel(object) {
			p.report.Add(p.importPos(dep), "package "+dep.Path+" has not been generated, and this package uses its generated names",
				"add //go:generate go tool sagagen to it, or run sagagen on both packages")
		}
	}
}

// importable applies the go command's rules on internal packages and commands.
func importable(pkg *types.Package, from string) bool {
	path := "/" + pkg.Path() + "/"
	if i := strings.LastIndex(path, "/internal/"); i >= 0 {
		return i > 0 && strings.HasPrefix("/"+from+"/", path[:i+1])
	}
	return pkg.Name() != "main"
}

// nameable reports whether the package's generated file can refer to e.
func (p *pass) nameable(e *model.Error) bool {
	if e.Type != nil {
		return p.nameableType(e.Type)
	}
	return p.visible(e.Object)
}

func (p *pass) visible(object types.Object) bool {
	return object.Pkg() == nil ||
		gotypes.TopLevel(object) && (object.Pkg() == p.pkg.Types || object.Exported() && importable(object.Pkg(), p.pkg.Path))
}

func (p *pass) nameableType(t types.Type) bool {
	switch t := t.(type) {
	case interface {
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}:
		return p.visible(t.Obj()) && !slices.ContainsFunc(slices.Collect(t.TypeArgs().Types()), func(arg types.Type) bool { return !p.nameableType(arg) })
	case *types.Map:
		return p.nameableType(t.Key()) && p.nameableType(t.Elem())
	case interface{ Elem() types.Type }:
		return p.nameableType(t.Elem())
	case *types.Struct:
		return !slices.ContainsFunc(slices.Collect(t.Fields()), func(f *types.Var) bool { return !f.Exported() || !p.nameableType(f.Type()) })
	case *types.TypeParam:
		return false
	}
	return true
}
