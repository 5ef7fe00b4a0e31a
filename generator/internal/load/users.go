package load

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/diag"
)

// Users finds the packages of the module or workspace that may use one of the names, which are listed
// by the import path of the package that exports them. It returns their paths, and a program with no
// targets that holds those for which loaded is false.
func Users(ctx context.Context, c Config, names map[string][]string, loaded func(path string) bool, report *diag.List) ([]string, *Program, error) {
	// The pattern work leaves out directories such as testdata, even when it is asked from inside one.
	all, err := c.list(ctx, []string{"work", "./..."}, "-json="+graphFields)
	if err != nil {
		return nil, nil, err
	}
	var users []string
	for _, l := range all {
		if l.uses(names) {
			users = append(users, l.ImportPath)
		}
	}
	prog := &Program{Fset: report.Fset, byPath: map[string]*Package{}, exports: map[string]*listed{}}
	missing := slices.DeleteFunc(slices.Clone(users), loaded)
	if len(missing) == 0 {
		return users, prog, nil
	}
	if all, err = c.list(ctx, append(slices.Clone(missing), contract.BindPath), "-deps", "-json="+graphFields); err != nil {
		return nil, nil, err
	}
	prog.graph = newGraph(all)
	for _, path := range missing {
		prog.visit(path, report)
	}
	return users, prog, prog.findExports(ctx, c)
}

// uses reports whether the package imports one that exports some of the names, and spells such a name.
func (l *listed) uses(names map[string][]string) bool {
	var visible []string
	for _, path := range l.Imports {
		visible = append(visible, names[path]...)
	}
	if len(visible) == 0 {
		return false
	}
	spelled := regexp.MustCompile(`(?:` + strings.Join(visible, "|") + `)[^\pL\pN_]`)
	return slices.ContainsFunc(l.sources(), func(name string) bool {
		source, err := os.ReadFile(filepath.Join(l.Dir, name))
		return err == nil && spelled.Match(source)
	})
}
