package determinism

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/cfg"

	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// point is a place in a function's control flow.
type point struct {
	block *cfg.Block
	index int // of one of its nodes
}

// pointOf finds a statement of the function fn. The block is nil if control never comes there.
func (c *checker) pointOf(stmt ast.Node, fn cursor) point {
	body, _ := fn.LastChild()
	if _, ok := c.points[body.Node()]; !ok {
		c.points[body.Node()] = point{}
		for _, block := range cfg.New(body.Node().(*ast.BlockStmt), func(*ast.CallExpr) bool { return true }).Blocks {
			for i, n := range block.Nodes {
				if block.Live {
					c.points[n] = point{block, i}
				}
			}
		}
	}
	return c.points[stmt]
}

// isUnread reports whether no code can read the value that stmt gives to v.
func (c *checker) isUnread(v *types.Var, stmt cursor) bool {
	fn, _ := function(stmt)
	if !gotypes.Within(v.Pos(), fn.Node()) {
		return false
	}
	at := c.pointOf(stmt.Node(), fn)
	if at.block == nil || c.isReadFrom(v, point{at.block, at.index + 1}, map[*cfg.Block]bool{}) {
		return false
	}
	// A closure or a pointer can read it at any time.
	return !slices.ContainsFunc(c.uses[v], func(use cursor) bool {
		f, _ := function(use)
		return f != fn || use.ParentEdgeKind() == edge.UnaryExpr_X
	})
}

// isReadFrom reports whether some path reads v before anything assigns to it.
func (c *checker) isReadFrom(v *types.Var, from point, seen map[*cfg.Block]bool) bool {
	for _, n := range from.block.Nodes[from.index:] {
		if ret, ok := n.(*ast.ReturnStmt); ok && len(ret.Results) == 0 && v.Kind() == types.ResultVar {
			return true
		}
		uses := c.usesAfter(v, n.Pos())
		uses = uses[:len(uses)-len(c.usesAfter(v, n.End()))]
		if len(uses) > 0 || gotypes.Within(v.Pos(), n) {
			return slices.ContainsFunc(uses, func(use cursor) bool { return use.ParentEdgeKind() != edge.AssignStmt_Lhs })
		}
	}
	return slices.ContainsFunc(from.block.Succs, func(next *cfg.Block) bool {
		first := !seen[next]
		seen[next] = true
		return first && c.isReadFrom(v, point{block: next}, seen)
	})
}
