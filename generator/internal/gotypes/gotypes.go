// Package gotypes answers the questions about Go's types and objects that
// several stages ask. It knows nothing of sagagen.
package gotypes

import (
	"go/ast"
	"go/token"
	"go/types"
	"iter"
	"slices"
)

// Error is the predeclared type error.
var Error = types.Universe.Lookup("error").Type()

// IsError reports whether a value of type t, which may be nil, is an error.
func IsError(t types.Type) bool {
	return t != nil && t.Underlying() != types.Typ[types.Invalid] && types.Implements(t, Error.Underlying().(*types.Interface))
}

// IsNamed reports whether t is one of the package's named types, or an alias of one.
func IsNamed(t types.Type, path string, names ...string) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && Is(named.Obj(), path, names...)
}

// Is reports whether object has one of the names, at the top level of the package.
func Is(object types.Object, path string, names ...string) bool {
	return TopLevel(object) && object.Pkg().Path() == path && slices.Contains(names, object.Name())
}

// TopLevel reports whether object is declared at the top level of a package. A method is not.
func TopLevel(object types.Object) bool {
	return object != nil && object.Pkg() != nil && object.Pkg().Scope().Lookup(object.Name()) == object
}

// IsPointer reports whether t is written as a pointer, or is an alias of one.
func IsPointer(t types.Type) bool { return Deref(t) != t }

// Deref returns what t points to, or t when it is not a pointer.
func Deref(t types.Type) types.Type {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		return p.Elem()
	}
	return t
}

// TypeParams lists the type parameters that t is written with.
func TypeParams(t types.Type) (params []*types.TypeParam) {
	switch t := types.Unalias(t).(type) {
	case *types.TypeParam:
		return append(params, t)
	case *types.Named:
		for arg := range t.TypeArgs().Types() {
			params = append(params, TypeParams(arg)...)
		}
	case *types.Struct:
		for field := range t.Fields() {
			params = append(params, TypeParams(field.Type())...)
		}
	case *types.Map:
		return append(TypeParams(t.Key()), TypeParams(t.Elem())...)
	case interface{ Elem() types.Type }:
		return TypeParams(t.Elem())
	}
	return params
}

// TypeArgs yields the type parameters of fn or of its receiver, each with the type that this mention of fn gives it.
func TypeArgs(info *types.Info, mention *ast.Ident, fn *types.Func) iter.Seq2[*types.TypeParam, types.Type] {
	params, args := fn.Origin().Signature().TypeParams(), info.Instances[mention].TypeArgs
	if recv := fn.Signature().Recv(); recv != nil {
		if named, ok := types.Unalias(Deref(recv.Type())).(*types.Named); ok {
			params, args = fn.Origin().Signature().RecvTypeParams(), named.TypeArgs()
		}
	}
	return func(yield func(*types.TypeParam, types.Type) bool) {
		for i := range min(params.Len(), args.Len()) {
			if !yield(params.At(i), args.At(i)) {
				return
			}
		}
	}
}

// IsAbstract reports whether fn is a method of an interface.
func IsAbstract(fn *types.Func) bool {
	recv := fn.Signature().Recv()
	return recv != nil && types.IsInterface(recv.Type())
}

// ObjectOf returns the object that e names, if it is a name or a selector.
func ObjectOf(info *types.Info, e ast.Expr) types.Object {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return info.ObjectOf(e)
	case *ast.SelectorExpr:
		return info.ObjectOf(e.Sel)
	}
	return nil
}

// Within reports whether pos lies in n.
func Within(pos token.Pos, n ast.Node) bool { return n.Pos() <= pos && pos < n.End() }

// IsInit reports whether d is one of its package's init functions.
func IsInit(d *ast.FuncDecl) bool { return d.Recv == nil && d.Name.Name == "init" }

// Assignment returns the two sides of an assignment or of a variable's declaration, or else nothing.
func Assignment(n ast.Node) (targets, values []ast.Expr) {
	switch n := n.(type) {
	case *ast.AssignStmt:
		return n.Lhs, n.Rhs
	case *ast.ValueSpec:
		for _, name := range n.Names {
			targets = append(targets, name)
		}
		return targets, n.Values
	}
	return nil, nil
}
