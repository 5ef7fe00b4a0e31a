package model

import (
	"cmp"
	"fmt"
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/annotations"
	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// target is a step or workflow that other directives name. It exists even when
// its signature is wrong, so that those directives are not blamed for that.
type target struct {
	Decl
	qualified           string // with its receiver, if it has one
	faulty              bool
	step                *Step
	workflow            *Workflow
	compensation, probe *Decl
}

func (b *builder) addTarget(m Mark, d Decl) *target {
	t := &target{Decl: d, qualified: d.Object.Name(), faulty: m.faulty}
	if sig, ok := d.Object.Type().(*types.Signature); ok && sig.Recv() != nil {
		t.qualified = b.TypeString(types.Unalias(gotypes.Deref(sig.Recv().Type()))) + "." + t.qualified
	}
	index := b.targets[d.Directive.Kind]
	for _, name := range []string{d.Object.Name(), t.qualified, d.Stem} {
		if !slices.Contains(index[name], t) {
			index[name] = append(index[name], t)
		}
	}
	return t
}

func (b *builder) resolveOnly(m Mark, d Decl, kind annotations.Kind) *target {
	if len(m.directive.Targets) == 0 {
		return nil
	}
	return b.resolve(m, d, kind, m.directive.Targets[0])
}

// resolve finds a step or workflow by its Go name, Receiver.Name or as= stem.
func (b *builder) resolve(m Mark, d Decl, kind annotations.Kind, name string) *target {
	found := b.targets[kind][name]
	if len(found) == 1 {
		return found[0]
	}
	if m.faulty {
		return nil
	}
	if len(found) == 0 {
		fix := fmt.Sprintf("give the Go name of a function in this package that is marked %s%s", annotations.Prefix, kind)
		known := slices.Sorted(maps.Keys(b.targets[kind]))
		if near := cmp.Or(annotations.Nearest(name, known), annotations.Nearest(strings.TrimSuffix(name, "Step"), known)); near != "" {
			fix = "did you mean " + near + "?"
		}
		b.report.Add(d.Pos, fmt.Sprintf("%v names %s, which is not a %s of this package", &d, name, kind), fix)
		return nil
	}
	var choices []string
	for _, t := range found {
		if t.qualified == name {
			return t
		}
		t.faulty = true
		choices = append(choices, t.qualified)
	}
	b.report.Add(d.Pos, fmt.Sprintf("%v names %s, which could be %d %ss", &d, name, len(found), kind), "write "+oneOf(choices))
	return nil
}

// occupy gives a step its compensation or probe, unless it has one.
func (b *builder) occupy(t *target, slot **Decl, d Decl) bool {
	if first := *slot; first != nil {
		b.report.Add(d.Pos, fmt.Sprintf("%v already has %v", &t.Decl, first), fmt.Sprintf("keep one %s: a step has one effect", noun(d.Directive.Kind)))
		return false
	}
	*slot = &d
	return true
}

func (b *builder) compensation(m Mark, d Decl) {
	c, ok := b.undoer(m, d)
	t := b.resolveOnly(m, d, annotations.Step)
	if t == nil || !b.occupy(t, &t.compensation, d) {
		return
	}
	if excuse := excuse(t.Directive); excuse != "" {
		b.report.Add(d.Pos, fmt.Sprintf("%v undoes %v, which is marked %s and so is never undone", &d, &t.Decl, excuse), "remove the compensation, or remove "+excuse)
		return
	}
	if t.step == nil {
		return
	}
	t.step.Settles = t.step.Settles || d.Directive.Before
	fit := b.fitCompensation
	if c.Workflow != nil {
		fit = b.fitWorkflow
	}
	if ok && fit(c, t.step) {
		t.step.Compensation = c
	}
}

// undoer takes apart the function or workflow that a compensation's directive is on.
func (b *builder) undoer(m Mark, d Decl) (*Compensation, bool) {
	t := b.workflows[d.Object]
	if t == nil {
		f, ok := b.function(m, d)
		return &Compensation{Func: f}, ok
	}
	if given := d.Directive.RetryOptions(); len(given) > 0 {
		b.report.Add(d.Pos, fmt.Sprintf("%v is a workflow, so it has no attempts for %s= to apply to", &d, given[0]), "put retry options on its steps")
	}
	if d.Directive.Has("name") || d.Directive.Has("as") {
		b.report.Add(d.Pos, fmt.Sprintf("%v is a workflow, and goes by the workflow's names", &d), "put name= and as= on its //saga:workflow directive")
	}
	if t.workflow == nil {
		return &Compensation{}, false
	}
	c := &Compensation{Func: t.workflow.Func, Workflow: t.workflow}
	c.Directive, c.Pos = d.Directive, d.Pos
	return c, true
}

// fitWorkflow works out whether the input of a workflow that undoes s is the step's argument or its result.
func (b *builder) fitWorkflow(c *Compensation, s *Step) bool {
	takes, args, result := typesOf(c.Params), typesOf(s.Params), s.results()
	before := c.Directive.Before
	if len(takes) > 0 && identical(takes, args) && identical(takes, result) && !before {
		b.report.Add(c.Pos, fmt.Sprintf("%v takes %s, which could be the argument or the result of %v", c, b.tuple(takes), s),
			"a workflow has one input, so give the step's result a type of its own")
		return false
	}
	if len(takes) == 0 || identical(takes, args) || identical(takes, result) && !before {
		return b.fitCompensation(c, s)
	}
	problem := fmt.Sprintf("%v takes %s, but %v takes %s and returns %s", c, b.describe(takes), s, b.describe(args), b.describe(result))
	if identical(takes, result) {
		problem = fmt.Sprintf("%v is marked before, so it may run when %v has no result", c, s)
	}
	var more string
	if len(args) > 1 {
		args, more = nil, "; a workflow has one input, so for the arguments gather them in a struct"
	}
	if before {
		result = nil
	}
	b.report.Add(c.Pos, problem, "take "+b.choices(result, args)+more)
	return false
}

// fitCompensation works out whether c takes the step's arguments, its result, both or neither.
func (b *builder) fitCompensation(c *Compensation, s *Step) bool {
	takes, args, result := typesOf(c.Params), typesOf(s.Params), s.results()
	both := slices.Concat(args, result)
	before := c.Directive.Before
	switch {
	case len(takes) == 0:
	case identical(takes, args) && identical(takes, result) && !before:
		b.report.Add(c.Pos, fmt.Sprintf("%v takes %s, which could be the argument or the result of %v", c, b.tuple(takes), s), "take both: "+b.tuple(both))
		return false
	case identical(takes, args):
		c.TakesArgs = true
	case identical(takes, result), identical(takes, both):
		if before {
			b.report.Add(c.Pos, fmt.Sprintf("%v is marked before, so it may run when %v has no result", c, s), "take "+b.choices(args)+", and find the effect by saga.StepKey(ctx)")
			return false
		}
		c.TakesArgs, c.TakesResult = len(takes) > 1, true
	default:
		fix := b.choices(result, args, both)
		if before {
			fix = b.choices(args)
		} else if identical(args, result) {
			fix = b.choices(both)
		}
		b.report.Add(c.Pos, fmt.Sprintf("%v takes %s, but %v takes %s and returns %s", c, b.describe(takes), s, b.describe(args), b.describe(result)), "take "+fix)
		return false
	}
	return true
}

func (b *builder) probe(m Mark, d Decl) {
	f, ok := b.function(m, d)
	t := b.resolveOnly(m, d, annotations.Step)
	if t == nil || !b.occupy(t, &t.probe, d) {
		return
	}
	if t.Directive.ReadOnly {
		b.report.Add(d.Pos, fmt.Sprintf("%v looks for the effect of %v, which is marked readonly", &d, &t.Decl), "remove the probe, or remove readonly")
		return
	}
	if t.step == nil {
		return
	}
	t.step.Settles = true
	if p := (&Probe{f}); ok && b.fitProbe(p, t.step) {
		t.step.Probe = p
	}
}

func (b *builder) fitProbe(p *Probe, s *Step) bool {
	fits := true
	if takes, args := typesOf(p.Params), typesOf(s.Params); len(takes) > 0 && !identical(takes, args) {
		b.report.Add(p.Pos, fmt.Sprintf("%v takes %s, but %v takes %s", p, b.describe(takes), s, b.describe(args)), "take "+b.choices(args))
		fits = false
	}
	if !identical(p.results(), s.results()) {
		want := append(s.results(), types.Typ[types.Bool], gotypes.Error)
		b.report.Add(p.Pos, fmt.Sprintf("%v finds %s, but %v returns %s", p, b.describe(p.results()), s, b.describe(s.results())), "return "+b.tuple(want))
		fits = false
	}
	return fits
}

func (b *builder) requireUndos() {
	for _, t := range b.steps {
		if t.compensation == nil && excuse(t.Directive) == "" && !t.faulty {
			b.report.Add(t.Pos, fmt.Sprintf("%v has no compensation, and does not say why", &t.Decl),
				fmt.Sprintf("mark its undo //saga:compensate %s, or add readonly (no effect), pivot (cannot be undone) or no-undo (may stand)", t.Object.Name()))
		}
	}
}

// excuse returns the option that says why a step has no compensation.
func excuse(d *annotations.Directive) string {
	switch {
	case d.ReadOnly:
		return "readonly"
	case d.Pivot:
		return "pivot"
	case d.NoUndo:
		return "no-undo"
	}
	return ""
}

func (f *Func) results() []types.Type {
	if f.Out == nil {
		return nil
	}
	return []types.Type{f.Out}
}

func (b *builder) describe(list []types.Type) string {
	switch len(list) {
	case 0:
		return "nothing"
	case 1:
		return b.TypeString(list[0])
	}
	return b.tuple(list)
}

// choices writes the distinct parameter lists that a function could take after its context.
func (b *builder) choices(lists ...[]types.Type) string {
	var written []string
	for _, list := range lists {
		if s := b.tuple(list); len(list) > 0 && !slices.Contains(written, s) {
			written = append(written, s)
		}
	}
	return oneOf(append(written, "only the context"))
}

func oneOf(choices []string) string {
	last := len(choices) - 1
	if last == 0 {
		return choices[0]
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}
