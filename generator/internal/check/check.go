// Package check analyses function bodies and stored types. It completes the
// model with what each workflow can reach and the errors it depends on, and
// refuses unclassified errors and values that would not survive being stored.
package check

import (
	"go/token"
	"go/types"

	"github.com/sagagen/sagagen/generator/internal/diag"
	"github.com/sagagen/sagagen/generator/internal/model"
)

// Checker carries what it has learned of each package to those that import it.
type Checker struct {
	packages  map[*types.Package]*model.Package
	code      map[types.Object][]code
	assigns   map[types.Object][]*types.Var // the package variables that each function assigns to
	handed    map[types.Object][]code       // what is handed to a function that keeps it in the variable
	summaries map[types.Object]*summary
	detaches  map[*model.Workflow]bool
}

// New returns a Checker that has seen no packages.
func New() *Checker {
	return &Checker{
		packages: map[*types.Package]*model.Package{}, summaries: map[types.Object]*summary{}, detaches: map[*model.Workflow]bool{},
		code: map[types.Object][]code{}, assigns: map[types.Object][]*types.Var{}, handed: map[types.Object][]code{},
	}
}

// pass is the check of one package.
type pass struct {
	*Checker
	pkg      *model.Package
	report   *diag.List
	declared map[any]*model.Error // by identity, here and in all that the package imports
	refused  map[any]bool         // the errors that cannot be kept, so that each is reported once
	stored   *storedTypes
}

func (c *Checker) newPass(p *model.Package, report *diag.List) *pass {
	ps := &pass{Checker: c, pkg: p, report: report, declared: map[any]*model.Error{}, refused: map[any]bool{}}
	ps.stored = &storedTypes{pass: ps, reported: map[token.Pos]bool{}}
	ps.stored.secrets = &secretTags{storedTypes: ps.stored}
	return ps
}

// Package checks p, after the packages it imports. It sets p.Foreign, p.Uses,
// and each workflow's Steps and Children.
func (c *Checker) Package(p *model.Package, report *diag.List) {
	c.packages[p.Types] = p
	c.index(p)
	if p.Empty() {
		return
	}
	ps := c.newPass(p, report)
	ps.declare()
	ps.linkImports()
	ps.stored.declarations()
	for _, s := range p.Steps {
		ps.classified(s)
		ps.ownProgress(s)
	}
	for _, w := range p.Workflows {
		ps.workflow(w)
	}
	for _, w := range p.Workflows {
		ps.awaitsOwnQueue(w)
	}
	ps.sortForeign()
	ps.ungenerated()
}
