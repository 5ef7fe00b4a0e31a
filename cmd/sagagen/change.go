package main

import (
	"fmt"
	"strings"
)

// change is what became of a command for one run.
type change struct {
	Workflow string `json:"workflow"`
	ID       string `json:"id,omitempty"`
	Action   string `json:"action"`
	Outcome  string `json:"outcome"`
	DryRun   bool   `json:"dry_run,omitempty"`
	Error    string `json:"error,omitempty"`
}

// The outcomes of a change.
const (
	accepted = "accepted"
	declined = "refused"
	failed   = "failed"
)

func (f outputFlags) report(c change) error {
	return f.print(c, func(t *table) {
		outcome := c.Outcome
		if c.Error != "" {
			outcome += ": " + c.Error
		}
		if c.DryRun {
			outcome = "would be " + outcome
		}
		t.row(fmt.Sprintf("%s: %s %s", strings.TrimSpace(c.Workflow+" "+c.ID), c.Action, outcome))
	})
}
