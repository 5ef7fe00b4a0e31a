package determinism

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// conversion notes that the value at cur is put into an interface, if it is.
func (s *scanner) conversion(cur cursor) {
	switch cur.ParentEdgeKind() {
	case edge.CallExpr_Args, edge.AssignStmt_Rhs, edge.ValueSpec_Values, edge.ReturnStmt_Results,
		edge.CompositeLit_Elts, edge.KeyValueExpr_Value, edge.KeyValueExpr_Key:
	default:
		return
	}
	switch t := s.typeOf(cur).(type) {
	case nil, *types.Basic:
	case *types.Tuple:
		for i := range t.Len() {
			s.convert(cur, t.At(i).Type(), s.destination(cur, i))
		}
	default:
		s.convert(cur, t, s.destination(cur, 0))
	}
}

// destination returns the type that receives the n-th value of the expression at cur, or nil.
func (c *checker) destination(cur cursor, n int) types.Type {
	kind, i := cur.ParentEdge()
	i += n
	switch parent := cur.Parent().Node().(type) {
	case *ast.CallExpr:
		if c.isConversion(parent) {
			return c.info.TypeOf(parent)
		}
		sig, ok := core(c.info.TypeOf(parent.Fun)).(*types.Signature)
		if !ok || sig.Params().Len() == 0 {
			return nil
		}
		last := sig.Params().Len() - 1
		t := sig.Params().At(min(i, last)).Type()
		if s, ok := t.(*types.Slice); ok && i >= last && sig.Variadic() && parent.Ellipsis == token.NoPos {
			return s.Elem()
		}
		return t
	case *ast.AssignStmt:
		return c.info.TypeOf(parent.Lhs[i])
	case *ast.ValueSpec:
		return c.info.TypeOf(parent.Names[i])
	case *ast.ReturnStmt:
		f, _ := function(cur)
		e, ok := f.Node().(ast.Expr)
		if !ok {
			e = f.Node().(*ast.FuncDecl).Name
		}
		if sig, ok := c.info.TypeOf(e).(*types.Signature); ok && i < sig.Results().Len() {
			return sig.Results().At(i).Type()
		}
	case *ast.CompositeLit:
		return elementType(c.info.TypeOf(parent), i)
	case *ast.KeyValueExpr:
		switch t := core(gotypes.Deref(c.typeOf(cur.Parent().Parent()))).(type) {
		case *types.Struct:
			return c.info.TypeOf(parent.Key)
		case *types.Map:
			if kind == edge.KeyValueExpr_Key {
				return t.Key()
			}
			return t.Elem()
		default:
			return elementType(t, 0)
		}
	}
	return nil
}

func elementType(t types.Type, i int) types.Type {
	switch t := core(gotypes.Deref(t)).(type) {
	case *types.Struct:
		return t.Field(i).Type()
	case interface{ Elem() types.Type }:
		return t.Elem()
	}
	return nil
}

func (s *scanner) convert(cur cursor, from, to types.Type) {
	if to == nil || !types.IsInterface(to) || types.Identical(from, to) {
		return
	}
	s.live(cur, from)
	iface := to.Underlying().(*types.Interface)
	if iface.NumMethods() == 0 {
		if !types.IsInterface(from) {
			s.liveParts(cur, from, map[types.Type]bool{})
		}
		return
	}
	// Code that is not read may call any method of its own interfaces.
	if named, ok := types.Unalias(to).(*types.Named); ok && !s.isUser(named.Obj()) {
		for m := range iface.Methods() {
			s.add(cur, item{Kind: invokeItem, Methods: abstractMethods(iface, m.Name())})
		}
		return
	}
	// A method that is not read has no node for a later call to reach, so it counts as called here.
	for m := range iface.Methods() {
		found, _, _ := types.LookupFieldOrMethod(from, true, m.Pkg(), m.Name())
		if found != nil && found.Pkg() != nil && !s.isUser(found) && !s.isConsole(cur.Node()) {
			if f := externalFault(found); f != (fault{}) {
				s.refuse(cur, f, externalName(found))
			}
		}
	}
}

// live notes that the methods of t can be called through an interface from here on.
func (s *scanner) live(cur cursor, t types.Type) {
	if types.IsInterface(t) {
		return
	}
	methods, ok := s.methods[t]
	if !ok {
		for sel := range types.NewMethodSet(t).Methods() {
			m := method{Name: sel.Obj().Name()}
			if fn := sel.Obj().(*types.Func).Origin(); s.isUser(fn) {
				m.To = refOf(fn)
			}
			methods = append(methods, m)
		}
		if !slices.ContainsFunc(methods, func(m method) bool { return m.To != ref{} }) {
			methods = nil
		}
		s.methods[t] = methods
	}
	if methods != nil {
		s.add(cur, item{Kind: convertItem, Methods: methods})
	}
}

// liveParts does the same for the elements and exported fields of t, which fmt and json reach by reflection.
func (s *scanner) liveParts(cur cursor, t types.Type, seen map[types.Type]bool) {
	if named, ok := types.Unalias(t).(*types.Named); seen[t] || ok && !s.isUser(named.Obj()) {
		return
	}
	seen[t] = true
	var parts []types.Type
	switch t := t.Underlying().(type) {
	case *types.Struct:
		for f := range t.Fields() {
			if f.Exported() {
				parts = append(parts, f.Type())
			}
		}
	case *types.Map:
		parts = append(parts, t.Key(), t.Elem())
	case interface{ Elem() types.Type }:
		parts = append(parts, t.Elem())
	}
	for _, part := range parts {
		s.live(cur, part)
		s.liveParts(cur, part, seen)
	}
}

// instantiation treats the type arguments of a user's generic function or method as converted to its constraints.
func (s *scanner) instantiation(cur cursor, fn *types.Func) {
	if s.isUser(fn) {
		for _, t := range gotypes.TypeArgs(s.info, cur.Node().(*ast.Ident), fn) {
			s.live(cur, t)
		}
	}
}

// invocation notes a call of the interface method fn.
func (s *scanner) invocation(cur cursor, fn *types.Func, it item) {
	iface := fn.Signature().Recv().Type().Underlying().(*types.Interface)
	it.Kind, it.Methods = invokeItem, abstractMethods(iface, fn.Name())
	s.add(cur, it)
}

// abstractMethods lists the methods of iface, beginning with the one that is called.
func abstractMethods(iface *types.Interface, called string) []method {
	methods := []method{{Name: called}}
	for m := range iface.Methods() {
		if m.Name() != called {
			methods = append(methods, method{Name: m.Name()})
		}
	}
	return methods
}

// dispatch returns the method that an invocation calls on a converted type, if the type has them all.
func dispatch(invoked, converted []method) (to ref, ok bool) {
	for _, want := range slices.Backward(invoked) {
		i := slices.IndexFunc(converted, func(m method) bool { return m.Name == want.Name })
		if i < 0 {
			return ref{}, false
		}
		to = converted[i].To
	}
	return to, to != ref{}
}
