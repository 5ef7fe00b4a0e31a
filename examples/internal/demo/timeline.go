package demo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/sagagen/runtime/engine"
)

// Moment is a line of a timeline.
type Moment struct {
	At               time.Time
	Mark, What, Text string
}

func (m Moment) String() string {
	return strings.TrimRight(fmt.Sprintf("%s %-22s %s", m.Mark, m.What, m.Text), " ")
}

// Timeline returns a run's attempts in order of time, with notes on what happened around them.
func Timeline(run engine.Run, notes ...Moment) (moments []Moment) {
	for _, op := range run.Operations {
		for _, attempt := range op.Attempts {
			moments = append(moments, tell(op, attempt))
		}
	}
	moments = append(moments, notes...)
	slices.SortStableFunc(moments, func(a, b Moment) int { return a.At.Compare(b.At) })
	return moments
}

// ResultID returns the ID in a step's result, or "" if it has none.
func ResultID(op engine.Operation) string {
	var result struct{ ID string }
	_ = json.Unmarshal(op.Result, &result) // A step may have no result, or another kind.
	return result.ID
}

func tell(op engine.Operation, a engine.Attempt) Moment {
	m := Moment{cmp.Or(a.EndedAt, a.StartedAt), "✓", op.Name, ResultID(op)}
	switch {
	case a.Role == "probe":
		m.What, m.Text = "probe "+op.Name, "found "+m.Text
	case a.Role == "compensation":
		m.Mark, m.What = "↩", "undo "+op.Name
	case a.Number > 1:
		m.Text += fmt.Sprintf(" on attempt %d, with the same key", a.Number)
	}
	switch a.Ending {
	case "success":
	case "rejection":
		m.Mark, m.Text = "✗", "rejected: "+a.Error
	case "in_doubt":
		m.Mark, m.Text = "?", "in doubt: "+a.Error
	case "worker_died":
		m.Mark, m.Text = "?", "in doubt: its worker died, and the run is taken over"
	default:
		m.Mark, m.Text = "✗", strings.TrimSuffix(a.Ending+": "+a.Error, ": ")
	}
	return m
}
