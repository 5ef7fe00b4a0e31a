package generator_test

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/sagagen/sagagen/generator"
)

var update = flag.Bool("update", false, "rewrite the expected files of the golden cases")

// Each folder of testdata/golden is a case. One whose name begins with "bad-" has
// its expected diagnostics in diagnostics.txt. Any other has its expected code in
// place, as saga_gen.go. A file named targets lists the case's packages to
// generate, when that is not all of them.
const (
	goldenDir = "../testdata/golden"
	badPrefix = "bad-"
)

func TestGoldenCodeMatchesAndCompiles(t *testing.T) {
	t.Parallel()
	root, _, result := generateCases(t, false)
	for _, d := range result.Diagnostics {
		t.Error(d)
	}
	for _, f := range result.Files {
		if filepath.Base(f.Path) == "saga_gen.go" {
			t.Run(relative(root, filepath.Dir(f.Path)), func(t *testing.T) { compare(t, f.Path, string(f.Content)) })
		}
	}
	vet := exec.CommandContext(t.Context(), "go", "vet")
	for _, name := range caseNames(t, false) {
		vet.Args = append(vet.Args, "./"+name+"/...")
	}
	vet.Dir = root
	if out, err := vet.CombinedOutput(); err != nil {
		t.Errorf("go vet: %v\n%s", err, out)
	}
}

func TestGoldenDiagnosticsMatch(t *testing.T) {
	t.Parallel()
	root, names, result := generateCases(t, true)
	if len(result.Files) > 0 {
		t.Errorf("got %d files to write along with diagnostics", len(result.Files))
	}
	got := map[string]string{}
	for _, d := range result.Diagnostics {
		if d.Fix == "" || d.Pos.Column == 0 {
			t.Errorf("no fix or no column in %v", d)
		}
		var name string
		name, d.Pos.Filename, _ = strings.Cut(relative(root, d.Pos.Filename), "/")
		got[name] += d.String() + "\n"
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			if got[name] == "" {
				t.Error("the case was accepted")
			}
			compare(t, filepath.Join(root, name, "diagnostics.txt"), got[name])
		})
	}
}

// generateCases generates all the good cases, or all the bad ones, in one run.
func generateCases(t *testing.T, bad bool) (root string, names []string, result *generator.Result) {
	t.Helper()
	root, err := filepath.Abs(goldenDir)
	if err != nil {
		t.Fatal(err)
	}
	opts := generator.Options{Dir: root}
	names = caseNames(t, bad)
	for _, name := range names {
		targets := read(t, filepath.Join(root, name, "targets"))
		if targets == "" {
			targets = "..."
		}
		for target := range strings.FieldsSeq(targets) {
			opts.Patterns = append(opts.Patterns, "./"+name+"/"+target)
		}
	}
	if result, err = generator.Generate(t.Context(), opts); err != nil {
		t.Fatal(err)
	}
	return root, names, result
}

func caseNames(t *testing.T, bad bool) []string {
	t.Helper()
	entries, err := os.ReadDir(goldenDir)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), badPrefix) == bad {
			names = append(names, entry.Name())
		}
	}
	return names
}

func relative(root, path string) string {
	return filepath.ToSlash(strings.TrimPrefix(path, root+string(filepath.Separator)))
}

// read returns "" for a file that does not exist.
func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

func compare(t *testing.T, path, got string) {
	t.Helper()
	want := read(t, path)
	switch {
	case got == want:
	case *update:
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	default:
		t.Errorf("run with -update if this is right:\n%s", diff.Diff(path, []byte(want), "got", []byte(got)))
	}
}
