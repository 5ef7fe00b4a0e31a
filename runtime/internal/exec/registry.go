package exec

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/queue"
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
	Signals         map[string]reflect.Type
	Queue           string
	Event           Name // That it subscribes to.

	// Prepare, if set, is called when a worker starts.
	Prepare func(context.Context) error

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

	// Workflow, for a compensation that is the workflow called Name, says what its input is.
	Workflow InputKind

	// Call returns a pointer to the result. Only a probe may not find one.
	Call func(ctx context.Context, in Input) (out any, found bool, err error)
}

// InputKind is the part of a step that a compensating workflow takes.
type InputKind uint8

// The kinds of input.
const (
	FromNothing InputKind = iota + 1
	FromArg
	FromResult
)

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
	Attempts                     int           // Negative is for ever.
	For                          time.Duration // No attempt begins later than this after the first. Zero is no limit.
}

// longest stands for for ever, and leaves room for sums.
const longest = 50 * 365 * 24 * time.Hour

// Over returns r with the options that it does not set taken from base.
// A bound on time alone lifts base's bound on attempts.
func (r Retry) Over(base Retry) Retry {
	if r.For > 0 {
		base.Attempts = -1
	}
	return Retry{Timeout: min(cmp.Or(r.Timeout, base.Timeout), longest), Backoff: min(cmp.Or(r.Backoff, base.Backoff), longest),
		MaxBackoff: min(cmp.Or(r.MaxBackoff, max(r.Backoff, base.MaxBackoff)), longest),
		Attempts:   cmp.Or(r.Attempts, base.Attempts), For: cmp.Or(r.For, base.For)}
}

// Registry is what a process can execute. It never changes: adding makes a new one.
type Registry struct {
	Workflows map[string]*Workflow
	Steps     map[Name]*Step
	Errors    value.Errors
	Queues    map[string]queue.Queue

	qualified map[string]*Step
}

// NewRegistry returns a registry with nothing in it.
func NewRegistry() *Registry {
	return &Registry{Workflows: map[string]*Workflow{}, Steps: map[Name]*Step{}, Errors: value.Builtin,
		Queues: map[string]queue.Queue{}, qualified: map[string]*Step{}}
}

// With returns a registry that also has the given definitions.
func (g *Registry) With(workflows []*Workflow, steps []*Step, errs value.Errors, queues ...queue.Queue) (*Registry, error) {
	next := &Registry{Workflows: maps.Clone(g.Workflows), Steps: maps.Clone(g.Steps),
		Errors: g.Errors.With(errs...), Queues: maps.Clone(g.Queues), qualified: maps.Clone(g.qualified)}
	for _, q := range queues {
		if have, ok := next.Queues[q.Name]; ok && (have.Concurrency != q.Concurrency || have.Rate != q.Rate || have.Per != q.Per) {
			return nil, fmt.Errorf("queue %q is declared twice, with different limits", q.Name)
		}
		next.Queues[q.Name] = q
	}
	for _, w := range workflows {
		if have := next.Workflows[w.Name.Name]; have != nil {
			if have.Package == w.Package {
				return nil, fmt.Errorf("package %s is registered twice", w.Package)
			}
			return nil, fmt.Errorf("packages %s and %s both have a workflow %s: give one of them name=", have.Package, w.Package, w.Name.Name)
		}
		for _, other := range next.Workflows {
			if w.Event.Name == other.Event.Name && w.Event.Package != other.Event.Package {
				return nil, fmt.Errorf("packages %s and %s both have an event %s: give one of them name=", other.Event.Package, w.Event.Package, w.Event.Name)
			}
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

// Entry describes the workflow to programs that lack its code.
func (w *Workflow) Entry() journal.Entry {
	e := journal.Entry{Workflow: w.Name.Name, Version: w.Version, Event: w.Event.Name, Queue: w.Queue,
		Input: value.Shape(w.In), Signals: map[string]json.RawMessage{}}
	for name, t := range w.Signals {
		e.Signals[name] = value.Shape(t)
	}
	for _, s := range w.Steps {
		e.Steps = append(e.Steps, value.Qualify(w.Package, s.Package, s.Name))
	}
	return e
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
