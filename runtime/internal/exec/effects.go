package exec

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

// Fate is what a history says became of an effect.
type Fate uint8

// The fates. The numbers are part of findings' stored ids.
const (
	Unsettled Fate = 0 // It is being made or undone, is in doubt, or its undo was skipped.
	Stands    Fate = 1
	Undone    Fate = 2
	Unmade    Fate = 3 // It was attempted, and did not happen.
)

// Effect is a step's effect in the outside world as a history has it, for its probe to check.
type Effect struct {
	Key            history.UID
	Generation, Op int
	Name           string
	Fate           Fate
	QuietAt        history.Time // Until then the outside world may still be catching up.
	HandedUp       bool         // Its compensation went to the parent, which may have run it since.

	state *history.State
}

// Effects returns the effect of each step that a run has attempted or inherited, in
// any of its histories. Of a step that passed to a later history, that one speaks.
func Effects(run journal.Ref, events []history.Event) (effects []Effect, last *history.State, err error) {
	index := map[history.UID]int{}
	for len(events) > 0 {
		end := len(events)
		if i := slices.IndexFunc(events[1:], func(e history.Event) bool { return e.Kind == history.Started }); i >= 0 {
			end = i + 1
		}
		if last, err = history.Fold(run.Workflow, run.UID, history.Current(events[:end])); err != nil {
			return nil, nil, err
		}
		for _, effect := range effectsOf(last, events[:end]) {
			if i, ok := index[effect.Key]; ok {
				effects[i] = effect
			} else {
				index[effect.Key], effects = len(effects), append(effects, effect)
			}
		}
		events = events[end:]
	}
	return effects, last, nil
}

func effectsOf(s *history.State, events []history.Event) (effects []Effect) {
	changed := make([]history.Time, len(s.Ops))
	for _, e := range events {
		switch {
		case e.Kind == history.AttemptEnded || e.Kind == history.Acted:
			changed[e.Op] = e.At
		case e.Kind == history.Settled && s.Ops[e.Op].Flags.Has(history.Undoes):
			changed[s.Ops[e.Op].Target] = e.At
		}
	}
	handsUp := s.Report.Has(history.Final) && s.Root().Err == nil && s.Outcome != history.Terminated
	for _, op := range s.Ops {
		st := op.Step
		if st == nil || st.Safety.Has(history.ReadOnly) || st.Home == "" && st.Tries[history.Do].Count == 0 {
			continue
		}
		effects = append(effects, Effect{Key: s.Key(op), Generation: s.Generation, Op: op.N, Name: op.Label(), Fate: fate(op),
			QuietAt: max(st.QuietAt, max(op.At, changed[op.N]).Add(st.Safety.Settle)), HandedUp: handsUp && st.Owed, state: s})
	}
	return effects
}

func fate(op *history.Op) Fate {
	switch st := op.Step; {
	case st.Skipped:
		return Unsettled
	case st.Undone:
		return Undone
	case !op.Settled || st.Doubt || st.Partial || st.Tries[history.Undo].Count > 0:
		return Unsettled
	case op.Err != nil:
		return Unmade
	}
	return Stands
}

// Agrees reports whether two readings of a history say the same of a step.
func (effect Effect) Agrees(other Effect) bool {
	return effect.Key == other.Key && effect.Fate == other.Fate && effect.HandedUp == other.HandedUp
}

// Probe returns a call of the probe that checks an effect, or nil if the step has
// none. It fails if the step had one that this build lacks. Nothing records the call.
func (e *Env) Probe(run journal.Ref, effect Effect) (ask func(context.Context) (found bool, err error), err error) {
	op := effect.state.Ops[effect.Op]
	step := e.Registry.Step(effect.state, op)
	if step == nil || step.Funcs[history.Probe] == nil {
		if op.Step.Safety.Has(history.HasProbe) {
			return nil, fmt.Errorf("the probe of step %s is not registered in this process", op.Label())
		}
		return nil, nil
	}
	f, home := step.Funcs[history.Probe], e.Registry.Home(cmp.Or(op.Step.Home, run.Workflow))
	return func(ctx context.Context) (bool, error) {
		t := &Task{Run: run, Generation: effect.Generation, Op: effect.Op, Role: history.Probe, Values: effect.state.Values,
			Step: step, Func: f, Attempt: 1, Safety: op.Step.Safety, Input: Input{Args: op.Args},
			env: e, home: home, key: effect.Key, timeout: f.Retry.Timeout}
		done := make(chan Outcome, 1)
		go t.Do(ctx, func(o Outcome) { done <- o })
		// A probe that ignores its context is left behind.
		wait, cancel := context.WithTimeout(ctx, t.timeout+e.patience())
		defer cancel()
		select {
		case o := <-done:
			if o.Ending == history.Success || o.Ending == history.Unstorable || o.Ending == history.NotFound {
				return o.Ending != history.NotFound, nil
			}
			return false, fmt.Errorf("probe %s: %w", f.Name, e.Registry.Errors.Decode(home, o.Err))
		case <-wait.Done():
			return false, fmt.Errorf("probe %s: %w", f.Name, wait.Err())
		}
	}, nil
}

// Probes reports whether a workflow, or a child of it, can reach a step with a probe.
func (g *Registry) Probes(workflow string) bool {
	for names, i := []string{workflow}, 0; i < len(names); i++ {
		w := g.Workflows[names[i]]
		if slices.ContainsFunc(w.Steps, func(n Name) bool { return g.Steps[n].Funcs[history.Probe] != nil }) {
			return true
		}
		for _, child := range w.Children {
			if !slices.Contains(names, child.Name) {
				names = append(names, child.Name)
			}
		}
	}
	return false
}
