package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/sagagen/examples/provisioning/provisioning"
	"github.com/sagagen/sagagen/runtime/engine"
)

// moment is a line of a timeline.
type moment struct {
	at               time.Time
	mark, what, text string
}

func say(mark, what string, text any) {
	fmt.Println(strings.TrimRight(fmt.Sprintf("   %s %-22s %v", mark, what, text), " "))
}

// printTimeline prints the attempts that a run has made between two descriptions, and where it stands.
func printTimeline(before, now engine.Run) {
	for _, m := range moments(now)[len(moments(before)):] {
		say(m.mark, m.what, m.text)
	}
	say("=", string(now.Status), now.Error)
	for _, stop := range now.Stops {
		say(" ", stop.Reason, fmt.Sprintf("%s is still owed its undo; an operator may %v", stop.Name, stop.Actions))
	}
}

func moments(run engine.Run) (all []moment) {
	for _, op := range run.Operations {
		for _, attempt := range op.Attempts {
			all = append(all, tellAttempt(op, attempt))
		}
	}
	slices.SortStableFunc(all, func(a, b moment) int { return a.at.Compare(b.at) })
	return all
}

func tellAttempt(op engine.Operation, a engine.Attempt) moment {
	m := moment{a.StartedAt, "✓", op.Name, workspaceOf(op).ID}
	switch a.Role {
	case "probe":
		m.what, m.text = "probe "+op.Name, "found "+m.text
	case "compensation":
		m.mark, m.what = "↩", "undo "+op.Name
	}
	switch a.Ending {
	case "success":
	case "rejection":
		m.mark, m.text = "✗", "rejected: "+a.Error
	case "in_doubt":
		m.mark, m.text = "?", "in doubt: "+a.Error
	default:
		m.mark, m.text = "✗", a.Ending+": "+a.Error
	}
	return m
}

func workspaceOf(op engine.Operation) (w provisioning.Workspace) {
	_ = json.Unmarshal(op.Result, &w) // Only CreateWorkspace has a result.
	return w
}
