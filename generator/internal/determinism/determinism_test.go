package determinism_test

import (
	"bytes"
	"fmt"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/sagagen/sagagen/generator/internal/determinism"
)

// testdata is a module of cases. A comment "want text" expects one diagnostic on its line, in which
// text occurs; " | " stands between a diagnostic's message and its fix. No other line may have one.
var wantComment = regexp.MustCompile(`^(?://|/\*) want (.*?)(?: \*/)?$`)

// corpus returns the packages of testdata, each after those it imports.
var corpus = sync.OnceValues(func() ([]*packages.Package, error) {
	roots, err := packages.Load(&packages.Config{
		Dir: "testdata", Env: corpusEnv(),
		Mode: packages.NeedName | packages.NeedImports | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo,
	}, "./...")
	var ordered []*packages.Package
	for pkg := range packages.Postorder(roots) {
		if len(pkg.Errors) > 0 {
			return nil, pkg.Errors[0]
		}
		if slices.Contains(roots, pkg) {
			ordered = append(ordered, pkg)
		}
	}
	return ordered, err
})

func corpusEnv() []string { return append(os.Environ(), "GOFLAGS=-mod=vendor", "GOWORK=off") }

type finding struct {
	pos          token.Position
	message, fix string
}

// check runs Check as the generator does, and passes each summary through relay.
func check(t *testing.T, relay func(*determinism.Summary) *determinism.Summary) (pkgs []*packages.Package, found []finding) {
	t.Helper()
	pkgs, err := corpus()
	if err != nil {
		t.Fatal(err)
	}
	summaries := map[string]*determinism.Summary{}
	for _, pkg := range pkgs {
		var imports []*determinism.Summary
		for path := range pkg.Imports {
			if s := summaries[path]; s != nil {
				imports = append(imports, s)
			}
		}
		diagnostics, s := determinism.Check(pkg.Fset, pkg.Syntax, pkg.Types, pkg.TypesInfo, imports)
		summaries[pkg.PkgPath] = relay(s)
		for _, d := range diagnostics {
			found = append(found, finding{pkg.Fset.Position(d.Pos), d.Message, d.Fix})
		}
	}
	return pkgs, found
}

func direct(s *determinism.Summary) *determinism.Summary { return s }

func TestRefusesTheMarkedLinesAndNoOthers(t *testing.T) {
	t.Parallel()
	pkgs, found := check(t, direct)
	line := func(p token.Position) string { return fmt.Sprintf("%s:%d", p.Filename, p.Line) }
	wanted := map[string]string{}
	for _, pkg := range pkgs {
		for _, file := range pkg.Syntax {
			for _, group := range file.Comments {
				for _, c := range group.List {
					if m := wantComment.FindStringSubmatch(c.Text); m != nil {
						wanted[line(pkg.Fset.Position(c.Pos()))] = m[1]
					}
				}
			}
		}
	}
	if len(wanted) == 0 {
		t.Fatal("found no cases")
	}
	for _, f := range found {
		got := f.message + " | " + f.fix
		if want, ok := wanted[line(f.pos)]; !ok || !strings.Contains(got, want) || f.fix == "" {
			t.Errorf("%v: got %q, want %q", f.pos, got, want)
		}
		delete(wanted, line(f.pos))
	}
	for at, want := range wanted {
		t.Errorf("%s: got nothing, want %q", at, want)
	}
}

func TestEncodedSummariesAreStableAndGiveTheSameVerdicts(t *testing.T) {
	t.Parallel()
	_, want := check(t, direct)
	var encoded [2]bytes.Buffer
	for i := range encoded {
		_, got := check(t, func(s *determinism.Summary) *determinism.Summary {
			data, err := s.MarshalBinary()
			if err != nil {
				t.Fatal(err)
			}
			encoded[i].Write(data)
			decoded := new(determinism.Summary)
			if err := decoded.UnmarshalBinary(data); err != nil {
				t.Fatal(err)
			}
			return decoded
		})
		if !slices.Equal(got, want) {
			t.Errorf("got %v\nwant %v", got, want)
		}
	}
	if !bytes.Equal(encoded[0].Bytes(), encoded[1].Bytes()) {
		t.Error("the same code gave two encodings")
	}
}

func TestSummaryOfAnotherVersionIsRefused(t *testing.T) {
	t.Parallel()
	err := new(determinism.Summary).UnmarshalBinary([]byte(`{"Version":99}`))
	if err == nil || !strings.Contains(err.Error(), "version 99") {
		t.Errorf("got %v, want an error that names the version", err)
	}
}

func TestGoVetGivesTheGeneratorsVerdicts(t *testing.T) {
	t.Parallel()
	tool := filepath.Join(t.TempDir(), "sagavet.exe")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", tool, "../../../cmd/sagavet").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	vet := exec.CommandContext(t.Context(), "go", "vet", "-vettool="+tool, "./...")
	vet.Dir, vet.Env = "testdata", corpusEnv()
	out, err := vet.CombinedOutput()
	if err == nil {
		t.Error("go vet succeeded")
	}
	got := regexp.MustCompile(`\w+\.go:\d+:\d+: .*\n\t.*`).FindAllString(string(out), -1)
	var want []string
	_, found := check(t, direct)
	for _, f := range found {
		f.pos.Filename = filepath.Base(f.pos.Filename)
		want = append(want, fmt.Sprintf("%v: %s\n\t%s", f.pos, f.message, f.fix))
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("go vet printed:\n%s\nwant:\n%s", out, strings.Join(want, "\n"))
	}
}
