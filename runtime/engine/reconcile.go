package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store"
)

// Reconciliation is what [Engine.Reconcile] learned of a run.
type Reconciliation struct {
	// Checked is how many steps' probes answered.
	Checked int `json:"checked"`
	// Unsettled is how many steps with a probe could not be judged: they are running, in
	// doubt, being undone or skipped, within their settle time, or now the parent's.
	Unsettled int `json:"unsettled"`
	// Findings are the disagreements that it saw, except those that have been closed.
	Findings []Finding `json:"findings,omitempty"`
}

// Reconcile asks the probes of a run's steps whether the outside world agrees with
// its history, and stores each disagreement as a [Finding]. It calls nothing but
// probes, which must be registered, and does not change the run. A probe that
// fails proves nothing: its error is returned with what the others said.
func (e *Engine) Reconcile(ctx context.Context, workflow, id string) (Reconciliation, error) {
	run, err := client.Of(e).Load(ctx, journal.Key{Workflow: workflow, ID: id})
	if err != nil {
		return Reconciliation{}, err
	}
	r := &reconciler{Engine: e, run: run.Ref, pace: &pacer{}}
	err = r.reconcile(ctx)
	return r.result, errors.Join(append(r.failed, err)...)
}

// maxSettleWait is how long reconciliation waits for a step's settle time, to ask again.
const maxSettleWait = 10 * time.Second

type reconcilingKey struct{}

// reconciler reconciles one run.
type reconciler struct {
	*Engine
	run    journal.Ref
	pace   *pacer
	result Reconciliation
	failed []error // Of probes. These are users' errors, and are never logged.
}

var findingKinds = map[exec.Fate]FindingKind{exec.Stands: EffectMissing, exec.Undone: EffectStands, exec.Unmade: EffectLanded}

func (r *reconciler) reconcile(ctx context.Context) error {
	effects, err := r.effects(ctx)
	if err != nil {
		return err
	}
	var disputed []exec.Effect
	for _, effect := range effects {
		if r.disputes(ctx, effect) {
			disputed = append(disputed, effect)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	if len(disputed) == 0 {
		return nil
	}
	// The run may have gone on while its probes were asked. An attempt is recorded
	// before it begins, so whatever a probe saw of that is in the history by now.
	if effects, err = r.effects(ctx); err != nil {
		return err
	}
	for _, effect := range disputed {
		if !slices.ContainsFunc(effects, effect.Agrees) {
			r.result.Checked--
			r.result.Unsettled++
		} else if err := r.record(ctx, effect); err != nil {
			return err
		}
	}
	return nil
}

func (r *reconciler) effects(ctx context.Context) ([]exec.Effect, error) {
	effects, state, err := r.effectsOf(ctx, r.run)
	if err != nil || !slices.ContainsFunc(effects, func(effect exec.Effect) bool { return effect.HandedUp }) {
		return effects, err
	}
	// A parent that was terminated before the report came has inherited nothing.
	parent, err := r.store.Find(ctx, journal.Key{Workflow: state.Parent.Workflow, ID: state.Parent.ID})
	if errors.Is(err, ErrNotFound) || err == nil && (parent.UID != state.Parent.UID || parent.Status != history.Terminated) {
		return effects, nil
	}
	if err != nil {
		return nil, err
	}
	inherited, _, err := r.effectsOf(ctx, parent.Ref)
	for i, effect := range effects {
		effects[i].HandedUp = effect.HandedUp && slices.ContainsFunc(inherited, func(p exec.Effect) bool { return p.Key == effect.Key })
	}
	return effects, err
}

func (r *reconciler) effectsOf(ctx context.Context, run journal.Ref) ([]exec.Effect, *history.State, error) {
	rows, err := r.store.History(ctx, run, 0, journal.End, nil)
	if err != nil {
		return nil, nil, err
	}
	events, err := client.Of(r).Env().Format.Decode(nil, rows...)
	if err != nil {
		return nil, nil, err
	}
	return exec.Effects(run, events)
}

// disputes reports whether a step's probe contradicts the history, after the step's settle time.
func (r *reconciler) disputes(ctx context.Context, effect exec.Effect) bool {
	ask, err := client.Of(r).Env().Probe(r.run, effect)
	switch {
	case ask == nil && err == nil:
		return false
	case effect.Fate == exec.Unsettled || effect.HandedUp:
		r.result.Unsettled++
		return false
	}
	for err == nil {
		if !r.pace.wait(ctx) {
			return false
		}
		asked := r.store.Now()
		var found bool
		if found, err = ask(context.WithValue(ctx, reconcilingKey{}, true)); err != nil {
			break
		}
		if agrees := found == (effect.Fate == exec.Stands); agrees || asked >= effect.QuietAt {
			r.result.Checked++
			return !agrees
		}
		if wait := effect.QuietAt.Sub(r.store.Now()); wait > maxSettleWait || !pauseFor(ctx, wait+time.Millisecond) {
			r.result.Unsettled++
			return false
		}
	}
	r.failed = append(r.failed, err)
	return false
}

func (r *reconciler) record(ctx context.Context, effect exec.Effect) error {
	// The id leaves the run out, so a finding does not come back when its step passes to a parent.
	id := effect.Key.Derive(int(effect.Fate))
	f, err := r.store.Finding(ctx, id)
	if f == nil && err == nil {
		kind := string(findingKinds[effect.Fate])
		err = r.store.AddFinding(ctx, store.Finding{ID: id, Run: r.run, Kind: kind, Step: effect.Name, StepKey: effect.Key, Generation: effect.Generation, Op: effect.Op})
		if err != nil {
			return fmt.Errorf("store a finding: %w", err)
		}
		r.cfg.Logger.Warn("the outside world disagrees with a run", "workflow", r.run.Workflow, "run", r.run.ID, "step", effect.Name, "kind", kind, "finding", id.String())
		f, err = r.store.Finding(ctx, id)
	}
	if f != nil && f.Closed == 0 {
		r.result.Findings = append(r.result.Findings, publicFinding(*f))
	}
	return err
}

// reconcilePage reconciles a page of a workflow's runs, as part of a pass.
func (e *Engine) reconcilePage(ctx context.Context, workflow string, pace *pacer, at store.Cursor, reached func(store.Cursor)) error {
	runs, next, err := e.store.RunsToReconcile(ctx, workflow, e.store.Now().Add(-e.cfg.Reconcile.Within), at)
	if err != nil {
		return err
	}
	for _, run := range runs {
		r := &reconciler{Engine: e, run: run, pace: pace}
		err := r.reconcile(ctx)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			e.cfg.Logger.Error("cannot reconcile a run", "workflow", workflow, "run", run.ID, "error", err)
		case len(r.failed) > 0:
			e.cfg.Logger.Warn("probes failed in reconciliation", "workflow", workflow, "run", run.ID, "probes", len(r.failed))
		}
		reached(store.Cursor{Shard: at.Shard, After: run.UID})
	}
	reached(next)
	return nil
}

// pacer spaces calls by at least gap.
type pacer struct {
	gap  time.Duration
	mu   sync.Mutex
	next time.Time
}

// wait reports false if ctx ends before the caller's turn.
func (p *pacer) wait(ctx context.Context) bool {
	p.mu.Lock()
	wait := max(time.Until(p.next), 0)
	p.next = time.Now().Add(wait + p.gap)
	p.mu.Unlock()
	return pauseFor(ctx, wait)
}
