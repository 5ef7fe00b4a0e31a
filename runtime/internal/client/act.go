package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// ErrRefused is the error of an action that changed nothing.
var ErrRefused = errors.New("refused")

// Action is engine.Action.
type Action struct {
	Kind          history.Action
	Actor, Reason string
	Result        []byte
	Op, Revision  int
}

// CheckAudit refuses an operator's action that does not say who took it and why.
func CheckAudit(actor, reason string) error {
	if strings.TrimSpace(actor) == "" || strings.TrimSpace(reason) == "" {
		return fmt.Errorf("%w: an action needs an Actor and a Reason, for the audit trail", ErrRefused)
	}
	if err := errors.Join(checkNote("the actor", actor), checkNote("the reason", reason)); err != nil {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return nil
}

// Act appends an operator's action to a history. The position fences it, so of two at once only one lands.
func (c *Client) Act(ctx context.Context, key journal.Key, a Action) error {
	if err := CheckAudit(a.Actor, a.Reason); err != nil {
		return err
	}
	env := c.Env()
	for {
		run, err := c.Load(ctx, key)
		if err != nil {
			return err
		}
		// A run that keeps continuing as new must not outrun a Terminate.
		if a.Kind == history.Terminate && a.Revision != 0 && (run.Revision()-a.Revision)%runTags == 0 {
			a.Revision = max(a.Revision, run.revision(run.Base+1))
		}
		if a.Revision != 0 && a.Revision != run.Revision() {
			return fmt.Errorf("%w: another operator has acted on the run meanwhile, or its id has been used again", ErrRefused)
		}
		a.Revision = run.Revision()
		e, err := c.event(run.State, a)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrRefused, err)
		}
		// A rewind changes what came before, so the state is folded anew.
		events := history.Current(append(run.Events, e))
		state, err := history.Fold(key.Workflow, run.UID, events)
		if err != nil {
			return err
		}
		sum := exec.Summarize(state, run.Base)
		w := &journal.Write{Ref: run.Ref, Pos: run.Next, Summary: &sum, Seize: true, Park: true, Seen: state.Mail}
		if sum.Status == history.Waiting || a.Kind == history.Terminate {
			sum.Status = history.Running
		}
		if a.Kind == history.Terminate {
			// No worker may be able to serve the run, so this process holds it and ends it.
			w.Park, w.Lease = false, journal.Lease{Worker: rand.Int64() | 1, Token: rand.Int64() | 1}
		}
		if w.Data, err = env.Format.Encode([]history.Event{e}); err != nil {
			return err
		}
		if _, err = env.Journal.Write(ctx, w); errors.Is(err, journal.ErrFenced) {
			continue // A worker has added to the history.
		}
		if err != nil {
			return err
		}
		if env.Observe != nil {
			env.Observe(run.Ref, state, []history.Event{e})
		}
		if a.Kind == history.Terminate {
			err = c.end(ctx, journal.Claim{Ref: run.Ref, Summary: sum, Lease: w.Lease})
		}
		if err == nil && state.Outcome == history.Completed {
			return fmt.Errorf("%w: cannot terminate: the run is completed, and had only its parent left to tell", ErrRefused)
		}
		return err
	}
}

func (c *Client) event(s *history.State, a Action) (history.Event, error) {
	env := c.Env()
	e, stop, refusal := s.Choose(a.Kind, a.Op, env.Journal.Now())
	if refusal != "" {
		return e, fmt.Errorf("cannot %s: %s", a.Kind, refusal)
	}
	e.Actor, e.Text = a.Actor, a.Reason
	confirmsStep := a.Kind == history.Confirm && stop.Op.Step != nil && stop.Role != history.Undo
	switch {
	case confirmsStep:
		var err error
		e.Value, err = confirmedResult(env.Registry.Step(s, stop.Op), stop, a.Result)
		return e, err
	case len(a.Result) > 0 && a.Kind != history.Confirm:
		return e, fmt.Errorf("%s takes no result", a.Kind)
	case a.Kind == history.Deny && stop.Reason == history.Escalated:
		e.Err = value.Wrap(value.ErrDenied, a.Reason)
	case a.Kind == history.Unwind:
		e.Err = value.Wrap(value.ErrUnwound, a.Reason, stop.Err)
	}
	return e, nil
}

func confirmedResult(step *exec.Step, stop history.Stop, result []byte) (stored []byte, err error) {
	shape := stop.Shape
	if step != nil {
		shape = value.Shape(step.Out)
	}
	if len(result) == 0 && string(shape) != "{}" {
		err = errors.New("none was given")
	} else if stored, err = value.FromJSON(shape, result); err == nil && step != nil && stored != nil {
		err = value.Check(step.Out, result) // The type's own unmarshalers may refuse more.
	}
	if err != nil {
		return nil, fmt.Errorf("confirming step %s takes its result, as JSON of the shape %s: %w", stop.Op.Label(), shape, err)
	}
	return stored, nil
}

// end drives a terminated run to its last row, which takes no workflow code.
// If this process fails on the way, a worker finds the lease orphaned and does the rest.
func (c *Client) end(ctx context.Context, claim journal.Claim) (err error) {
	env := c.Env()
	if claim.Rows, err = env.Journal.History(ctx, claim.Ref, claim.Base, journal.End, nil); err != nil {
		return err
	}
	s := exec.NewSession(env, claim.Ref)
	defer s.Close()
	for err = s.Load(claim); err == nil && s.Held(); {
		err = s.Turn(ctx)
		for _, t := range s.Launch() {
			t.Do(ctx, func(o exec.Outcome) { err = errors.Join(s.Finish(ctx, o), ctx.Err()) })
		}
	}
	if errors.Is(err, journal.ErrFenced) {
		return nil
	}
	return err
}
