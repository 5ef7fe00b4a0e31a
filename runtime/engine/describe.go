package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Describe returns all that is known of a run, or [ErrNotFound].
func (o Operator) Describe(ctx context.Context, workflow, id string) (Run, error) {
	c := client.Of(o)
	stored, err := c.Load(ctx, journal.Key{Workflow: workflow, ID: id})
	if err != nil {
		return Run{}, err
	}
	env, s := c.Env(), stored.State
	inbox, err := env.Journal.Inbox(ctx, stored.Ref, s.Mail)
	if err != nil {
		return Run{}, err
	}
	mail, err := env.Open(inbox)
	if err != nil {
		return Run{}, err
	}
	run := describe(stored, mail, env.Journal.Now())
	if c.Offers == nil || run.Status.Finished() {
		return run, nil
	}
	offers, err := c.Offers(ctx)
	run.Unserved = unserved(stored.Row, offers)
	return run, err
}

func unserved(row journal.Row, offers []journal.Offer) string {
	offers = slices.DeleteFunc(slices.Clone(offers), func(o journal.Offer) bool { return o.Workflow != row.Workflow })
	switch {
	case len(offers) == 0:
		return "no live worker has workflow " + row.Workflow
	case !slices.ContainsFunc(offers, func(o journal.Offer) bool { return o.Takes(row.Summary) }):
		return fmt.Sprintf("no live worker has code of version %d or later that still supports version %d", row.Needs, row.Version)
	case row.Flags&journal.Unserved != 0:
		return "the last worker to take it lacked a step, probe, compensation or codec that it needs: its log names it"
	}
	return ""
}

func text(e *history.Error) string {
	if e == nil {
		return ""
	}
	return e.Text
}

// describe takes a run and the mail that its history does not have yet.
func describe(stored *client.Run, mail []history.Event, now history.Time) Run {
	s := stored.State
	run := Run{
		Workflow: stored.Workflow, ID: stored.ID, Status: Status(s.Status()), Version: s.Version, Labels: stored.Labels,
		Continued: s.Generation, StartedAt: stored.Created.Std(), EndedAt: stored.Ended.Std(), Deadline: s.Deadline.Std(),
		Input: value.Show(s.Input), Error: text(s.Root().Err), Canceled: s.Canceled, CancelReason: s.CancelText, Pivoted: s.PivotedAt > 0,
		Revision: stored.Revision(),
	}
	if run.Status == Completed {
		run.Result = value.Show(s.Root().Value)
	}
	if p := s.Parent; p != nil {
		run.Parent = &Link{p.Workflow, p.ID}
	}
	for name, v := range s.Published {
		if run.States == nil {
			run.States = map[string]json.RawMessage{}
		}
		run.States[name] = value.Show(v)
	}
	mail = slices.DeleteFunc(mail, func(e history.Event) bool { return e.Kind == history.Signaled && s.Repeats(&e) })
	for _, e := range append(s.Unread(), mail...) {
		if e.Kind == history.Signaled {
			run.Unread = append(run.Unread, Signal{Name: e.Name, SentAt: e.At.Std(), Value: value.Show(e.Value)})
		} else if e.Kind == history.Canceled && !run.Canceled {
			run.Canceled, run.CancelReason = true, e.Text
		}
	}
	if run.Status == Pending && s.Gate.Has(history.Queued) && !s.Admitted {
		run.Current = append(run.Current, "its turn in a queue")
	}
	if run.Status == Pending && s.Gate.Has(history.Delayed) {
		run.Current = append(run.Current, "its start at "+s.StartedAt.Std().Format(time.RFC3339))
	}
	run.addOperations(s)
	// A run that is about to go on waits for nothing.
	acted := stored.Events[len(stored.Events)-1].Kind == history.Acted
	if run.Status == Waiting && (acted || len(run.Current) == 0) || run.Status == Pending && s.Generation > 0 {
		run.Status = Running
	}
	run.addEvents(s, stored.Events)
	if run.Status != Completed {
		for _, op := range slices.Backward(s.Owed()) {
			run.Owed = append(run.Owed, run.Operations[op.N-1])
		}
	}
	run.addStops(s, now)
	return run
}

