package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/sagagen/examples/booking/booking"
	"github.com/sagagen/sagagen/runtime/engine"
)

// moment is a line of a timeline.
type moment struct {
	at               time.Time
	mark, what, text string
}

// printTimeline prints a run's recorded attempts, and notes on what happened around them.
func printTimeline(run engine.Run, notes []moment) {
	var moments []moment
	for _, op := range run.Operations {
		for _, attempt := range op.Attempts {
			moments = append(moments, tellAttempt(op, attempt))
		}
	}
	moments = append(moments, notes...)
	slices.SortStableFunc(moments, func(a, b moment) int { return a.at.Compare(b.at) })
	moments = append(moments, moment{run.EndedAt, "=", string(run.Status), run.Error})
	for _, m := range moments {
		line := fmt.Sprintf("   %6.3fs  %s %-16s %s", m.at.Sub(run.StartedAt).Seconds(), m.mark, m.what, m.text)
		fmt.Println(strings.TrimRight(line, " "))
	}
}

func tellAttempt(op engine.Operation, a engine.Attempt) moment {
	var sale booking.Sale
	_ = json.Unmarshal(op.Result, &sale) // A step that failed has no result, and none is shown.
	m := moment{at: cmp.Or(a.EndedAt, a.StartedAt), mark: "✓", what: op.Name}
	switch a.Role {
	case "probe":
		m.what, m.text = "probe "+op.Name, "found "+sale.ID
	case "compensation":
		m.mark, m.what, m.text = "↩", "undo "+op.Name, "cancelled "+sale.ID
	default:
		m.text = "booked " + sale.ID
		if a.Number > 1 {
			m.text += fmt.Sprintf(" on attempt %d, with the same key", a.Number)
		}
	}
	switch a.Ending {
	case "success":
	case "rejection":
		m.mark, m.text = "✗", "rejected: "+a.Error
	case "in_doubt":
		m.mark, m.text = "?", "in doubt: "+a.Error
	case "worker_died":
		m.mark, m.text = "?", "in doubt: its worker died, and the run is taken over"
	default:
		m.mark, m.text = "✗", strings.TrimSpace(a.Ending+" "+a.Error)
	}
	return m
}
