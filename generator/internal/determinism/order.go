package determinism

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"github.com/sagagen/sagagen/generator/internal/gotypes"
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

// fate follows the slice or iterator at cur to where it is used. key is the field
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
				if last, _ := parent.LastChild(); is[*types.Signature](c.typeOf(last)) && last != cur && c.closureUses(last, c.isEffect) {
					return exposed
				}
				return harmless
			}
			fn := c.callee(call)
			if fn != nil && isLogging(fn) {
				return harmless
			}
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

// isEffect reports whether the use at id shows outside lit that lit has run.
func (c *checker) isEffect(id, lit cursor) bool {
	return !gotypes.Within(c.variable(id.Node()).Pos(), lit.Node()) && (c.change(id) != unchanged || c.yieldsContext(id))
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

// holder is a place that holds elements in map order, from pos on.
type holder struct {
	path string
	pos  token.Pos
}

// fateAfter judges every use of path that follows pos, until one has put it in order.
func (c *checker) fateAfter(v *types.Var, path string, pos token.Pos, key *types.Var) fate {
	// Slices may be copied to and fro. The first visit of each gives its verdict.
	if c.followed[holder{path, pos}] {
		return harmless
	}
	if len(c.followed) == 0 {
		defer clear(c.followed)
	}
	c.followed[holder{path, pos}] = true
	result := harmless
	var ordered []ast.Node // the blocks in which it has been sorted
	for _, use := range c.usesReached(v, pos) {
		cur := c.withFields(use)
		used := types.ExprString(cur.Node().(ast.Expr))
		switch {
		case !overlaps(used, path), used == path && c.onlyGrows(cur):
			continue
		case slices.ContainsFunc(ordered, func(block ast.Node) bool { return gotypes.Within(use.Node().Pos(), block) }):
			continue
		case used != path:
			return exposed
		}
		if result = min(result, c.fate(cur, key)); result < returned {
			return result
		}
		if !c.reorders(cur) {
			continue
		}
		for block := range cur.Enclosing((*ast.BlockStmt)(nil), (*ast.CaseClause)(nil)) {
			if block.ParentEdgeKind() == edge.SwitchStmt_Body {
				continue
			}
			if gotypes.Within(pos, block.Node()) || pos == v.Pos() && block.ParentEdgeKind() == edge.FuncDecl_Body {
				return result
			}
			if ordered = append(ordered, block.Node()); !c.isSortedAfter(block.Parent(), v, ordered) {
				break
			}
		}
	}
	switch {
	case path == v.Name() && c.isFirstResult(v):
		return returned
	case result == harmless && (path != v.Name() || v.Kind() == types.ResultVar || gotypes.TopLevel(v)):
		return exposed // it outlives the uses in sight
	}
	return result
}

func (c *checker) isFirstResult(v *types.Var) bool {
	name, ok := c.root.FindByPos(v.Pos(), v.Pos()+1)
	if !ok || v.Kind() != types.ResultVar {
		return false
	}
	f, _ := function(name)
	d, ok := f.Node().(*ast.FuncDecl)
	return ok && d.Type.Results.List[0].Names[0].Pos() == v.Pos()
}

// usesReached returns the uses of v that can run after the statement that ends at pos:
// those that follow it, and those that the next round of a loop around it comes back to.
func (c *checker) usesReached(v *types.Var, pos token.Pos) []cursor {
	after := c.usesAfter(v, pos)
	stmt, ok := c.root.FindByPos(pos-1, pos)
	if !ok || pos == v.Pos() {
		return after
	}
	for stmt.Parent().Node() != nil && stmt.Parent().Node().End() == pos {
		stmt = stmt.Parent()
	}
	var again []cursor
	rest := len(after)
	for loop := range stmt.Parent().Enclosing((*ast.ForStmt)(nil), (*ast.RangeStmt)(nil)) {
		if n := loop.Node(); !gotypes.Within(v.Pos(), n) {
			again = c.usesAfter(v, n.Pos())
			again, rest = again[:len(again)-len(c.usesAfter(v, stmt.Node().Pos()))], len(c.usesAfter(v, n.End()))
		}
	}
	return slices.Concat(after[:len(after)-rest], again, after[len(after)-rest:])
}

// reorders reports whether the slice at cur is sorted in place, or replaced by what is made of it.
func (c *checker) reorders(cur cursor) bool {
	made := cur
	for made.ParentEdgeKind() == edge.CallExpr_Args {
		made = made.Parent()
	}
	return made != cur && (c.change(cur) != unchanged || assignee(made) != nil && same(assignee(made), cur.Node().(ast.Expr)))
}

// isSortedAfter reports whether every way through the statement at cur leads through one of the
// ordered blocks. A test of v itself, such as of its length, is taken to skip only needless sorting.
func (c *checker) isSortedAfter(cur cursor, v *types.Var, ordered []ast.Node) bool {
	var sorts func(n ast.Stmt) bool
	sorts = func(n ast.Stmt) bool {
		test, ok := n.(*ast.IfStmt)
		switch {
		case !ok:
			return slices.Contains(ordered, ast.Node(n))
		case test.Else != nil:
			return sorts(test.Body) && sorts(test.Else)
		}
		return sorts(test.Body) && slices.ContainsFunc(c.uses[v], func(use cursor) bool { return gotypes.Within(use.Node().Pos(), test.Cond) })
	}
	for cur.ParentEdgeKind() == edge.IfStmt_Else {
		cur = cur.Parent()
	}
	if cur.ParentEdgeKind() == edge.SwitchStmt_Body {
		return !slices.ContainsFunc(cur.Node().(*ast.BlockStmt).List, func(clause ast.Stmt) bool { return !sorts(clause) })
	}
	test, ok := cur.Node().(*ast.IfStmt)
	return ok && sorts(test)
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
