package model

import (
	"go/token"

	"github.com/sagagen/sagagen/annotations"
)

// Ignored reports whether a //saga:ignore is on the line of pos, or on the line above it.
func (p *Package) Ignored(pos token.Pos) bool {
	for _, file := range p.Sources {
		if pos < file.FileStart || pos > file.FileEnd {
			continue
		}
		lines := p.Fset.File(pos)
		for _, group := range file.Comments {
			for _, comment := range group.List {
				if distance := lines.Line(pos) - lines.Line(comment.Pos()); distance == 0 || distance == 1 {
					if d, _ := annotations.Parse(comment.Text); d != nil && d.Kind == annotations.Ignore {
						return true
					}
				}
			}
		}
	}
	return false
}
