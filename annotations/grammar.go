package annotations

import (
	"errors"
	"fmt"
	goparser "go/parser"
	"go/token"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// maxName is the length, in bytes, of the longest stored name.
const maxName = 200

// form is the grammar of one kind of directive.
type form struct {
	kind     Kind
	target   string // what the words before the options name, if anything
	many     bool   // whether there may be more than one target
	optional bool   // whether there may be none
	options  []option
}

// option is a word, a key=value pair, or both when flag and value are both set.
type option struct {
	key      string
	example  string
	required bool
	flag     func(*Directive)
	value    func(*Directive, string) error
}

var forms = []form{
	{kind: Workflow, options: slices.Concat(workflowOptions, nameOptions)},
	{kind: Step, options: slices.Concat(stepOptions, retryOptions, nameOptions)},
	{kind: Compensate, target: "step", options: slices.Concat(compensateOptions, retryOptions, nameOptions)},
	{kind: Probe, target: "step", options: slices.Concat(retryOptions, nameOptions)},
	{kind: Signal, target: "workflow", many: true, options: slices.Concat(signalOptions, nameOptions)},
	{kind: State, target: "workflow", options: nameOptions},
	{kind: Rejection, options: errorOptions},
	{kind: Error, options: errorOptions},
	{kind: Queue, target: "workflow", many: true, optional: true, options: queueOptions},
	{kind: Schedule, options: scheduleOptions},
	{kind: Event, options: nameOptions},
	{kind: Subscribe},
	{kind: Progress, target: "step", many: true, options: []option{asOption}},
	{kind: Ignore},
}

var nameOptions = []option{
	{key: "name", example: "book-trip", value: func(d *Directive, s string) error { return storedName(&d.Name, s) }},
	asOption,
}

var errorOptions = []option{
	{key: "name", example: "sold-out", value: func(d *Directive, s string) error { return errorName(&d.Name, s) }},
	asOption,
}

var asOption = option{key: "as", example: "Booking", value: func(d *Directive, s string) error { return identifier(&d.As, s) }}

var signalOptions = []option{
	{key: "reply", example: "Quote", value: func(d *Directive, s string) error { return expression(&d.Reply, s) }},
}

var queueOptions = []option{
	{key: "concurrency", example: "10", value: func(d *Directive, s string) error { return count(&d.Concurrency, s) }},
	{key: "rate", example: "100/1m", value: rate},
}

var workflowOptions = []option{
	{key: "version", example: "2", value: func(d *Directive, s string) error { return count(&d.Version, s) }},
	{key: "oldest", example: "2", value: func(d *Directive, s string) error { return count(&d.Oldest, s) }},
	{key: "deadline", example: "48h", value: func(d *Directive, s string) error { return positive(&d.Deadline, s) }},
	{key: "compensation", example: "parallel", value: func(d *Directive, s string) error {
		return either(&d.ParallelCompensation, s, "reverse", "parallel")
	}},
	{key: "on-undo-error", example: "continue", value: func(d *Directive, s string) error {
		return either(&d.ContinueOnUndoError, s, "stop", "continue")
	}},
}

var stepOptions = []option{
	{key: "idempotent", example: "24h", flag: func(d *Directive) { d.Idempotent = true }, value: func(d *Directive, s string) error {
		d.Idempotent = true
		return positive(&d.KeyLife, s)
	}},
	{key: "readonly", flag: func(d *Directive) { d.ReadOnly = true }},
	{key: "pivot", flag: func(d *Directive) { d.Pivot = true }},
	{key: "no-undo", flag: func(d *Directive) { d.NoUndo = true }},
	{key: "clean-errors", flag: func(d *Directive) { d.CleanErrors = true }},
	{key: "settle", example: "30s", value: func(d *Directive, s string) error { return duration(&d.Settle, s) }},
}

var compensateOptions = []option{
	{key: "before", flag: func(d *Directive) { d.Before = true }},
	{key: "order", example: "1", value: func(d *Directive, s string) error { return integer(&d.Order, s) }},
}

var retryOptions = []option{
	{key: "timeout", example: "10s", value: func(d *Directive, s string) error { return positive(&d.Retry.Timeout, s) }},
	{key: "backoff", example: "500ms", value: func(d *Directive, s string) error { return positive(&d.Retry.Backoff, s) }},
	{key: "max-backoff", example: "5m", value: func(d *Directive, s string) error { return positive(&d.Retry.MaxBackoff, s) }},
	{key: "attempts", example: "5", value: func(d *Directive, s string) error { return attempts(&d.Retry.Attempts, s) }},
	{key: "retry-for", example: "1h", value: func(d *Directive, s string) error { return positive(&d.Retry.For, s) }},
}

// contradictions lists the pairs of options that cannot both hold, with the reason.
var contradictions = []struct{ a, b, why string }{
	{"readonly", "pivot", "a pivot has an effect"},
	{"readonly", "no-undo", "a no-undo step has an effect"},
	{"readonly", "settle", "a readonly step is never in doubt"},
	{"pivot", "no-undo", "a pivot forces the run forward, and a no-undo step lets it be undone"},
}

// conflicts finds options that are each valid but disagree. at gives an option's offset.
func conflicts(d *Directive, at map[string]int) []Problem {
	var problems []Problem
	for _, c := range contradictions {
		if d.Has(c.a) && d.Has(c.b) {
			problems = append(problems, Problem{max(at[c.a], at[c.b]), fmt.Sprintf("%s contradicts %s: %s", c.b, c.a, c.why), "keep one of them"})
		}
	}
	versionKnown := d.Version > 0 || !d.Has("version")
	if version := max(d.Version, 1); versionKnown && d.Oldest > version {
		problems = append(problems, Problem{at["oldest"], fmt.Sprintf("oldest=%d is above the workflow's version, %d", d.Oldest, version), "lower oldest=, or raise version="})
	}
	if r := d.Retry; r.MaxBackoff > 0 && r.Backoff > r.MaxBackoff {
		problems = append(problems, Problem{at["max-backoff"], fmt.Sprintf("max-backoff=%v is below backoff=%v", r.MaxBackoff, r.Backoff), "raise max-backoff=, or lower backoff="})
	}
	return problems
}

func duration(dst *time.Duration, s string) error {
	v, err := time.ParseDuration(s)
	switch {
	case err != nil:
		return errors.New("is not a duration in ms, s, m or h")
	case v < 0:
		return errors.New("is negative")
	}
	*dst = v
	return nil
}

func positive(dst *time.Duration, s string) error {
	if err := duration(dst, s); err != nil {
		return err
	}
	if *dst == 0 {
		return errors.New("must be above zero")
	}
	return nil
}

// integer keeps to 32 bits so that generated code compiles on every platform.
func integer(dst *int, s string) error {
	v, err := strconv.ParseInt(s, 10, 32)
	if err != nil {
		return errors.New("is not a 32-bit whole number")
	}
	*dst = int(v)
	return nil
}

func count(dst *int, s string) error {
	var v int
	if integer(&v, s) != nil || v < 1 {
		return errors.New("is not a whole number from 1 to 2147483647")
	}
	*dst = v
	return nil
}

func attempts(dst *int, s string) error {
	if s == "forever" {
		*dst = Forever
	} else if err := count(dst, s); err != nil {
		return fmt.Errorf("%w, or forever", err)
	}
	return nil
}

func either(dst *bool, s, off, on string) error {
	if s != off && s != on {
		return fmt.Errorf("is neither %s nor %s", off, on)
	}
	*dst = s == on
	return nil
}

func among(dst *string, s string, choices ...string) error {
	if !slices.Contains(choices, s) {
		return errors.New("is not one of " + strings.Join(choices, ", "))
	}
	*dst = s
	return nil
}

// rate reads 100/1m, or 100/m.
func rate(d *Directive, s string) error {
	n, per, _ := strings.Cut(s, "/")
	if strings.IndexFunc(per, unicode.IsLetter) == 0 {
		per = "1" + per
	}
	if positive(&d.Per, per) != nil || count(&d.Rate, n) != nil {
		d.Per = 0
		return errors.New("is not a count and a duration, both above zero, with a slash between")
	}
	return nil
}

func expression(dst *string, s string) error {
	if _, err := goparser.ParseExpr(s); err != nil || printable(s) != nil {
		return errors.New("is not a Go type; quote one that has a space or a comma")
	}
	*dst = s
	return nil
}

func identifier(dst *string, s string) error {
	if !token.IsIdentifier(s) || s == "_" {
		return errors.New("is not a Go identifier")
	}
	*dst = s
	return nil
}

func storedName(dst *string, s string) error {
	if err := CheckName(s); err != nil {
		return err
	}
	*dst = s
	return nil
}

// errorName refuses a dot, by which a history tells that an error is another package's.
func errorName(dst *string, s string) error {
	if strings.Contains(s, ".") {
		return errors.New("has a dot, which in an error's stored name ends an import path")
	}
	return storedName(dst, s)
}

// CheckName says why s cannot be a stored name, in words that can follow it in a sentence.
func CheckName(s string) error {
	switch {
	case s == "":
		return errors.New("is empty")
	case len(s) > maxName:
		return fmt.Errorf("is longer than %d bytes", maxName)
	case strings.TrimSpace(s) != s:
		return errors.New("begins or ends with a space")
	}
	return printable(s)
}

func printable(s string) error {
	if !utf8.ValidString(s) || strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return errors.New("has a character that cannot be printed")
	}
	return nil
}
