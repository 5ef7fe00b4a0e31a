package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	module   = "github.com/sagagen/sagagen"
	editTime = "ms"
)

// command runs a program in a directory, and returns its output.
func command(ctx context.Context, dir, name string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// repository returns the directory of the sagagen module.
func repository(ctx context.Context) (string, error) {
	return command(ctx, "", "go", "list", "-m", "-f", "{{.Dir}}", module)
}

// seedModule builds sagagen, and makes a user's module with the booking example and a package of 1,000 steps.
func seedModule(ctx context.Context, t *trial) error {
	root, err := repository(ctx)
	if err != nil {
		return err
	}
	mod, modErr := os.ReadFile(filepath.Join(root, "go.mod"))
	sum, sumErr := os.ReadFile(filepath.Join(root, "go.sum"))
	_, buildErr := command(ctx, root, "go", "build", "-o", t.Dir, "./cmd/sagagen")
	err = errors.Join(modErr, sumErr, buildErr,
		writeFile(filepath.Join(t.Dir, "go.sum"), string(sum)),
		writeFile(filepath.Join(t.Dir, "go.mod"), string(mod)),
		writeFile(filepath.Join(t.Dir, "large", "large.go"), largePackage(max(t.scaled(1000)/10, 1))),
		os.CopyFS(filepath.Join(t.Dir, "booking"), os.DirFS(filepath.Join(root, "examples", "booking", "booking"))),
		os.Remove(filepath.Join(t.Dir, "booking", "saga.lock")))
	if err != nil {
		return err
	}
	// Tests would add to the time of go vet alone.
	tests, _ := filepath.Glob(filepath.Join(t.Dir, "booking", "*_test.go")) // The pattern is valid.
	for _, test := range tests {
		if err := os.Remove(test); err != nil {
			return err
		}
	}
	for _, args := range [][]string{
		{"go", "mod", "edit", "-module=example.com/shop", "-require=" + module + "@v0.0.0", "-replace=" + module + "=" + root},
		{filepath.Join(t.Dir, "sagagen"), "./booking", "./large"},
		{"go", "vet", "./booking"},
	} {
		if _, err := command(ctx, t.Dir, args[0], args[1:]...); err != nil {
			return err
		}
	}
	return nil
}

// afterEdit times the sagagen command, or go vet, on a package that has just changed.
func afterEdit(pkg string) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) (err error) {
		args := []string{filepath.Join(t.Dir, "sagagen"), "./" + pkg}
		if t.Contender == vet {
			args = []string{"go", "vet", "./" + pkg}
		}
		if err := writeFile(filepath.Join(t.Dir, pkg, "edit.go"), fmt.Sprintf("package %s\n\nconst Edit = %d\n", pkg, time.Now().UnixNano())); err != nil {
			return err
		}
		began := time.Now()
		_, err = command(ctx, t.Dir, args[0], args[1:]...)
		t.found[editTime] = millis(time.Since(began))
		return err
	}
}

// largePackage has workflows of ten steps, each with its own types and a compensation.
func largePackage(workflows int) string {
	var steps, flows strings.Builder
	for w := range workflows {
		fmt.Fprintf(&flows, "\n//saga:workflow\nfunc Flow%d(ctx saga.Context, id string) error {\n", w)
		for i := 10 * w; i < 10*w+10; i++ {
			fmt.Fprintf(&flows, "\tif _, err := Do%[1]dStep(ctx, In%[1]d{id}); err != nil {\n\t\treturn err\n\t}\n", i)
			fmt.Fprintf(&steps, `
type In%[1]d struct{ ID string }
type Out%[1]d struct{ N int }

//saga:step idempotent
func Do%[1]d(ctx context.Context, in In%[1]d) (Out%[1]d, error) { return Out%[1]d{}, ctx.Err() }

//saga:compensate Do%[1]d
func Undo%[1]d(ctx context.Context, out Out%[1]d) error { return nil }
`, i)
		}
		flows.WriteString("\treturn nil\n}\n")
	}
	return fmt.Sprintf("package large\n\nimport (\n\t\"context\"\n\n\t%q\n)\n%s%s", module+"/runtime/saga", &steps, &flows)
}

func writeFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}
