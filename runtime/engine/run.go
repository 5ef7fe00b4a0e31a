package engine

import (
	"encoding/json"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
)

// Status is where a run stands.
type Status string

// The statuses of a run. The last three are final.
const (
	Pending      = Status(history.Pending)
	Running      = Status(history.Running)
	Waiting      = Status(history.Waiting)
	Compensating = Status(history.Compensating)
	NeedsReview  = Status(history.NeedsReview)
	Completed    = Status(history.Completed)
	Compensated  = Status(history.Compensated)
	Terminated   = Status(history.Terminated)
)

// Finished reports whether the status is final.
func (s Status) Finished() bool { return history.Status(s).Finished() }

// Run is all that is known of a run. Values are the stored JSON, so numbers are exact,
// with the fields tagged saga:"secret" hidden.
type Run struct {
	Workflow string            `json:"workflow"`
	ID       string            `json:"id"`
	Status   Status            `json:"status"`
	Version  int               `json:"version"` // Zero until it first executes.
	Labels   map[string]string `json:"labels,omitempty"`
	Parent   *Link             `json:"parent,omitempty"`

	// Continued is how often the run has continued as new. The rest describes its current history.
	Continued int `json:"continued,omitempty"`

	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	Deadline  time.Time `json:"deadline,omitzero"`

	Input  json.RawMessage `json:"input,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  string          `json:"error,omitempty"` // What the workflow returned.

	Canceled     bool   `json:"canceled,omitempty"`
	CancelReason string `json:"cancel_reason,omitempty"`
	Pivoted      bool   `json:"pivoted,omitempty"`

	// Current says what the run is doing or waiting for, such as "step BookHotel".
	Current []string `json:"current,omitempty"`
	// Operations are its durable operations, in the order they were called.
	Operations []Operation `json:"operations,omitempty"`
	// Owed are the steps whose compensations are owed, last completed first. A completed run owes nothing.
	Owed []Operation `json:"owed,omitempty"`
	// Unread are the signals that the workflow has not taken.
	Unread []Signal `json:"unread,omitempty"`
	// States are the values that the workflow has published.
	States map[string]json.RawMessage `json:"states,omitempty"`

	// Stops say why the run needs review.
	Stops []Stop `json:"stops,omitempty"`
	// Actions are those that an operator may take now.
	Actions []ActionKind `json:"actions,omitempty"`
	// Audit lists those taken. Revision grows with each, and with a continue-as-new, and differs between runs that have had one id.
	Audit    []Audit `json:"audit,omitempty"`
	Revision int     `json:"revision"`

	// Unserved says why no live worker can execute the run, if that is so.
	Unserved string `json:"unserved,omitempty"`
}

// Link names another run.
type Link struct {
	Workflow string `json:"workflow"`
	ID       string `json:"id"`
}

// Operation is a step, a wait, a child, a scope or another durable call.
type Operation struct {
	Op    int    `json:"op"`
	Scope int    `json:"scope,omitempty"` // The Op of the scope or branch that called it.
	Kind  string `json:"kind"`            // step, sleep, signal, child, scope, branch, cancel, commit, escalate, now, record, patched, send or emit.
	Name  string `json:"name,omitempty"`

	// State is running, waiting, in_doubt, done, failed, owed, undoing, undone or skipped.
	State string `json:"state"`

	CalledAt  time.Time `json:"called_at"`
	SettledAt time.Time `json:"settled_at,omitzero"`
	Due       time.Time `json:"due,omitzero"` // When a wait ends, or the next attempt begins.

	Args   []json.RawMessage `json:"args,omitempty"`
	Result json.RawMessage   `json:"result,omitempty"`
	Error  string            `json:"error,omitempty"`

	Key      string          `json:"key,omitempty"`
	UndoKey  string          `json:"undo_key,omitempty"`
	Pivot    bool            `json:"pivot,omitempty"`
	Attempts []Attempt       `json:"attempts,omitempty"`
	Progress json.RawMessage `json:"progress,omitempty"` // From the step's latest heartbeat.

	// Reply or Refusal is the workflow's answer to the signal that it took here.
	Reply   json.RawMessage `json:"reply,omitempty"`
	Refusal string          `json:"refusal,omitempty"`

	// From is the workflow that took a step whose compensation this run inherited.
	From  string `json:"from,omitempty"`
	Child *Link  `json:"child,omitempty"`
	// Undoes is the Op of the step that this child compensates.
	Undoes int `json:"undoes,omitempty"`
}

// Attempt is one call of a step, its probe or its compensation.
type Attempt struct {
	Role      string    `json:"role"` // step, probe or compensation.
	Number    int       `json:"number"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`

	// Ending is running, success, rejection, failure, in_doubt, worker_died, not_found_yet, not_found, unstorable or unreadable.
	Ending string          `json:"ending"`
	Result json.RawMessage `json:"result,omitempty"` // Of a compensation.
	Error  string          `json:"error,omitempty"`
}

// Signal is a signal that was sent to a run.
type Signal struct {
	Name   string          `json:"name"`
	SentAt time.Time       `json:"sent_at"`
	Value  json.RawMessage `json:"value"`
}

// Stop is one reason why a run needs review.
type Stop struct {
	// Reason is in_doubt, undo_failed, after_pivot, escalated, panic, diverged, history_limit,
	// worker_deaths, hung_attempt, bad_value, step_panic or child_stopped.
	Reason string    `json:"reason"`
	Op     int       `json:"op,omitempty"`
	Name   string    `json:"name,omitempty"` // Of the step or child.
	At     time.Time `json:"at"`
	Text   string    `json:"text"` // What is known, and how to settle it.
	Error  string    `json:"error,omitempty"`

	Actions []ActionKind `json:"actions,omitempty"`
	// Shape describes the JSON that Confirm takes as the step's result.
	Shape json.RawMessage `json:"shape,omitempty"`
}

// Audit is an action that was taken.
type Audit struct {
	Action
	At time.Time `json:"at"`
}
