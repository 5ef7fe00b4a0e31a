//go:build linux

package chaos

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/sagagen/sagagen/internal/chaos/ledger"
	"github.com/sagagen/sagagen/internal/chaos/workload"
	"github.com/sagagen/sagagen/runtime/engine"
)

// operate plays the operator. It settles the stops that the engine cannot, and reports any other.
func (r *round) operate() {
	reported := map[string]bool{}
	for ; r.ctx.Err() == nil; r.sleep(lease / 4) {
		for stopped, err := range r.eng.Runs(r.ctx, engine.Filter{Statuses: []engine.Status{engine.NeedsReview}}) {
			if err != nil {
				break // The database is down.
			}
			run, err := r.eng.Describe(r.ctx, stopped.Workflow, stopped.ID)
			if err != nil {
				continue
			}
			for _, stop := range run.Stops {
				if !r.review(run, stop) && !reported[run.ID] {
					reported[run.ID] = true
					r.violate(needless, "%s: %s %s\n%s", stop.Reason, stop.Text, stop.Error, sketch(run))
				}
			}
		}
	}
}

// review reports whether a stop is warranted, and settles it if its time has come.
func (r *round) review(run engine.Run, stop engine.Stop) bool {
	if stop.Reason == "child_stopped" {
		return true
	}
	if stop.Op == 0 {
		return false
	}
	op := run.Operations[stop.Op-1]
	action := engine.Action{Kind: engine.Retry, Actor: "chaos", Reason: "looked at the ledger", Op: stop.Op, Revision: run.Revision}
	switch {
	case deathsInARow(op) >= 5 && (stop.Reason == "worker_deaths" || stop.Reason == "undo_failed"):
		// The engine takes that many deaths for a sign that the step kills its worker.
	case stop.Reason == "in_doubt" && op.Name == workload.BareStep:
		last := op.Attempts[len(op.Attempts)-1]
		var item workload.Item
		if last.Ending != "in_doubt" && last.Ending != "worker_died" || json.Unmarshal(op.Args[0], &item) != nil {
			return false
		}
		if time.Since(last.StartedAt) < workload.Quiet {
			return true
		}
		action.Kind = engine.Deny
		if serial := ledger.First(r.ledger.Entries(item.Name), op.Key); serial != 0 {
			action.Kind, action.Result = engine.Confirm, fmt.Append(nil, serial)
		}
	default:
		return false
	}
	// After an error the next pass finds the stop again, or finds it settled.
	if r.eng.Act(r.ctx, run.Workflow, run.ID, action) == nil {
		r.count(fmt.Sprintf("review: %s, settled with %s", stop.Reason, action.Kind), 1)
	}
	return true
}

// deathsInARow counts the latest attempts that workers died in, at the step, its probe or its compensation.
func deathsInARow(op engine.Operation) int {
	deaths := map[string]int{}
	for _, a := range op.Attempts {
		if deaths[a.Role]++; a.Ending != "worker_died" {
			deaths[a.Role] = 0
		}
	}
	return max(deaths["step"], deaths["probe"], deaths["compensation"])
}

// sketch prints a run's history, for a failure's message.
func sketch(run engine.Run) string {
	var b strings.Builder
	fmt.Fprintf(&b, "  %s %s is %s %q, with %d unread signals. %s", run.Workflow, run.ID, run.Status, run.Current, len(run.Unread), run.Error)
	for _, op := range run.Operations {
		fmt.Fprintf(&b, "\n    %d %s %s %.60s: %s %s%s", op.Op, op.Kind, op.Name, op.Args, op.State, op.Result, op.Error)
		for _, a := range op.Attempts {
			fmt.Fprintf(&b, "\n      %s %s at %s for %v %s", a.Role, a.Ending, a.StartedAt.Format("15:04:05.000"), max(a.EndedAt.Sub(a.StartedAt), 0), a.Error)
		}
	}
	return b.String()
}
