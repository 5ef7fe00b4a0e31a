package engine

import (
	"context"
	"encoding/json"

	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

type handle = client.Handle

// Operator reads and mends runs by their stored workflow name and id. It needs
// no workflow code. [Engine] and sagatest.Env have its methods.
type Operator struct{ handle }

// Operate returns the operator's calls on any client.
func Operate(c Client) Operator { return Operator{client.Of(c).Handle()} }

// ActionKind is what an operator does.
type ActionKind string

// The kinds of action. All but Terminate need a run that is stopped for review.
const (
	// Retry tries again with fresh attempts, or runs mended workflow code on. It is
	// refused for a step in doubt that cannot be probed or safely repeated.
	Retry = ActionKind(history.Retry)
	// Confirm says that the step or compensation did happen, or approves an escalation.
	Confirm = ActionKind(history.Confirm)
	// Deny says that it did not happen, so that it may be tried again, or refuses an escalation.
	Deny = ActionKind(history.Deny)
	// Skip leaves a failed compensation undone, and goes on with the rest.
	Skip = ActionKind(history.Skip)
	// Unwind undoes what is owed, even past a pivot. A step in doubt must be settled first.
	Unwind = ActionKind(history.Unwind)
	// Terminate ends the run where it is. Describe goes on listing what was left owed.
	Terminate = ActionKind(history.Terminate)
)

// Action is an operator's decision. It is recorded in the run's history.
type Action struct {
	Kind   ActionKind `json:"kind"`
	Actor  string     `json:"actor"`
	Reason string     `json:"reason"`

	// Result is the step's result, for Confirm.
	Result json.RawMessage `json:"result,omitempty"`

	// Op chooses among several stops by [Stop.Op]. Zero is the first that the action fits.
	Op int `json:"op,omitempty"`

	// Revision, if set, refuses the action unless [Run.Revision] is still the same.
	Revision int `json:"revision,omitempty"`
}

// Act applies an action. One that does not fit the run gives [ErrRefused] with the reason, and changes nothing.
func (o Operator) Act(ctx context.Context, workflow, id string, a Action) error {
	return client.Of(o).Act(ctx, journal.Key{Workflow: workflow, ID: id},
		client.Action{Kind: history.Action(a.Kind), Actor: a.Actor, Reason: a.Reason, Result: a.Result, Op: a.Op, Revision: a.Revision})
}
