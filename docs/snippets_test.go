package docs

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/sagagen/sagagen/generator"
)

const module = "github.com/sagagen/sagagen"

// importable are the packages that a block may use without importing them.
var importable = []string{
	"context", "database/sql", "encoding/json", "errors", "fmt", "log", "log/slog", "net/http", "os", "testing", "time",
	"github.com/jackc/pgx/v5", "github.com/jackc/pgx/v5/pgxpool",
	"google.golang.org/protobuf/types/known/structpb", "google.golang.org/protobuf/types/known/timestamppb",
	module + "/runtime/dashboard", module + "/runtime/engine", module + "/runtime/localpg", module + "/runtime/saga",
	module + "/runtime/sagaotel", module + "/runtime/sagaproto", module + "/runtime/sagatest",
	module + "/examples/booking/booking", module + "/examples/booking/fake", "manual/pb",
}

func TestEveryGoBlockCompilesOrIsAnExcerpt(t *testing.T) {
	t.Parallel()
	declarations, statements := sources{}, sources{}
	for _, f := range must(txtar.ParseFile("testdata/context.txtar")).Files {
		declarations[f.Name] = string(f.Data)
	}
	examples := exampleFiles(t)
	for _, p := range pages() {
		pkg := strings.ToLower(strings.ReplaceAll(strings.TrimSuffix(filepath.Base(p.path), ".md"), "-", ""))
		for _, b := range p.blocks {
			if b.lang != "go" || p.path == tutorial || slices.ContainsFunc(examples, b.isExcerptOf) {
				continue
			}
			name := fmt.Sprintf("%s/line%d.go", pkg, b.line)
			placed := fmt.Sprintf("//line %s:%d\n%s", p.path, b.line, b.text)
			if _, err := parse(b.text); err == nil {
				declarations[name] = b.text
			} else if statements[name], err = function(placed, b.option); err != nil {
				t.Fatalf("%s:%d: the block is not an excerpt, declarations or statements: %v", p.path, b.line, err)
			}
		}
	}

	dir := t.TempDir()
	own := readText(filepath.Join(root, "go.mod"))
	write(t, filepath.Join(dir, "go.mod"), strings.Replace(own, module, "manual", 1)+fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", module, root))
	write(t, filepath.Join(dir, "go.sum"), readText(filepath.Join(root, "go.sum")))
	declarations.save(t, dir, declarations)
	result := must(generator.Generate(t.Context(), generator.Options{Dir: dir, Patterns: []string{"./..."}}))
	for _, d := range result.Diagnostics {
		t.Errorf("%s: %s\n\t%s", must(filepath.Rel(dir, d.Pos.Filename)), d.Message, d.Fix)
	}
	if t.Failed() {
		return
	}
	if err := result.Write(); err != nil {
		t.Fatal(err)
	}
	// Statements are saved only now, since some show what the generator refuses.
	statements.save(t, dir, declarations)
	if out, err := run(t, dir, "go", "build", "./..."); err != nil {
		t.Errorf("go build: %v\n%s", err, out)
	}
}

func exampleFiles(t *testing.T) (texts []string) {
	err := fs.WalkDir(os.DirFS(root), "examples", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".go" {
			texts = append(texts, readText(filepath.Join(root, name)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return texts
}

var gap = regexp.MustCompile(`(?m)^\s*(// …)?\n`)

func (b block) isExcerptOf(file string) (found bool) {
	for _, part := range gap.Split(b.text, -1) {
		if _, file, found = strings.Cut(file, part); !found {
			break
		}
	}
	return found
}

func parse(declarations string) (*ast.File, error) {
	return parser.ParseFile(token.NewFileSet(), "", "package p\n"+declarations, parser.SkipObjectResolution)
}

// function wraps statements in a function that uses every variable they declare.
func function(statements, option string) (string, error) {
	ctx := "context.Context"
	if option == "workflow" {
		ctx = "saga.Context"
	}
	begin, end := "func _(ctx "+ctx+") (err error) {{\n"+statements, "}\nreturn err\n}\n"
	f, err := parse(begin + end)
	if err != nil {
		return "", err
	}
	for _, s := range f.Decls[0].(*ast.FuncDecl).Body.List[0].(*ast.BlockStmt).List {
		if s, ok := s.(*ast.AssignStmt); ok && s.Tok == token.DEFINE {
			for _, v := range s.Lhs {
				if name := v.(*ast.Ident).Name; name != "_" {
					begin += "_ = " + name + "\n"
				}
			}
		}
	}
	return begin + end, nil
}

// sources are Go files by path, without their package clauses and imports.
type sources map[string]string

// save writes the files whole. A variable that their package declares is not taken for an import.
func (s sources) save(t *testing.T, dir string, declarations sources) {
	for name, text := range s {
		pkg := path.Dir(name)
		used := qualifiers(must(parse(text)))
		head := "package " + pkg + "\n\n"
		for _, imported := range importable {
			as := path.Base(strings.TrimSuffix(imported, "/v5"))
			if used[as] && !strings.Contains(declarations[pkg+"/context.go"], "var "+as+" ") {
				head += fmt.Sprintf("import %q\n\n", imported)
			}
		}
		write(t, filepath.Join(dir, name), head+text)
	}
}

// qualifiers returns the names that stand before a dot.
func qualifiers(f *ast.File) map[string]bool {
	names := map[string]bool{}
	for n := range ast.Preorder(f) {
		if s, ok := n.(*ast.SelectorExpr); ok {
			if x, ok := s.X.(*ast.Ident); ok {
				names[x.Name] = true
			}
		}
	}
	return names
}
