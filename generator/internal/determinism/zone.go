package determinism

import (
	"go/ast"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ast/edge"
)

// zoneFate follows the time at cur, which may be in the worker's zone, to see whether the zone can show.
func (c *checker) zoneFate(cur cursor) fate {
	cur = cur.UnparenEnclosing()
	switch parent := cur.Parent(); cur.ParentEdgeKind() {
	case edge.ExprStmt_X:
		return harmless
	case edge.SelectorExpr_X:
		switch method := parent.Node().(*ast.SelectorExpr).Sel.Name; {
		case matches("UTC In IsZero Unix* "+comparisons, method):
			return harmless
		case matches("Add Round Truncate", method) && parent.ParentEdgeKind() == edge.CallExpr_Fun:
			return c.zoneFate(parent.Parent())
		}
	case edge.CallExpr_Args:
		fn := c.callee(parent.Node().(*ast.CallExpr))
		if fn != nil && (isLogging(fn) || fn.Pkg().Path() == "time" && matches(comparisons, fn.Name()) || fn.Pkg().Name() == "timestamppb") {
			return harmless
		}
	case edge.AssignStmt_Rhs, edge.ValueSpec_Values:
		if isBlank(assignee(cur)) {
			return harmless
		}
		if v := c.local(assignee(cur)); v != nil && v.Kind() != types.ResultVar {
			return c.zoneFateOfVariable(v, parent)
		}
	}
	if returnsFromDeclaration(cur) {
		return returned
	}
	return exposed
}

// comparisons are the methods of time.Time that look only at the instants of two times.
const comparisons = "After Before Compare Equal Sub"

// zoneFateOfVariable follows the time that stmt gives to v, until a statement of the same block gives it another.
func (c *checker) zoneFateOfVariable(v *types.Var, stmt cursor) fate {
	result, end := harmless, token.NoPos
	for _, use := range c.usesAfter(v, stmt.Node().End()) {
		switch {
		case end.IsValid() && use.Node().Pos() >= end:
			return result
		case use.ParentEdgeKind() != edge.AssignStmt_Lhs:
			result = min(result, c.zoneFate(use))
		case use.Parent().Parent() == stmt.Parent():
			end = use.Parent().Node().End()
		}
	}
	return result
}