func (run *Run) addOperations(s *history.State) {
	for _, op := range s.Ops[1:] {
		o := Operation{Op: op.N, Scope: op.Scope.N, Kind: op.Call.String(), Name: op.Label(), State: state(op, run.Status),
			CalledAt: op.At.Std(), Due: op.Due.Std(), Result: value.Show(op.Value), Error: text(op.Err)}
		for _, arg := range op.Args {
			if len(arg) > 0 {
				o.Args = append(o.Args, value.Show(arg))
			}
		}
		if op.Child != nil {
			o.Child = &Link{op.Child.Link.Workflow, op.Child.Link.ID}
		}
		if op.Flags.Has(history.Undoes) {
			o.Undoes = op.Target
		}
		if st := op.Step; st != nil {
			o.Key, o.From, o.Pivot = s.Key(op).String(), st.Home, st.Safety.Has(history.Pivot)
			o.Progress = value.Show(st.Progress)
			if st.Safety.Has(history.HasUndo) {
				o.UndoKey = s.UndoKey(op).String()
			}
			if !op.Settled || o.State == "undoing" {
				o.Due = max(st.Tries[0].RetryAt, st.Tries[1].RetryAt, st.Tries[2].RetryAt).Std()
			}
		}
		switch {
		case run.Status.Finished():
		case o.State == "undoing":
			run.Current = append(run.Current, "compensation of "+op.Label())
		case !op.Settled && op.Body == nil:
			run.Current = append(run.Current, strings.TrimSpace(o.Kind+" "+op.Label()))
		}
		run.Operations = append(run.Operations, o)
	}
}

func state(op *history.Op, run Status) string {
	if st := op.Step; st != nil {
		switch {
		case st.Skipped:
			return "skipped"
		case st.Undone:
			return "undone"
		case st.Tries[history.Undo].Count > 0:
			return "undoing"
		case st.Owed && run != Completed:
			return "owed"
		case st.Tries[history.Do].Open && !run.Finished():
			return "running"
		case st.Doubt || op.Uncertain() && !st.Safety.Has(history.ReadOnly|history.Transactional):
			return "in_doubt"
		}
	}
	switch {
	case !op.Settled && op.Body == nil:
		return "waiting"
	case !op.Settled:
		return "running"
	case op.Err != nil:
		return "failed"
	case op.Body != nil && op.Body.Doomed:
		return "undone"
	}
	return "done"
}

// addEvents adds what the state does not keep: each attempt, action and reply.
func (run *Run) addEvents(s *history.State, events []history.Event) {
	asked := map[string]*Operation{}
	for _, op := range s.Ops {
		if op.Call == history.CallAwait && op.Text != "" {
			asked[op.Text] = &run.Operations[op.N-1]
		}
	}
	counts := map[[2]int]int{}
	for _, e := range events {
		if e.Kind == history.Acted {
			run.Audit = append(run.Audit, Audit{Action{Kind: ActionKind(e.Name), Actor: e.Actor, Reason: e.Text, Result: value.Show(e.Value), Op: e.Op}, e.At.Std()})
		}
		if o := asked[e.Name]; e.Kind == history.Replied && o != nil {
			o.Reply, o.Refusal = value.Show(e.Value), text(e.Err)
		}
		if e.Op == 0 || e.Op > len(run.Operations) {
			continue
		}
		o, tries := &run.Operations[e.Op-1], [2]int{e.Op, int(e.Role)}
		switch e.Kind {
		case history.Attempted:
			counts[tries]++
			o.Attempts = append(o.Attempts, Attempt{Role: e.Role.String(), Number: counts[tries], StartedAt: e.At.Std(), Ending: e.Ending.String()})
		case history.AttemptEnded:
			last := len(o.Attempts) - 1
			a := &o.Attempts[last]
			a.EndedAt, a.Ending, a.Error = e.At.Std(), e.Ending.String(), text(e.Err)
			switch {
			case e.Ending == history.Aborted:
				o.Attempts = o.Attempts[:last]
				counts[tries]--
			case e.Role == history.Undo:
				a.Result = value.Show(e.Value)
			case e.Ending == history.Success:
				o.SettledAt = e.At.Std()
			}
		case history.Settled:
			o.SettledAt = e.At.Std()
		}
	}
}

func (run *Run) addStops(s *history.State, now history.Time) {
	for _, a := range history.Actions {
		if _, _, refusal := s.Choose(a, 0, now); refusal == "" {
			run.Actions = append(run.Actions, ActionKind(a))
		}
	}
	for _, stop := range s.Reviews() {
		var kinds []ActionKind
		for _, a := range run.Actions {
			if s.Refusal(history.Action(a), stop, now) == "" {
				kinds = append(kinds, a)
			}
		}
		run.Stops = append(run.Stops, Stop{Reason: stop.Reason.String(), Op: stop.Op.N, Name: stop.Op.Label(), At: stop.At.Std(),
			Text: stop.Text, Error: text(stop.Err), Actions: kinds, Shape: stop.Shape})
	}
}
