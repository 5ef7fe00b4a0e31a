// Package check analyses function bodies and stored types. It completes the
// model with what each workflow can reach and the errors it depends on, and
// refuses unclassified errors and values that would not survive being stored.
package check

import (
	"go/types"

	"github.com/sagagen/sagagen/generator/internal/diag"
	"github.com/sagagen/sagagen/generator/internal/model"
)

// Checker carries what it has learned of each package to those that import it.
type Checker struct {
	packages  map[*types.Package]*model.Package
	code      map[types.Object][]code
	summaries map[types.Object]*summary
}

// New returns a Checker that has seen no packages.
func New() *Checker {
	return &Checker{map[*types.Package]*model.Package{}, map[types.Object][]code{}, map[types.Object]*summary{}}
}

// pass is the check of one package.
type pass struct {
	*Checker
	pkg      *model.Package
	report   *diag.List
	declared map[any]*model.Error // by identity, here and in all that the package imports
	stored   *storedTypes
}

// Package checks p, after the packages it imports. It sets p.Foreign, p.Uses,
// and each workflow's Steps and Children.
func (c *Checker) Package(p *model.Package, report *diag.List) {
	c.packages[p.Types] = p
	c.index(p)
	if p.Empty() {
		return
	}
	ps := &pass{Checker: c, pkg: p, report: report, declared: map[any]*model.Error{}}
	ps.stored = &storedTypes{pass: ps}
	ps.stored.secrets = &secretTags{storedTypes: ps.stored}
	ps.linkImports()
	ps.stored.declarations()
	for _, s := range p.Steps {
		ps.classified(s)
		ps.ownProgress(s)
	}
	for _, w := range p.Workflows {
		ps.workflow(w)
	}
	ps.sortForeign()
	ps.ungenerated()
}
