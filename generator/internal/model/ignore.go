package model

import (
	"go/ast"
	"go/token"

	"github.com/sagagen/sagagen/annotations"
)

// Ignored reports whether a //saga:ignore ends the line of pos, or stands alone on the line above.
func (p *Package) Ignored(pos token.Pos) bool {
	line := func(pos token.Pos) int { return p.Fset.PositionFor(pos, false).Line }
	for _, file := range p.Sources {
		if pos < file.FileStart || pos > file.FileEnd {
			continue
		}
		for _, group := range file.Comments {
			for _, comment := range group.List {
				at := line(comment.Pos())
				if at != line(pos) && at != line(pos)-1 {
					continue
				}
				if d, _ := annotations.Parse(comment.Text); d != nil && d.Kind == annotations.Ignore && (at == line(pos) || !hasCode(file, at, line)) {
					return true
				}
			}
		}
	}
	return false
}

func hasCode(file *ast.File, n int, line func(token.Pos) int) bool {
	for node := range ast.Preorder(file) {
		switch node.(type) {
		case *ast.Comment, *ast.CommentGroup:
		default:
			if line(node.Pos()) == n || line(node.End()-1) == n {
				return true
			}
		}
	}
	return false
}
