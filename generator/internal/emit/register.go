package emit

import (
	"strings"
	"unicode"

	"github.com/dave/jennifer/jen"

	"github.com/sagagen/sagagen/annotations"
	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/model"
)

// registrar writes RegisterSagas, whose closures all use the same local names.
type registrar struct {
	*emitter
	receivers                map[*model.Receiver]string
	ctx, in, out, found, err jen.Code
}

func (e *emitter) register() {
	l := e.locals()
	c := jen.Id(l.name("c"))
	r := registrar{e, map[*model.Receiver]string{},
		jen.Id(l.name("ctx")), jen.Id(l.name("in")), jen.Id(l.name("out")), jen.Id(l.name("found")), jen.Id(l.name("err"))}
	params := []jen.Code{jen.Add(c, e.engine("Client"))}
	for _, receiver := range e.pkg.Receivers {
		r.receivers[receiver] = l.name(lowerInitials(receiver.Type.Obj().Name()))
		param := jen.Id(r.receivers[receiver])
		if receiver.Pointer {
			param.Op("*")
		}
		params = append(params, param.Add(e.typ(receiver.Type)))
	}
	args := []jen.Code{jen.List(c, jen.Id(contract.PackageName))}
	for _, w := range e.pkg.Workflows {
		args = append(args, r.workflow(w))
	}
	for _, s := range e.pkg.Steps {
		args = append(args, r.step(s))
	}
	e.declare(contract.RegisterName+" lets c execute this package's workflows and steps.\nA process that only starts, signals or reads runs need not call it.",
		jen.Func().Id(contract.RegisterName).Params(params...).Error().Block(jen.Return(e.bind("Register").Custom(parens, args...))))
}

// lowerInitials turns Providers into providers, and HTTPClient into httpClient.
func lowerInitials(name string) string {
	runes := []rune(name)
	n := 0
	for n < len(runes) && unicode.IsUpper(runes[n]) {
		n++
	}
	if n > 1 && n < len(runes) {
		n--
	}
	return strings.ToLower(string(runes[:n])) + string(runes[n:])
}

func (r registrar) workflow(w *model.Workflow) jen.Code {
	d := w.Directive
	var f fields
	f.add("Name", jen.Lit(w.Name))
	f.number("Version", d.Version)
	f.number("Oldest", d.Oldest)
	r.duration(&f, "Deadline", d.Deadline)
	f.flag("ParallelCompensation", d.ParallelCompensation)
	f.flag("ContinueOnUndoError", d.ContinueOnUndoError)
	if s := w.Schedule; s != nil {
		var schedule fields
		schedule.text("Cron", s.Cron)
		schedule.text("Zone", s.Zone)
		schedule.text("Overlap", s.Overlap)
		schedule.text("Missed", s.Missed)
		f.add("Schedule", jen.Op("&").Add(r.bind("Schedule")).Values(schedule...))
	}
	if w.Event != nil {
		f.add("Event", r.bind("Ref").Add(ref(&w.Event.Decl)))
	}
	var signals, steps, children []jen.Code
	for _, s := range w.Signals {
		signals = append(signals, r.bind("SignalOf").Types(r.stored(s.Object.Type())).Call(jen.Lit(s.Name)))
	}
	for _, s := range w.Steps {
		steps = append(steps, ref(&s.Decl))
	}
	for _, child := range w.Children {
		children = append(children, ref(&child.Decl))
	}
	r.list(&f, "Signals", "SignalType", signals)
	r.list(&f, "Steps", "Ref", steps)
	r.list(&f, "Children", "Ref", children)

	in, name, args := r.bind("None"), jen.Code(jen.Id("_")), []jen.Code{r.ctx}
	if len(w.Params) > 0 {
		t := w.Params[0].Type()
		in, name, args = r.stored(t), r.in, append(args, bare(t, r.in))
	}
	if len(w.Params) > 0 && w.Out != nil && !model.IsMessage(w.Params[0].Type()) && !model.IsMessage(w.Out) {
		f.add("Run", jen.Id(w.Object.Name()))
	} else {
		f.add("Run", jen.Func().Params(jen.Add(r.ctx, r.saga("Context")), jen.Add(name, in)).Params(r.stored(w.Out), jen.Error()).
			Block(r.returning(&w.Func, jen.Id(w.Object.Name()).Call(args...))...))
	}
	return r.bind("Workflow").Types(in, r.stored(w.Out)).Custom(braces, f...)
}

func ref(d *model.Decl) jen.Code {
	var f fields
	f.add("Package", jen.Lit(d.Package.Path))
	f.add("Name", jen.Lit(d.Name))
	return jen.Values(f...)
}

