package check

import (
	"fmt"
	"go/ast"

	"github.com/sagagen/sagagen/generator/internal/model"
)

// ownProgress refuses a step that saves or resumes a progress type that is not
// declared for it, whose changes saga.lock would not follow.
func (p *pass) ownProgress(s *model.Step) {
	for node := range ast.Preorder(s.Syntax) {
		id, ok := node.(*ast.Ident)
		if !ok {
			continue
		}
		used := p.wrapper(p.pkg.Info.Uses[id]).Progress
		if used == nil || used == s.Progress || s.NamesProgress && s.Progress == nil || p.pkg.Ignored(id.Pos()) {
			continue
		}
		fix := fmt.Sprintf("declare a type with //saga:progress %s in this package", s.Object.Name())
		if s.Progress != nil {
			fix = fmt.Sprintf("call %s and %s: a step has one progress type", s.Progress.HeartbeatName(), s.Progress.ResumeName())
		} else if used.Package == p.pkg {
			fix = fmt.Sprintf("add %s to its //saga:progress directive", s.Object.Name())
		}
		p.report.Add(id.Pos(), fmt.Sprintf("%v uses %v, which is not declared for it", s, used), fix)
	}
}
