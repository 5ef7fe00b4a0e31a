package engine

import (
	"encoding/binary"
	"log/slog"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

// EventKind says what an [Event] reports.
type EventKind string

// The kinds of event, with what each has as its Detail.
const (
	RunBegan     EventKind = "run_began"     // A worker executed it for the first time.
	AttemptEnded EventKind = "attempt_ended" // Detail is an [Attempt.Ending].
	RunStopped   EventKind = "run_stopped"   // Detail is a [Stop.Reason].
	RunActedOn   EventKind = "run_acted_on"  // Detail is an [ActionKind].
	RunEnded     EventKind = "run_ended"     // Detail is a [Status].
)

// Event is something that happened to a run. It holds no payload and no error's text.
type Event struct {
	Kind            EventKind
	Workflow, RunID string
	Detail          string
	Step            string // If it concerns one.
	Role            Role
	At              time.Time
	StartedAt       time.Time // Of the run.

	// Values are what [Hooks.Capture] stored at the start.
	Values map[string]string
}

// observer passes committed events to the log and the hooks.
type observer struct {
	log   *slog.Logger
	hooks []func(Event)
}

func newObserver(cfg *Config) *observer {
	o := &observer{log: cfg.Logger}
	for _, h := range cfg.Hooks {
		if h.Observe != nil {
			o.hooks = append(o.hooks, h.Observe)
		}
	}
	return o
}

func (o *observer) observe(run journal.Ref, s *history.State, events []history.Event) {
	for i := range events {
		// Without hooks, only what concerns an operator is of interest.
		if k := events[i].Kind; len(o.hooks) == 0 && k != history.Stopped && k != history.Acted {
			continue
		}
		e, ok := publicEvent(run, s, &events[i])
		if !ok {
			continue
		}
		switch e.Kind {
		case RunStopped:
			o.log.Warn("a run stopped for review", "workflow", e.Workflow, "run", e.RunID, "reason", e.Detail, "step", e.Step)
		case RunActedOn:
			o.log.Info("an operator acted on a run", "workflow", e.Workflow, "run", e.RunID, "action", e.Detail, "actor", events[i].Actor)
		}
		for _, hook := range o.hooks {
			o.tell(hook, e)
		}
	}
}

// tell keeps a faulty hook from killing the worker.
func (o *observer) tell(hook func(Event), e Event) {
	defer func() {
		if recover() != nil {
			o.log.Error("an Observe hook panicked", "workflow", e.Workflow, "run", e.RunID, "event", e.Kind)
		}
	}()
	hook(e)
}

func publicEvent(run journal.Ref, s *history.State, e *history.Event) (Event, bool) {
	out := Event{Workflow: run.Workflow, RunID: run.ID}
	switch e.Kind {
	case history.Began:
		out.Kind = RunBegan
	case history.AttemptEnded:
		out.Kind, out.Detail = AttemptEnded, e.Ending.String()
	case history.Stopped:
		out.Kind, out.Detail = RunStopped, e.Reason.String()
	case history.Acted:
		out.Kind, out.Detail = RunActedOn, e.Name
	case history.Ended:
		out.Kind, out.Detail = RunEnded, e.Name
	default:
		return out, false
	}
	if e.Kind == history.Began && s.Generation > 0 || e.Ending == history.Aborted {
		return out, false
	}
	if e.Op < len(s.Ops) && s.Ops[e.Op].Step != nil {
		out.Step, out.Role = s.Ops[e.Op].Name, Role(e.Role.String())
	}
	// A UID begins with the time of its making, which continuing as new does not change.
	out.StartedAt = history.Time(binary.BigEndian.Uint64(run.UID[:]) >> 8).Std()
	out.At, out.Values = e.At.Std(), requestValues(s.Values)
	return out, true
}
