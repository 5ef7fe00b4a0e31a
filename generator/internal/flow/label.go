package flow

import (
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// The labels of edges that an error takes all begin with on. Labels are for people, and are not stored.
const (
	on      = "on "
	onError = on + "error"
)

func describe(e ast.Expr) string { return types.ExprString(ast.Unparen(e)) }

// errorTest labels the side of a condition on which an error is a certain one, and tells
// whether that is its true side. For any other condition the label is "".
func (b *builder) errorTest(e ast.Expr) (label string, matches bool) {
	switch e := ast.Unparen(e).(type) {
	case *ast.BinaryExpr:
		return b.onSentinel(e.Y), e.Op == token.EQL
	case *ast.CallExpr:
		switch callee := typeutil.Callee(b.frame.pkg.Info, e); {
		case len(e.Args) != 2:
		case gotypes.Is(callee, "errors", "Is"):
			return b.onSentinel(e.Args[1]), true
		case gotypes.Is(callee, "errors", "As"):
			target := gotypes.Deref(gotypes.Deref(b.typeOf(e.Args[1])))
			return on + types.TypeString(target, func(*types.Package) string { return "" }), true
		}
	}
	return "", false
}

// onSentinel is the label for an error that is e, or "" if e does not name one.
func (b *builder) onSentinel(e ast.Expr) string {
	switch object := gotypes.ObjectOf(b.frame.pkg.Info, e); {
	case gotypes.Is(object, contract.SagaPath, "ErrTimeout"):
		return on + "timeout"
	case gotypes.TopLevel(object) && gotypes.IsError(object.Type()):
		return on + describe(e)
	}
	return ""
}

func labelled(paths []path, when string) (out []path) {
	for _, p := range paths {
		out = append(out, p.fork(when))
	}
	return out
}

// namesError reports whether a label says which error takes its edge.
func namesError(when string) bool { return strings.HasPrefix(when, on) && when != onError }

// both labels an edge that stands for one edge and then another.
func both(first, second string) string {
	switch {
	case first == "" || first == onError && namesError(second):
		return second
	case second == "":
		return first
	}
	return first + " and " + second
}
