package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
)

const resultsFormat = 1

// results are every sample of every row.
type results struct {
	Format  int                   `json:"format"`
	Machine string                `json:"machine"`
	Rows    map[string]rowResults `json:"rows"`
}

type rowResults struct {
	Date     string                 `json:"date"`
	Standard bool                   `json:"standard"`
	Seconds  float64                `json:"seconds"`
	Samples  map[contender][]sample `json:"samples"`
}

// values returns a contender's measurements of a metric, one for each round.
func (r rowResults) values(c contender, metric string) (values []float64) {
	for _, s := range r.Samples[c] {
		if v, ok := s[metric]; ok {
			values = append(values, v)
		}
	}
	return values
}

func (r rowResults) median(c contender, metric string) (_ float64, measured bool) {
	values := r.values(c, metric)
	if len(values) == 0 {
		return 0, false
	}
	return quantile(values, 0.5), true
}

func (r *results) standard() bool {
	for _, row := range r.Rows {
		if !row.Standard {
			return false
		}
	}
	return true
}

func readResults(path string) (*results, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var r results
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if r.Format != resultsFormat || r.Rows == nil {
		return nil, fmt.Errorf("%s does not hold results of format %d", path, resultsFormat)
	}
	return &r, nil
}

func (r *results) writeJSON(path string) error {
	data, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	return writeFile(path, string(data)+"\n")
}

func (r *results) write(dir string) error {
	return errors.Join(
		r.writeJSON(filepath.Join(dir, "results.json")),
		writeFile(filepath.Join(dir, "table.md"), r.markdown()),
		writeFile(filepath.Join(dir, "benchmark.svg"), r.chart()))
}

const (
	tableBegins = "<!-- results: written by bench -->\n"
	tableEnds   = "<!-- end of results -->\n"
)

// publish replaces the repository's figures for the rows in r. It keeps the other rows if they are from the same machine.
func (r *results) publish(root string) error {
	if !r.standard() {
		return errNotStandard
	}
	stored, page := filepath.Join(root, "bench", "results.json"), filepath.Join(root, "docs", "benchmarks.md")
	all, err := readResults(stored)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && all.Machine != r.Machine:
		all = r
	case err != nil:
		return err
	default:
		maps.Copy(all.Rows, r.Rows)
	}
	text, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(text), tableBegins)
	_, after, ok := strings.Cut(rest, tableEnds)
	if !ok {
		return fmt.Errorf("%s lacks the lines %q and %q", page, tableBegins, tableEnds)
	}
	return errors.Join(
		all.writeJSON(stored),
		writeFile(page, before+tableBegins+all.markdown()+tableEnds+after),
		writeFile(filepath.Join(root, "docs", "images", "benchmark.svg"), all.chart()))
}
