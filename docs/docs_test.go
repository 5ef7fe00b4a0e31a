// Package docs tests the manual: its links resolve, its Go compiles, and its tutorial works.
//
// Every Go block is one of these:
//
//   - An excerpt of a file under examples/. Blank lines and "// …" may stand for what is left out.
//   - Declarations. Those of one page form a package, on which the generator runs.
//   - Statements. They are compiled in that package with a context.Context named ctx or,
//     if the fence says "go workflow", a saga.Context. They may return an error.
//   - A file of the tutorial, whose fence says "go file=PATH".
//
// Imports are added from the list in snippets_test.go. What a page takes for
// granted is declared in testdata/context.txtar.
package docs

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var root = must(filepath.Abs(".."))

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type page struct {
	path   string
	prose  string // What is outside the blocks.
	blocks []block
}

// block is a fenced block.
type block struct {
	lang, option string // The words on its fence.
	text         string
	line         int // Of its first line of text.
}

func pages() (all []page) {
	for _, pattern := range []string{"*.md", "*/*.md", "examples/*/*.md"} {
		for _, path := range must(filepath.Glob(filepath.Join(root, pattern))) {
			all = append(all, readPage(path))
		}
	}
	return all
}

func readText(path string) string {
	return strings.ReplaceAll(string(must(os.ReadFile(path))), "\r\n", "\n")
}

func readPage(path string) page {
	p := page{path: path}
	var open *block
	for i, line := range strings.SplitAfter(readText(path), "\n") {
		info, fence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case fence && open == nil:
			open = &block{line: i + 2}
			open.lang, open.option, _ = strings.Cut(info, " ")
		case fence:
			p.blocks, open = append(p.blocks, *open), nil
		case open != nil:
			open.text += line
		default:
			p.prose += line
		}
	}
	return p
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// run keeps the module proxy on, as a reader would. It is asked only for what the module cache lacks.
func run(t *testing.T, dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GOSUMDB=off", "GOWORK=off", "GOTOOLCHAIN=local", "DATABASE_URL=")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

var (
	code        = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)|(?:src|href)="([^"]+)"`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func (p page) anchors() (all []string) {
	for _, m := range heading.FindAllStringSubmatch(p.prose, -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return all
}

func TestRelativeLinksResolve(t *testing.T) {
	t.Parallel()
	for _, p := range pages() {
		for _, m := range link.FindAllStringSubmatch(code.ReplaceAllString(p.prose, ""), -1) {
			u, err := url.Parse(m[1] + m[2])
			if err != nil {
				t.Errorf("%s: %v", p.path, err)
				continue
			}
			if u.IsAbs() {
				continue
			}
			target := p.path
			if u.Path != "" {
				target = filepath.Join(filepath.Dir(p.path), u.Path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", p.path, u)
			} else if u.Fragment != "" && filepath.Ext(target) == ".md" && !slices.Contains(readPage(target).anchors(), u.Fragment) {
				t.Errorf("%s links to %s, but there is no such heading", p.path, u)
			}
		}
	}
}
