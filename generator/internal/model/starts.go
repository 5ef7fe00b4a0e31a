package model

import (
	"fmt"
	"go/constant"
	"go/types"
	"slices"

	"github.com/sagagen/sagagen/annotations"
	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// This file holds the directives that say when a workflow's runs start: queues, schedules and subscriptions.

func (b *builder) queue(m Mark, d Decl) {
	c, ok := d.Object.(*types.Const)
	if !ok || !valid(c.Type()) || c.Val().Kind() == constant.Unknown {
		return // a type error
	}
	if !gotypes.IsNamed(c.Type(), contract.EnginePath, "Queue") {
		b.report.Add(d.Pos, fmt.Sprintf("%v has type %s", &d, b.TypeString(c.Type())), fmt.Sprintf(`declare it as const %s engine.Queue = "name"`, c.Name()))
		return
	}
	d.Name = constant.StringVal(c.Val())
	if err := annotations.CheckName(d.Name); err != nil {
		b.report.Add(d.Pos, fmt.Sprintf("the value of %v %v", &d, err), "give it a short, plain value: that is the queue's stored name")
		return
	}
	q := &Queue{Decl: d}
	for _, name := range m.directive.Targets {
		switch t := b.resolve(m, d, annotations.Workflow, name); {
		case t == nil || t.workflow == nil || t.workflow.Queue == q:
		case t.workflow.Queue != nil:
			b.report.Add(d.Pos, fmt.Sprintf("%v is in %v already, so it cannot be in %v", &t.Decl, t.workflow.Queue, q),
				"list it in one queue, and start a run in the other with engine.InQueue")
		default:
			t.workflow.Queue = q
			q.Workflows = append(q.Workflows, t.workflow)
		}
	}
	b.Queues = append(b.Queues, q)
}

// beside returns the workflow that d's directive is on, or nil if it is on none that can be used.
func (b *builder) beside(d Decl) *Workflow {
	t := b.workflows[d.Object]
	if t == nil {
		b.report.Add(d.Pos, fmt.Sprintf("%s%s is on %s, which is not a workflow", annotations.Prefix, d.Directive.Kind, d.Object.Name()),
			"put it beside a //saga:workflow directive")
		return nil
	}
	return t.workflow
}

func (b *builder) schedule(_ Mark, d Decl) {
	switch w := b.beside(d); {
	case w == nil:
	case len(w.Params) > 0 && !gotypes.IsNamed(w.Params[0].Type(), "time", "Time"):
		b.report.Add(d.Pos, fmt.Sprintf("%v takes %s, which a schedule cannot give it", w, b.TypeString(w.Params[0].Type())),
			"take a time.Time, which is the tick, or only the context")
	default:
		w.Schedule = &d.Directive.Schedule
	}
}

func (b *builder) event(_ Mark, d Decl) {
	if !b.concrete(d) {
		b.withhold(d.PublishName(), d.EmitName())
		return
	}
	b.Events = append(b.Events, &Event{d})
}

func (b *builder) subscribe(_ Mark, d Decl) {
	w := b.beside(d)
	if w == nil {
		return
	}
	const fix = "take a type that is marked //saga:event, in this package or another"
	if len(w.Params) == 0 {
		b.report.Add(d.Pos, fmt.Sprintf("%v has no input, so there is no event to subscribe to", w), fix)
		return
	}
	in := w.Params[0].Type()
	if w.Event = b.eventOf(in); w.Event != nil {
		return
	}
	message := fmt.Sprintf("%v takes %s, which is not an event", w, b.TypeString(in))
	if e := b.eventOf(gotypes.Deref(in)); e != nil {
		b.report.Add(d.Pos, message, "take "+b.ObjectString(e.Object)+" itself")
	} else {
		b.report.Add(d.Pos, message, fix)
	}
}

// eventOf goes by the name that t is written with, since two events may be aliases of one type.
func (b *builder) eventOf(t types.Type) *Event {
	named, ok := t.(interface{ Obj() *types.TypeName })
	if !ok || named.Obj().Pkg() == nil {
		return nil
	}
	if home := b.Closure()[named.Obj().Pkg().Path()]; home != nil {
		if i := slices.IndexFunc(home.Events, func(e *Event) bool { return e.Object == named.Obj() }); i >= 0 {
			return home.Events[i]
		}
	}
	if alias, ok := t.(*types.Alias); ok {
		return b.eventOf(alias.Rhs())
	}
	return nil
}
