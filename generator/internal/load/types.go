package load

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/build"
	"go/importer"
	"go/types"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/generator/internal/contract"
)

// findExports has the go command compile what the user's packages and their generated files import.
func (prog *Program) findExports(ctx context.Context, c Config) error {
	if l := prog.graph.packages[contract.BindPath]; l.Error != nil {
		return fmt.Errorf("generated code needs sagagen's runtime: %s", l.Error.Err)
	}
	for _, path := range []string{contract.BindPath, contract.SagaPath, contract.EnginePath, "context", "time"} {
		prog.exports[path] = nil
	}
	if prog.graph.packages[contract.ProtoreflectPath] != nil {
		prog.exports[contract.ProtoPath] = nil
	}
	all, err := c.list(ctx, slices.Sorted(maps.Keys(prog.exports)), "-export", "-json="+exportFields)
	if err != nil {
		return err
	}
	for _, l := range all {
		prog.exports[l.ImportPath] = l
	}
	prog.binary = importer.ForCompiler(prog.Fset, "gc", prog.openExport)
	if _, err := prog.binary.Import(contract.BindPath); err != nil {
		return fmt.Errorf("generated code needs sagagen's runtime: %w", err)
	}
	return nil
}

func (prog *Program) openExport(path string) (io.ReadCloser, error) {
	switch l := prog.exports[path]; {
	case l != nil && l.Export != "":
		return os.Open(l.Export)
	case l != nil && l.Error != nil:
		return nil, errors.New(strings.TrimSpace(l.Error.Err))
	}
	return nil, fmt.Errorf("it does not build: run go build %s to see why", path)
}

// Import gives a package that has been checked, or one from export data.
func (prog *Program) Import(path string) (*types.Package, error) {
	if p := prog.byPath[path]; p != nil && p.Types != nil {
		return p.Types, nil
	}
	return prog.binary.Import(path)
}

// CheckSignatures type-checks only the declarations that the user wrote. It
// drops errors: generated names are missing, and [Program.Check] finds the rest again.
func (prog *Program) CheckSignatures(p *Package) {
	p.Files = p.Sources
	p.Info = &types.Info{Defs: map[*ast.Ident]types.Object{}}
	prog.check(p, &types.Config{IgnoreFuncBodies: true})
}

// Check type-checks all of p, with its generated file unless that is nil.
// The packages that p imports must have been checked.
func (prog *Program) Check(p *Package, generated *ast.File) []types.Error {
	p.Generated, p.Files = generated, p.Sources
	if generated != nil {
		p.Files = append(slices.Clip(p.Sources), generated)
	}
	p.Info = &types.Info{
		Types:        map[ast.Expr]types.TypeAndValue{},
		Instances:    map[*ast.Ident]types.Instance{},
		Defs:         map[*ast.Ident]types.Object{},
		Uses:         map[*ast.Ident]types.Object{},
		Implicits:    map[ast.Node]types.Object{},
		Selections:   map[*ast.SelectorExpr]*types.Selection{},
		Scopes:       map[ast.Node]*types.Scope{},
		FileVersions: map[*ast.File]string{},
	}
	return prog.check(p, &types.Config{})
}

func (prog *Program) check(p *Package, config *types.Config) []types.Error {
	var errs []types.Error
	config.Importer = prog
	config.GoVersion = p.goVersion
	config.Sizes = types.SizesFor("gc", build.Default.GOARCH)
	config.FakeImportC = true
	config.Error = func(err error) {
		if e, ok := errors.AsType[types.Error](err); ok {
			errs = append(errs, e)
		}
	}
	p.Types, _ = config.Check(p.Path, p.Fset, p.Files, p.Info) // every error went to config.Error
	return errs
}
