package determinism

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/gotypes"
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
	case types.Identical(last, gotypes.Error):
		// An undo that fails in Cancel stops the run by itself.
		if s.losesError(cur, call, sig.Results().Len()) && s.isDurableCall(cur.Unparen()) && !isFunc(s.callee(call), contract.SagaPath, "Future.Cancel") {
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
	targets, _ := gotypes.Assignment(cur.Parent().Node())
	if targets == nil {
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
	return n != nil && n.Wraps.Kind == opSignal || isFunc(fn, contract.SagaPath, "First")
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
