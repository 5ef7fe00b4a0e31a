package check

import (
	"fmt"
	"go/types"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/model"
)

func isDetached(object types.Object) bool {
	return object.Name() == "Detached" && object.Pkg() != nil && object.Pkg().Path() == contract.SagaPath
}

// awaitsOwnQueue refuses a workflow that holds a place in a queue while it waits for
// a child that needs one. It does not follow a workflow that detaches any of its children.
func (p *pass) awaitsOwnQueue(w *model.Workflow) {
	if w.Queue == nil || w.Queue.Directive.Concurrency == 0 {
		return
	}
	seen := map[*model.Workflow]bool{}
	for chains := [][]*model.Workflow{{w}}; len(chains) > 0; chains = chains[1:] {
		parent := chains[0][len(chains[0])-1]
		if p.detaches[parent] {
			continue
		}
		for _, child := range parent.Children {
			chain := append(slices.Clone(chains[0]), child)
			if child.Queue != nil && child.Queue.Name == w.Queue.Name {
				var names []string
				for _, link := range chain {
					names = append(names, link.Object.Name())
				}
				p.report.Add(w.Pos, fmt.Sprintf("%v waits for a child in its own %v, so runs that fill the queue would wait for ever: %s",
					&w.Decl, w.Queue, strings.Join(names, " → ")), "put the child in another queue, or start it with saga.Detached()")
				return
			}
			if !seen[child] {
				seen[child], chains = true, append(chains, chain)
			}
		}
	}
}
