package generator_test

import (
	"encoding/xml"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sagagen/sagagen/generator"
)

var outlineCase = generator.Options{Dir: filepath.Join(goldenDir, "lock_outline")}

func TestGoldenLockMatches(t *testing.T) {
	t.Parallel()
	result, err := generator.Generate(t.Context(), outlineCase)
	if err != nil || len(result.Diagnostics) > 0 {
		t.Fatal(err, result)
	}
	i := slices.IndexFunc(result.Files, func(f generator.File) bool { return filepath.Base(f.Path) == "saga.lock" })
	compare(t, result.Files[i].Path, string(result.Files[i].Content))
}

func draw(t *testing.T, opts generator.Options, format generator.Format, golden string) []byte {
	t.Helper()
	drawing, diagnostics, err := generator.Graph(t.Context(), opts, "", format)
	if err != nil || len(diagnostics) > 0 {
		t.Fatal(err, diagnostics)
	}
	compare(t, filepath.Join(opts.Dir, golden), string(drawing))
	return drawing
}

func TestGoldenMermaidMatches(t *testing.T) {
	t.Parallel()
	draw(t, outlineCase, generator.Mermaid, "graph.mmd")
}

func TestBranchOnOneErrorIsLabelledWithIt(t *testing.T) {
	t.Parallel()
	draw(t, generator.Options{Dir: filepath.Join(goldenDir, "graph_labels")}, generator.Mermaid, "graph.mmd")
}

func TestGoldenSVGMatchesAndKeepsCodeAsText(t *testing.T) {
	t.Parallel()
	var svg struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(draw(t, outlineCase, generator.SVG, "graph.svg"), &svg); err != nil {
		t.Fatal(err)
	}
	if want := "o.Note != `<b>\"&`"; !slices.Contains(svg.Texts, want) {
		t.Errorf("%q is not among the labels %q", want, svg.Texts)
	}
}
