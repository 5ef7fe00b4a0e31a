package model

import (
	"fmt"
	"go/types"
	"slices"

	"github.com/sagagen/sagagen/annotations"
	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

var shapes = map[annotations.Kind]string{
	annotations.Workflow:   "func(ctx saga.Context[, in In]) ([Out, ]error)",
	annotations.Step:       "func(ctx context.Context[, tx pgx.Tx][, args…]) ([Out, ]error)",
	annotations.Compensate: "func(ctx context.Context[, tx pgx.Tx][, the step's args…][, its result]) ([Out, ]error)",
	annotations.Probe:      "func(ctx context.Context[, the step's args…]) ([Out, ]bool, error)",
}

// function takes a signature apart, and reports whether it has its directive's shape.
func (b *builder) function(m Mark, d Decl) (Func, bool) {
	f := Func{Decl: d, Syntax: m.function}
	sig, ok := d.Object.Type().(*types.Signature)
	if !ok || !valid(sig) || sig.Recv() != nil && !valid(sig.Recv().Type()) {
		b.Unresolved = append(b.Unresolved, d)
		return f, false
	}
	kind := d.Directive.Kind
	fail := func(what, fix string) {
		ok = false
		b.report.Add(d.Pos, fmt.Sprintf("%v %s", &d, what), fix)
	}
	shape := "declare it as " + shapes[kind]

	switch {
	case sig.TypeParams().Len() > 0 || sig.RecvTypeParams().Len() > 0:
		fail("has type parameters, so there is no one function to register", "mark a function without type parameters that calls it")
	case kind == annotations.Workflow && sig.Recv() != nil:
		fail("is a method, and a replay cannot restore its receiver", "make it a function, and reach dependencies through steps")
	case sig.Recv() == nil && d.Object.Name() == "init":
		fail("cannot be called by generated code", "give it another name")
		return f, false
	}

	f.Params, f.Variadic = slices.Collect(sig.Params().Variables()), sig.Variadic()
	path, context := "context", "context.Context"
	if kind == annotations.Workflow {
		path, context = contract.SagaPath, "saga.Context"
	}
	if len(f.Params) == 0 || !gotypes.IsNamed(f.Params[0].Type(), path, "Context") {
		fail("does not take a "+context+" first", shape)
	} else if f.Params = f.Params[1:]; kind == annotations.Workflow && (len(f.Params) > 1 || f.Variadic) {
		fail("takes more than one input", "gather the inputs in a struct")
	}
	if len(f.Params) > 0 && (kind == annotations.Step || kind == annotations.Compensate) {
		if f.Tx = TxOf(f.Params[0].Type()); f.Tx != NoTx {
			f.Params = f.Params[1:]
		}
	}

	results := typesOf(slices.Collect(sig.Results().Variables()))
	tail, ending := []types.Type{gotypes.Error}, "error"
	if kind == annotations.Probe {
		tail, ending = []types.Type{types.Typ[types.Bool], gotypes.Error}, "bool, error"
	}
	switch n := len(results) - len(tail); {
	case n < 0 || !identical(results[n:], tail):
		fail("does not end its results with "+ending, shape)
	case n > 1:
		fail("returns more than one value before "+ending, "gather the values in a struct")
	case n == 1:
		f.Out = results[0]
	}

	if ok && sig.Recv() != nil {
		f.Receiver = b.receiver(sig.Recv().Type())
		ok = f.Receiver != nil
	}
	return f, ok
}

func (b *builder) receiver(t types.Type) *Receiver {
	named, ok := types.Unalias(gotypes.Deref(t)).(*types.Named)
	if !ok {
		return nil
	}
	if b.receivers[named] == nil {
		b.receivers[named] = &Receiver{Type: named}
	}
	if gotypes.IsPointer(t) {
		b.receivers[named].Pointer = true
	}
	return b.receivers[named]
}
