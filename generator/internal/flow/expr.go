package flow

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

func (b *builder) typeOf(e ast.Expr) types.Type {
	if t := b.frame.pkg.Info.TypeOf(e); t != nil {
		return t
	}
	return types.Typ[types.Invalid]
}

// variable returns the key of the local variable that e names, or a key with no frame.
func (b *builder) variable(e ast.Expr) key {
	if id, ok := ast.Unparen(e).(*ast.Ident); ok {
		if v, ok := b.frame.pkg.Info.ObjectOf(id).(*types.Var); ok {
			for f := b.frame; f != nil && f.decl != nil; f = f.outer {
				if gotypes.Within(v.Pos(), f.decl) {
					return key{frame: f, pos: v.Pos()}
				}
			}
		}
	}
	return key{}
}

func (b *builder) untrack(k key) {
	if k.frame != nil && !b.untracked[k] {
		b.untracked[k] = true
		b.learned = b.learned || b.read[k] && !b.probing
	}
}

func zero(t types.Type) value {
	switch u := t.Underlying().(type) {
	case *types.Basic:
		if u.Info()&types.IsBoolean != 0 {
			return value{truth: no}
		}
	case *types.Slice:
		return value{exact: true}
	case *types.Interface, *types.Pointer, *types.Signature:
		return value{truth: no}
	}
	return value{}
}

// evalAll evaluates expressions in order. One with several results gives them all.
func (b *builder) evalAll(list ...ast.Expr) []operand {
	var all []operand
	for _, e := range list {
		tuple, several := b.typeOf(e).(*types.Tuple)
		if !several {
			all = append(all, b.eval(e))
			continue
		}
		var results []operand
		switch e := ast.Unparen(e).(type) {
		case *ast.CallExpr:
			results = b.call(e)
		case *ast.TypeAssertExpr:
			x := b.eval(e.X)
			b.splitError(e.X)
			results = []operand{contents(x), falseIfNil(x)}
		default:
			results = []operand{b.evaluate(e)}
		}
		for len(results) < tuple.Len() {
			results = append(results, anything)
		}
		all = append(all, results...)
	}
	return all
}

// contents keeps only what x may hold.
func contents(x operand) operand {
	return func(e env) value { return value{targets: union(x(e).targets, nil)} }
}

func (b *builder) eval(e ast.Expr) operand {
	if e == nil || len(b.paths) == 0 {
		return anything
	}
	tv := b.frame.pkg.Info.Types[e]
	named, _ := types.Unalias(tv.Type).(*types.Named)
	x := anything
	switch {
	case tv.IsNil():
		return fixed(value{truth: no})
	case tv.Value == nil:
		x = b.evaluate(ast.Unparen(e))
	case tv.Value.Kind() == constant.Bool:
		return fixed(value{truth: truthOf(constant.BoolVal(tv.Value))})
	case named != nil && b.program.index(named.Obj().Pkg()) != nil:
		x = fixed(value{constant: tv.Value.ExactString()})
	}
	if pointer, ok := tv.Type.(*types.Pointer); ok {
		named, _ = types.Unalias(pointer.Elem()).(*types.Named)
	}
	if named == nil || types.IsInterface(named) {
		return x
	}
	// The value may be put in an interface, which should remember its type.
	var self []*target
	if b.program.mayOperate(named) {
		self = []*target{b.intern(targetID{of: named.Obj()}, target{typ: named})}
	}
	failure := named == types.Unalias(tv.Type) && types.AssignableTo(named, gotypes.Error)
	return func(e env) value {
		v := x(e)
		if self != nil && !slices.ContainsFunc(v.targets, func(t *target) bool { return t == self[0] || t.typ != nil && types.Identical(t.typ, named) }) {
			v.targets, v.exact = union(v.targets, self), false
		}
		if failure {
			v.truth = yes
		}
		return v
	}
}

