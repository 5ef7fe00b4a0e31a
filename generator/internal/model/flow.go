package model

import (
	"cmp"
	"fmt"
	"go/types"
	"slices"

	"github.com/sagagen/sagagen/generator/internal/diag"
	"github.com/sagagen/sagagen/generator/internal/flow"
)

// Program is the code that the workflows of a well-typed package can reach.
func (p *Package) Program() *flow.Program {
	users := p.Closure()
	return flow.NewProgram(func(path string) *flow.Package {
		if p := users[path]; p != nil {
			return &flow.Package{Types: p.Types, Files: p.Files, Generated: p.Generated, Info: p.Info}
		}
		return nil
	})
}

// Flow follows a workflow through its package's Program.
func (w *Workflow) Flow(program *flow.Program, report *diag.List) *flow.Flow {
	f := program.Extract(w.Object.(*types.Func))
	if f.TooLarge {
		report.Add(w.Pos, fmt.Sprintf("%v is too large to follow: it runs over %d statements once each helper is counted at each call", &w.Decl, flow.MaxWork),
			"move part of it into a child workflow")
	}
	return f
}

// StepOf returns the step that an item in the flow of one of p's workflows calls.
func (p *Package) StepOf(it *flow.Item) *Step {
	steps := p.Closure()[cmp.Or(it.Package, p.Path)].Steps
	return steps[slices.IndexFunc(steps, func(s *Step) bool { return s.Name == it.Name })]
}

// ChildOf is like [Package.StepOf], for a child workflow.
func (p *Package) ChildOf(it *flow.Item) *Workflow {
	workflows := p.Closure()[cmp.Or(it.Package, p.Path)].Workflows
	return workflows[slices.IndexFunc(workflows, func(w *Workflow) bool { return w.Name == it.Name })]
}
