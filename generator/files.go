package generator

import (
	"bytes"
	"errors"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/diag"
	"github.com/sagagen/sagagen/generator/internal/emit"
	"github.com/sagagen/sagagen/generator/internal/load"
)

// File is a file as it should be.
type File struct {
	Path    string
	Content []byte // nil when the file should not exist
}

// Stale reports each file that [Result.Write] would change.
func (r *Result) Stale() ([]Diagnostic, error) {
	var stale []Diagnostic
	for _, f := range r.Files {
		why, err := f.stale()
		if err != nil {
			return nil, err
		}
		if why != "" {
			stale = append(stale, Diagnostic{Pos: startOf(f.Path), Message: filepath.Base(f.Path) + " " + why, Fix: "run go generate, and commit the result"})
		}
	}
	return stale, nil
}

// stale says how the file on disk differs, or returns "". Line endings and a
// byte order mark are the checkout's business, and make no difference.
func (f File) stale() (string, error) {
	old, err := os.ReadFile(f.Path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && f.Content == nil:
		return "", nil
	case missing:
		return "is missing", nil
	case err != nil:
		return "", err
	case f.Content == nil:
		return "is left over from directives that are gone", nil
	case !bytes.Equal(bytes.ReplaceAll(bytes.TrimPrefix(old, []byte("\ufeff")), []byte("\r\n"), []byte("\n")), f.Content):
		return "is out of date", nil
	}
	return "", nil
}

// Write brings the files on disk up to date, and touches none that already is.
// It stages every file before it replaces any, so a full disk or a read-only
// directory leaves all of them as they were.
func (r *Result) Write() (err error) {
	var changed []File
	staged := map[string]string{}
	defer func() {
		for _, name := range staged {
			err = errors.Join(err, os.Remove(name))
		}
	}()
	for _, f := range r.Files {
		why, err := f.stale()
		if err != nil {
			return err
		}
		if why == "" {
			continue
		}
		changed = append(changed, f)
		if f.Content == nil {
			continue
		}
		// The go command ignores a file whose name begins with a dot.
		temp, err := os.CreateTemp(filepath.Dir(f.Path), "."+filepath.Base(f.Path)+".*")
		if err != nil {
			return err
		}
		staged[f.Path] = temp.Name()
		_, err = temp.Write(f.Content)
		if err := errors.Join(err, temp.Chmod(0o644), temp.Close()); err != nil {
			return err
		}
	}
	for _, f := range changed {
		if f.Content == nil {
			err = os.Remove(f.Path)
		} else {
			err = os.Rename(staged[f.Path], f.Path)
		}
		if err != nil {
			return err
		}
		delete(staged, f.Path)
	}
	return nil
}

// refuseHandwritten keeps a person's code from being overwritten. A file that is
// empty, or too damaged to parse, is taken for the remains of an earlier run.
func refuseHandwritten(path string, report *diag.List) error {
	source, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || bytes.Contains(source, []byte(emit.Marker)) {
		return nil
	} else if err != nil {
		return err
	}
	if file, err := parser.ParseFile(token.NewFileSet(), path, source, load.ParseMode); err == nil && len(file.Decls) > 0 {
		report.AddAt(startOf(path), contract.GeneratedFile+" was not written by sagagen, which would replace it", "rename the file, or delete it")
	}
	return nil
}

func startOf(path string) token.Position { return token.Position{Filename: path, Line: 1, Column: 1} }
