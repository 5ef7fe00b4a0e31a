package model

import (
	"cmp"
	"errors"
	"fmt"
	"go/types"
	"maps"
	"slices"

	"github.com/sagagen/sagagen/annotations"
	"github.com/sagagen/sagagen/generator/internal/diag"
	"github.com/sagagen/sagagen/generator/internal/gotypes"
	"github.com/sagagen/sagagen/generator/internal/load"
)

type builder struct {
	*Package
	report    *diag.List
	receivers map[*types.Named]*Receiver
	targets   map[annotations.Kind]map[string][]*target
	steps     []*target
	workflows map[types.Object]*target
}

// Build makes the model of a package whose signatures have been type-checked.
func Build(p *load.Package, deps []*Package, marks []Mark, report *diag.List) *Package {
	b := &builder{
		Package: &Package{Package: p, Deps: deps, Wrappers: map[types.Object]Wrapper{}, Withheld: map[string]bool{}, Names: map[string]bool{}},
		report:  report, receivers: map[*types.Named]*Receiver{}, workflows: map[types.Object]*target{},
		targets: map[annotations.Kind]map[string][]*target{annotations.Step: {}, annotations.Workflow: {}},
	}
	// The second round holds the directives that refer to those of the first.
	for _, round := range []map[annotations.Kind]func(Mark, Decl){
		{annotations.Workflow: b.workflow, annotations.Step: b.step, annotations.Rejection: b.error, annotations.Error: b.error, annotations.Event: b.event},
		{
			annotations.Compensate: b.compensation, annotations.Probe: b.probe, annotations.Progress: b.progress,
			annotations.Signal: b.signal, annotations.State: b.state,
			annotations.Queue: b.queue, annotations.Schedule: b.schedule, annotations.Subscribe: b.subscribe,
		},
	} {
		for _, m := range marks {
			// A redeclared name has no object, and is reported as a type error.
			if add, object := round[m.directive.Kind], p.Info.Defs[m.name]; add != nil && object != nil {
				d := m.directive
				add(m, Decl{b.Package, object, d, m.pos, cmp.Or(d.Name, object.Name()), cmp.Or(d.As, object.Name())})
			}
		}
	}
	b.requireUndos()
	b.Receivers = slices.SortedFunc(maps.Values(b.receivers), func(x, y *Receiver) int {
		return cmp.Compare(x.Type.Obj().Name(), y.Type.Obj().Name())
	})
	b.claimNames(len(marks) > 0)
	return b.Package
}

func (b *builder) workflow(m Mark, d Decl) {
	t := b.addTarget(m, d)
	b.workflows[d.Object] = t
	f, ok := b.function(m, d)
	if !ok {
		b.withhold(d.workflowNames()...)
		return
	}
	t.workflow = &Workflow{Func: f}
	b.Workflows = append(b.Workflows, t.workflow)
}

func (b *builder) step(m Mark, d Decl) {
	t := b.addTarget(m, d)
	b.steps = append(b.steps, t)
	f, ok := b.function(m, d)
	if !ok {
		b.withhold(d.StepName())
		return
	}
	t.step = &Step{Func: f}
	b.Steps = append(b.Steps, t.step)
}

func (b *builder) signal(m Mark, d Decl) {
	s := &Signal{Decl: d}
	usable := b.concrete(d) && b.reply(s)
	for _, name := range m.directive.Targets {
		if t := b.resolve(m, d, annotations.Workflow, name); t == nil {
			b.withhold(d.SendName(), d.AskName(), d.SignalName(&Decl{Stem: name}))
		} else if !usable || t.workflow == nil {
			b.withhold(d.SendName(), d.AskName(), d.SignalName(&t.Decl))
		} else if !slices.Contains(s.Workflows, t.workflow) {
			s.Workflows = append(s.Workflows, t.workflow)
			t.workflow.Signals = append(t.workflow.Signals, s)
		}
	}
	if len(s.Workflows) == 0 {
		b.withhold(d.AwaitName(), d.WithName(), d.SendName(), d.AskName())
		return
	}
	b.Signals = append(b.Signals, s)
}

