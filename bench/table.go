package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

var heading = []string{"Measure", "sagagen", "DBOS", "River", "Ratio", "Target", "Verdict"}

// yardsticks name the contenders that have no column.
var yardsticks = map[contender]string{empty: "empty database", vet: "go vet"}

const scaledWarning = "These are not standard measurements: sizes, times or settings differ from what the titles say.\n"

// lines returns the cells of every figure that was measured.
func (r *results) lines() (lines [][]string) {
	for _, row := range rows {
		for _, f := range row.figures {
			if line := f.line(r.Rows[row.name]); strings.Join(line[1:4], "") != "" {
				lines = append(lines, line)
			}
		}
	}
	return lines
}

func (f figure) line(r rowResults) []string {
	line := []string{f.title}
	for _, c := range everyone {
		line = append(line, summary(r.values(c, f.metric)))
	}
	against := cmp.Or(f.target.of, dbosPeer)
	value, measured := r.median(ours, f.metric)
	other, compared := r.median(against, f.metric)
	ratio := ""
	if measured && compared {
		ratio = number(value/other) + "×"
		if name := yardsticks[against]; name != "" {
			ratio += fmt.Sprintf(" %s (%s)", name, number(other))
		}
	}
	verdict := ""
	if f.target.of != "" {
		value, measured = value/other, measured && compared
	}
	if measured && f.target != (target{}) {
		if verdict = "met"; !f.target.metBy(value) {
			verdict = "MISSED"
		}
	}
	return append(line, ratio, f.target.String(), verdict)
}

func (t target) metBy(value float64) bool {
	return value >= t.atLeast && (t.atMost == 0 || value <= t.atMost)
}

func (t target) String() string {
	unit := ""
	if t.of != "" {
		unit = "×"
	}
	switch {
	case t.atLeast > 0:
		return fmt.Sprintf("≥ %g%s", t.atLeast, unit)
	case t.atMost > 0:
		return fmt.Sprintf("≤ %g%s", t.atMost, unit)
	}
	return ""
}

// summary gives the median and, of several values, half their range as a share of it.
func summary(values []float64) string {
	if len(values) == 0 {
		return ""
	}
	median := quantile(values, 0.5)
	if len(values) == 1 {
		return number(median)
	}
	return fmt.Sprintf("%s ±%.0f%%", number(median), 50*(slices.Max(values)-slices.Min(values))/median)
}

// number gives 0.85, 12.3 or 1,234.
func number(v float64) string {
	switch {
	case v < 10:
		return strconv.FormatFloat(v, 'f', 2, 64)
	case v < 100:
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	digits := strconv.FormatFloat(v, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func (r *results) caption() string {
	date := ""
	for _, row := range r.Rows {
		date = max(date, row.Date)
	}
	caption := fmt.Sprintf("Measured on %s: %s.\n", date, r.Machine)
	if !r.standard() {
		caption += scaledWarning
	}
	return caption
}

func (r *results) text() string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, line := range append([][]string{heading}, r.lines()...) {
		fmt.Fprintln(w, strings.Join(line, "\t"))
	}
	_ = w.Flush() // A builder takes every write.
	return "\n" + out.String() + "\n" + r.caption()
}

func (r *results) markdown() string {
	var out strings.Builder
	out.WriteString(r.caption() + "\n")
	for _, line := range append([][]string{heading, {"---", "--:", "--:", "--:", "--:", "--:", "---"}}, r.lines()...) {
		fmt.Fprintf(&out, "| %s |\n", strings.Join(line, " | "))
	}
	return out.String()
}
