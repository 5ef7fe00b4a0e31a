package emit

import (
	"fmt"
	"go/types"

	"github.com/dave/jennifer/jen"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/model"
)

// params declares a function's stored parameters, and gives a pointer to each.
func (e *emitter) params(l *locals, f *model.Func) (decls, pointers []jen.Code) {
	for i, v := range f.Params {
		name := l.name(v.Name())
		if f.Variadic && i == len(f.Params)-1 {
			decls = append(decls, jen.Id(name).Op("...").Add(e.typ(v.Type().(*types.Slice).Elem())))
		} else {
			decls = append(decls, jen.Id(name).Add(e.typ(v.Type())))
		}
		pointers = append(pointers, e.pointer(v.Type(), jen.Id(name)))
	}
	return decls, pointers
}

// input declares a workflow's input, which the runtime takes as nil when there is none.
func (e *emitter) input(l *locals, w *model.Workflow) (decl, pointer jen.Code) {
	if decls, pointers := e.params(l, &w.Func); len(decls) > 0 {
		return decls[0], pointers[0]
	}
	return jen.Null(), jen.Nil()
}

// forward gives the results and body of a function that returns what a generic
// function of bind returns, without the value when f has none.
func (e *emitter) forward(l *locals, f *model.Func, generic string, args ...jen.Code) jen.Code {
	call := e.bind(generic).Types(e.stored(f.Out)).Call(args...)
	if f.Out != nil {
		return jen.Params(e.typ(f.Out), jen.Error()).Block(l.returnBare(f.Out, call, "err")...)
	}
	err := l.name("err")
	return jen.Error().Block(jen.List(jen.Id("_"), jen.Id(err)).Op(":=").Add(call), jen.Return(jen.Id(err)))
}

func (e *emitter) step(s *model.Step) {
	l := e.locals()
	ctx := jen.Id(l.name("ctx"))
	decls, pointers := e.params(l, &s.Func)
	doc := fmt.Sprintf("%s runs %s as a step of a workflow.", s.StepName(), s.Object.Name())
	if s.Compensation != nil {
		doc += fmt.Sprintf("\n%s undoes it if the workflow fails.", s.Compensation.Object.Name())
	}
	e.declare(doc, jen.Func().Id(s.StepName()).
		Params(append([]jen.Code{jen.Add(ctx, e.saga("Context"))}, decls...)...).
		Add(e.forward(l, &s.Func, "Call", append([]jen.Code{ctx, jen.Id(contract.PackageName), jen.Lit(s.Name)}, pointers...)...)))
}

func (e *emitter) workflow(w *model.Workflow) {
	e.start(w)
	e.get(w)
	e.handle(w)
	e.child(w)
	e.continueAsNew(w)
}

func (e *emitter) start(w *model.Workflow) {
	l := e.locals()
	ctx, c, id, opts := jen.Id(l.name("ctx")), jen.Id(l.name("c")), jen.Id(l.name("id")), jen.Id(l.name("opts"))
	in, pointer := e.input(l, w)
	run, err := jen.Id(l.name("run")), jen.Id(l.name("err"))
	e.declare(fmt.Sprintf("%s starts a run of %s.\nStarting again with the same id and input gives the same run.", w.StartName(), w.Object.Name()),
		jen.Func().Id(w.StartName()).
			Params(jen.Add(ctx, e.context()), jen.Add(c, e.engine("Client")), jen.Add(id).String(), in, jen.Add(opts).Op("...").Add(e.engine("Option"))).
			Params(jen.Op("*").Id(w.RunName()), jen.Error()).Block(
			jen.List(run, err).Op(":=").Add(e.bind("Start")).Call(ctx, c, jen.Id(contract.PackageName), jen.Lit(w.Name), id, pointer, opts),
			jen.If(jen.Add(err).Op("!=").Nil()).Block(jen.Return(jen.Nil(), err)),
			jen.Return(jen.Op("&").Id(w.RunName()).Values(run), jen.Nil())))
}

func (e *emitter) get(w *model.Workflow) {
	l := e.locals()
	c, id := jen.Id(l.name("c")), jen.Id(l.name("id"))
	e.declare(fmt.Sprintf("%s returns a handle to a run of %s, without checking that it exists.", w.GetName(), w.Object.Name()),
		jen.Func().Id(w.GetName()).Params(jen.Add(c, e.engine("Client")), jen.Add(id).String()).Op("*").Id(w.RunName()).Block(
			jen.Return(jen.Op("&").Id(w.RunName()).Values(e.bind("Get").Call(c, jen.Id(contract.PackageName), jen.Lit(w.Name), id)))))
}

