package exec

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

// Env is all that the executor has of the world. It does not change while runs use it.
type Env struct {
	Journal  journal.Journal
	Format   history.Format
	Registry *Registry
	Logger   *slog.Logger

	// Start creates a run from its Started event, as journal.Journal's does.
	Start func(ctx context.Context, run journal.Ref, started history.Event) (history.UID, error)

	// Publish starts each subscriber of an event, unless it has a run with that id.
	Publish func(ctx context.Context, from *history.Link, event, id string, data []byte, values []history.Pair) error

	// Begin opens the transaction of a step. It is ended if it stays idle for longer than idle.
	Begin func(ctx context.Context, kind TxKind, idle time.Duration) (journal.StepTx, error)

	// Intercept, if set, surrounds every attempt.
	Intercept func(ctx context.Context, t *Task, call func(context.Context) error) error

	// Observe, if set, sees each event once, after it is committed.
	Observe func(run journal.Ref, s *history.State, events []history.Event)

	// Tests shrink these. Zero is the product's value.
	Patience  time.Duration
	MaxEvents int
}

// patience is how long an attempt may ignore its ended context.
func (e *Env) patience() time.Duration { return cmp.Or(e.Patience, 30*time.Second) }

func (e *Env) maxEvents() int { return cmp.Or(e.MaxEvents, maxEvents) }

// Send mails an event.
func (e *Env) Send(ctx context.Context, m *journal.Mail, event history.Event) (err error) {
	if m.Data, err = e.Format.Encode([]history.Event{event}); err != nil {
		return err
	}
	return e.Journal.Send(ctx, m)
}

// Open decodes stored mail into events.
func (e *Env) Open(inbox []journal.InboxRow) (events []history.Event, err error) {
	for _, l := range inbox {
		if events, err = e.Format.Decode(events, l.Data); err != nil {
			return nil, err
		}
		last := &events[len(events)-1]
		last.Seq, last.At = l.Seq, l.At
	}
	return events, nil
}

// Summarize returns what the tables cache of a state whose history starts at base.
func Summarize(s *history.State, base int) journal.Summary {
	sum := journal.Summary{Status: s.Status(), Version: s.Version, Needs: s.Needs, Base: base}
	if s.NeedsCode() {
		sum.Replays = s.Version
	}
	// A shielded wait outlives the failure of its workflow.
	if s.Unwinding() && (s.PivotedAt == 0 && s.Root().Body.Open == 0 || s.Abandoned) || s.Outcome != "" {
		sum.Flags |= journal.NoSignals
	}
	if s.PivotedAt > 0 || s.Undoes || s.Outcome != "" {
		sum.Flags |= journal.NoCancel
	}
	if s.Gate.Has(history.Queued) {
		sum.Flags |= journal.Queued
	}
	return sum
}
