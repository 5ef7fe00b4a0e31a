package frozen

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/sagagen/sagagen/generator"
	"github.com/sagagen/sagagen/runtime/engine"
	shop "github.com/sagagen/sagagen/testdata/frozen/v1"
)

func TestTheFirstFormatsExportsReplay(t *testing.T) {
	t.Parallel()
	exports := read(t, "exports.jsonl")
	report, err := engine.ReplayExports(bytes.NewReader(exports), codec(t), func(c engine.Client) error { return shop.RegisterSagas(c, nil) })
	must(t, err)
	if report.Checked != bytes.Count(exports, []byte("\n")) || len(report.Problems) != 1 || report.Problems[0].ID != "halted" {
		t.Errorf("%d were checked, and only the run that panics should fail: %v", report.Checked, report.Err())
	}
}

func TestTheFirstFormatsLocksAcceptTheirCode(t *testing.T) {
	t.Parallel()
	locks := bytes.ReplaceAll(append(read(t, "saga.lock"), read(t, "outline/saga.lock")...), []byte("\r"), nil)
	if sum := fmt.Sprintf("%.8x", sha256.Sum256(locks)); sum != "435cdae6ed474e6e" {
		t.Fatalf("the locks were written again, and have the sum %s: restore them, and keep only saga_gen.go", sum)
	}
	result, err := generator.Generate(t.Context(), generator.Options{Dir: dir, Patterns: []string{".", "./outline"}})
	must(t, err)
	for _, d := range result.Diagnostics {
		t.Error(d)
	}
}
