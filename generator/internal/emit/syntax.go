package emit

import (
	"go/types"
	"strings"
	"time"

	"github.com/dave/jennifer/jen"

	"github.com/sagagen/sagagen/generator/internal/contract"
)

// Lists with one item on each line.
var (
	braces = jen.Options{Open: "{", Close: "}", Separator: ",", Multi: true}
	parens = jen.Options{Open: "(", Close: ")", Separator: ",", Multi: true}
)

// fields is the body of a struct literal. Unlike a jen.Dict, it keeps its order.
type fields []jen.Code

func (f *fields) add(name string, value jen.Code) { *f = append(*f, jen.Id(name).Op(":").Add(value)) }

func (f *fields) flag(name string, on bool) {
	if on {
		f.add(name, jen.True())
	}
}

func (f *fields) number(name string, n int) {
	if n != 0 {
		f.add(name, jen.Lit(n))
	}
}

func (f *fields) text(name, s string) {
	if s != "" {
		f.add(name, jen.Lit(s))
	}
}

// list adds a slice with one item on each line, unless it is empty.
func (e *emitter) list(f *fields, name, of string, items []jen.Code) {
	if len(items) > 0 {
		f.add(name, jen.Index().Add(e.bind(of)).Custom(braces, items...))
	}
}

func (e *emitter) duration(f *fields, name string, d time.Duration) {
	if d == 0 {
		return
	}
	for _, unit := range []struct {
		size time.Duration
		name string
	}{
		{time.Hour, "Hour"}, {time.Minute, "Minute"}, {time.Second, "Second"},
		{time.Millisecond, "Millisecond"}, {time.Microsecond, "Microsecond"}, {time.Nanosecond, "Nanosecond"},
	} {
		if d == unit.size {
			f.add(name, e.time(unit.name))
			return
		}
		if d%unit.size == 0 {
			f.add(name, jen.Lit(int(d/unit.size)).Op("*").Add(e.time(unit.name)))
			return
		}
	}
}

// declare adds a top-level declaration with its doc comment.
func (e *emitter) declare(doc string, decl jen.Code) {
	s := jen.Line()
	for line := range strings.SplitSeq(doc, "\n") {
		s.Comment(line).Line()
	}
	e.decls = append(e.decls, s.Add(decl))
}

func (e *emitter) bind(name string) *jen.Statement {
	return e.imports.qualify(contract.BindPath, "bind", name)
}

func (e *emitter) saga(name string) *jen.Statement {
	return e.imports.qualify(contract.SagaPath, "saga", name)
}

func (e *emitter) engine(name string) *jen.Statement {
	return e.imports.qualify(contract.EnginePath, "engine", name)
}

func (e *emitter) time(name string) *jen.Statement { return e.imports.qualify("time", "time", name) }

func (e *emitter) context() *jen.Statement { return e.imports.qualify("context", "context", "Context") }

// typ writes a type as the user did: an alias stays an alias.
func (e *emitter) typ(t types.Type) *jen.Statement {
	return jen.Id(types.TypeString(t, func(p *types.Package) string { return e.imports.use(p.Path(), p.Name()) }))
}

func (e *emitter) none() *jen.Statement { return e.bind("None").Values() }

func (e *emitter) any() *jen.Statement {
	if e.pkg.Types.Scope().Lookup("any") != nil {
		return jen.Interface()
	}
	return jen.Any()
}
