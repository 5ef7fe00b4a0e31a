package determinism

import (
	"go/ast"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ast/edge"
)

// fate is what becomes of the order of elements that came out of a map.
type fate uint8

const (
	exposed  fate = iota // the order can change what the workflow does
	returned             // they are the function's first result, so its caller decides
	harmless             // they are sorted, or used in a way that hides their order
)

// fate follows the slice or iterator at cur to its first real use.
func (c *checker) fate(cur cursor) fate {
	for ; ; cur = cur.Parent() {
		switch parent := cur.Parent(); cur.ParentEdgeKind() {
		case edge.ParenExpr_X:
		case edge.RangeStmt_X:
			return c.loopFate(parent)
		case edge.AssignStmt_Rhs, edge.ValueSpec_Values:
			return c.fateOfTarget(assignee(cur), parent.Node().End())
		case edge.CallExpr_Args:
			call := parent.Node().(*ast.CallExpr)
			if c.builtin(call) == "len" || c.argumentRole(cur)&sorted != 0 {
				return harmless
			}
			fn := c.callee(call)
			if !c.isConversion(call) && c.builtin(call) != "append" &&
				!isFunc(fn, "slices", "Collect AppendSeq Values Clone Concat") && !isFunc(fn, "sort", "Reverse") {
				return exposed
			}
		default:
			if returnsFromDeclaration(cur) {
				return returned
			}
			return exposed
		}
	}
}

// fateOfTarget follows the elements that target, a variable or a field of one, holds at pos.
func (c *checker) fateOfTarget(target ast.Expr, pos token.Pos) fate {
	root := target
	for sel, ok := root.(*ast.SelectorExpr); ok; sel, ok = root.(*ast.SelectorExpr) {
		root = sel.X
	}
	if v := c.variable(root); v != nil {
		return c.fateAfter(v, types.ExprString(target), pos)
	}
	return exposed
}

func (c *checker) fateAfter(v *types.Var, path string, pos token.Pos) fate {
	for _, use := range c.usesAfter(v, pos) {
		cur := c.withFields(use)
		switch used := types.ExprString(cur.Node().(ast.Expr)); {
		case !overlaps(used, path), used == path && c.onlyGrows(cur):
		case used == path:
			return c.fate(cur)
		default:
			return exposed
		}
	}
	return exposed
}
