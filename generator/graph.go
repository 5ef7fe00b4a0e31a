package generator

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sagagen/sagagen/generator/internal/graph"
)

// Format is a kind of drawing.
type Format string

// The formats that [Graph] writes.
const (
	Mermaid Format = "mermaid"
	SVG     Format = "svg"
)

// Graph draws the workflows of the packages that match, or only the one with
// that Go name or stored name. It reads no saga.lock, so it also draws an edit
// that generating would refuse. There is no drawing if there are diagnostics.
func Graph(ctx context.Context, opts Options, workflow string, format Format) ([]byte, []Diagnostic, error) {
	draw := map[Format]func([]graph.Workflow) []byte{Mermaid: graph.Mermaid, SVG: graph.SVG}[format]
	if draw == nil {
		return nil, nil, fmt.Errorf("unknown format %q: use %s or %s", format, Mermaid, SVG)
	}
	p, err := analyse(ctx, opts)
	if err != nil {
		return nil, nil, err
	}
	var chosen []graph.Workflow
	var names []string
	for _, pkg := range p.packages {
		if !pkg.Target || pkg.IllTyped {
			continue
		}
		program := pkg.Program()
		for _, w := range pkg.Workflows {
			names = append(names, w.Name)
			if workflow == "" || workflow == w.Name || workflow == w.Object.Name() {
				chosen = append(chosen, graph.Workflow{Workflow: w, Outline: w.Flow(program, p.report).Outline})
			}
		}
	}
	switch {
	case len(p.report.Items) > 0:
		return nil, p.report.Sorted(), nil
	case len(names) == 0:
		return nil, nil, errors.New("there is no //saga:workflow to draw")
	case len(chosen) == 0:
		return nil, nil, fmt.Errorf("there is no workflow %q: choose from %s", workflow, strings.Join(names, ", "))
	}
	return draw(chosen), nil, nil
}