func (b *builder) evaluate(e ast.Expr) operand {
	switch e := e.(type) {
	case *ast.Ident:
		return b.name(e)
	case *ast.SelectorExpr:
		return b.selector(e)
	case *ast.FuncLit:
		b.frame.captured = true
		return fixed(value{truth: yes, targets: []*target{b.intern(targetID{frame: b.frame, pos: e.Pos()}, target{lit: e, frame: b.frame})}})
	case *ast.CompositeLit:
		return b.composite(e)
	case *ast.CallExpr:
		if results := b.call(e); len(results) > 0 {
			return results[0]
		}
	case *ast.IndexExpr:
		x := b.eval(e.X)
		if _, generic := b.typeOf(e.X).(*types.Signature); generic {
			return x
		}
		b.eval(e.Index)
		some := b.elements(b.typeOf(e.X), x)
		index := b.frame.pkg.Info.Types[e.Index].Value
		if index == nil || index.Kind() != constant.Int {
			return some
		}
		i, _ := constant.Int64Val(index)
		list := b.load(elementKey(b.typeOf(e.X)), x)
		return func(e env) value {
			if v := list(e); v.exact && i < int64(len(v.targets)) {
				return value{targets: v.targets[i : i+1]}
			}
			return some(e)
		}
	case *ast.IndexListExpr:
		return b.eval(e.X)
	case *ast.SliceExpr:
		return contents(b.evalAll(e.X, e.Low, e.High, e.Max)[0])
	case *ast.StarExpr:
		return b.elements(b.typeOf(e.X), b.eval(e.X))
	case *ast.TypeAssertExpr:
		return contents(b.eval(e.X))
	case *ast.UnaryExpr:
		// A deferred wrap(&err) leaves an error an error.
		if e.Op == token.AND && (!b.frame.deferring || !isErrorType(b.typeOf(e.X))) {
			b.untrack(b.variable(e.X))
		}
		switch x := b.eval(e.X); e.Op {
		case token.NOT:
			return not(x)
		case token.AND:
			return func(e env) value { return value{truth: yes, targets: x(e).targets} }
		}
	case *ast.BinaryExpr:
		if e.Op == token.LAND || e.Op == token.LOR {
			return b.logical(e)
		}
		switch x, y := b.eval(e.X), b.eval(e.Y); e.Op {
		case token.EQL:
			return b.equals(e.X, x, e.Y, y)
		case token.NEQ:
			return not(b.equals(e.X, x, e.Y, y))
		}
	}
	return anything
}

func (b *builder) name(id *ast.Ident) operand {
	switch obj := b.frame.pkg.Info.Uses[id].(type) {
	case *types.Func:
		return fixed(value{truth: yes, targets: []*target{b.function(obj)}})
	case *types.Var:
		if obj.Kind() == types.PackageVar {
			return b.global(obj)
		}
		k := b.variable(id)
		b.read[k] = true
		b.shared[k] = b.shared[k] || b.frame.outsideBranch(k.frame)
		if b.untracked[k] {
			return b.elements(obj.Type(), slot(k))
		}
		return slot(k)
	}
	return anything
}

func (b *builder) selector(e *ast.SelectorExpr) operand {
	selection := b.frame.pkg.Info.Selections[e]
	switch {
	case selection == nil || selection.Kind() == types.MethodExpr:
		return b.name(e.Sel)
	case selection.Kind() == types.FieldVal:
		return b.field(b.eval(e.X), selection.Obj().(*types.Var))
	}
	method, x, current := selection.Obj().(*types.Func), b.eval(e.X), b.frame
	if _, byPointer := method.Signature().Recv().Type().(*types.Pointer); byPointer {
		if _, isPointer := b.typeOf(e.X).Underlying().(*types.Pointer); !isPointer {
			b.untrack(b.variable(e.X))
		}
	}
	// The receiver is fixed here, so that a method value is one target.
	receiver := b.joined(x).targets
	bound := b.intern(targetID{current, e.Sel.Pos(), method}, target{fn: method.Origin()})
	bound.receiver = receiver
	return fixed(value{truth: yes, targets: []*target{bound}})
}

func (b *builder) composite(e *ast.CompositeLit) operand {
	t := b.typeOf(e)
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	structure, _ := t.Underlying().(*types.Struct)
	var elements []operand
	fields, ordered := map[string]value{}, true
	for i, element := range e.Elts {
		var field *types.Var
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			if element, ordered = pair.Value, false; structure != nil {
				field, _ = b.frame.pkg.Info.Uses[pair.Key.(*ast.Ident)].(*types.Var)
			} else {
				b.eval(pair.Key)
			}
		} else if structure != nil {
			field = structure.Field(i)
		}
		x := b.eval(element)
		elements = append(elements, x)
		if v := b.joined(x); field != nil && len(v.targets) > 0 {
			fields[field.Name()] = value{targets: v.targets, exact: v.exact}
			b.store(fieldKey(literalField, field), x)
		}
	}
	switch {
	case structure == nil:
		return list(ordered, elements)
	case len(fields) == 0:
		return anything
	}
	record := b.intern(targetID{frame: b.frame, pos: e.Lbrace}, target{typ: t, fields: fields})
	for name, v := range fields {
		record.fields[name] = record.fields[name].join(v)
	}
	return fixed(value{targets: []*target{record}})
}

// list is a collection of the elements.
func list(ordered bool, elements []operand) operand {
	return func(e env) value {
		all := value{exact: ordered}
		for _, x := range elements {
			targets := x(e).targets
			all.targets, all.exact = append(all.targets, targets...), all.exact && len(targets) == 1
		}
		if !all.exact {
			all.targets = union(all.targets, nil)
		}
		return all
	}
}
