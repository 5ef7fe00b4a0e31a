// Package exec executes runs: it replays workflow code against a history,
// decides what happens next, and hands out the attempts to make. It starts no
// attempt itself and reads no clock but its journal's, so that a worker and the
// test kit drive the same executor. It holds no SQL.
//
// To follow a step: calls.go records the call, steps.go decides on attempts,
// session.go commits them, task.go makes them, and code.go replays the result.
package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Name is a step or workflow by its package's import path and its stored name.
type Name struct{ Package, Name string }

// Workflow is a registered workflow.
type Workflow struct {
	Name
	Version, Oldest int
	Deadline        time.Duration
	Options         history.Flags
	Steps, Children []Name
	In              reflect.Type

	// Run decodes the input and returns a pointer to the result.
	Run func(c Context, input []byte) (any, error)
}

// Step is a registered step, with its probe and compensation.
type Step struct {
	Name
	Safety history.Safety
	Out    reflect.Type
	Funcs  [3]*Func // By role.
}

// Func is a user's step, probe or compensation.
type Func struct {
	Name  string
	Retry Retry
	Tx    TxKind

	// Call returns a pointer to the result. Only a probe may not find one.
	Call func(ctx context.Context, in Input) (out any, found bool, err error)
}

// TxKind is the type of transaction that a function takes.
type TxKind uint8

// The kinds of transaction.
const (
	NoTx TxKind = iota
	PgxTx
	SQLTx
)

// Retry is a function's retry options, with the defaults filled in.
type Retry struct {
	Timeout, Backoff, MaxBackoff time.Duration
	Attempts                     int // Negative is for ever.
}

// Registry is what a process can execute. It never changes: adding makes a new one.
type Registry struct {
	Workflows map[string]*Workflow
	Steps     map[Name]*Step
	Errors    value.Errors

	qualified map[string]*Step
}

// NewRegistry returns a registry with nothing in it.
func NewRegistry() *Registry {
	return &Registry{Workflows: map[string]*Workflow{}, Steps: map[Name]*Step{}, Errors: value.Builtin, qualified: map[string]*Step{}}
}

// With returns a registry that also has the given definitions.
func (g *Registry) With(workflows []*Workflow, steps []*Step, errs value.Errors) (*Registry, error) {
	next := &Registry{Workflows: maps.Clone(g.Workflows), Steps: maps.Clone(g.Steps),
		Errors: g.Errors.With(errs...), qualified: maps.Clone(g.qualified)}
	for _, w := range workflows {
		if have := next.Workflows[w.Name.Name]; have != nil {
			if have.Package == w.Package {
				return nil, fmt.Errorf("package %s is registered twice", w.Package)
			}
			return nil, fmt.Errorf("packages %s and %s both have a workflow %s: give one of them name=", have.Package, w.Package, w.Name.Name)
		}
		next.Workflows[w.Name.Name] = w
	}
	for _, s := range steps {
		if next.Steps[s.Name] != nil {
			return nil, fmt.Errorf("package %s is registered twice", s.Package)
		}
		next.Steps[s.Name], next.qualified[s.Package+"."+s.Name.Name] = s, s
	}
	return next, nil
}

// Check reports each step or child that a workflow can reach and the registry lacks.
func (g *Registry) Check() error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(g.Workflows)) {
		missing := func(kind string, n Name) {
			errs = append(errs, fmt.Errorf("workflow %s can reach %s %s, which is not registered: call RegisterSagas of package %s",
				name, kind, n.Name, n.Package))
		}
		for _, n := range g.Workflows[name].Steps {
			if g.Steps[n] == nil {
				missing("step", n)
			}
		}
		for _, n := range g.Workflows[name].Children {
			if w := g.Workflows[n.Name]; w == nil || w.Package != n.Package {
				missing("child", n)
			}
		}
	}
	return errors.Join(errs...)
}

// Offers returns the workflows, with the versions that their code can replay.
func (g *Registry) Offers() []journal.Offer {
	var offers []journal.Offer
	for _, name := range slices.Sorted(maps.Keys(g.Workflows)) {
		offers = append(offers, g.Workflows[name].Offer())
	}
	return offers
}

// Offer returns the versions that the workflow's code can replay.
func (w *Workflow) Offer() journal.Offer {
	return journal.Offer{Workflow: w.Name.Name, Oldest: w.Oldest, Version: w.Version}
}

// Home returns the package of a workflow, to which its stored names are relative.
func (g *Registry) Home(workflow string) string {
	if w := g.Workflows[workflow]; w != nil {
		return w.Package
	}
	return ""
}

// Step returns the step that an operation of s calls, or nil.
func (g *Registry) Step(s *history.State, op *history.Op) *Step {
	if step := g.Steps[Name{g.Home(cmp.Or(op.Step.Home, s.Workflow)), op.Name}]; step != nil {
		return step
	}
	return g.qualified[op.Name]
}
