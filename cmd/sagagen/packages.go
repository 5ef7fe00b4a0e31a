package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sagagen/sagagen/generator"
)

// packageFlags are the arguments of every command that reads source code.
type packageFlags struct {
	Packages []string `arg:"" optional:"" help:"Packages, as for go build, such as ./... (default: the current one)."`
	Tags     string   `placeholder:"TAG,..." help:"Build tags, as for go build."`
}

func (f packageFlags) options() generator.Options {
	return generator.Options{Patterns: f.Packages, Tags: f.Tags}
}

// noDirectives explains a run that found nothing to work on, as in the root of most modules.
func (f packageFlags) noDirectives() string {
	if len(f.Packages) == 0 {
		return "this package has no //saga: directive; for the packages below it, add ./..."
	}
	return "there is no //saga: directive in " + strings.Join(f.Packages, " ")
}

// report prints diagnostics with paths relative to the working directory, and fails if there are any.
func report(diagnostics []generator.Diagnostic) error {
	if len(diagnostics) == 0 {
		return nil
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	for _, d := range diagnostics {
		if relative, err := filepath.Rel(dir, d.Pos.Filename); err == nil {
			d.Pos.Filename = relative
		}
		fmt.Fprintln(os.Stderr, d)
	}
	return errReported
}
