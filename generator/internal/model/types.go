package model

import (
	"go/types"
	"slices"
	"strings"
)

var errorType = types.Universe.Lookup("error").Type()

// IsError reports whether a value of type t is an error.
func IsError(t types.Type) bool {
	return t != nil && t.Underlying() != types.Typ[types.Invalid] && types.Implements(t, errorType.Underlying().(*types.Interface))
}

// IsNamed reports whether t is the named type, or an alias of it.
func IsNamed(t types.Type, path, name string) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && Is(named.Obj(), path, name)
}

// Is reports whether object has one of the names, at the top level of the package.
func Is(object types.Object, path string, names ...string) bool {
	return TopLevel(object) && object.Pkg().Path() == path && slices.Contains(names, object.Name())
}

// TopLevel reports whether object is declared at the top level of a package. A method is not.
func TopLevel(object types.Object) bool {
	return object != nil && object.Pkg() != nil && object.Pkg().Scope().Lookup(object.Name()) == object
}

// Deref returns what t points to, or t when it is not a pointer.
func Deref(t types.Type) types.Type {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		return p.Elem()
	}
	return t
}

// TxOf tells which kind of transaction t is, if any.
func TxOf(t types.Type) Tx {
	switch {
	case IsNamed(t, "github.com/jackc/pgx/v5", "Tx"):
		return PgxTx
	case Deref(t) != t && IsNamed(Deref(t), "database/sql", "Tx"):
		return SQLTx
	}
	return NoTx
}

// Valid reports whether t can be written out, which a type with a type error in it cannot.
func Valid(t types.Type) bool {
	return !strings.Contains(types.TypeString(t, nil), types.Typ[types.Invalid].Name())
}

// Types returns the variables' types.
func Types(vars []*types.Var) []types.Type {
	list := make([]types.Type, len(vars))
	for i, v := range vars {
		list[i] = v.Type()
	}
	return list
}

func identical(a, b []types.Type) bool { return slices.EqualFunc(a, b, types.Identical) }

// TypeString writes t for a message, as code in the package would.
func (p *Package) TypeString(t types.Type) string {
	return types.TypeString(t, func(other *types.Package) string {
		if other.Path() == p.Path {
			return ""
		}
		return other.Name()
	})
}

// ObjectString writes a top-level name for a message, as code in the package would.
func (p *Package) ObjectString(object types.Object) string {
	if object.Pkg() == nil || object.Pkg().Path() == p.Path {
		return object.Name()
	}
	return object.Pkg().Name() + "." + object.Name()
}

// tuple writes a list of types for a message: "(Trip, Flight)".
func (p *Package) tuple(list []types.Type) string {
	names := make([]string, len(list))
	for i, t := range list {
		names[i] = p.TypeString(t)
	}
	return "(" + strings.Join(names, ", ") + ")"
}
