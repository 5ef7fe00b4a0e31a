package annotations_test

import (
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/sagagen/sagagen/annotations"
)

var valid = []struct {
	comment string
	want    annotations.Directive
}{
	{"//saga:step", annotations.Directive{Kind: annotations.Step}},
	{"//saga:step\tidempotent=24h,  timeout = 10s \r", annotations.Directive{
		Kind: annotations.Step, Given: []string{"idempotent", "timeout"},
		Idempotent: true, KeyLife: 24 * time.Hour, Retry: annotations.Retry{Timeout: 10 * time.Second},
	}},
	{"//saga:step\u00a0settle=0s // pivot", annotations.Directive{Kind: annotations.Step, Given: []string{"settle"}}},
	{`//saga:workflow name="a b, // \"c\"" version=2 oldest=2`, annotations.Directive{
		Kind: annotations.Workflow, Given: []string{"name", "version", "oldest"}, Name: `a b, // "c"`, Version: 2, Oldest: 2,
	}},
	{"//saga:compensate before before order=-1 attempts=forever", annotations.Directive{
		Kind: annotations.Compensate, Targets: []string{"before"}, Given: []string{"before", "order", "attempts"},
		Before: true, Order: -1, Retry: annotations.Retry{Attempts: annotations.Forever},
	}},
	{"//saga:probe Bank.Charge", annotations.Directive{Kind: annotations.Probe, Targets: []string{"Bank.Charge"}}},
	{"//saga:signal A, Ünï as=Go", annotations.Directive{Kind: annotations.Signal, Targets: []string{"A", "Ünï"}, Given: []string{"as"}, As: "Go"}},
	{"//saga:queue rate=5/s A concurrency=2", annotations.Directive{
		Kind: annotations.Queue, Targets: []string{"A"}, Given: []string{"rate", "concurrency"}, Concurrency: 2, Rate: 5, Per: time.Second,
	}},
	{`//saga:schedule cron=" 0,30  9 * * MON-FRI" zone=Asia/Tokyo`, annotations.Directive{
		Kind: annotations.Schedule, Given: []string{"cron", "zone"}, Schedule: annotations.Timetable{Cron: "0,30 9 * * MON-FRI", Zone: "Asia/Tokyo"},
	}},
	{`//saga:signal A reply="Pair[K, V]"`, annotations.Directive{Kind: annotations.Signal, Targets: []string{"A"}, Given: []string{"reply"}, Reply: "Pair[K, V]"}},
	{"//saga:ignore  only logged, a=b ", annotations.Directive{Kind: annotations.Ignore, Reason: "only logged, a=b"}},
}

var prose = []string{
	"", "//", "// a saga: step one", "// saga: the story so far", "// Saga: step by step it unwinds",
	"// saga: ignore this", "// Saga: error handling", "// saga: progress is kept in rows", "// saga: event handling", "//\t//saga:step", "//go:generate go tool sagagen", "/* saga */",
	"// saga step", "//saga step that pays", "//saga.Sleep(ctx, d)", "// saga.Step",
}

