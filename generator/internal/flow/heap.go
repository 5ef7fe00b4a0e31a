package flow

import (
	"go/types"
)

// heapKey names a place other than a local variable. All that is ever stored
// there may be read there, in any order.
type heapKey struct {
	place place
	name  string
}

type place int

const (
	literalField  place = iota // a field, as set by composite literals
	assignedField              // a field, as set by assignments
	element                    // anything of one type, behind an index or a pointer
	global
)

func fieldKey(p place, field *types.Var) heapKey {
	return heapKey{p, types.Id(field.Pkg(), field.Name()) + " " + field.Origin().Type().String()}
}

func globalKey(v *types.Var) heapKey { return heapKey{global, v.Pkg().Path() + "." + v.Name()} }

// elementKey is the same for a type and for any collection of it.
func elementKey(t types.Type) heapKey {
	for range 8 { // a type may be its own element
		outer, ok := t.Underlying().(interface{ Elem() types.Type })
		if !ok {
			break
		}
		t = outer.Elem()
	}
	return heapKey{element, t.String()}
}

func (b *builder) store(k heapKey, x operand) {
	targets := b.joined(x).targets
	b.abandon(targets)
	if targets = b.durable(targets); len(targets) == 0 {
		return
	}
	b.touches++
	if all := union(b.heap[k], targets); !b.probing && len(all) > len(b.heap[k]) {
		b.heap[k], b.learned = all, b.learned || b.read[k]
	}
}

// load adds to x whatever was stored under k.
func (b *builder) load(k heapKey, x operand) operand {
	stored := b.heap[k]
	b.read[k] = true
	if len(stored) == 0 {
		return x
	}
	b.touches++
	return func(e env) value { return value{targets: union(x(e).targets, stored)} }
}

// elements is any one element of a collection of type t.
func (b *builder) elements(t types.Type, collection operand) operand {
	return b.load(elementKey(t), func(e env) value { return value{targets: union(collection(e).targets, nil)} })
}

func (b *builder) field(of operand, field *types.Var) operand {
	anywhere := b.load(fieldKey(literalField, field), anything)
	return b.load(fieldKey(assignedField, field), func(e env) value {
		var found []value
		for _, t := range of(e).targets {
			if v, ok := t.fields[field.Name()]; ok {
				found = append(found, v)
			}
		}
		if len(found) == 0 {
			return anywhere(e)
		}
		for _, v := range found[1:] {
			found[0] = found[0].join(v)
		}
		return found[0]
	})
}

// global reads a package variable: its initial value, and whatever the
// package's init functions store in it.
func (b *builder) global(v *types.Var) operand {
	if isErrorType(v.Type()) {
		return fixed(value{truth: yes})
	}
	pkg, k := b.program.index(v.Pkg()), globalKey(v)
	if pkg == nil {
		return anything
	}
	if _, ok := b.globals[k.name]; !ok {
		b.globals[k.name] = value{}
		b.aside(false, func() {
			b.frame = &frame{pkg: pkg}
			if initial := pkg.values[v.Name()]; initial != nil {
				got := b.joined(b.eval(initial))
				b.globals[k.name] = value{targets: got.targets, exact: got.exact}
			}
			if !b.initialised[pkg] {
				b.initialised[pkg] = true
				for _, decl := range pkg.inits {
					b.enter(&call{site: decl.Pos()}, &frame{pkg: pkg, decl: decl, body: decl.Body, sig: new(types.Signature)}, nil)
				}
			}
		})
	}
	if len(b.durable(b.globals[k.name].targets)) > 0 {
		b.touches++
	}
	return b.load(k, fixed(b.globals[k.name]))
}

// aside interprets code that is not part of the workflow's graph.
func (b *builder) aside(probing bool, interpret func()) {
	paths, current, was, touches := b.paths, b.frame, b.probing, b.touches
	b.paths, b.frame, b.probing = []path{{at: &Node{}}}, &frame{}, probing
	interpret()
	b.paths, b.frame, b.probing, b.touches = paths, current, was, touches
}
