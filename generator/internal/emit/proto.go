package emit

import (
	"go/types"
	"maps"

	"github.com/dave/jennifer/jen"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/model"
)

// The runtime sees a protobuf message only inside a sagaproto.Message, and the
// user's code sees it only bare. Each function here leaves other types as they are.

func (e *emitter) sagaproto(name string) *jen.Statement {
	return e.imports.qualify(contract.ProtoPath, "sagaproto", name)
}

// stored is the type that the runtime sees for t, which is nil when there is no value.
func (e *emitter) stored(t types.Type) *jen.Statement {
	switch {
	case t == nil:
		return e.bind("None")
	case model.IsMessage(t):
		return e.sagaproto("Message").Types(e.typ(t))
	}
	return e.typ(t)
}

// pointer hands the runtime a variable of type t.
func (e *emitter) pointer(t types.Type, v jen.Code) jen.Code {
	if model.IsMessage(t) {
		return jen.Op("&").Add(e.stored(t)).Values(jen.Id("Value").Op(":").Add(v))
	}
	return jen.Op("&").Add(v)
}

// bare turns what the runtime gives into a t.
func bare(t types.Type, v jen.Code) jen.Code {
	if model.IsMessage(t) {
		return jen.Add(v).Dot("Value")
	}
	return v
}

// returnBare returns the results of a call into the runtime, with the first as a t. rest names the others.
func (l *locals) returnBare(t types.Type, call jen.Code, rest ...string) []jen.Code {
	return l.relay(t, call, rest, func(out jen.Code) jen.Code { return bare(t, out) })
}

// returnBoxed is the reverse of returnBare, for a call of the user's code.
func (e *emitter) returnBoxed(t types.Type, call jen.Code, rest ...string) []jen.Code {
	return e.locals().relay(t, call, rest, func(out jen.Code) jen.Code { return e.sagaproto("Of").Call(out) })
}

func (l *locals) relay(t types.Type, call jen.Code, rest []string, convert func(jen.Code) jen.Code) []jen.Code {
	if !model.IsMessage(t) {
		return []jen.Code{jen.Return(call)}
	}
	l = &locals{l.imports, maps.Clone(l.taken)} // a handle's methods share their parameters' names
	results := []jen.Code{jen.Id(l.name("out"))}
	for _, name := range rest {
		results = append(results, jen.Id(l.name(name)))
	}
	return []jen.Code{jen.List(results...).Op(":=").Add(call), jen.Return(append([]jen.Code{convert(results[0])}, results[1:]...)...)}
}