var faulty = []struct {
	comment, message string
	offset           int
}{
	{"//saga:", "unknown directive", 0},
	{"//saga: 0", "unknown directive", 0},
	{"//saga:Step", "ordinary comment", 0},
	{"//saga: step readonly", "ordinary comment", 0},
	{"// saga:compensate BookFlight", "ordinary comment", 0},
	{"// Saga : workflow version=2", "ordinary comment", 0},
	{"//sagagen:step", "ordinary comment", 0},
	{"/*saga:step*/", "ordinary comment", 0},
	{"///saga:step", "ordinary comment", 0},
	{"//saga probe Charge", "ordinary comment", 0},
	{"//saga.step readonly", "ordinary comment", 0},
	{"//sage:rejection", "ordinary comment", 0},
	{"//sgaa:step", "ordinary comment", 0},
	{"//go:saga:step", "ordinary comment", 0},
	{"// +saga:step", "ordinary comment", 0},
	{"//saga:step =", `no option ""`, 12},
	{"//saga:step timeout= attempts=3", "timeout needs a value", 12},
	{"//saga:step name=" + strings.Repeat("x", 201), "longer than 200 bytes", 12},
	{`//saga:step name="\xff"`, "cannot be printed", 12},
	{`//saga:step name=" a"`, "begins or ends with a space", 12},
	{"//saga:rejection name=card.declined", "has a dot", 17},
	{"//saga:step attempts=99999999999", "not a whole number", 12},
	{"//saga:state A B", `no option "B"`, 15},
	{"//saga:workflow version=x oldest=2", "not a whole number", 16},
	{"//saga:queue concurrency", "needs a value", 13},
	{"//saga:queue rate=1/0s", "both above zero", 13},
	{"//saga:queue rate=0/1s", "both above zero", 13},
	{"//saga:schedule", "needs cron=", 0},
	{"//saga:schedule corn=@daily", `no option "corn"`, 16},
	{"//saga:schedule cron=0 9 * * MON", "needs quotes", 16},
	{"//saga:schedule cron=@every 10s", "needs quotes", 16},
	{`//saga:schedule cron="0 0 9 * * *"`, "exactly 5 fields", 16},
	{`//saga:schedule cron=" "`, "not a cron schedule", 16},
	{`//saga:schedule cron="\x1b * * * *"`, "cannot be printed", 16},
	{`//saga:schedule cron="TZ=UTC"`, "belongs in zone=", 16},
	{`//saga:schedule cron="CRON_TZ=UTC 0 9 * * *"`, "belongs in zone=", 16},
	{`//saga:schedule cron="0 0 31 4,6 *"`, "never fires", 16},
	{`//saga:schedule cron=", * * * *"`, "never fires", 16},
	{`//saga:schedule cron="@every 1500ms"`, "whole seconds", 16},
	{`//saga:schedule cron="@every -1s"`, "whole seconds", 16},
	{"//saga:step \x1b[2J", `no option "\x1b[2J"`, 12},
}

func TestValidDirectivesParse(t *testing.T) {
	t.Parallel()
	for _, c := range valid {
		got, problems := annotations.Parse(c.comment)
		if len(problems) > 0 || got == nil || !reflect.DeepEqual(*got, c.want) {
			t.Errorf("Parse(%q) = %+v, %v; want %+v", c.comment, got, problems, c.want)
		}
	}
}

func TestProseIsLeftAlone(t *testing.T) {
	t.Parallel()
	for _, comment := range prose {
		if d, problems := annotations.Parse(comment); d != nil || problems != nil {
			t.Errorf("Parse(%q) = %+v, %v; want nothing", comment, d, problems)
		}
	}
}

func TestOneFaultGivesOneProblemAtItsWord(t *testing.T) {
	t.Parallel()
	for _, c := range faulty {
		_, problems := annotations.Parse(c.comment)
		if len(problems) != 1 || !strings.Contains(problems[0].Message, c.message) || problems[0].Offset != c.offset {
			t.Errorf("Parse(%q) has problems %+v; want only %q at %d", c.comment, problems, c.message, c.offset)
		}
	}
}

func TestWordsOfOtherEnginesAreTranslated(t *testing.T) {
	t.Parallel()
	for comment, want := range map[string]string{
		"//saga:activity":            "did you mean step?",
		"//saga:step retries=3":      "did you mean attempts?",
		"//saga:workflow timeout=1h": "did you mean deadline?",
		"//saga:queue retries=3":     "its options are concurrency, rate",
	} {
		if _, problems := annotations.Parse(comment); len(problems) != 1 || problems[0].Fix != want {
			t.Errorf("Parse(%q) has problems %+v; want the fix %q", comment, problems, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range valid {
		f.Add(c.comment)
	}
	for _, c := range faulty {
		f.Add(c.comment)
	}
	for _, comment := range prose {
		f.Add(comment)
	}
	f.Fuzz(func(t *testing.T, comment string) {
		d, problems := annotations.Parse(comment)
		if strings.HasPrefix(comment, annotations.Prefix) && d == nil && len(problems) == 0 {
			t.Error("a directive was dropped in silence")
		}
		if (d != nil || len(problems) > 0) && !annotations.Mentioned([]byte(comment)) {
			t.Error("Mentioned would skip its file")
		}
		for _, p := range problems {
			if p.Offset < 0 || p.Offset > len(comment) || p.Fix == "" || !utf8.ValidString(p.Message) || strings.ContainsAny(p.Message, "\n\x1b") {
				t.Errorf("malformed problem %+v", p)
			}
		}
		if d == nil || len(problems) > 0 {
			return
		}
		if again, problems := annotations.Parse(comment + " \r"); len(problems) > 0 || !reflect.DeepEqual(d, again) {
			t.Errorf("trailing space turned %+v into %+v, %v", d, again, problems)
		}
	})
}
