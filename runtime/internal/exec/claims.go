package exec

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

// Effect is what a history says of a step's effect in the outside world.
type Effect uint8

// What a history can say. The numbers are part of findings' stored ids.
const (
	Unsettled Effect = 0 // It is being made or undone, is in doubt, or its undo was skipped.
	Stands    Effect = 1
	Undone    Effect = 2
	Absent    Effect = 3 // It was attempted, and did not happen.
)

// Claim is what a run's history says of one step, for its probe to check.
type Claim struct {
	Key            history.UID
	Generation, Op int
	Name           string
	Effect         Effect
	QuietAt        history.Time // Until then the outside world may still be catching up.
	Passed         bool         // Its compensation went to the parent, which may have run it since.

	state *history.State
}

// Claims returns a claim for each step that a run has attempted or inherited, in
// any of its histories. Of a step that passed to a later history, that one speaks.
func Claims(run journal.Ref, events []history.Event) (claims []Claim, last *history.State, err error) {
	index := map[history.UID]int{}
	for len(events) > 0 {
		end := len(events)
		if i := slices.IndexFunc(events[1:], func(e history.Event) bool { return e.Kind == history.Started }); i >= 0 {
			end = i + 1
		}
		if last, err = history.Fold(run.Workflow, run.UID, history.Current(events[:end])); err != nil {
			return nil, nil, err
		}
		for _, c := range claimsOf(last, events[:end]) {
			if i, ok := index[c.Key]; ok {
				claims[i] = c
			} else {
				index[c.Key], claims = len(claims), append(claims, c)
			}
		}
		events = events[end:]
	}
	return claims, last, nil
}

func claimsOf(s *history.State, events []history.Event) (claims []Claim) {
	changed := make([]history.Time, len(s.Ops))
	for _, e := range events {
		switch {
		case e.Kind == history.AttemptEnded || e.Kind == history.Acted:
			changed[e.Op] = e.At
		case e.Kind == history.Settled && s.Ops[e.Op].Flags.Has(history.Undoes):
			changed[s.Ops[e.Op].Target] = e.At
		}
	}
	passes := s.Report.Has(history.Final) && s.Root().Err == nil && s.Outcome != history.Terminated
	for _, op := range s.Ops {
		st := op.Step
		if st == nil || st.Safety.Has(history.ReadOnly) || st.Home == "" && st.Tries[history.Do].Count == 0 {
			continue
		}
		claims = append(claims, Claim{Key: s.Key(op), Generation: s.Generation, Op: op.N, Name: op.Name, Effect: effect(op),
			QuietAt: max(st.QuietAt, max(op.At, changed[op.N]).Add(st.Safety.Settle)), Passed: passes && st.Owed, state: s})
	}
	return claims
}

func effect(op *history.Op) Effect {
	switch st := op.Step; {
	case st.Skipped:
		return Unsettled
	case st.Undone:
		return Undone
	case !op.Settled || st.Doubt || st.Tries[history.Undo].Count > 0:
		return Unsettled
	case op.Err != nil:
		return Absent
	}
	return Stands
}

// Agrees reports whether two readings of a history say the same of a step.
func (c Claim) Agrees(other Claim) bool {
	return c.Key == other.Key && c.Effect == other.Effect && c.Passed == other.Passed
}

// Probe returns a call of the probe that checks a claim, or nil if the step has
// none. It fails if the step had one that this build lacks. Nothing records the call.
func (e *Env) Probe(run journal.Ref, c Claim) (ask func(context.Context) (found bool, err error), err error) {
	op := c.state.Ops[c.Op]
	step := e.Registry.Step(c.state, op)
	if step == nil || step.Funcs[history.Probe] == nil {
		if op.Step.Safety.Has(history.HasProbe) {
			return nil, fmt.Errorf("the probe of step %s is not registered in this process", op.Name)
		}
		return nil, nil
	}
	f, home := step.Funcs[history.Probe], e.Registry.Home(cmp.Or(op.Step.Home, run.Workflow))
	return func(ctx context.Context) (bool, error) {
		t := &Task{Run: run, Generation: c.Generation, Op: c.Op, Role: history.Probe, Values: c.state.Values,
			Step: step, Func: f, Attempt: 1, Safety: op.Step.Safety, Input: Input{Args: op.Args},
			env: e, home: home, key: c.Key, timeout: f.Retry.Timeout}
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