func (e *emitter) handle(w *model.Workflow) {
	e.declare(fmt.Sprintf("%s is a handle to a run of %s.", w.RunName(), w.Object.Name()),
		jen.Type().Id(w.RunName()).Struct(jen.Id("run").Op("*").Add(e.bind("Run"))))

	l := e.locals()
	r, ctx, reason, v, opts := l.name("r"), jen.Id(l.name("ctx")), jen.Id(l.name("reason")), jen.Id(l.name("v")), jen.Id(l.name("opts"))
	run := func() *jen.Statement { return jen.Id(r).Dot("run") }
	method := func(name, doc string, rest jen.Code) {
		e.declare(name+" "+doc, jen.Func().Params(jen.Id(r).Op("*").Id(w.RunName())).Id(name).Add(rest))
	}
	context := jen.Add(ctx, e.context())

	method("ID", "returns the id that the run was started with.",
		jen.Params().String().Block(jen.Return(run().Dot("ID").Call())))
	method("Result", "waits until the run ends or stops for review.",
		jen.Params(context).Add(e.forward(l, &w.Func, "Wait", ctx, run())))
	method("Cancel", "asks the run to stop and undo what it has done.",
		jen.Params(context, jen.Add(reason).String()).Error().Block(jen.Return(run().Dot("Cancel").Call(ctx, reason))))
	method("Describe", "tells what the run has done and what it owes.",
		jen.Params(context).Params(e.engine("Run"), jen.Error()).Block(jen.Return(run().Dot("Describe").Call(ctx))))
	for _, s := range w.Signals {
		params := jen.Params(context, jen.Add(v, e.typ(s.Object.Type())), jen.Add(opts).Op("...").Add(e.engine("Option")))
		pointer := e.pointer(s.Object.Type(), v)
		method(s.SendName(), fmt.Sprintf("delivers a signal, which the run takes with %s.", s.AwaitName()),
			jen.Add(params).Error().Block(jen.Return(run().Dot("Send").Call(ctx, jen.Lit(s.Name), pointer, opts))))
		if s.Reply != nil {
			method(s.AskName(), "delivers a signal, and waits for the run's reply or refusal.",
				jen.Add(params).Params(e.typ(s.Reply), jen.Error()).Block(
					jen.Return(e.bind("Ask").Types(e.typ(s.Reply)).Call(ctx, run(), jen.Lit(s.Name), pointer, opts))))
		}
	}
	for _, s := range w.States {
		t := s.Object.Type()
		method(s.ReadName(), fmt.Sprintf("returns what the run last published with %s.", s.SetName()),
			jen.Params(context).Params(e.typ(t), jen.Error()).Block(l.returnBare(t, e.bind("ReadState").Types(e.stored(t)).Call(ctx, run(), jen.Lit(s.Name)), "err")...))
	}
}

func (e *emitter) child(w *model.Workflow) {
	l := e.locals()
	ctx, opts := jen.Id(l.name("ctx")), jen.Id(l.name("opts"))
	in, pointer := e.input(l, w)
	e.declare(fmt.Sprintf("%s runs %s as a child of the calling workflow.", w.ChildName(), w.Object.Name()),
		jen.Func().Id(w.ChildName()).Params(jen.Add(ctx, e.saga("Context")), in, jen.Add(opts).Op("...").Add(e.saga("ChildOption"))).
			Add(e.forward(l, &w.Func, "Child", ctx, jen.Id(contract.PackageName), jen.Lit(w.Name), pointer, opts)))
}

func (e *emitter) continueAsNew(w *model.Workflow) {
	l := e.locals()
	ctx := jen.Id(l.name("ctx"))
	in, pointer := e.input(l, w)
	e.declare(fmt.Sprintf("%s begins the run again with a fresh history.\nOnly %s may call it, in a return statement.", w.ContinueName(), w.Object.Name()),
		jen.Func().Id(w.ContinueName()).Params(jen.Add(ctx, e.saga("Context")), in).
			Add(e.forward(l, &w.Func, "Continue", ctx, jen.Lit(w.Name), pointer)))
}
