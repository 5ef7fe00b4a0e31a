package dashboard

import (
	"net/http"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/runtime/engine"
)

// runView is a run, with each list cut to what a page can show.
type runView struct {
	*engine.Run
	Current  some[string]
	Stops    some[stopView]
	Owed     some[engine.Operation]
	Unread   some[engine.Signal]
	Audit    some[engine.Audit]
	Children some[*engine.Operation]
	Findings []engine.Finding

	Diagram  *diagram
	Timeline timeline
	Choices  []*choice // Those that belong to no stop.
	Form     *choice
}

type stopView struct {
	engine.Stop
	Key     string // The step's, unless the text gives it.
	Child   *engine.Link
	Choices []*choice
}

const maxListed = 12

func (d *dashboard) runPage(r *http.Request) (page, error) {
	run, err := d.describe(r)
	if err != nil {
		return page{}, err
	}
	var children []*engine.Operation
	for i, op := range run.Operations {
		if op.Child != nil && op.Kind == "child" {
			children = append(children, &run.Operations[i])
		}
	}
	audit := slices.Clone(run.Audit)
	slices.Reverse(audit)
	v := runView{Run: &run, Current: first(4, run.Current), Owed: first(maxListed, run.Owed), Unread: first(maxListed, run.Unread),
		Audit: first(50, audit), Children: first(maxListed, children), Diagram: draw(&run), Timeline: newTimeline(&run, r.URL.Query())}

	stops := first(5, run.Stops)
	v.Stops.More = stops.More
	for _, stop := range stops.Items {
		s := stopView{Stop: stop}
		if op := operationOf(&run, stop); op != nil {
			if s.Child = op.Child; !strings.Contains(stop.Text, op.Key) {
				s.Key = op.Key
			}
		}
		v.Stops.Items = append(v.Stops.Items, s)
	}
	if v.Findings, err = d.eng.Findings(r.Context(), engine.FindingFilter{Workflow: run.Workflow, RunID: run.ID, Closed: true, Limit: maxListed}); err != nil {
		return page{}, err
	}
	if visitorOf(r).MayAct {
		err = d.offer(r, &v)
	}
	return page{Template: "run", Section: "runs", Title: run.ID, Data: v, Live: !run.Status.Finished() && v.Form == nil}, err
}

// operationOf returns nil for a stop of the whole run.
func operationOf(run *engine.Run, stop engine.Stop) *engine.Operation {
	if stop.Op < 1 || stop.Op > len(run.Operations) {
		return nil
	}
	return &run.Operations[stop.Op-1]
}
