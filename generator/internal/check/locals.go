package check

import (
	"go/ast"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/cfg"

	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// locals tells which values a function's variables may hold at a given point.
type locals struct {
	info   *types.Info
	body   *ast.BlockStmt
	graph  *cfg.CFG
	before map[*cfg.Block][]*cfg.Block
}

// values returns the expressions whose assignment to v can reach the position.
// Assignments in function literals are left out: when they run is not known.
func (l *locals) values(v *types.Var, at token.Pos) []ast.Expr {
	if l.graph == nil {
		l.graph = cfg.New(l.body, func(call *ast.CallExpr) bool {
			return gotypes.ObjectOf(l.info, call.Fun) != types.Universe.Lookup("panic")
		})
		l.before = map[*cfg.Block][]*cfg.Block{}
		for _, block := range l.graph.Blocks {
			for _, next := range block.Succs {
				l.before[next] = append(l.before[next], block)
			}
		}
	}
	var values []ast.Expr
	seen := map[*cfg.Block]bool{}
	var search func(block *cfg.Block, end int)
	search = func(block *cfg.Block, end int) {
		for i := end - 1; i >= 0; i-- {
			if value, assigns := l.assigned(block.Nodes[i], v); assigns {
				if value != nil {
					values = append(values, value)
				}
				return
			}
		}
		for _, previous := range l.before[block] {
			if previous.Live && !seen[previous] && !l.provesNil(previous, block, v) {
				seen[previous] = true
				search(previous, len(previous.Nodes))
			}
		}
	}
	for _, block := range l.graph.Blocks {
		for i, node := range block.Nodes {
			if gotypes.Within(at, node) {
				search(block, i)
				return values
			}
		}
	}
	return nil
}

// provesNil reports whether control goes from one block to the other only when v is nil.
func (l *locals) provesNil(from, to *cfg.Block, v *types.Var) bool {
	if len(from.Succs) != 2 || len(from.Nodes) == 0 {
		return false
	}
	test, ok := from.Nodes[len(from.Nodes)-1].(*ast.BinaryExpr)
	if !ok || gotypes.ObjectOf(l.info, test.X) != v || !l.info.Types[test.Y].IsNil() {
		return false
	}
	return test.Op == token.EQL && to == from.Succs[0] || test.Op == token.NEQ && to == from.Succs[1]
}

// assigned reports whether node assigns v, with the value unless it is one of a call's several.
func (l *locals) assigned(node ast.Node, v *types.Var) (value ast.Expr, assigns bool) {
	targets, values := gotypes.Assignment(node)
	for i, target := range targets {
		if gotypes.ObjectOf(l.info, target) == v {
			if len(values) == len(targets) {
				return values[i], true
			}
			return nil, true
		}
	}
	return nil, false
}
