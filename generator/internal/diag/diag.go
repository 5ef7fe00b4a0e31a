// Package diag holds the problems that the generator's stages report.
package diag

import (
	"cmp"
	"fmt"
	"go/token"
	"slices"
	"strings"
)

// Diagnostic is one problem in the user's code.
type Diagnostic struct {
	Pos     token.Position
	Message string // what is wrong
	Fix     string // what to do about it; may span lines
}

// String gives "file:line:col: message", with the fix indented below it.
func (d Diagnostic) String() string {
	text := d.Message
	if d.Fix != "" {
		text += "\n" + d.Fix
	}
	return fmt.Sprintf("%v: %s", d.Pos, strings.ReplaceAll(text, "\n", "\n\t"))
}

// List collects diagnostics whose positions are in one file set.
type List struct {
	Fset  *token.FileSet
	Items []Diagnostic
}

// Add reports a problem at pos.
func (l *List) Add(pos token.Pos, message, fix string) {
	l.AddAt(l.Fset.Position(pos), message, fix)
}

// AddAt reports a problem in a file that need not be in the file set.
func (l *List) AddAt(pos token.Position, message, fix string) {
	l.Items = append(l.Items, Diagnostic{pos, message, fix})
}

// Sorted returns the diagnostics in order of position, without repeats.
func (l *List) Sorted() []Diagnostic {
	return slices.Compact(slices.SortedFunc(slices.Values(l.Items), func(a, b Diagnostic) int {
		return cmp.Or(
			cmp.Compare(a.Pos.Filename, b.Pos.Filename),
			cmp.Compare(a.Pos.Line, b.Pos.Line),
			cmp.Compare(a.Pos.Column, b.Pos.Column),
			cmp.Compare(a.Message, b.Message),
		)
	}))
}
