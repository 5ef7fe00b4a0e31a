package generator

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/astutil"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/diag"
	"github.com/sagagen/sagagen/generator/internal/emit"
	"github.com/sagagen/sagagen/generator/internal/load"
	"github.com/sagagen/sagagen/generator/internal/model"
)

// buildModels type-checks each package and builds its model. User code names
// generated identifiers, so a first model, made from signatures alone, gives a
// draft of the generated file; the whole package is then checked with that draft.
func buildModels(prog *load.Program, report *diag.List) ([]*model.Package, error) {
	var all []*model.Package
	models := map[*load.Package]*model.Package{}
	withheld := map[string]bool{}
	for _, p := range prog.Packages {
		before := len(report.Items)
		marks := model.Scan(p, report)
		if p.Unparsed {
			continue
		}
		var deps []*model.Package
		for _, imported := range p.Imports {
			deps = append(deps, models[imported])
		}
		draft, err := draft(prog, p, marks)
		if err != nil {
			return nil, err
		}
		typeErrors := prog.Check(p, draft)
		m := model.Build(p, deps, marks, report)
		for name := range m.Withheld {
			withheld[name] = true
		}
		if err := reportTypeErrors(m, typeErrors, withheld, len(report.Items) > before, report); err != nil {
			return nil, err
		}
		m.IllTyped = len(typeErrors) > 0 || slices.ContainsFunc(deps, func(dep *model.Package) bool { return dep.IllTyped })
		if !m.IllTyped {
			// The type checker passes over C's types, so nothing else explains these.
			for _, d := range m.Unresolved {
				report.Add(d.Pos, fmt.Sprintf("%v has a C type, which sagagen cannot see", &d), "convert it to a Go type")
			}
		}
		m.IllTyped = m.IllTyped || len(m.Withheld) > 0
		models[p] = m
		all = append(all, m)
	}
	return all, nil
}

// draft returns the package's generated declarations, or nil when it has none.
func draft(prog *load.Program, p *load.Package, marks []model.Mark) (*ast.File, error) {
	if len(marks) == 0 {
		return nil, nil
	}
	prog.CheckSignatures(p)
	m := model.Build(p, nil, marks, &diag.List{Fset: p.Fset})
	if m.Empty() {
		return nil, nil
	}
	source, err := emit.Draft(m)
	if err != nil {
		return nil, err
	}
	file, err := parser.ParseFile(p.Fset, filepath.Join(p.Dir, contract.GeneratedFile), source, load.ParseMode)
	if err != nil {
		return nil, fmt.Errorf("the code generated for %s does not parse: %w", p.Path, err)
	}
	return file, nil
}

// reportTypeErrors passes on the type errors that are not echoes of another
// problem. explained says that the package already has one.
func reportTypeErrors(p *model.Package, errs []types.Error, withheld map[string]bool, explained bool, report *diag.List) error {
	var generated []types.Error
	for _, e := range errs {
		switch {
		case strings.HasPrefix(e.Msg, "\t"): // the second half of the error before it
		case p.Generated != nil && within(p.Generated, e.Pos):
			generated = append(generated, e)
		case withheld[identifierAt(p.Package, e.Pos)]:
		case explained && strings.Contains(e.Msg, "already declared"): // a clash with a generated name
		case len(report.Items) > 0 && strings.Contains(e.Msg, contract.RegisterName): // it lacks the receivers of what was refused
		case strings.HasPrefix(e.Msg, "could not import"):
			report.Add(e.Pos, e.Msg, "make the import build; go mod tidy adds a missing module")
		default:
			var fix string
			if name, undefined := strings.CutPrefix(e.Msg, "undefined: "); undefined {
				fix = p.FixUndefined(name)
			}
			report.Add(e.Pos, e.Msg, cmp.Or(fix, "correct the code: sagagen needs a package that compiles"))
		}
	}
	if len(generated) > 0 && len(report.Items) == 0 {
		return fmt.Errorf("the code generated for %s does not compile; is sagagen of the version in go.mod? %s", p.Path, generated[0].Msg)
	}
	return nil
}

func within(file *ast.File, pos token.Pos) bool { return file.FileStart <= pos && pos <= file.FileEnd }

func identifierAt(p *load.Package, pos token.Pos) string {
	for _, file := range p.Sources {
		if within(file, pos) {
			path, _ := astutil.PathEnclosingInterval(file, pos, pos+1)
			if id, ok := path[0].(*ast.Ident); ok {
				return id.Name
			}
		}
	}
	return ""
}
