// Package determinism refuses workflow code that could act differently when it is replayed.
//
// Check works on one package at a time, from its syntax and types. It reduces every function and
// package variable to a node that lists what it does, and then walks the nodes from each workflow.
// The user's other packages are known by their summaries. The standard library and third-party
// modules are never read: they are judged by name and signature.
//
// The generator and the vet analyzer both call Check, so it imports no other stage.
package determinism

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/inspector"

	"github.com/sagagen/sagagen/generator/internal/contract"
)

// Diagnostic is one fault, at a position in the package that was checked.
type Diagnostic struct {
	Pos     token.Pos
	Message string // what is wrong, and the call chain that leads there
	Fix     string
}

// Follows reports whether pkg counts as the user's, and so is given to Check: it is local, in a
// directory that the user edits, or it is a library written for workflows. The runtime's own
// packages count only if they declare workflows, even where they are local.
func Follows(pkg *types.Package, local bool) bool {
	if strings.HasPrefix(pkg.Path(), contract.RuntimePrefix) {
		return pkg.Scope().Lookup(contract.PackageName) != nil
	}
	return local || slices.ContainsFunc(pkg.Imports(), func(p *types.Package) bool { return p.Path() == contract.SagaPath })
}

// Check returns the faults of the package's workflows, in source order, and the package's summary.
//
// The files include the generated one; test files are skipped. The info needs Types, Defs, Uses,
// Selections and Instances. The imports are the summaries of the user's packages that this one
// imports directly, and of any others whose writes should count. A package that no summary mentions
// is third-party code.
func Check(fset *token.FileSet, files []*ast.File, pkg *types.Package, info *types.Info, imports []*Summary) ([]Diagnostic, *Summary) {
	c := &checker{
		fset:      fset,
		pkg:       pkg,
		info:      info,
		root:      inspector.New(relevant(fset, files)).Root(),
		own:       &graph{Name: pkg.Name(), Nodes: map[string]*node{}, Declared: map[string][]string{}},
		graphs:    map[string]*graph{},
		uses:      map[types.Object][]cursor{},
		ignored:   map[line]bool{},
		roles:     map[*types.Var]role{},
		setupOnly: map[*types.Func]bool{},
		methods:   map[types.Type][]method{},
		points:    map[ast.Node]point{},
		followed:  map[holder]bool{},
		reported:  map[reportKey]bool{},
	}
	for _, s := range imports {
		maps.Copy(c.graphs, s.graphs)
	}
	c.graphs[pkg.Path()] = c.own

	c.indexUses()
	c.readIgnores()
	c.readDirectives()
	c.scanDeclarations()
	c.indexVariables()
	for _, w := range c.workflows {
		c.checkWorkflow(w)
	}
	c.checkLateWrites(imports)

	slices.SortStableFunc(c.diagnostics, func(a, b Diagnostic) int {
		p, q := fset.Position(a.Pos), fset.Position(b.Pos)
		return cmp.Or(cmp.Compare(p.Filename, q.Filename), cmp.Compare(p.Offset, q.Offset))
	})
	return c.diagnostics, &Summary{path: pkg.Path(), graphs: c.graphs}
}

// relevant leaves out test files, and RegisterSagas: it is most of the generated file, and no workflow calls it.
func relevant(fset *token.FileSet, files []*ast.File) (kept []*ast.File) {
	for _, file := range files {
		switch name := filepath.Base(fset.File(file.FileStart).Name()); {
		case name == contract.GeneratedFile:
			trimmed := *file
			trimmed.Decls = slices.DeleteFunc(slices.Clone(file.Decls), func(decl ast.Decl) bool {
				fn, ok := decl.(*ast.FuncDecl)
				return ok && fn.Name.Name == contract.RegisterName
			})
			kept = append(kept, &trimmed)
		case !strings.HasSuffix(name, "_test.go"):
			kept = append(kept, file)
		}
	}
	return kept
}

type cursor = inspector.Cursor

// checker holds the state of one call of Check.
type checker struct {
	fset *token.FileSet
	pkg  *types.Package
	info *types.Info
	root cursor

	own       *graph
	graphs    map[string]*graph // own, and every user package below it, by import path
	workflows []workflow

	uses    map[types.Object][]cursor // of this package's variables and functions, in source order
	ignored map[line]bool
	writes  map[ref]write
	setups  map[ref][]ref

	// Answers already worked out. An entry is made before its work starts, which ends recursion.
	roles     map[*types.Var]role
	setupOnly map[*types.Func]bool
	methods   map[types.Type][]method
	points    map[ast.Node]point
	followed  map[holder]bool // by the question in hand only

	reported    map[reportKey]bool
	diagnostics []Diagnostic
}

func (c *checker) indexUses() {
	for cur := range c.root.Preorder((*ast.Ident)(nil)) {
		switch obj := c.info.Uses[cur.Node().(*ast.Ident)].(type) {
		case *types.Var:
			if !obj.IsField() {
				c.uses[obj] = append(c.uses[obj], cur)
			}
		case *types.Func:
			if obj.Pkg() == c.pkg {
				c.uses[obj] = append(c.uses[obj], cur)
			}
		}
	}
}

// isUser reports whether obj is declared in code that is followed.
func (c *checker) isUser(obj types.Object) bool {
	return obj.Pkg() != nil && c.graphs[obj.Pkg().Path()] != nil
}

func (c *checker) node(r ref) *node {
	if g := c.graphs[r.Pkg]; g != nil {
		return g.Nodes[r.Name]
	}
	return nil
}

// label spells r as code in this package would.
func (c *checker) label(r ref) string {
	name, _, _ := strings.Cut(r.Name, "#")
	if r.Pkg == c.pkg.Path() {
		return name
	}
	return c.graphs[r.Pkg].Name + "." + name
}

// site returns the place of pos, or no place if the user did not write it.
func (c *checker) site(pos token.Pos) site {
	p := c.fset.Position(pos)
	name := filepath.Base(p.Filename)
	if name == contract.GeneratedFile {
		return site{}
	}
	return site{At: fmt.Sprintf("%s:%d", name, p.Line), pos: pos}
}

// where spells a site of the package at path for a reader of this package.
func (c *checker) where(path string, s site) string {
	if path == c.pkg.Path() {
		return s.At
	}
	return path[strings.LastIndex(path, "/")+1:] + "/" + s.At
}
