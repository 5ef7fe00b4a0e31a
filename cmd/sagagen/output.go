package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

// outputFlags choose between text for people and JSON for scripts.
type outputFlags struct {
	JSON bool `help:"Print JSON."`
}

// print writes v as JSON, or else what text writes.
func (f outputFlags) print(v any, text func(*table)) error {
	if f.JSON {
		return writeJSON(os.Stdout, v)
	}
	var b bytes.Buffer
	t := &table{tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)}
	text(t)
	_ = t.w.Flush() // A buffer takes all.
	var out strings.Builder
	for line := range strings.Lines(b.String()) {
		out.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	_, err := io.WriteString(os.Stdout, out.String())
	return err
}

// table aligns rows. All text reaches the terminal through it, and is made safe there.
type table struct{ w *tabwriter.Writer }

// row writes one line of cells. With none, it leaves a gap and begins new columns.
func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, c := range cells {
		texts[i] = safe(cell(c))
	}
	_, _ = io.WriteString(t.w, strings.Join(texts, "\t")+"\n") // A buffer takes all.
}

// field writes a name and a value that may have several lines, unless the value is empty.
func (t *table) field(name string, v any) {
	for line := range strings.Lines(cell(v)) {
		t.row(name, strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
		name = ""
	}
}

func cell(v any) string {
	switch v := v.(type) {
	case time.Time:
		if v.IsZero() {
			return ""
		}
		return v.UTC().Format(time.RFC3339)
	case json.RawMessage:
		return string(v)
	case map[string]string:
		var pairs []string
		for _, name := range slices.Sorted(maps.Keys(v)) {
			pairs = append(pairs, name+"="+v[name])
		}
		return strings.Join(pairs, " ")
	}
	return fmt.Sprint(v)
}

// safe escapes all that a terminal would obey and not show: control codes, line
// breaks, direction overrides, and bytes that are not UTF-8.
func safe(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if strconv.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.Quote(s[:size]), `"`))
		}
		s = s[size:]
	}
	return b.String()
}

// safeLines keeps line breaks, and indents after each so that no line can pass for a message of its own.
func safeLines(s, indent string) string {
	lines := strings.Split(strings.TrimRight(s, "\n"), "\n")
	for i, line := range lines {
		lines[i] = safe(strings.TrimLeft(line, "\t"))
	}
	return strings.Join(lines, "\n"+indent)
}

// writeJSON writes v on one line. Beyond what JSON must escape, it escapes what [safe] does.
func writeJSON(w io.Writer, v any) error {
	var encoded bytes.Buffer
	e := json.NewEncoder(&encoded)
	e.SetEscapeHTML(false)
	if err := e.Encode(v); err != nil {
		return err
	}
	out := make([]byte, 0, encoded.Len())
	for _, r := range encoded.String() {
		if r == '\n' || strconv.IsGraphic(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	_, err := w.Write(out)
	return err
}

// notef tells the person at the terminal something that is not the command's output.
func notef(format string, args ...any) { fmt.Fprintln(os.Stderr, safe(fmt.Sprintf(format, args...))) }

// list returns s, or an empty slice in place of nil, which JSON would have as null.
func list[T any](s []T) []T { return append([]T{}, s...) }
