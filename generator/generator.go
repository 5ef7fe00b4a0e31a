// Package generator turns annotated packages into generated files and
// diagnostics. Generating changes nothing on disk; [Result.Write] does.
// It never imports the runtime.
//
// The stages are under internal, and run in this order: load parses the
// packages; model turns directives into workflows and steps; check analyses
// their bodies and stored types; determinism refuses code that cannot be
// replayed; lock compares what flow finds with saga.lock; emit renders saga_gen.go.
package generator

import (
	"context"
	"errors"
	"go/token"
	"path/filepath"

	"github.com/sagagen/sagagen/generator/internal/check"
	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/diag"
	"github.com/sagagen/sagagen/generator/internal/emit"
	"github.com/sagagen/sagagen/generator/internal/load"
	"github.com/sagagen/sagagen/generator/internal/model"
)

// Options says what to generate.
type Options struct {
	Dir      string   // where patterns are resolved; the working directory when empty
	Patterns []string // as for go build; the package in Dir when empty
	Tags     string   // build tags, separated by commas
	// Accept allows edits that would break stored runs of a workflow's current version.
	Accept bool
}

// Diagnostic is one problem in the user's code, with its position and its fix.
type Diagnostic = diag.Diagnostic

// Result is what generating would do.
type Result struct {
	Files       []File       // in import order; none when there are diagnostics
	Diagnostics []Diagnostic // in order of position
}

// Generate works out the files of the packages that match. The error is for
// what kept it from looking at the code; faults in the code are diagnostics.
func Generate(ctx context.Context, opts Options) (*Result, error) {
	p, err := analyse(ctx, opts)
	if err != nil {
		return nil, err
	}
	// Each stage runs even when an earlier one has reported problems, so that one run shows them all.
	if err := errors.Join(p.determinism(ctx), p.lock(), p.emit()); err != nil {
		return nil, err
	}
	if len(p.report.Items) > 0 {
		return &Result{Diagnostics: p.report.Sorted()}, nil
	}
	return &Result{Files: p.files}, nil
}

// pipeline is the state that the stages share.
type pipeline struct {
	opts Options
	// packages holds the targets and the user's packages that they import, each
	// after its imports, type-checked with its generated file. It lacks those
	// with syntax errors.
	packages []*model.Package
	report   *diag.List
	files    []File
}

// analyse loads the packages and builds their complete models.
func analyse(ctx context.Context, opts Options) (*pipeline, error) {
	if len(opts.Patterns) == 0 {
		opts.Patterns = []string{"."}
	}
	p := &pipeline{opts: opts, report: &diag.List{Fset: token.NewFileSet()}}
	prog, err := load.Load(ctx, load.Config{Dir: opts.Dir, Patterns: opts.Patterns, Tags: opts.Tags}, p.report)
	if err != nil {
		return nil, err
	}
	if p.packages, err = buildModels(prog, p.report); err != nil {
		return nil, err
	}
	checker := check.New()
	for _, pkg := range p.packages {
		report := p.report
		if !pkg.Target {
			report = &diag.List{Fset: pkg.Fset} // these are for the run that generates it
		}
		checker.Package(pkg, report)
	}
	return p, nil
}

func (p *pipeline) emit() error {
	for _, pkg := range p.packages {
		if !pkg.Target {
			continue
		}
		file := File{Path: filepath.Join(pkg.Dir, contract.GeneratedFile)}
		if err := refuseHandwritten(file.Path, p.report); err != nil {
			return err
		}
		if !pkg.Empty() && len(p.report.Items) == 0 {
			var err error
			if file.Content, err = emit.File(pkg); err != nil {
				return err
			}
		}
		p.files = append(p.files, file)
	}
	return nil
}
