// Package model turns a package's directives and signatures into workflows,
// steps, signals and the rest, and reports those that do not fit together.
// It does not look inside function bodies.
package model

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"

	"github.com/sagagen/sagagen/annotations"
	"github.com/sagagen/sagagen/generator/internal/load"
)

// Package is what one of the user's packages declares, each list in source
// order. A declaration whose signature is wrong is left out.
type Package struct {
	*load.Package
	Deps []*Package // the models of Imports

	Workflows  []*Workflow
	Steps      []*Step
	Signals    []*Signal
	States     []*State
	Events     []*Event
	Progresses []*Progress
	Queues     []*Queue
	Errors     []*Error
	Receivers  []*Receiver // in order of type name

	// Wrappers holds the generated functions of steps, children and progress.
	Wrappers map[types.Object]Wrapper
	// Withheld holds the names that would be generated but for a reported problem.
	Withheld map[string]bool
	// Unresolved holds the declarations that were left out because a type of theirs is not known.
	Unresolved []Decl
	// Names holds the package-level names that are generated.
	Names map[string]bool
	// IllTyped is set when this package, or one it imports, has type errors or
	// withheld names, so that Info has gaps.
	IllTyped bool

	// Set by the check stage.
	Foreign []*Error   // errors to list besides Errors: found in workflow code, or declared where nothing is generated
	Uses    []*Package // the nearest generated packages that this one imports

	closure map[string]*Package
	ignored map[*ast.File]map[int]bool
}

// Empty reports whether there is nothing to generate.
func (p *Package) Empty() bool {
	return len(p.Workflows)+len(p.Steps)+len(p.Signals)+len(p.States)+len(p.Events)+len(p.Queues)+len(p.Errors) == 0
}

// Closure gives p and the user's packages that it imports, directly or not, by path.
func (p *Package) Closure() map[string]*Package {
	if p.closure == nil {
		p.closure = map[string]*Package{p.Path: p}
		for _, dep := range p.Deps {
			maps.Copy(p.closure, dep.Closure())
		}
	}
	return p.closure
}

// Decl is a declaration with one directive.
type Decl struct {
	Package   *Package
	Object    types.Object
	Directive *annotations.Directive
	Pos       token.Pos // of the directive
	Name      string    // the stored name
	Stem      string    // of the generated names
}

// String names the declaration as messages do: "step BookFlight".
func (d *Decl) String() string { return noun(d.Directive.Kind) + " " + d.Object.Name() }

// Func is a workflow, step, compensation or probe.
type Func struct {
	Decl
	Syntax   *ast.FuncDecl
	Receiver *Receiver // nil for a plain function
	Tx       Tx
	Params   []*types.Var // after the context and the transaction
	Variadic bool
	Out      types.Type // nil when there is no result
}

// Tx is the kind of transaction that a function takes after its context.
type Tx int

// The kinds of transaction.
const (
	NoTx Tx = iota
	PgxTx
	SQLTx
)

// Receiver is a type that has steps, compensations or probes as methods.
type Receiver struct {
	Type    *types.Named
	Pointer bool // whether any of them has a pointer receiver
}

// Workflow is a function marked //saga:workflow. Its input is Params[0], if any.
type Workflow struct {
	Func
	Signals  []*Signal
	States   []*State
	Queue    *Queue // that its runs go through by default
	Schedule *annotations.Timetable
	Event    *Event // that it subscribes to

	// All that its code can reach, and the workflows that undo those steps, by
	// package and stored name. Set by the check stage.
	Steps    []*Step
	Children []*Workflow
}

// Step is a function marked //saga:step.
type Step struct {
	Func
	Compensation *Compensation
	Probe        *Probe
	Progress     *Progress
	// Settles is set when a probe or a `before` compensation names the step, even one that does not fit.
	Settles bool
	// NamesProgress is set when a progress type names the step, even one that does not fit.
	NamesProgress bool
}

// Compensation is a function marked //saga:compensate.
type Compensation struct {
	Func
	TakesArgs, TakesResult bool
	Workflow               *Workflow // set if the function is a workflow, whose stored name it then has
}

// Probe is a function marked //saga:probe. It takes the step's arguments if it has Params.
type Probe struct{ Func }

// Signal is a type marked //saga:signal.
type Signal struct {
	Decl
	Workflows []*Workflow
	Reply     types.Type // nil when it has none
}

// Event is a type marked //saga:event.
type Event struct{ Decl }

// Progress is a type marked //saga:progress.
type Progress struct{ Decl }

// Queue is a constant marked //saga:queue. Its stored name is the constant's value.
type Queue struct {
	Decl
	Workflows []*Workflow
}

// State is a type marked //saga:state.
type State struct {
	Decl
	Workflow *Workflow
}

// Error is an error variable, constant or type that keeps its identity.
type Error struct {
	Object    types.Object // a *types.Var, *types.Const or *types.TypeName
	Type      types.Type   // for a type: the type itself or an instance of it, never a pointer; otherwise nil
	Name      string       // the stored name
	Rejection bool
	Pos       token.Pos // of its directive, or of the workflow code that needs it
}

// Wrapper says what a generated function stands for. At most one field is set.
type Wrapper struct {
	Step     *Step     // BookFlightStep
	Child    *Workflow // BookTripChild
	Progress *Progress // HeartbeatOffset and ResumeOffset
}

func noun(kind annotations.Kind) string {
	switch kind {
	case annotations.Compensate:
		return "compensation"
	case annotations.Subscribe:
		return "subscriber"
	default:
		return string(kind)
	}
}
