// Package analyzer offers the generator's determinism check as a go/analysis Analyzer, for go vet,
// editors and linters. It gives the same verdicts as sagagen, and writes nothing.
package analyzer

import (
	"path/filepath"
	"strings"

	"golang.org/x/tools/go/analysis"

	"github.com/sagagen/sagagen/generator/internal/determinism"
)

// Analyzer refuses workflow code that could act differently when it is replayed.
var Analyzer = &analysis.Analyzer{
	Name: "sagavet",
	Doc: `refuse workflow code that could act differently when it is replayed

It follows every //saga:workflow function through your own packages, and reports the
clock, random numbers, I/O, goroutines, map order, package variables that something writes, and
misuse of steps, signals and saga.Context. A //saga:ignore comment with a reason silences one line.`,
	URL:       "https://github.com/sagagen/sagagen/blob/main/docs/determinism.md",
	FactTypes: []analysis.Fact{new(summary)},
	Run:       run,
}

// summary is the fact that each of the user's packages hands to those that import it.
type summary struct{ *determinism.Summary }

func (*summary) AFact()         {}
func (*summary) String() string { return "determinism summary" }

func (s *summary) UnmarshalBinary(data []byte) error {
	s.Summary = new(determinism.Summary)
	return s.Summary.UnmarshalBinary(data)
}

func run(pass *analysis.Pass) (any, error) {
	if !determinism.Follows(pass.Pkg, isLocal(pass)) {
		return nil, nil
	}
	var imports []*determinism.Summary
	for _, pkg := range pass.Pkg.Imports() {
		if s := new(summary); pass.ImportPackageFact(pkg, s) {
			imports = append(imports, s.Summary)
		}
	}
	diagnostics, s := determinism.Check(pass.Fset, pass.Files, pass.Pkg, pass.TypesInfo, imports)
	for _, d := range diagnostics {
		pass.Report(analysis.Diagnostic{Pos: d.Pos, Message: d.Message + "\n\t" + d.Fix})
	}
	pass.ExportPackageFact(&summary{s})
	return nil, nil
}

// isLocal reports whether the package is in a directory that the user edits. go vet does not say
// that a module is replaced by a directory, but a downloaded one lies under its version or in vendor.
func isLocal(pass *analysis.Pass) bool {
	m := pass.Module
	if m == nil || m.Path == "" || m.Path == "std" || len(pass.Files) == 0 {
		return false
	}
	file := filepath.ToSlash(pass.Fset.Position(pass.Files[0].Package).Filename)
	return m.Version == "" || !strings.Contains(file, "@v") && !strings.Contains(file, "/vendor/"+m.Path+"/")
}