// reply finds the type that a signal's reply= names, and reports whether the signal can be used.
func (b *builder) reply(s *Signal) bool {
	written := s.Directive.Reply
	if written == "" {
		return !s.Directive.Has("reply")
	}
	result, err := types.Eval(b.Fset, b.Types, s.Pos, written)
	why := "it is not a type"
	switch e, isTypeError := errors.AsType[types.Error](err); {
	case isTypeError:
		why = e.Msg
	case err != nil || !result.IsType():
	case !valid(result.Type):
		b.Unresolved = append(b.Unresolved, s.Decl)
		return false
	case uninstantiated(result.Type):
		why = "it lacks its type arguments"
	default:
		s.Reply = result.Type
		return true
	}
	b.report.Add(s.Pos, fmt.Sprintf("%v cannot reply with %s: %s", s, written, why), "name a type as code in this file would")
	return false
}

func (b *builder) progress(m Mark, d Decl) {
	p, usable, used := &Progress{d}, b.concrete(d), false
	for _, name := range m.directive.Targets {
		t := b.resolve(m, d, annotations.Step, name)
		if t == nil || t.step == nil {
			continue
		}
		switch t.step.NamesProgress = true; {
		case !usable || t.step.Progress == p:
		case t.step.Progress != nil:
			b.report.Add(d.Pos, fmt.Sprintf("%v already has %v", t.step, t.step.Progress), "keep one progress type, with a field for each thing to remember")
		case t.step.Tx != NoTx:
			b.report.Add(d.Pos, fmt.Sprintf("%v is for %v, which is transactional, so a failed attempt leaves nothing to resume", p, t.step),
				"remove the progress, or have the step commit transactions of its own")
		default:
			t.step.Progress, used = p, true
		}
	}
	if !used {
		b.withhold(d.HeartbeatName(), d.ResumeName())
		return
	}
	b.Progresses = append(b.Progresses, p)
}

func (b *builder) state(m Mark, d Decl) {
	t := b.resolveOnly(m, d, annotations.Workflow)
	if !b.concrete(d) || t == nil || t.workflow == nil {
		b.withhold(d.SetName(), d.ReadName())
		return
	}
	s := &State{d, t.workflow}
	t.workflow.States = append(t.workflow.States, s)
	b.States = append(b.States, s)
}

func (b *builder) error(_ Mark, d Decl) {
	e := &Error{Object: d.Object, Name: d.Name, Rejection: d.Directive.Kind == annotations.Rejection, Pos: d.Pos}
	t := d.Object.Type()
	_, isType := d.Object.(*types.TypeName)
	if isType {
		t = gotypes.Deref(t)
		e.Type = t
	}
	switch {
	case isType && !b.concrete(d):
	case !valid(t):
		b.Unresolved = append(b.Unresolved, d)
	case isType && types.IsInterface(t):
		b.report.Add(d.Pos, fmt.Sprintf("%v is an interface, which cannot be rebuilt from a history", &d), "mark the types that implement it")
	case isType && !gotypes.IsError(types.NewPointer(t)):
		b.report.Add(d.Pos, fmt.Sprintf("%v is not an error", &d), "give it a method Error() string")
	case !isType && !gotypes.IsError(t):
		b.report.Add(d.Pos, fmt.Sprintf("%v has type %s, which is not an error", &d, b.TypeString(t)), "make it with errors.New")
	case !isType && !types.Comparable(t):
		b.report.Add(d.Pos, fmt.Sprintf("%v has type %s, which errors.Is cannot compare", &d, b.TypeString(t)), "make it a pointer, or mark its type instead")
	default:
		b.Errors = append(b.Errors, e)
	}
}

// concrete reports whether a type declaration has no type parameters, and complains if it has.
func (b *builder) concrete(d Decl) bool {
	if uninstantiated(d.Object.Type()) {
		b.report.Add(d.Pos, fmt.Sprintf("%v has type parameters", &d), fmt.Sprintf("mark an alias of one instance: type Name = %s[…]", d.Object.Name()))
		return false
	}
	return true
}

func uninstantiated(t types.Type) bool {
	generic, ok := t.(interface {
		TypeParams() *types.TypeParamList
		TypeArgs() *types.TypeList
	})
	return ok && generic.TypeParams().Len() > generic.TypeArgs().Len()
}

func (b *builder) withhold(names ...string) {
	for _, name := range names {
		b.Withheld[name] = true
	}
}
