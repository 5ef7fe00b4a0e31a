package emit

import (
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/model"
)

// imports names the file's imports. jennifer's own naming cannot see the
// package-level names that an import would collide with.
type imports struct {
	pkg   *model.Package
	names map[string]string // by path
	taken map[string]bool
	used  map[string]bool // by path
}

func newImports(p *model.Package) *imports {
	im := &imports{pkg: p, names: map[string]string{}, taken: map[string]bool{}, used: map[string]bool{}}
	for _, reserved := range []string{"context", "time", contract.BindPath, contract.EnginePath, contract.SagaPath} {
		im.name(reserved, path.Base(reserved))
	}
	return im
}

// inScope reports whether a name already means something at the top level of the file.
func (im *imports) inScope(name string) bool {
	return im.taken[name] || im.pkg.Names[name] || token.IsKeyword(name) ||
		im.pkg.Types.Scope().Lookup(name) != nil || types.Universe.Lookup(name) != nil
}

func (im *imports) name(path, want string) string {
	if im.names[path] == "" {
		im.names[path] = unique(want, im.inScope)
		im.taken[im.names[path]] = true
	}
	return im.names[path]
}

// use imports a package and returns its name in this file, or "" for the file's own package.
func (im *imports) use(path, name string) string {
	if path == im.pkg.Path {
		return ""
	}
	im.used[path] = true
	return im.name(path, name)
}

func (im *imports) qualify(path, pkg, name string) *jen.Statement {
	if qualifier := im.use(path, pkg); qualifier != "" {
		return jen.Id(qualifier + "." + name)
	}
	return jen.Id(name)
}

// block is the import declaration, with the standard library in a group of its own.
func (im *imports) block() jen.Code {
	var standard, others []jen.Code
	module, _, _ := strings.Cut(im.pkg.Path, "/")
	for _, imported := range slices.Sorted(maps.Keys(im.used)) {
		spec := jen.Lit(imported)
		if name := im.names[imported]; name != path.Base(imported) {
			spec = jen.Id(name).Lit(imported)
		}
		if root, _, _ := strings.Cut(imported, "/"); strings.Contains(root, ".") || root == module {
			others = append(others, spec)
		} else {
			standard = append(standard, spec)
		}
	}
	if len(standard) > 0 {
		standard = append(standard, jen.Empty())
	}
	return jen.Id("import").Defs(append(standard, others...)...)
}

// locals names the parameters and variables of one function so that they shadow nothing.
type locals struct {
	imports *imports
	taken   map[string]bool
}

func (e *emitter) locals() *locals { return &locals{e.imports, map[string]bool{}} }

func (l *locals) name(want string) string {
	if want == "" || want == "_" {
		want = "arg"
	}
	name := unique(want, func(name string) bool { return l.taken[name] || l.imports.inScope(name) })
	l.taken[name] = true
	return name
}

func unique(want string, taken func(string) bool) string {
	name := want
	for n := 2; taken(name); n++ {
		name = want + strconv.Itoa(n)
	}
	return name
}
