package determinism

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
)

// dropped refuses a durable call whose error or future nothing looks at.
func (s *scanner) dropped(cur cursor, call *ast.CallExpr) {
	sig, ok := core(s.info.TypeOf(call.Fun)).(*types.Signature)
	if !ok || sig.Results().Len() == 0 || s.isConversion(call) {
		return
	}
	last := sig.Results().At(sig.Results().Len() - 1).Type()
	switch {
	case isFuture(last):
		if isStatement(cur) || s.isOnlyStored(cur) {
			s.refuse(cur, dropsFuture, spell(call.Fun))
		}
	case types.Identical(last, errorType):
		// An undo that fails in Cancel stops the run by itself.
		if s.losesError(cur, call, sig.Results().Len()) && s.isDurableCall(cur.Unparen()) && !isFunc(s.callee(call), sagaPath, "Future.Cancel") {
			s.refuse(cur, dropsError, spell(call.Fun))
		}
	}
}

func isStatement(call cursor) bool {
	k := call.ParentEdgeKind()
	return k == edge.ExprStmt_X || k == edge.GoStmt_Call || k == edge.DeferStmt_Call
}

func isBlank(e ast.Expr) bool {
	id, ok := e.(*ast.Ident)
	return ok && id.Name == "_"
}

func (c *checker) losesError(cur cursor, call *ast.CallExpr, results int) bool {
	var targets []ast.Expr
	switch parent := cur.Parent().Node().(type) {
	case *ast.AssignStmt:
		targets = parent.Lhs
	case *ast.ValueSpec:
		for _, name := range parent.Names {
			targets = append(targets, name)
		}
	default:
		return isStatement(cur)
	}
	if assignee(cur) == nil {
		return false
	}
	targets = targets[cur.ParentEdgeIndex():][:results]
	if err := c.local(targets[results-1]); err != nil {
		return c.isUnread(err, cur.Parent())
	}
	// A zero value would go on as if it were the result. After a wait it is an honest "nothing came".
	keepsResult := slices.ContainsFunc(targets, func(e ast.Expr) bool { return !isBlank(e) })
	return isBlank(targets[results-1]) && keepsResult && !c.isWait(c.callee(call))
}

func (c *checker) isWait(fn *types.Func) bool {
	if fn == nil || fn.Pkg() == nil {
		return false
	}
	n := c.node(refOf(fn))
	return n != nil && n.Wraps.Kind == opSignal || isFunc(fn, sagaPath, "First")
}

// isUnread reports whether no code can read the value that stmt gives to v.
func (c *checker) isUnread(v *types.Var, stmt cursor) bool {
	fn, _ := function(stmt)
	if !within(v.Pos(), fn.Node()) {
		return false
	}
	if later := c.usesAfter(v, stmt.Node().End()); len(later) > 0 {
		if !c.overwrites(later, stmt) {
			return false
		}
	} else if v.Kind() == types.ResultVar || c.isReadNextIteration(v, stmt) {
		return false
	}
	// A closure or a pointer can read it at any time.
	return !slices.ContainsFunc(c.uses[v], func(use cursor) bool {
		f, _ := function(use)
		return f != fn || use.ParentEdgeKind() == edge.UnaryExpr_X
	})
}

func isRead(use cursor) bool { return use.ParentEdgeKind() != edge.AssignStmt_Lhs }

func (c *checker) isReadNextIteration(v *types.Var, stmt cursor) bool {
	for loop := range stmt.Enclosing((*ast.ForStmt)(nil), (*ast.RangeStmt)(nil)) {
		body, _ := loop.LastChild()
		if v.Pos() < body.Node().Pos() && slices.ContainsFunc(c.usesAfter(v, loop.Node().Pos()), isRead) {
			return true
		}
	}
	return false
}

// overwrites reports whether the first of the later uses of a variable is an assignment that is sure to
// follow stmt, and that does not read it.
func (c *checker) overwrites(later []cursor, stmt cursor) bool {
	next := later[0].Parent()
	if isRead(later[0]) || next.Parent() != stmt.Parent() || len(later) > 1 && next.Contains(later[1]) {
		return false
	}
	for between, ok := stmt.NextSibling(); ok && between != next; between, ok = between.NextSibling() {
		for range between.Preorder((*ast.ReturnStmt)(nil), (*ast.BranchStmt)(nil)) {
			return false
		}
	}
	return true
}

// isOnlyStored reports whether the future at cur goes into a local slice or map that nothing takes it from.
func (c *checker) isOnlyStored(cur cursor) bool {
	if c.builtin(cur.Parent().Node()) == "append" {
		cur = cur.Parent()
	}
	target := assignee(cur)
	if index, ok := target.(*ast.IndexExpr); ok {
		target = index.X
	}
	v := c.local(target)
	if v == nil || v.Kind() != types.LocalVar {
		return false
	}
	return !slices.ContainsFunc(c.uses[v], func(use cursor) bool {
		if use.ParentEdgeKind() == edge.IndexExpr_X {
			use = use.Parent()
		}
		return !c.onlyGrows(use)
	})
}

// onlyGrows reports whether the expression at cur is assigned to, appended to in place, or measured.
func (c *checker) onlyGrows(cur cursor) bool {
	switch kind, i := cur.ParentEdge(); kind {
	case edge.AssignStmt_Lhs:
		stmt := cur.Parent().Node().(*ast.AssignStmt)
		return stmt.Tok == token.ASSIGN
	case edge.CallExpr_Args:
		name, target := c.builtin(cur.Parent().Node()), assignee(cur.Parent())
		return name == "len" || name == "append" && i == 0 && target != nil && same(target, cur.Node().(ast.Expr))
	}
	return false
}

func same(a, b ast.Expr) bool { return types.ExprString(a) == types.ExprString(b) }
