package load

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sagagen/sagagen/generator/internal/contract"
)

func TestDownloadedPackagesAreReadOnlyWhenTheyMatter(t *testing.T) {
	t.Parallel()
	downloaded := func(path, source string, imports ...string) *listed {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "a.go"), []byte(source), 0o644); err != nil {
			t.Fatal(err)
		}
		return &listed{ImportPath: path, Dir: dir, GoFiles: []string{"a.go"}, Imports: imports, Module: &module{}}
	}
	app := downloaded("app", "", "plain", "rejects", "helpers", "wraps")
	app.Module.Main = true
	g := newGraph([]*listed{
		app,
		downloaded(contract.BindPath, "", contract.SagaPath),
		downloaded(contract.SagaPath, "//saga:step in an example"),
		downloaded("plain", ""),
		downloaded("rejects", "//saga:rejection"),
		downloaded("helpers", "", contract.SagaPath),
		downloaded("wraps", "", "helpers"),
	})
	for path, want := range map[string]bool{"app": true, "rejects": true, "helpers": true, "wraps": true, "plain": false, contract.SagaPath: false} {
		if got := g.fromSource(path); got != want {
			t.Errorf("fromSource(%q) = %v, want %v", path, got, want)
		}
	}
}
