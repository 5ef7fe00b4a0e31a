package docs

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var tutorial = filepath.Join(root, "docs", "tutorial.md")

// The test saves each Go block and runs each command, in order. A command must
// print any lines shown under it, and fail only if its fence says "console fails".
func TestTheTutorialWorksAsWritten(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, b := range readPage(tutorial).blocks {
		if file, ok := strings.CutPrefix(b.option, "file="); ok {
			write(t, filepath.Join(dir, file), b.text)
			continue
		}
		if b.lang != "console" || !strings.HasPrefix(b.text, "$ ") {
			t.Fatalf("tutorial.md:%d: the block is neither a file nor commands", b.line)
		}
		for _, step := range strings.Split("\n"+b.text, "\n$ ")[1:] {
			command, shown, _ := strings.Cut(step, "\n")
			args := strings.Fields(command)
			for i := range args {
				args[i] = strings.Replace(args[i], "=../sagagen", "="+root, 1)
			}
			out, err := run(t, dir, args...)
			if (err != nil) != (b.option == "fails") {
				t.Fatalf("tutorial.md:%d: %s ended with %v, and printed:\n%s", b.line, command, err, out)
			}
			if shown != "" && !shows(shown, out) {
				t.Errorf("tutorial.md:%d: %s printed:\n%s\nbut the page shows:\n%s", b.line, command, out, shown)
			}
		}
	}
}

// shows reports whether out is what is shown. Spacing does not count, and "…" stands for anything.
func shows(shown, out string) bool {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(squeeze(shown)), "…", ".*") + "$").MatchString(squeeze(out))
}
