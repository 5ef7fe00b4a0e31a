package model

import (
	"go/ast"
	"go/token"

	"github.com/sagagen/sagagen/annotations"
)

// Ignored reports whether a //saga:ignore silences the line of pos.
func (p *Package) Ignored(pos token.Pos) bool {
	if p.ignored == nil {
		p.ignored = map[*ast.File]map[int]bool{}
		for _, file := range p.Sources {
			p.ignored[file] = annotations.IgnoredLines(p.Fset, file, func(token.Pos, annotations.Problem) {}) // Scan reports them
		}
	}
	for file, lines := range p.ignored {
		if file.FileStart <= pos && pos <= file.FileEnd {
			return lines[p.Fset.PositionFor(pos, false).Line]
		}
	}
	return false
}
