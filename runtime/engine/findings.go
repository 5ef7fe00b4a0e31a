package engine

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store"
)

// FindingKind says how the outside world disagrees with a history.
type FindingKind string

// The kinds of finding.
const (
	EffectMissing FindingKind = "missing"      // The step succeeded, and its probe finds nothing.
	EffectStands  FindingKind = "still_stands" // The step was undone, and its probe finds the effect.
	EffectLanded  FindingKind = "landed"       // The step was settled as not having happened, and its probe finds the effect.
)

// Finding is a disagreement that [Engine.Reconcile] found. It stays open until a person closes it.
type Finding struct {
	ID       string      `json:"id"`
	Kind     FindingKind `json:"kind"`
	Workflow string      `json:"workflow"`
	RunID    string      `json:"run_id"`

	Step string `json:"step"`
	Key  string `json:"key"` // The step's, by which its provider knows it.
	// Op is the step's [Operation.Op] in the history that had this [Run.Continued].
	Op        int `json:"op"`
	Continued int `json:"continued,omitempty"`

	Text    string    `json:"text"` // What is wrong, and what to do.
	FoundAt time.Time `json:"found_at"`

	// Who closed it, when and why.
	ClosedAt time.Time `json:"closed_at,omitzero"`
	Actor    string    `json:"actor,omitempty"`
	Reason   string    `json:"reason,omitempty"`
}

// Open reports whether the finding still needs a person.
func (f Finding) Open() bool { return f.ClosedAt.IsZero() }

var findingTexts = map[FindingKind]string{
	EffectMissing: "step %s succeeded, but its probe does not find it: look for key %s at the provider, and restore the effect or make up for it",
	EffectStands:  "step %s was undone, but its probe still finds it: look for key %s at the provider, and undo it there",
	EffectLanded:  "step %s was settled as not having happened, but its probe finds it: look for key %s at the provider, and undo it there",
}

func publicFinding(f store.Finding) Finding {
	return Finding{ID: f.ID.String(), Kind: FindingKind(f.Kind), Workflow: f.Run.Workflow, RunID: f.Run.ID,
		Step: f.Step, Key: f.StepKey.String(), Op: f.Op, Continued: f.Generation,
		Text: fmt.Sprintf(findingTexts[FindingKind(f.Kind)], f.Step, f.StepKey), FoundAt: f.Found.Std(),
		ClosedAt: f.Closed.Std(), Actor: f.Actor, Reason: f.Reason}
}

// FindingFilter chooses findings. The zero value gives the newest open ones of all runs.
type FindingFilter struct {
	Workflow string
	RunID    string // Needs Workflow.
	Closed   bool   // Closed ones too.
	After    string // The ID of the last finding of the page before.
	Limit    int    // The default is 100, and the most is 10,000.
}

const maxFindings = 10_000

// Findings returns findings, newest first, or [ErrBadFilter].
func (e *Engine) Findings(ctx context.Context, filter FindingFilter) ([]Finding, error) {
	var err error
	switch {
	case filter.Limit < 0 || filter.Limit > maxFindings:
		err = fmt.Errorf("FindingFilter.Limit is %d, and must be from 0 to %d", filter.Limit, maxFindings)
	case filter.RunID != "":
		err = errors.Join(journal.CheckText("FindingFilter.Workflow", filter.Workflow), journal.CheckText("FindingFilter.RunID", filter.RunID))
	case filter.Workflow != "":
		err = journal.CheckText("FindingFilter.Workflow", filter.Workflow)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadFilter, err)
	}
	var after *store.Finding
	if filter.After != "" {
		if after, err = e.finding(ctx, filter.After); err != nil {
			return nil, err
		}
	}
	stored, err := e.store.Findings(ctx, journal.Key{Workflow: filter.Workflow, ID: filter.RunID}, filter.Closed, after, cmp.Or(filter.Limit, 100))
	var findings []Finding
	for _, f := range stored {
		findings = append(findings, publicFinding(f))
	}
	return findings, err
}

// CountFindings returns the number of open findings of each workflow that has any.
func (e *Engine) CountFindings(ctx context.Context) (map[string]int, error) {
	return e.store.CountFindings(ctx)
}

func (e *Engine) finding(ctx context.Context, id string) (*store.Finding, error) {
	if uid, bad := hex.DecodeString(strings.ReplaceAll(strings.TrimSpace(id), "-", "")); bad == nil && len(uid) == len(history.UID{}) {
		if f, err := e.store.Finding(ctx, history.UID(uid)); f != nil || err != nil {
			return f, err
		}
	}
	return nil, fmt.Errorf("%w: there is no finding %.100q", ErrNotFound, id)
}

// CloseFinding records that a person has dealt with a finding, which is then never
// raised again. It gives [ErrNotFound], or [ErrRefused] if the finding is closed already.
func (e *Engine) CloseFinding(ctx context.Context, id, actor, reason string) error {
	if err := errors.Join(journal.CheckText("the actor", strings.TrimSpace(actor)), journal.CheckText("the reason", strings.TrimSpace(reason))); err != nil {
		return fmt.Errorf("%w: closing a finding needs an actor and a reason, for the audit trail: %w", ErrRefused, err)
	}
	f, err := e.finding(ctx, id)
	if err != nil {
		return err
	}
	f.Closed, f.Actor, f.Reason = e.store.Now(), strings.TrimSpace(actor), strings.TrimSpace(reason)
	if err := e.store.CloseFinding(ctx, *f); err != nil {
		return err
	}
	// Only the row can tell a lost reply from another's having come first.
	stored, err := e.store.Finding(ctx, f.ID)
	if err != nil {
		return err
	}
	if stored != nil && *stored != *f {
		return fmt.Errorf("%w: %s has closed the finding already", ErrRefused, stored.Actor)
	}
	e.cfg.Logger.Info("an operator closed a finding", "workflow", f.Run.Workflow, "run", f.Run.ID, "finding", f.ID.String(), "actor", f.Actor)
	return nil
}
