package generator_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sagagen/sagagen/generator"
)

// BenchmarkThousandSteps generates a package of 1,000 steps, each with its own
// types and compensation, called from 100 workflows.
func BenchmarkThousandSteps(b *testing.B) {
	var source strings.Builder
	source.WriteString("package large\n\nimport (\n\"context\"\n\"github.com/sagagen/sagagen/runtime/saga\"\n)\n\ntype Providers struct{}\n")
	for i := range 1000 {
		fmt.Fprintf(&source, `
type In%[1]d struct{ ID string }
type Out%[1]d struct{ N int }

//saga:step idempotent timeout=10s
func (*Providers) Do%[1]d(ctx context.Context, in In%[1]d) (Out%[1]d, error) { return Out%[1]d{}, ctx.Err() }

//saga:compensate Do%[1]d
func (*Providers) Undo%[1]d(ctx context.Context, out Out%[1]d) error { return nil }
`, i)
	}
	for w := range 100 {
		fmt.Fprintf(&source, "\n//saga:workflow\nfunc Flow%d(ctx saga.Context, id string) error {\n", w)
		for i := w * 10; i < w*10+10; i++ {
			fmt.Fprintf(&source, "if _, err := Do%[1]dStep(ctx, In%[1]d{id}); err != nil {\nreturn err\n}\n", i)
		}
		source.WriteString("return nil\n}\n")
	}
	dir := scratchPackage(b)
	writeFile(b, filepath.Join(dir, "large.go"), source.String())
	generate(b, dir)
	for b.Loop() {
		generate(b, dir)
	}
}

// BenchmarkAfterEdit times the generator, and go vet for comparison, on the
// booking case with a fresh edit each time.
func BenchmarkAfterEdit(b *testing.B) {
	source, err := os.ReadFile(filepath.Join(goldenDir, "booking", "booking.go"))
	if err != nil {
		b.Fatal(err)
	}
	dir := scratchPackage(b)
	edits := 0
	edit := func() {
		edits++
		writeFile(b, filepath.Join(dir, "booking.go"), fmt.Sprintf("%s\nconst Edit = %d\n", source, edits))
	}
	edit()
	generate(b, dir)
	vet := func() {
		if out, err := exec.CommandContext(b.Context(), "go", "vet", dir).CombinedOutput(); err != nil {
			b.Fatalf("go vet: %v\n%s", err, out)
		}
	}
	vet()
	b.Run("sagagen", func(b *testing.B) {
		for b.Loop() {
			edit()
			generate(b, dir)
		}
	})
	b.Run("vet", func(b *testing.B) {
		for b.Loop() {
			edit()
			vet()
		}
	})
}

// scratchPackage makes a directory inside this module, where the runtime can be imported.
func scratchPackage(b *testing.B) string {
	b.Helper()
	parent, err := filepath.Abs(filepath.Dir(goldenDir))
	if err != nil {
		b.Fatal(err)
	}
	dir, err := os.MkdirTemp(parent, "bench") //nolint:usetesting // b.TempDir is outside the module.
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			b.Error(err)
		}
	})
	return dir
}

func writeFile(b *testing.B, path, content string) {
	b.Helper()
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		b.Fatal(err)
	}
}

func generate(b *testing.B, dir string) {
	b.Helper()
	result, err := generator.Generate(b.Context(), generator.Options{Dir: dir})
	if err != nil {
		b.Fatal(err)
	}
	if len(result.Diagnostics) > 0 {
		b.Fatal(result.Diagnostics)
	}
	if err := result.Write(); err != nil {
		b.Fatal(err)
	}
}
