package load

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/annotations"
	"github.com/sagagen/sagagen/generator/internal/contract"
)

// listed is a package as `go list` describes it.
type listed struct {
	ImportPath, Dir, Export   string
	Standard                  bool
	Match, Imports            []string
	GoFiles, CgoFiles         []string
	TestGoFiles, XTestGoFiles []string
	IgnoredGoFiles            []string
	InvalidGoFiles            []string
	Error                     *struct{ Err string }
	Module                    *module
}

type module struct {
	Main      bool
	GoVersion string
	Replace   *struct{ Version string }
}

const (
	graphFields  = "ImportPath,Dir,Standard,Match,Imports,GoFiles,CgoFiles,TestGoFiles,XTestGoFiles,IgnoredGoFiles,InvalidGoFiles,Error,Module"
	exportFields = "ImportPath,Export,Error"
)

func (c Config) list(ctx context.Context, patterns []string, flags ...string) ([]*listed, error) {
	if c.Tags != "" {
		flags = append(flags, "-tags="+c.Tags)
	}
	cmd := exec.CommandContext(ctx, "go", slices.Concat([]string{"list", "-e"}, flags, []string{"--"}, patterns)...)
	cmd.Dir = c.Dir
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %s", strings.TrimSpace(err.Error()+"\n"+stderr.String()))
	}
	var all []*listed
	for decoder := json.NewDecoder(bytes.NewReader(out)); ; {
		l := new(listed)
		if err := decoder.Decode(l); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading the output of go list: %w", err)
		}
		all = append(all, l)
	}
}

// sources names the files of this build that the user wrote.
func (l *listed) sources() []string {
	names := slices.DeleteFunc(slices.Concat(l.GoFiles, l.CgoFiles, l.InvalidGoFiles), func(name string) bool {
		return name == contract.GeneratedFile || strings.HasSuffix(name, "_test.go")
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// omitted names the files that are not part of this build.
func (l *listed) omitted() []string {
	return slices.Concat(l.TestGoFiles, l.XTestGoFiles, l.IgnoredGoFiles)
}

// local reports whether the package is in a directory that the user edits.
func (l *listed) local() bool {
	return l.Module != nil && (l.Module.Main || l.Module.Replace != nil && l.Module.Replace.Version == "")
}

func (l *listed) has(name string) bool {
	_, err := os.Stat(filepath.Join(l.Dir, name))
	return err == nil
}

// mentions reports whether one of the files may hold a directive. One that
// cannot be read counts, so that parsing it reports why.
func (l *listed) mentions(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		source, err := os.ReadFile(filepath.Join(l.Dir, name))
		return err != nil || annotations.Mentioned(source)
	})
}
