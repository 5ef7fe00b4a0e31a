package store

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// source reads candidates from one index, newest first. It reports whether the last of them ends its span of rows.
type source func(context.Context, *db.Queries) (found []candidate, spent bool, err error)

// scan reads the indexes that suit the filter, and raises the floor to where any of them stopped.
func (x *search) scan(ctx context.Context, q Search, most int) ([]candidate, error) {
	sources, err := x.sources(ctx, q, int32(most))
	if err != nil {
		return nil, err
	}
	found, spent, calls := make([][]candidate, len(sources)), make([]bool, len(sources)), make([]call, len(sources))
	for i, read := range sources {
		calls[i] = func(ctx context.Context, queries *db.Queries) (err error) {
			found[i], spent[i], err = read(ctx, queries)
			return err
		}
	}
	if err := x.store.read(ctx, x.shard, calls...); err != nil {
		return nil, err
	}
	for i, rows := range found {
		if spent[i] || len(rows) == most {
			x.floor = later(x.floor, rows[len(rows)-1].Uid.Bytes)
		}
	}
	return slices.Concat(found...), nil
}

// sources returns scans that together pass every match. Live runs come before
// ended ones, so that a run that ends in between is not missed.
func (x *search) sources(ctx context.Context, q Search, most int32) (sources []source, err error) {
	low, high, span := uuidBound(q.Low), uuidBound(q.High), int32(x.store.share(spanRows))
	live := slices.DeleteFunc(slices.Clone(q.Statuses), history.Status.Finished)
	ended := slices.DeleteFunc(slices.Clone(q.Statuses), func(s history.Status) bool { return !s.Finished() })
	completed, inReview := slices.Contains(ended, history.Completed), slices.Equal(live, []history.Status{history.NeedsReview})
	// Most runs complete, so then the rest of the filter is the better guide.
	byWorkflow := completed && (q.Workflow != "" || q.Prefix != "" || len(q.Labels) > 0)
	workflows := []string{q.Workflow}
	if q.Workflow == "" && (byWorkflow || inReview) {
		if workflows, err = x.store.storedWorkflows(ctx, x.shard); err != nil {
			return nil, err
		}
	}
	switch {
	case byWorkflow:
		return column(workflows, func(workflow string) source {
			return func(ctx context.Context, queries *db.Queries) ([]candidate, bool, error) {
				return spanOf(queries.ScanWorkflow(ctx, db.ScanWorkflowParams{Workflow: workflow, Prefix: q.Prefix, Labels: q.labels(),
					Low: low, High: high, Span: span/int32(len(workflows)) + 1, Most: most}))
			}
		}), nil
	case inReview:
		sources = append(sources, func(ctx context.Context, queries *db.Queries) ([]candidate, bool, error) {
			rows, err := queries.ScanInReview(ctx, db.ScanInReviewParams{Workflows: workflows, Low: low, High: high, Most: most})
			return rows, false, err
		})
	case len(live) > 0:
		sources = append(sources, func(ctx context.Context, queries *db.Queries) ([]candidate, bool, error) {
			return spanOf(queries.ScanLive(ctx, db.ScanLiveParams{Statuses: texts(live), Workflow: q.Workflow, Prefix: q.Prefix,
				Low: low, High: high, Span: span, Most: most}))
		})
	}
	if completed {
		return append(sources, func(ctx context.Context, queries *db.Queries) ([]candidate, bool, error) {
			return spanOf(queries.ScanEnded(ctx, db.ScanEndedParams{Statuses: texts(ended), Low: low, High: high, Span: span, Most: most}))
		}), nil
	}
	for _, status := range ended {
		sources = append(sources, func(ctx context.Context, queries *db.Queries) ([]candidate, bool, error) {
			rows, err := queries.ScanEndedBadly(ctx, db.ScanEndedBadlyParams{Status: string(status), Low: low, High: high, Most: most})
			return column(rows, func(r db.ScanEndedBadlyRow) candidate { return candidate(r) }), false, err
		})
	}
	return sources, nil
}

func spanOf[R db.ScanLiveRow | db.ScanEndedRow | db.ScanWorkflowRow](rows []R, err error) (found []candidate, spent bool, _ error) {
	for _, r := range rows {
		row := db.ScanLiveRow(r)
		found, spent = append(found, candidate{Uid: row.Uid, Workflow: row.Workflow}), row.Last
	}
	return found, spent, err
}

// tryNarrow finds all runs with the prefix or the labels, unless they are many.
func (x *search) tryNarrow(ctx context.Context, q Search) error {
	most := x.store.share(narrowRows)
	var found []candidate
	try := func(calls ...call) error {
		err := x.store.read(ctx, x.shard, calls...)
		if err == nil && len(found) < most {
			x.narrow, x.narrowed = found, true
		}
		return err
	}
	if q.Prefix != "" {
		if err := try(func(ctx context.Context, queries *db.Queries) error {
			// No id is long enough to sort after this.
			beyond := q.Prefix + strings.Repeat(string(utf8.MaxRune), journal.MaxText/utf8.UTFMax+1)
			rows, err := queries.RunsByPrefix(ctx, db.RunsByPrefixParams{Prefix: q.Prefix, Beyond: beyond, Most: int32(most)})
			found = column(rows, func(r db.RunsByPrefixRow) candidate { return candidate(r) })
			return err
		}); err != nil {
			return err
		}
	}
	if x.narrowed || len(q.Labels) == 0 {
		return nil
	}
	return try(plainQuery(nil, (*db.Queries).AllowBitmaps), func(ctx context.Context, queries *db.Queries) error {
		rows, err := queries.RunsByLabels(ctx, db.RunsByLabelsParams{Labels: q.labels(), Most: int32(most)})
		found = column(rows, func(r db.RunsByLabelsRow) candidate { return candidate(r) })
		return err
	})
}
