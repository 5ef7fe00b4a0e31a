// Package load finds the user's packages, parses them without their old
// generated file, and type-checks them on demand against the export data of
// everything else. It never asks the compiler for a user's package, which may
// not build until it has been generated.
package load

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/diag"
)

// Config says which packages to load.
type Config struct {
	Dir      string
	Patterns []string
	Tags     string
}

// Program is the targets and the user's packages that they import.
type Program struct {
	Fset     *token.FileSet
	Packages []*Package // each after those it imports

	graph   *graph
	byPath  map[string]*Package
	exports map[string]*listed
	binary  types.Importer
}

// Package is one of the user's packages.
type Package struct {
	Path, Name, Dir string
	// Target is set when the patterns match the package, so its files are written.
	Target bool
	// Local is set when it is in a directory that the user edits, and not a downloaded module.
	Local bool
	// Generates is set when the package has a generated file, or is about to.
	Generates bool
	// Unparsed is set when it, or a package it imports, has a syntax error or an import cycle.
	Unparsed bool

	Fset    *token.FileSet
	Sources []*ast.File // what the user wrote
	Omitted []*ast.File // a target's test files and files of other builds, where they mention directives
	Imports []*Package  // only the user's, by path

	// Set by [Program.Check].
	Generated *ast.File   // nil when there is nothing to generate
	Files     []*ast.File // Sources, then Generated
	Types     *types.Package
	Info      *types.Info

	goVersion string
	loading   bool
}

// Load lists and parses the packages. Faults in their source go to report.
func Load(ctx context.Context, c Config, report *diag.List) (*Program, error) {
	for _, pattern := range c.Patterns {
		if strings.HasSuffix(pattern, ".go") {
			return nil, fmt.Errorf("%s: sagagen works on packages, not files; name the directory, ending in a slash if need be", pattern)
		}
	}
	all, err := c.list(ctx, append(slices.Clone(c.Patterns), contract.BindPath), "-deps", "-json="+graphFields)
	if err != nil {
		return nil, err
	}
	g := newGraph(all)
	if err := g.chooseTargets(all, c.Patterns); err != nil {
		return nil, err
	}
	prog := &Program{Fset: report.Fset, graph: g, byPath: map[string]*Package{}, exports: map[string]*listed{}}
	if len(g.targets) == 0 {
		return prog, nil
	}
	for _, path := range slices.Sorted(maps.Keys(g.targets)) {
		prog.visit(path, report)
	}
	return prog, prog.findExports(ctx, c)
}

// visit parses a package after those it imports. It goes by the parsed imports
// because those of `go list` include a stale generated file's.
func (prog *Program) visit(path string, report *diag.List) *Package {
	if p := prog.byPath[path]; p != nil {
		return p
	}
	p := prog.parse(prog.graph.packages[path], report)
	prog.byPath[path] = p
	p.loading = true
	imports := map[string]*Package{}
	for _, file := range p.Sources {
		for _, spec := range file.Imports {
			path, _ := strconv.Unquote(spec.Path.Value)
			if !prog.graph.fromSource(path) {
				if prog.graph.packages[path] != nil {
					prog.exports[path] = nil
				}
				continue
			}
			imported := prog.visit(path, report)
			if imported.loading {
				report.Add(spec.Path.Pos(), fmt.Sprintf("import cycle: %s imports %s, which leads back to it", p.Path, path), "move what both need into a third package")
				p.Unparsed = true
				continue
			}
			imports[path] = imported
			p.Unparsed = p.Unparsed || imported.Unparsed
		}
	}
	for _, path := range slices.Sorted(maps.Keys(imports)) {
		p.Imports = append(p.Imports, imports[path])
	}
	p.loading = false
	prog.Packages = append(prog.Packages, p)
	return p
}

// ParseMode is how every file of a Program is parsed.
const ParseMode = parser.ParseComments | parser.SkipObjectResolution

func (prog *Program) parse(l *listed, report *diag.List) *Package {
	p := &Package{Path: l.ImportPath, Dir: l.Dir, Target: prog.graph.targets[l.ImportPath], Local: l.local(), Fset: prog.Fset}
	if l.Module != nil && l.Module.GoVersion != "" {
		p.goVersion = "go" + l.Module.GoVersion
	}
	for _, name := range l.sources() {
		name = filepath.Join(l.Dir, name)
		file, err := parser.ParseFile(prog.Fset, name, nil, ParseMode)
		if err == nil {
			p.Sources = append(p.Sources, file)
			p.Name = p.Sources[0].Name.Name
			continue
		}
		p.Unparsed = true
		if list, ok := errors.AsType[scanner.ErrorList](err); ok {
			report.AddAt(list[0].Pos, list[0].Msg, "correct the syntax")
		} else {
			report.AddAt(token.Position{Filename: name, Line: 1, Column: 1}, err.Error(), "make the file readable")
		}
	}
	p.Generates = p.Target || l.has(contract.GeneratedFile) || slices.ContainsFunc(p.Sources, runsSagagen)
	if !p.Target {
		return p
	}
	for _, name := range l.omitted() {
		if !l.mentions(name) {
			continue
		}
		// These files are not being built, so their syntax errors are not this run's concern.
		if file, err := parser.ParseFile(prog.Fset, filepath.Join(l.Dir, name), nil, ParseMode); err == nil {
			p.Omitted = append(p.Omitted, file)
		}
	}
	return p
}

// runsSagagen reports whether the file has a go:generate line for sagagen.
// `go generate ./...` may reach a package before one that it imports.
func runsSagagen(file *ast.File) bool {
	for _, group := range file.Comments {
		for _, c := range group.List {
			if strings.HasPrefix(c.Text, "//go:generate") && strings.Contains(c.Text, "sagagen") {
				return true
			}
		}
	}
	return false
}
