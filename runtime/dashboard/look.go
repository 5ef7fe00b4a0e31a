package dashboard

import (
	"cmp"

	"github.com/sagagen/sagagen/runtime/engine"
)

// look is how a state is shown. Each has an icon and words, so none is told by colour alone.
type look struct{ Tone, Icon, Text string }

// The tones, which are classes of the style sheet.
const (
	good  = "good"
	bad   = "bad"
	warn  = "warn"
	busy  = "busy"
	undo  = "undo"
	quiet = "quiet"
)

var statusLooks = map[engine.Status]look{
	engine.Pending:      {quiet, "dots", "Pending"},
	engine.Running:      {busy, "play", "Running"},
	engine.Waiting:      {busy, "clock", "Waiting"},
	engine.Compensating: {undo, "undo", "Compensating"},
	engine.NeedsReview:  {warn, "alert", "Needs review"},
	engine.Completed:    {good, "check", "Completed"},
	engine.Compensated:  {undo, "undo", "Compensated"},
	engine.Terminated:   {bad, "stop", "Terminated"},
}

var statuses = []engine.Status{engine.NeedsReview, engine.Pending, engine.Running, engine.Waiting,
	engine.Compensating, engine.Completed, engine.Compensated, engine.Terminated}

var endingLooks = map[string]look{
	"running":       {busy, "play", "running"},
	"success":       {good, "check", "succeeded"},
	"rejection":     {bad, "cross", "rejected"},
	"failure":       {bad, "cross", "failed"},
	"in_doubt":      {warn, "question", "in doubt"},
	"worker_died":   {warn, "question", "its worker died"},
	"not_found_yet": {quiet, "search", "not found, but it may still land"},
	"not_found":     {quiet, "search", "not found"},
	"unstorable":    {warn, "alert", "its result cannot be stored"},
	"unreadable":    {warn, "alert", "its arguments cannot be read"},
}

func attemptLook(a engine.Attempt) look {
	switch {
	case a.Ending == "success" && a.Role == "compensation":
		return look{undo, "undo", "succeeded"}
	case a.Ending == "success" && a.Role == "probe":
		return look{good, "search", "found"}
	}
	return cmp.Or(endingLooks[a.Ending], look{quiet, "dots", words(a.Ending)})
}

// operationLook is what became of an operation going forward, whatever became of its compensation.
func operationLook(op *engine.Operation) look {
	switch op.State {
	case "running":
		return look{busy, "play", "running"}
	case "waiting":
		return look{busy, "clock", "waiting"}
	case "in_doubt":
		return look{warn, "question", "in doubt"}
	case "undone":
		if op.Kind != "step" {
			return look{undo, "undo", "undone"}
		}
	}
	switch failed := op.Error != ""; {
	case failed && op.Kind == "sleep":
		return look{quiet, "clock", "interrupted"}
	case failed && op.Kind == "signal":
		return look{quiet, "signal", "not received"}
	case failed:
		return look{bad, "cross", "failed"}
	case op.Kind == "signal":
		return look{good, "signal", "received"}
	}
	return look{good, "check", "done"}
}

// undoLook is what became of a step's compensation. It is zero if none was ever owed.
func undoLook(op *engine.Operation, stopped bool) look {
	switch {
	case op.Kind != "step":
	case op.State == "owed":
		return look{quiet, "undo", "undo owed"}
	case op.State == "undone":
		return look{undo, "undo", "undone"}
	case op.State == "skipped":
		return look{bad, "stop", "undo skipped"}
	case op.State == "undoing" && stopped:
		return look{warn, "alert", "undo failed"}
	case op.State == "undoing":
		return look{busy, "undo", "undoing"}
	}
	return look{}
}

func operationName(op *engine.Operation) string {
	return cmp.Or(op.Name, map[string]string{"sleep": "Sleep", "scope": "Scope", "branch": "Branch", "cancel": "Cancel a branch",
		"commit": "Commit", "escalate": "Escalation", "now": "Read the time", "record": "Record a value", "patched": "Patched"}[op.Kind], op.Kind)
}

var reasons = map[string]string{
	"in_doubt":      "A step is in doubt",
	"undo_failed":   "A compensation failed",
	"after_pivot":   "An error came after the pivot",
	"escalated":     "The workflow asks for a decision",
	"panic":         "The workflow panicked",
	"diverged":      "The code disagrees with the history",
	"history_limit": "The history is full",
	"worker_deaths": "Workers keep dying in a step",
	"hung_attempt":  "An attempt will not end",
	"bad_value":     "A value cannot be stored or read",
	"step_panic":    "A step panicked",
	"child_stopped": "A child has stopped",
}

func reason(name string) string { return cmp.Or(reasons[name], words(name)) }
