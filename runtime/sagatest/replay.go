package sagatest

import (
	"fmt"
	"slices"

	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

// replay runs workflow code against every history, and returns the first disagreement.
func (e *Env) replay() error {
	env := e.client.Env()
	for _, run := range e.journal.Runs() {
		rows, err := e.journal.History(working, run, 0, journal.End, nil)
		if err != nil {
			return err
		}
		events, err := env.Format.Decode(make([]history.Event, 0, 3*len(rows)+2), rows...)
		if err != nil {
			return err
		}
		if env.Registry.Workflows[run.Workflow] == nil {
			continue
		}
		for _, events := range generations(events) {
			if err := exec.Replay(env, run, replayable(events)); err != nil {
				return fmt.Errorf("%s %q is not deterministic: %w", run.Workflow, run.ID, err)
			}
		}
	}
	return nil
}

// generations splits a run's events at each continue-as-new.
func generations(events []history.Event) (all [][]history.Event) {
	for len(events) > 0 {
		n := 1 + slices.IndexFunc(events[1:], func(e history.Event) bool { return e.Kind == history.Started })
		if n == 0 {
			n = len(events)
		}
		all, events = append(all, history.Current(events[:n])), events[n:]
	}
	return all
}

// replayable cuts a history where its code stopped for good. One whose code was
// halted has shown its fault already, as a stop, and gives nothing to replay.
func replayable(events []history.Event) []history.Event {
	for i, e := range events {
		switch {
		case e.Kind == history.Halted:
			return events[:1]
		case e.Kind == history.Acted && (e.Name == string(history.Unwind) || e.Name == string(history.Terminate)):
			return events[:i]
		}
	}
	return events
}
