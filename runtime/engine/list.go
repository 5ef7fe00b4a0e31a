package engine

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store"
)

// ErrBadFilter says that a [Filter] cannot be used, and why.
var ErrBadFilter = errors.New("bad filter")

// Statuses returns every status, the live ones first.
func Statuses() []Status {
	return []Status{Pending, Running, Waiting, Compensating, NeedsReview, Completed, Compensated, Terminated}
}

// LiveStatuses returns the statuses of runs that have not finished.
func LiveStatuses() []Status { return slices.DeleteFunc(Statuses(), Status.Finished) }

// Filter chooses runs. A run must match every field that is set.
type Filter struct {
	Statuses []Status          `json:"statuses,omitempty"` // Any of them.
	Workflow string            `json:"workflow,omitempty"`
	IDPrefix string            `json:"id_prefix,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"` // All of them.

	// OlderThan and NewerThan bound the time since a run started.
	OlderThan time.Duration `json:"older_than,omitempty"`
	NewerThan time.Duration `json:"newer_than,omitempty"`

	// Limit is the size of a page: 50 by default, and at most 1,000.
	Limit int `json:"limit,omitempty"`
	// After is the Next of the page before.
	After string `json:"after,omitempty"`
}

// Page is a part of the runs that match a filter, newest first.
//
// A search that passes over many runs stops after about a tenth of a second, so
// a page may be short or even empty. The list ends only where Next is empty.
type Page struct {
	Runs []Summary `json:"runs"`
	Next string    `json:"next,omitempty"`

	// SearchedTo is set with Next: the runs that are still to come started before it.
	SearchedTo time.Time `json:"searched_to,omitzero"`
}

// Summary is what a list shows of a run. [Operator.Describe] has the rest.
type Summary struct {
	Workflow  string            `json:"workflow"`
	ID        string            `json:"id"`
	Status    Status            `json:"status"`
	Version   int               `json:"version"`
	Labels    map[string]string `json:"labels,omitempty"`
	StartedAt time.Time         `json:"started_at"`
	EndedAt   time.Time         `json:"ended_at,omitzero"`
	Due       time.Time         `json:"due,omitzero"` // When a run that no worker holds is next to go on.
}

const (
	defaultPage  = 50
	maxPage      = 1000
	listPatience = 70 * time.Millisecond
)

// List returns a page of the runs that match a filter.
func (e *Engine) List(ctx context.Context, f Filter) (Page, error) {
	search, err := f.search(e.store.Now())
	if err != nil {
		return Page{}, err
	}
	rows, next, err := e.store.List(ctx, search)
	if err != nil {
		return Page{}, err
	}
	page := Page{Runs: make([]Summary, len(rows))}
	for i, row := range rows {
		page.Runs[i] = summarize(row)
	}
	if next != (history.UID{}) {
		page.Next, page.SearchedTo = hex.EncodeToString(next[:]), madeAt(next).Std()
	}
	return page, nil
}

// Runs yields every run that matches a filter, newest first, a page at a time. An error ends it.
func (e *Engine) Runs(ctx context.Context, f Filter) iter.Seq2[Summary, error] {
	return func(yield func(Summary, error) bool) {
		for f := f; ; {
			page, err := e.List(ctx, f)
			if err != nil {
				yield(Summary{}, err)
				return
			}
			for _, run := range page.Runs {
				if !yield(run, nil) {
					return
				}
			}
			if f.After = page.Next; f.After == "" {
				return
			}
		}
	}
}

func (f Filter) search(now history.Time) (store.Search, error) {
	s := store.Search{Workflow: f.Workflow, Prefix: f.IDPrefix, Labels: f.Labels, Most: cmp.Or(f.Limit, defaultPage), Patience: listPatience}
	var errs []error
	for _, status := range f.Statuses {
		if !slices.Contains(Statuses(), status) {
			errs = append(errs, fmt.Errorf("there is no status %q: choose from %s", status, strings.Join(strings.Fields(strings.Trim(fmt.Sprint(Statuses()), "[]")), ", ")))
		}
	}
	for _, status := range Statuses() {
		if len(f.Statuses) == 0 || slices.Contains(f.Statuses, status) {
			s.Statuses = append(s.Statuses, history.Status(status))
		}
	}
	if f.Workflow != "" {
		errs = append(errs, journal.CheckText("the workflow's name", f.Workflow))
	}
	if f.IDPrefix != "" {
		errs = append(errs, journal.CheckText("the id's prefix", f.IDPrefix))
	}
	for name, v := range f.Labels {
		errs = append(errs, journal.CheckText("a label's name", name), journal.CheckText(fmt.Sprintf("label %q", name), v))
	}
	if f.Limit < 0 || f.Limit > maxPage {
		errs = append(errs, fmt.Errorf("the limit is %d, and must be from 1 to %d", f.Limit, maxPage))
	}
	if f.OlderThan < 0 || f.NewerThan < 0 {
		errs = append(errs, errors.New("an age cannot be negative"))
	}
	s.High = history.UID{0: 0xff}
	if f.OlderThan > 0 {
		s.High = history.UID{}.At(max(now.Add(-f.OlderThan), 0))
	}
	if f.NewerThan > 0 {
		s.Low = history.UID{}.At(max(now.Add(-f.NewerThan), 0))
	}
	if f.After != "" {
		if after, err := hex.DecodeString(f.After); err != nil || len(after) != len(s.High) {
			errs = append(errs, fmt.Errorf("%q is not the Next of a page", f.After))
		} else if slices.Compare(after, s.High[:]) < 0 {
			s.High = history.UID(after)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return s, fmt.Errorf("%w: %w", ErrBadFilter, err)
	}
	return s, nil
}

// madeAt is the inverse of [history.UID.At].
func madeAt(u history.UID) (t history.Time) {
	for _, b := range u[:7] {
		t = t<<8 | history.Time(b)
	}
	return t
}

func summarize(row journal.Row) Summary {
	s := Summary{Workflow: row.Workflow, ID: row.ID, Status: Status(row.Status), Version: row.Version, Labels: row.Labels,
		StartedAt: row.Created.Std(), EndedAt: row.Ended.Std()}
	if row.Worker == 0 {
		s.Due = row.Due.Std()
	}
	return s
}
