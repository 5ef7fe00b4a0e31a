package emit

import (
	"fmt"

	"github.com/dave/jennifer/jen"

	"github.com/sagagen/sagagen/generator/internal/model"
)

// This file holds the functions of marked types: signals, states, events and progress.

func (e *emitter) signal(s *model.Signal) {
	e.await(s)
	l := e.locals()
	t := s.Object.Type()
	ctx, id, v := jen.Id(l.name("ctx")), jen.Id(l.name("id")), jen.Id(l.name("v"))
	args := []jen.Code{jen.Lit(s.Name), e.pointer(t, v)}
	for _, w := range s.Workflows {
		args = append(args, jen.Lit(w.Name))
	}
	e.declare(fmt.Sprintf("%s makes a start deliver v, to the new run or to the one that has the id already.", s.WithName()),
		jen.Func().Id(s.WithName()).Params(jen.Add(v, e.typ(t))).Add(e.engine("Option")).Block(jen.Return(e.bind("WithSignal").Call(args...))))
	for _, w := range s.Workflows {
		name := s.SignalName(&w.Decl)
		e.declare(fmt.Sprintf("%s sends v from a workflow to a run of %s.", name, w.Object.Name()),
			jen.Func().Id(name).Params(jen.Add(ctx, e.saga("Context")), jen.Add(id).String(), jen.Add(v, e.typ(t))).Error().Block(
				jen.Return(e.bind("Signal").Call(ctx, jen.Lit(w.Name), id, jen.Lit(s.Name), e.pointer(t, v)))))
	}
}

func (e *emitter) await(s *model.Signal) {
	l := e.locals()
	ctx, timeout, t := jen.Id(l.name("ctx")), jen.Id(l.name("timeout")), s.Object.Type()
	doc := fmt.Sprintf("%s waits for the run's next %s, or returns saga.ErrTimeout.", s.AwaitName(), s.Object.Name())
	results, wait, rest := jen.Params(e.typ(t), jen.Error()), e.bind("Await").Types(e.stored(t)), []string{"err"}
	if s.Reply != nil {
		doc += "\nThe reply answers whoever asked."
		results = jen.Params(e.typ(t), e.saga("Reply").Types(e.typ(s.Reply)), jen.Error())
		wait, rest = e.bind("AwaitAsk").Types(e.stored(t), e.typ(s.Reply)), []string{"reply", "err"}
	}
	e.declare(doc, jen.Func().Id(s.AwaitName()).Params(jen.Add(ctx, e.saga("Context")), jen.Add(timeout, e.time("Duration"))).Add(results).Block(
		l.returnBare(t, wait.Call(ctx, jen.Lit(s.Name), timeout), rest...)...))
}

func (e *emitter) state(s *model.State) {
	l := e.locals()
	ctx, v, t := jen.Id(l.name("ctx")), jen.Id(l.name("v")), s.Object.Type()
	e.declare(fmt.Sprintf("%s publishes the run's %s.", s.SetName(), s.Object.Name()),
		jen.Func().Id(s.SetName()).Params(jen.Add(ctx, e.saga("Context")), jen.Add(v, e.typ(t))).Block(
			e.bind("SetState").Call(ctx, jen.Lit(s.Name), e.pointer(t, v))))
}

func (e *emitter) event(ev *model.Event) {
	l := e.locals()
	t := ev.Object.Type()
	ctx, c, id, v, opts := jen.Id(l.name("ctx")), jen.Id(l.name("c")), jen.Id(l.name("id")), jen.Id(l.name("v")), jen.Id(l.name("opts"))
	e.declare(fmt.Sprintf("%s starts each workflow that subscribes to %s.\nPublishing again with the same id starts none of them twice.", ev.PublishName(), ev.Object.Name()),
		jen.Func().Id(ev.PublishName()).
			Params(jen.Add(ctx, e.context()), jen.Add(c, e.engine("Client")), jen.Add(id).String(), jen.Add(v, e.typ(t)), jen.Add(opts).Op("...").Add(e.engine("Option"))).
			Error().Block(jen.Return(e.bind("Publish").Call(ctx, c, jen.Lit(ev.Name), id, e.pointer(t, v), opts))))
	e.declare(fmt.Sprintf("%s publishes v from a workflow, once however often the run is replayed.", ev.EmitName()),
		jen.Func().Id(ev.EmitName()).Params(jen.Add(ctx, e.saga("Context")), jen.Add(v, e.typ(t))).Error().Block(
			jen.Return(e.bind("Emit").Call(ctx, jen.Lit(ev.Name), e.pointer(t, v)))))
}

func (e *emitter) progress(p *model.Progress) {
	l := e.locals()
	ctx, v, t := jen.Id(l.name("ctx")), jen.Id(l.name("v")), p.Object.Type()
	e.declare(fmt.Sprintf("%s saves a step's progress for its next attempt.\nIt returns an error when the step should stop.", p.HeartbeatName()),
		jen.Func().Id(p.HeartbeatName()).Params(jen.Add(ctx, e.context()), jen.Add(v, e.typ(t))).Error().Block(
			jen.Return(e.bind("Heartbeat").Call(ctx, e.pointer(t, v)))))
	e.declare(fmt.Sprintf("%s returns what an earlier attempt last saved with %s, if one did.", p.ResumeName(), p.HeartbeatName()),
		jen.Func().Id(p.ResumeName()).Params(jen.Add(ctx, e.context())).Params(e.typ(t), jen.Bool()).Block(
			l.returnBare(t, e.bind("Progress").Types(e.stored(t)).Call(ctx), "ok")...))
}
