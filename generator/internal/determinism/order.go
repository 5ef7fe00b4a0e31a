package determinism

import (
	"go/ast"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ast/edge"
)

// fate is what becomes of something that differs from one worker to the next: the order of
// elements that came out of a map, or the zone of a time.
type fate uint8

const (
	exposed  fate = iota // it can change what the workflow does
	tied                 // the elements are sorted by something that two may share
	returned             // it is in the function's first result, so the caller decides
	harmless             // it is sorted away, or never shows
)

func mapOrderFault(f fate) fault {
	if f == tied {
		return leavesTies
	}
	return usesMapOrder
}

// fate follows the slice or iterator at cur to its first real use. key is the field
// of its elements that holds the map's key, if one is known to.
func (c *checker) fate(cur cursor, key *types.Var) fate {
	for ; ; cur = cur.Parent() {
		switch parent := cur.Parent(); cur.ParentEdgeKind() {
		case edge.ParenExpr_X:
		case edge.RangeStmt_X:
			return c.loopFate(parent)
		case edge.AssignStmt_Rhs, edge.ValueSpec_Values:
			return c.fateOfTarget(assignee(cur), parent.Node().End(), key)
		case edge.CallExpr_Args:
			call := parent.Node().(*ast.CallExpr)
			if c.builtin(call) == "len" || c.argumentRole(cur)&sorted != 0 {
				if c.ignoresKey(parent, key) {
					return tied
				}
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
func (c *checker) fateOfTarget(target ast.Expr, pos token.Pos, key *types.Var) fate {
	root := target
	for sel, ok := root.(*ast.SelectorExpr); ok; sel, ok = root.(*ast.SelectorExpr) {
		root = sel.X
	}
	if v := c.variable(root); v != nil {
		return c.fateAfter(v, types.ExprString(target), pos, key)
	}
	return exposed
}

func (c *checker) fateAfter(v *types.Var, path string, pos token.Pos, key *types.Var) fate {
	for _, use := range c.usesAfter(v, pos) {
		cur := c.withFields(use)
		switch used := types.ExprString(cur.Node().(ast.Expr)); {
		case !overlaps(used, path), used == path && c.onlyGrows(cur):
		case used == path:
			return c.fate(cur, key)
		default:
			return exposed
		}
	}
	return exposed
}

// ignoresKey reports whether call sorts by a function literal that cannot tell all elements apart:
// it never reads their key, or reads it only to look something up or to measure it.
func (c *checker) ignoresKey(call cursor, key *types.Var) bool {
	fn := c.callee(call.Node().(*ast.CallExpr))
	byIndex := isFunc(fn, "sort", "Slice SliceStable")
	compare, _ := call.LastChild()
	literal, ok := compare.Node().(*ast.FuncLit)
	if !ok || !byIndex && !isFunc(fn, "slices", "Sort*") {
		return false
	}
	for param := range c.info.TypeOf(literal).(*types.Signature).Params().Variables() {
		for _, element := range c.uses[param] {
			if byIndex {
				if element.ParentEdgeKind() != edge.IndexExpr_Index {
					return false
				}
				element = element.Parent()
			}
			if c.readsKey(element, key) {
				return false
			}
		}
	}
	return true
}

// readsKey gives the benefit of the doubt to a use of an element that may look at all of it.
func (c *checker) readsKey(element cursor, key *types.Var) bool {
	if sel, ok := element.Parent().Node().(*ast.SelectorExpr); ok && key != nil {
		field, ok := c.info.Uses[sel.Sel].(*types.Var)
		return !ok || field.Origin() == key.Origin()
	}
	return !is[*types.Basic](c.typeOf(element)) || element.ParentEdgeKind() != edge.IndexExpr_Index && c.builtin(element.Parent().Node()) != "len"
}
