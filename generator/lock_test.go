package generator_test

import (
	"fmt"
	"go/format"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sagagen/sagagen/generator"
)

// edit is a change to a package whose lock has been written.
type edit struct {
	name          string
	before, after string   // see source
	replace       []string // old and new text, applied to the whole package afterwards
	breaks        string   // part of the one diagnostic; empty if the edit is harmless
	older         bool     // it breaks an older version, so --accept does not help
}

const prelude = `package p

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/app/shared"
	"github.com/sagagen/sagagen/runtime/saga"
)

var _, _, _, _, _ = csv.NewWriter, fmt.Sprint, slices.Contains[[]int], time.Hour, shared.Twice

type In struct {
	X, Y bool
	N    int32
	Legs []Leg
}

type Leg struct{ City string }

type Ticket struct{ ID string }

//saga:rejection
var ErrNo = errors.New("no")

//saga:error
type Late struct{ Days int }

func (Late) Error() string { return "late" }

//saga:signal W
type OK struct{ By string }

//saga:state W
type Progress struct{ Done int }

//saga:step no-undo
func A(context.Context) error { return nil }

//saga:step no-undo
func B(context.Context) error { return nil }

//saga:step no-undo
func C(context.Context) error { return nil }

//saga:step no-undo
func D(context.Context) error { return nil }

//saga:step timeout=1s
func Book(ctx context.Context, leg Leg, seats int) (Ticket, error) { return Ticket{}, nil }

//saga:compensate Book
func Unbook(context.Context) error { return nil }

//saga:probe Book
func Find(context.Context) (t Ticket, found bool, err error) { return }

//saga:workflow
func Sub(saga.Context) error { return nil }
`

const sharedPackage = `package shared

import (
	"context"

	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:step no-undo
func A(context.Context) error { return nil }

func Twice(ctx saga.Context, f func(saga.Context) error) error {
	if err := f(ctx); err != nil {
		return err
	}
	return f(ctx)
}

func Once(ctx saga.Context) error { return AStep(ctx) }
`

var (
	shortStep = regexp.MustCompile(`\b([A-D])!`)
	shortCall = regexp.MustCompile(`try\[(.*?)\]!`)
	options   = regexp.MustCompile(`^(\w+=\d+ )*`)
)

// source expands a workflow: its options, its body, and after "--" any other
// declarations. "A!" calls step A and "try[f()]!" calls f, each returning its error.
func source(short string) string {
	directive := options.FindString(short)
	body, rest, _ := strings.Cut(short[len(directive):], "--\n")
	code := fmt.Sprintf("\n//saga:workflow %s\nfunc W(ctx saga.Context, in In) (err error) {\n%s\nreturn nil\n}\n\n%s", directive, body, rest)
	code = shortStep.ReplaceAllString(code, "try[${1}Step(ctx)]!")
	return prelude + shortCall.ReplaceAllString(code, "if err := $1; err != nil { return err }")
}

// editedModule writes and generates every edit's package, then edits them all,
// so that the go command runs a few times in all rather than for each edit.
func editedModule(t *testing.T, edits []edit) (dir string) {
	t.Helper()
	const self = "github.com/sagagen/sagagen"
	root, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	dir = t.TempDir()
	put := func(name, content string) {
		t.Helper()
		if strings.HasSuffix(name, ".go") {
			formatted, err := format.Source([]byte(content))
			if err != nil {
				t.Fatalf("%v in\n%s", err, strings.TrimPrefix(content, prelude))
			}
			content = string(formatted)
		}
		if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	put("go.mod", strings.Replace(read(t, filepath.Join(root, "go.mod")), self, "example.com/app", 1)+
		fmt.Sprintf("\nrequire %[1]s v0.0.0\n\nreplace %[1]s => %q\n", self, root))
	put("go.sum", read(t, filepath.Join(root, "go.sum")))
	put("shared/shared.go", sharedPackage)
	for i, e := range edits {
		put(fmt.Sprintf("e%d/p.go", i), source(e.before))
	}
	result, found := generateEdits(t, whole(dir))
	for i, diagnostics := range found {
		t.Errorf("before %q: %v", edits[i].name, diagnostics)
	}
	if t.Failed() {
		t.FailNow()
	}
	if err := result.Write(); err != nil {
		t.Fatal(err)
	}
	if again, found := generateEdits(t, whole(dir)); len(found) > 0 {
		t.Fatalf("unchanged code breaks its own lock: %v", found)
	} else if stale, err := again.Stale(); err != nil || len(stale) > 0 {
		t.Fatalf("generating twice gives different files: %v %v", stale, err)
	}
	for i, e := range edits {
		if e.after == "" {
			e.after = e.before
		}
		after := strings.NewReplacer(e.replace...).Replace(source(e.after))
		if after == source(e.before) {
			t.Errorf("%q changes nothing", e.name)
		}
		put(fmt.Sprintf("e%d/p.go", i), after)
	}
	return dir
}

// generateEdits gives the diagnostics by the number of their edit.
func generateEdits(t *testing.T, opts generator.Options) (*generator.Result, map[int][]generator.Diagnostic) {
	t.Helper()
	result, err := generator.Generate(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	found := map[int][]generator.Diagnostic{}
	for _, d := range result.Diagnostics {
		var i int
		if _, err := fmt.Sscanf(filepath.Base(filepath.Dir(d.Pos.Filename)), "e%d", &i); err != nil {
			t.Fatal(d)
		}
		found[i] = append(found[i], d)
	}
	return result, found
}

func whole(dir string) generator.Options {
	return generator.Options{Dir: dir, Patterns: []string{"./..."}}
}

func judge(t *testing.T, edits []edit) {
	t.Helper()
	dir := editedModule(t, edits)
	_, plain := generateEdits(t, whole(dir))
	// --accept can only waive, so an edit that has passed needs no second look.
	waiving := generator.Options{Dir: dir, Patterns: []string{"./shared"}, Accept: true}
	for i := range plain {
		waiving.Patterns = append(waiving.Patterns, fmt.Sprint("./e", i))
	}
	_, accepted := generateEdits(t, waiving)
	for i, e := range edits {
		t.Run(e.name, func(t *testing.T) {
			switch got := plain[i]; {
			case e.breaks == "" && len(got) > 0:
				t.Errorf("a harmless edit was refused: %v", got)
			case e.breaks != "" && (len(got) != 1 || !strings.Contains(got[0].String(), e.breaks)):
				t.Errorf("got %v, want one diagnostic with %q", got, e.breaks)
			case (len(accepted[i]) > 0) != e.older:
				t.Errorf("with --accept got %v, want it refused: %v", accepted[i], e.older)
			default:
				return
			}
			t.Logf("before:\n%s\nafter:\n%s\n%s", e.before, e.after, read(t, filepath.Join(dir, fmt.Sprint("e", i), "saga.lock")))
		})
	}
}

func TestHarmlessEditsPassTheLock(t *testing.T) {
	t.Parallel()
	judge(t, harmlessEdits)
}

func TestBreakingEditsAreRefusedAndOnlyTheCurrentVersionIsWaived(t *testing.T) {
	t.Parallel()
	judge(t, breakingEdits)
}
