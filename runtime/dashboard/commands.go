package dashboard

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/sagagen/sagagen/runtime/engine"
)

// command is a change that a form or a call of the API asks for. The actor
// comes from the Authorizer, never from the request's body.
type command interface {
	apply(ctx context.Context, eng *engine.Engine, actor string) (reply any, err error)
}

type done struct{}

type startRun struct {
	engine.Link
	Input  json.RawMessage   `json:"input"`
	Labels map[string]string `json:"labels"`
}

func (c startRun) apply(ctx context.Context, eng *engine.Engine, _ string) (any, error) {
	return c.Link, eng.Start(ctx, c.Workflow, c.ID, c.Input, engine.Labels(c.Labels))
}

type signalRun struct {
	engine.Link
	Signal string          `json:"signal"`
	Value  json.RawMessage `json:"value"`
	Key    string          `json:"key"`
}

func (c signalRun) apply(ctx context.Context, eng *engine.Engine, _ string) (any, error) {
	var opts []engine.Option
	if c.Key != "" {
		opts = append(opts, engine.SignalKey(c.Key))
	}
	return done{}, eng.Signal(ctx, c.Workflow, c.ID, c.Signal, c.Value, opts...)
}

type cancelRun struct {
	engine.Link
	Reason string `json:"reason"`
}

func (c cancelRun) apply(ctx context.Context, eng *engine.Engine, actor string) (any, error) {
	if err := checkReason(c.Reason); err != nil {
		return nil, err
	}
	// A cancel has no actor of its own, so the reason carries it.
	return done{}, eng.Cancel(ctx, c.Workflow, c.ID, "by "+actor+": "+c.Reason)
}

type actOnRun struct {
	engine.Link
	Kind     engine.ActionKind `json:"kind"`
	Reason   string            `json:"reason"`
	Result   json.RawMessage   `json:"result"`
	Op       int               `json:"op"`
	Revision int               `json:"revision"`
}

func (c actOnRun) apply(ctx context.Context, eng *engine.Engine, actor string) (any, error) {
	if err := checkReason(c.Reason); err != nil {
		return nil, err
	}
	return done{}, eng.Act(ctx, c.Workflow, c.ID,
		engine.Action{Kind: c.Kind, Actor: actor, Reason: c.Reason, Result: c.Result, Op: c.Op, Revision: c.Revision})
}

type closeFinding struct {
	Finding string `json:"finding"`
	Reason  string `json:"reason"`
}

func (c closeFinding) apply(ctx context.Context, eng *engine.Engine, actor string) (any, error) {
	if err := checkReason(c.Reason); err != nil {
		return nil, err
	}
	return done{}, eng.CloseFinding(ctx, c.Finding, actor, c.Reason)
}

type controlSchedule struct {
	Workflow string `json:"workflow"`
	Kind     string `json:"kind"`
	Reason   string `json:"reason"`
}

func (c controlSchedule) apply(ctx context.Context, eng *engine.Engine, actor string) (any, error) {
	if err := checkReason(c.Reason); err != nil {
		return nil, err
	}
	switch c.Kind {
	case "pause":
		return done{}, eng.PauseSchedule(ctx, c.Workflow, actor, c.Reason)
	case "resume":
		return done{}, eng.ResumeSchedule(ctx, c.Workflow, actor, c.Reason)
	case "trigger":
		id, err := eng.TriggerSchedule(ctx, c.Workflow, actor, c.Reason)
		return engine.Link{Workflow: c.Workflow, ID: id}, err
	}
	return nil, invalid("the kind is %.40q, and must be pause, resume or trigger", c.Kind)
}

// checkReason gives one answer for every command. The engine would take a cancel without a reason.
func checkReason(reason string) error {
	if strings.TrimSpace(reason) == "" {
		return invalid("a reason is required, for the audit trail")
	}
	return nil
}
