package dashboard

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/sagagen/sagagen/runtime/engine"
)

// timeline is one page of what happened to a run, in order of beginning.
type timeline struct {
	Rows                      []row
	From, To, Total, Problems int
	OnlyProblems              bool
	First, Back, Next, Last   string // Links, where there is such a page.
}

// row is an attempt, an operation that has no attempts, or an operator's action.
type row struct {
	Op      *engine.Operation
	Attempt *engine.Attempt
	Audit   *engine.Audit

	Look       look
	Start, End time.Time // End is zero until it ends.
	Shown      bool      // A link asked for it.

	ID, Role, Name, Error string
	Offset, Took          string
	BarFrom, BarTo        string
}

const rowsPerPage = 50

func (r row) problem() bool { return r.Look.Tone == bad || r.Look.Tone == warn || r.Audit != nil }

func rowsOf(run *engine.Run) (rows []row) {
	for i := range run.Operations {
		op := &run.Operations[i]
		for j := range op.Attempts {
			a := &op.Attempts[j]
			rows = append(rows, row{Op: op, Attempt: a, Look: attemptLook(*a), Start: a.StartedAt, End: a.EndedAt})
		}
		// A scope or a branch that went well says nothing that its contents do not.
		if plain := (op.Kind == "scope" || op.Kind == "branch") && op.State == "done"; len(op.Attempts) == 0 && !plain {
			r := row{Op: op, Look: operationLook(op), Start: op.CalledAt, End: op.SettledAt}
			if r.End.IsZero() && r.Look.Tone != busy {
				r.End = r.Start
			}
			rows = append(rows, r)
		}
	}
	for i := range run.Audit {
		a := &run.Audit[i]
		rows = append(rows, row{Audit: a, Look: look{busy, "person", "by " + clip(80, a.Actor)}, Start: a.At, End: a.At})
	}
	slices.SortStableFunc(rows, func(a, b row) int { return a.Start.Compare(b.Start) })
	return rows
}

// newTimeline returns the page that the query asks for. By default an unfinished run shows its latest.
func newTimeline(run *engine.Run, query url.Values) timeline {
	rows := rowsOf(run)
	t := timeline{OnlyProblems: query.Get("only") == "problems"}
	for _, r := range rows {
		if r.problem() {
			t.Problems++
		}
	}
	if t.OnlyProblems {
		rows = slices.DeleteFunc(rows, func(r row) bool { return !r.problem() })
	}
	pages := max((len(rows)+rowsPerPage-1)/rowsPerPage, 1)
	page, err := strconv.Atoi(query.Get("page"))
	if err != nil && !run.Status.Finished() {
		page = pages
	}
	if op, err := strconv.Atoi(query.Get("show")); err == nil {
		for i, r := range slices.Backward(rows) {
			if r.Op != nil && r.Op.Op == op {
				rows[i].Shown, page = true, i/rowsPerPage+1
				break
			}
		}
	}
	page = min(max(page, 1), pages)
	to := func(page int) string {
		return runLink(run.Workflow, run.ID, "page", page, "only", query.Get("only")) + "#timeline"
	}
	if page > 1 {
		t.First, t.Back = to(1), to(page-1)
	}
	if page < pages {
		t.Next, t.Last = to(page+1), to(pages)
	}
	// The last page is full too, so that the latest row is seen with what led to it.
	t.To, t.Total = min(page*rowsPerPage, len(rows)), len(rows)
	t.From = max(t.To-rowsPerPage, 0) + 1
	t.Rows = rows[t.From-1 : t.To]
	for i := range t.Rows {
		t.Rows[i].label(run)
	}
	t.scale()
	return t
}

func (r *row) label(run *engine.Run) {
	r.Offset = "+" + span(r.Start.Sub(run.StartedAt))
	if r.End.After(r.Start) {
		r.Took = span(r.End.Sub(r.Start))
	}
	switch a := r.Attempt; {
	case r.Audit != nil:
		r.ID, r.Name = fmt.Sprint("action-", r.Start.UnixMicro()), actionTitle(string(r.Audit.Kind))
	case a != nil:
		r.ID, r.Name, r.Error = fmt.Sprint(a.Role, "-", r.Op.Op, "-", a.Number), r.Op.Name, a.Error
		r.Role = map[string]string{"probe": "probe", "compensation": "undo"}[a.Role]
		if a.Number > 1 {
			r.Look.Text += fmt.Sprintf(" · attempt %d", a.Number)
		}
	default:
		r.ID, r.Name, r.Error = fmt.Sprint("op-", r.Op.Op), operationName(r.Op), r.Op.Error
		if r.Op.From != "" {
			r.Role = "inherited"
		} else if r.Op.Name != "" {
			r.Role = r.Op.Kind
		}
	}
	if r.End.IsZero() && run.Status.Finished() {
		r.Look = look{quiet, "stop", "left unfinished"}
	}
}

// scale sets the rows' bars against the time that the page covers.
func (t *timeline) scale() {
	if len(t.Rows) == 0 {
		return
	}
	start, end := t.Rows[0].Start, t.Rows[len(t.Rows)-1].Start
	for _, r := range t.Rows {
		if r.End.After(end) {
			end = r.End
		}
	}
	whole := max(end.Sub(start), time.Microsecond)
	if slices.ContainsFunc(t.Rows, func(r row) bool { return r.End.IsZero() }) {
		whole += whole / 4 // Room for what has not ended to run off the edge.
	}
	percent := func(at time.Time) string { return fmt.Sprintf("%.1f%%", 100*float64(at.Sub(start))/float64(whole)) }
	for i := range t.Rows {
		r := &t.Rows[i]
		if r.BarFrom, r.BarTo = percent(r.Start), "100%"; !r.End.IsZero() {
			r.BarTo = percent(r.End)
		}
	}
}
