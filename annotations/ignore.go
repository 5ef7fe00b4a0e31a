package annotations

import (
	"go/ast"
	"go/token"
	"strings"
)

// IgnoredLines returns the lines of a file that //saga:ignore silences: its own
// if it follows code, or else the next. Lines are counted without regard to
// //line comments. A directive with a problem silences nothing, and is passed to faulty.
func IgnoredLines(fset *token.FileSet, file *ast.File, faulty func(token.Pos, Problem)) map[int]bool {
	line := func(pos token.Pos) int { return fset.PositionFor(pos, false).Line }
	ignored := map[int]bool{}
	var code map[int]bool
	for _, group := range file.Comments {
		for _, comment := range group.List {
			if !strings.HasPrefix(comment.Text, Prefix+string(Ignore)) {
				continue
			}
			d, problems := Parse(comment.Text)
			if d == nil {
				continue
			}
			for _, p := range problems {
				faulty(comment.Pos()+token.Pos(p.Offset), p)
			}
			if len(problems) > 0 {
				continue
			}
			if code == nil {
				code = codeLines(file, line)
			}
			if n := line(comment.Pos()); code[n] {
				ignored[n] = true
			} else {
				ignored[n+1] = true
			}
		}
	}
	return ignored
}

func codeLines(file *ast.File, line func(token.Pos) int) map[int]bool {
	lines := map[int]bool{}
	for node := range ast.Preorder(file) {
		switch node.(type) {
		case *ast.Comment, *ast.CommentGroup:
		default:
			lines[line(node.Pos())], lines[line(node.End()-1)] = true, true
		}
	}
	return lines
}
