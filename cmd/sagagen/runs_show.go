package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sagagen/sagagen/runtime/engine"
)

type showCommand struct {
	runArguments
	databaseFlags
	outputFlags
}

func (*showCommand) Help() string {
	return `Examples:

  sagagen runs show BookTrip trip-42
  sagagen runs show BookTrip trip-42 --json | jq .owed`
}

func (c *showCommand) Run(ctx context.Context) error {
	return c.withWorkflow(ctx, c.Workflow, func(eng *engine.Engine) error {
		run, err := eng.Describe(ctx, c.Workflow, c.ID)
		if err != nil {
			return err
		}
		return c.print(run, func(t *table) {
			showRun(t, run)
			for _, stop := range run.Stops {
				showStop(t, stop)
			}
			for _, op := range run.Operations {
				showOperation(t, op)
			}
			if len(run.Audit) > 0 {
				t.row()
				t.row("Audit")
			}
			for _, a := range run.Audit {
				t.row("  "+cell(a.At), a.Kind, a.Actor, a.Reason, a.Result)
			}
		})
	})
}

func showRun(t *table, run engine.Run) {
	t.row("Run", run.Workflow+" "+run.ID)
	t.field("Status", run.Status)
	t.field("Unserved", run.Unserved)
	t.field("Now", strings.Join(run.Current, ", "))
	t.field("Version", shownVersion(run.Version))
	if len(run.Labels) > 0 {
		t.row("Labels", run.Labels)
	}
	if run.Parent != nil {
		t.row("Parent", run.Parent.Workflow+" "+run.Parent.ID)
	}
	if run.Continued > 0 {
		t.field("Continued", run.Continued)
	}
	t.field("Started", run.StartedAt)
	t.field("Deadline", run.Deadline)
	t.field("Ended", run.EndedAt)
	t.field("Input", run.Input)
	t.field("Result", run.Result)
	t.field("Error", run.Error)
	if run.Canceled {
		t.field("Canceled", cmp.Or(run.CancelReason, "yes"))
	}
	if run.Pivoted {
		t.field("Pivoted", "yes")
	}
	for _, op := range run.Owed {
		t.row("Owes", fmt.Sprintf("the compensation of %s (op %d)", op.Name, op.Op))
	}
	for _, name := range slices.Sorted(maps.Keys(run.States)) {
		t.row("State", name+" "+cell(run.States[name]))
	}
	for _, s := range run.Unread {
		t.row("Unread", s.Name+" "+cell(s.Value))
	}
	t.field("Revision", run.Revision)
}

// shownVersion is blank for a run that has not executed, and so has no version yet.
func shownVersion(version int) string {
	if version == 0 {
		return ""
	}
	return strconv.Itoa(version)
}

func showStop(t *table, stop engine.Stop) {
	t.row()
	t.row(strings.TrimSpace(fmt.Sprintf("Stopped at op %d: %s %s", stop.Op, stop.Reason, stop.Name)))
	t.field("  Since", stop.At)
	t.field("  Why", stop.Text)
	t.field("  Error", stop.Error)
	t.field("  Actions", strings.Trim(fmt.Sprint(stop.Actions), "[]"))
	if stop.Reason != "undo_failed" && slices.Contains(stop.Actions, engine.Confirm) {
		t.field("  Result shape", stop.Shape)
	}
}

func showOperation(t *table, op engine.Operation) {
	t.row()
	title := fmt.Sprintf("Op %d: %s", op.Op, strings.TrimSpace(op.Kind+" "+op.Name))
	if op.Scope != 0 {
		title += fmt.Sprintf(" in op %d", op.Scope)
	}
	t.row(title + ", " + op.State)
	if op.Child != nil {
		t.row("  Child", op.Child.Workflow+" "+op.Child.ID)
	}
	t.field("  Key", op.Key)
	t.field("  Undo key", op.UndoKey)
	for _, arg := range op.Args {
		t.field("  Argument", arg)
	}
	t.field("  Progress", op.Progress)
	t.field("  Result", op.Result)
	t.field("  Reply", op.Reply)
	t.field("  Refusal", op.Refusal)
	t.field("  Error", op.Error)
	t.field("  Due", op.Due)
	for _, a := range op.Attempts {
		t.field(fmt.Sprintf("  Attempt %d", a.Number), fmt.Sprintf("%s  %s  %s  %s%s", cell(a.StartedAt), a.Role, a.Ending, a.Error, cell(a.Result)))
	}
}