func (r registrar) step(s *model.Step) jen.Code {
	d := s.Directive
	out := r.stored(s.Out)
	var f fields
	f.add("Name", jen.Lit(s.Name))
	f.flag("Idempotent", d.Idempotent)
	r.duration(&f, "KeyLife", d.KeyLife)
	f.flag("ReadOnly", d.ReadOnly)
	f.flag("Pivot", d.Pivot)
	f.flag("NoUndo", d.NoUndo)
	f.flag("CleanErrors", d.CleanErrors)
	if d.Has("settle") && d.Settle == 0 {
		f.add("Settle", r.bind("Immediately"))
	}
	r.duration(&f, "Settle", d.Settle)
	r.attemptFields(&f, &s.Func)
	f.add("Do", r.closure(out, jen.Error()).Block(r.returning(&s.Func, r.call(&s.Func, s, true, false))...))
	if s.Compensation != nil {
		f.add("Compensation", r.compensation(s.Compensation, s))
	}
	if s.Probe != nil {
		f.add("Probe", r.probe(s.Probe, s))
	}
	return r.bind("Step").Types(out).Custom(braces, f...)
}

func (r registrar) compensation(c *model.Compensation, s *model.Step) jen.Code {
	var f fields
	f.add("Name", jen.Lit(c.Name))
	f.flag("Before", c.Directive.Before)
	f.number("Order", c.Directive.Order)
	if c.Workflow != nil {
		f.add("Workflow", r.bind(inputSource(c)))
		return jen.Op("&").Add(r.bind("Compensation")).Values(f...)
	}
	r.attemptFields(&f, &c.Func)
	call := r.call(&c.Func, s, c.TakesArgs, c.TakesResult)
	body := []jen.Code{jen.Return(jen.Nil(), call)}
	if c.Out != nil {
		body = []jen.Code{jen.List(r.out, r.err).Op(":=").Add(call), jen.Return(r.pointer(c.Out, r.out), r.err)}
	}
	f.add("Do", r.closure(r.any(), jen.Error()).Block(body...))
	return jen.Op("&").Add(r.bind("Compensation")).Custom(braces, f...)
}

// inputSource names the constant in bind that says what a compensating workflow is started with.
func inputSource(c *model.Compensation) string {
	switch {
	case c.TakesArgs:
		return "FromArg"
	case c.TakesResult:
		return "FromResult"
	}
	return "FromNothing"
}

func (r registrar) probe(p *model.Probe, s *model.Step) jen.Code {
	out := r.stored(s.Out)
	var f fields
	f.add("Name", jen.Lit(p.Name))
	r.attemptFields(&f, &p.Func)
	call := r.call(&p.Func, s, len(p.Params) > 0, false)
	body := r.returnBoxed(p.Out, call, "found", "err")
	if p.Out == nil {
		body = []jen.Code{jen.List(r.found, r.err).Op(":=").Add(call), jen.Return(r.none(), r.found, r.err)}
	}
	f.add("Do", r.closure(out, jen.Bool(), jen.Error()).Block(body...))
	return jen.Op("&").Add(r.bind("Probe")).Types(out).Custom(braces, f...)
}

// transactions gives, for each kind, its constant in bind and the method of bind.Input that returns it.
var transactions = map[model.Tx]struct{ kind, method string }{
	model.PgxTx: {"PgxTx", "Tx"},
	model.SQLTx: {"SQLTx", "SQLTx"},
}

// attemptFields adds the fields that steps, compensations and probes share.
func (r registrar) attemptFields(f *fields, fn *model.Func) {
	if fn.Tx != model.NoTx {
		f.add("Tx", r.bind(transactions[fn.Tx].kind))
	}
	options := fn.Directive.Retry
	var retry fields
	r.duration(&retry, "Timeout", options.Timeout)
	r.duration(&retry, "Backoff", options.Backoff)
	r.duration(&retry, "MaxBackoff", options.MaxBackoff)
	r.duration(&retry, "For", options.For)
	if options.Attempts == annotations.Forever {
		retry.add("Attempts", r.bind("Forever"))
	} else {
		retry.number("Attempts", options.Attempts)
	}
	if len(retry) > 0 {
		f.add("Retry", r.bind("Retry").Values(retry...))
	}
}

func (r registrar) closure(results ...jen.Code) *jen.Statement {
	return jen.Func().Params(jen.Add(r.ctx, r.context()), jen.Add(r.in, r.bind("Input"))).Params(results...)
}

// call calls f with what was recorded for step s.
func (r registrar) call(f *model.Func, s *model.Step, withArgs, withResult bool) jen.Code {
	args := []jen.Code{r.ctx}
	if f.Tx != model.NoTx {
		args = append(args, jen.Add(r.in).Dot(transactions[f.Tx].method).Call())
	}
	if withArgs {
		for i, v := range s.Params {
			args = append(args, bare(v.Type(), r.bind("Arg").Types(r.stored(v.Type())).Call(r.in, jen.Lit(i))))
		}
	}
	if withResult {
		args = append(args, bare(s.Out, r.bind("Result").Types(r.stored(s.Out)).Call(r.in)))
	}
	if last := len(args) - 1; f.Variadic {
		args[last] = jen.Add(args[last]).Op("...")
	}
	if f.Receiver != nil {
		return jen.Id(r.receivers[f.Receiver]).Dot(f.Object.Name()).Call(args...)
	}
	return jen.Id(f.Object.Name()).Call(args...)
}

// returning returns a call's value and error, with bind.None for the value when f has none.
func (r registrar) returning(f *model.Func, call jen.Code) []jen.Code {
	if f.Out == nil {
		return []jen.Code{jen.Return(r.none(), call)}
	}
	return r.returnBoxed(f.Out, call, "err")
}
