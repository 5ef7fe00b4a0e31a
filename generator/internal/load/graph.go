package load

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/generator/internal/contract"
)

// graph is the import graph, and decides which packages are read from source.
type graph struct {
	packages map[string]*listed
	runtime  map[string]bool // what generated code imports, directly or not
	near     map[string]bool // what the user's own modules import directly
	targets  map[string]bool
	source   map[string]bool
}

func newGraph(all []*listed) *graph {
	g := &graph{
		packages: map[string]*listed{},
		runtime:  map[string]bool{}, near: map[string]bool{}, targets: map[string]bool{}, source: map[string]bool{},
	}
	for _, l := range all {
		g.packages[l.ImportPath] = l
		if l.local() {
			for _, path := range l.Imports {
				g.near[path] = true
			}
		}
	}
	g.markRuntime(contract.BindPath)
	return g
}

func (g *graph) markRuntime(path string) {
	if l := g.packages[path]; l != nil && !g.runtime[path] {
		g.runtime[path] = true
		for _, imported := range l.Imports {
			g.markRuntime(imported)
		}
	}
}

// chooseTargets picks, from the packages that the patterns match, those with
// directives or with output from an earlier run. The rest cost nothing more.
func (g *graph) chooseTargets(all []*listed, patterns []string) error {
	var errs []error
	matched := map[string]bool{}
	for _, l := range all {
		asked := false
		for _, pattern := range l.Match {
			matched[pattern] = true
			asked = asked || pattern != contract.BindPath
		}
		switch {
		case !asked || l.local() && g.runtime[l.ImportPath]:
		case l.Error != nil && l.Dir == "" && !strings.Contains(l.ImportPath, ".") && !filepath.IsAbs(l.ImportPath):
			// The go command looks for such a path only in the standard library.
			errs = append(errs, fmt.Errorf("there is no package %[1]s; for a directory, write ./%[1]s", l.ImportPath))
		case l.Error != nil && len(l.sources())+len(l.omitted()) == 0 && !l.has(contract.GeneratedFile):
			errs = append(errs, errors.New(l.Error.Err))
		case !l.local():
			errs = append(errs, fmt.Errorf("package %s is not in your module or workspace", l.ImportPath))
		case l.has(contract.GeneratedFile) || l.has(contract.LockFile) || l.mentions(l.sources()...) || l.mentions(l.omitted()...):
			g.targets[l.ImportPath] = true
		}
	}
	if len(errs) == 0 && len(matched) == 1 && matched[contract.BindPath] && !slices.Contains(patterns, contract.BindPath) {
		return fmt.Errorf("%s matches no packages", strings.Join(patterns, " "))
	}
	return errors.Join(errs...)
}

// fromSource reports whether the package is the user's. Whatever imports such
// a package is one too: its export data would hold a second copy of the types.
func (g *graph) fromSource(path string) bool {
	if answer, known := g.source[path]; known {
		return answer
	}
	l := g.packages[path]
	if l == nil || l.Standard || l.Dir == "" || g.runtime[path] {
		return false
	}
	if strings.HasPrefix(path, contract.RuntimePrefix) {
		g.source[path] = g.targets[path] || l.has(contract.GeneratedFile)
	} else {
		g.source[path] = l.local() || slices.Contains(l.Imports, contract.SagaPath) || l.has(contract.GeneratedFile) || g.near[path] && l.mentions(l.sources()...)
	}
	if !g.source[path] {
		g.source[path] = slices.ContainsFunc(l.Imports, g.fromSource)
	}
	return g.source[path]
}
