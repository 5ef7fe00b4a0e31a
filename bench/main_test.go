package main

import (
	"context"
	"encoding/xml"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sagagen/sagagen/internal/trip"
)

func TestMain(m *testing.M) {
	if os.Getenv(childEnv) != "" {
		childMain()
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func says(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(data)
}

func TestATinyRunMeasuresEveryFigure(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	var printed strings.Builder
	must(t, run(t.Context(), []string{"-scale", "0.001", "-rounds", "1", "-out", out}, &printed))
	res, err := readResults(filepath.Join(out, "results.json"))
	must(t, err)
	for _, row := range rows {
		for _, f := range row.figures {
			says(t, printed.String(), f.title)
			for _, c := range row.contenders {
				if v, _ := res.Rows[row.name].median(c, f.metric); !(v > 0) && (c != empty || f.target.of == empty) {
					t.Errorf("%s: %s has %v", f.title, c, v)
				}
			}
		}
	}
	says(t, read(t, out, "table.md"), scaledWarning)
	must(t, xml.Unmarshal([]byte(read(t, out, "benchmark.svg")), new(struct{})))
	if err := res.publish(t.TempDir()); !errors.Is(err, errNotStandard) {
		t.Errorf("publishing a scaled run gave %v", err)
	}
}

func TestAWrongOutcomeFailsTheCheck(t *testing.T) {
	t.Parallel()
	_, in := booking(1)
	_, another := booking(2)
	failing := in
	failing.Fail = true
	for name, c := range map[string]struct {
		in, out trip.Booking
		err     error
	}{
		"another run's result": {in, another, nil},
		"an unasked rejection": {in, in, trip.ErrNoCar},
		"a missing rejection":  {failing, failing, nil},
		"another error":        {failing, failing, io.EOF},
	} {
		h := handle{result: func(context.Context) (trip.Booking, error) { return c.out, c.err }}
		if h.check(t.Context(), c.in) == nil {
			t.Errorf("%s passed", name)
		}
	}
}

func measured(row string, samples map[contender][]sample) *results {
	return &results{Format: resultsFormat, Machine: "a machine", Rows: map[string]rowResults{row: {Standard: true, Samples: samples}}}
}

func TestTargetsAreJudgedOnMedians(t *testing.T) {
	t.Parallel()
	says(t, measured("load", map[contender][]sample{
		ours:     {{rate: 9000, wal: 900}, {rate: 12000, wal: 900}, {rate: 11400, wal: 900}},
		dbosPeer: {{rate: 1140, wal: 1000}},
	}).markdown(),
		"| 1,024 callers, runs/s | 11,400 ±13% | 1,140 |  | 10.0× | ≥ 10× | met |",
		"| WAL bytes a run | 900 ±0% | 1,000 |  | 0.90× | ≤ 0.85× | MISSED |")
	says(t, measured("asleep", map[contender][]sample{ours: {{rate: 700, rss: 30}}, empty: {{rate: 1000}}}).markdown(),
		"| 30.0 |  |  |  | ≤ 64 | met |", "| 0.70× empty database (1,000) | ≥ 0.8× | MISSED |")
	says(t, measured("fail", map[contender][]sample{ours: {{rate: 700}}}).markdown(), "| 700 |  |  |  | ≥ 10× |  |")
}

func TestPublishingKeepsTheProseAndTheOtherRows(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	must(t, writeFile(filepath.Join(root, "docs", "benchmarks.md"), read(t, "..", "docs", "benchmarks.md")))
	must(t, measured("fail", map[contender][]sample{ours: {{rate: 111111}}}).publish(root))
	must(t, measured("few", map[contender][]sample{ours: {{rate: 222222}}}).publish(root))
	must(t, measured("fail", map[contender][]sample{ours: {{rate: 333333}}}).publish(root))
	page := read(t, root, "docs", "benchmarks.md")
	says(t, page, "# Benchmarks", "222,222", "333,333", "## Method")
	says(t, read(t, root, "docs", "images", "benchmark.svg"), "222,222", "333,333")
	if strings.Contains(page, "111,111") {
		t.Error("the page still has a figure that was replaced")
	}
}

func TestBadFlagsAreRefusedBeforeAnythingRuns(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"-rows lod":           `"lod" is not one of load,`,
		"load":                "choose rows with -rows",
		"-scale 0":            "must be positive",
		"-scale 0.1 -publish": "only standard measurements",
	} {
		if _, err := parse(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", args, err, want)
		}
	}
}
