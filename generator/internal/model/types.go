package model

import (
	"fmt"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// TxOf tells which kind of transaction t is, if any.
func TxOf(t types.Type) Tx {
	switch {
	case gotypes.IsNamed(t, "github.com/jackc/pgx/v5", "Tx"):
		return PgxTx
	case gotypes.IsPointer(t) && gotypes.IsNamed(gotypes.Deref(t), "database/sql", "Tx"):
		return SQLTx
	}
	return NoTx
}

// valid reports whether t can be written out, which a type with a type error in it cannot.
func valid(t types.Type) bool {
	return !strings.Contains(types.TypeString(t, nil), types.Typ[types.Invalid].Name())
}

// typesOf returns the variables' types.
func typesOf(vars []*types.Var) []types.Type {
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

// Where writes a position for the text of a message: "steps.go:41".
func (p *Package) Where(pos token.Pos) string {
	position := p.Fset.Position(pos)
	return fmt.Sprintf("%s:%d", filepath.Base(position.Filename), position.Line)
}
