package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/schedule"
)

// Schedule is a workflow's //saga:schedule, as it stands.
type Schedule struct {
	Workflow string `json:"workflow"`
	Cron     string `json:"cron"`
	Zone     string `json:"zone"`
	Overlap  string `json:"overlap"`
	Missed   string `json:"missed"`

	Next    time.Time `json:"next,omitzero"`
	LastRun string    `json:"last_run,omitempty"`
	Skipped int       `json:"skipped"` // Ticks that started no run, because of an overlap or an outage.

	Paused      bool   `json:"paused"`
	PausedBy    string `json:"paused_by,omitempty"`
	PauseReason string `json:"pause_reason,omitempty"`
}

// Schedules returns the schedules that workers have started.
func (o Operator) Schedules(ctx context.Context) (schedules []Schedule, err error) {
	c := client.Of(o)
	_, scheduled, err := schedule.Catalog(ctx, c)
	for _, workflow := range scheduled {
		state, status, err := schedule.Read(ctx, c, workflow)
		if errors.Is(err, ErrNotFound) || status.Finished() {
			continue
		} else if err != nil {
			return nil, err
		}
		s := Schedule{Workflow: workflow, Cron: state.Spec.Cron, Zone: state.Spec.Zone, Overlap: state.Spec.Overlap, Missed: state.Spec.Missed,
			Next: state.Next, LastRun: state.LastRun, Skipped: state.Skipped}
		if p := state.Paused; p != nil {
			s.Paused, s.PausedBy, s.PauseReason, s.Next = true, p.Actor, p.Reason, time.Time{}
		}
		schedules = append(schedules, s)
	}
	return schedules, err
}

// PauseSchedule stops a workflow's ticks until [Operator.ResumeSchedule], across deploys too. They are not made up for.
func (o Operator) PauseSchedule(ctx context.Context, workflow, actor, reason string) error {
	return o.command(ctx, workflow, schedule.Command{Kind: "pause", Actor: actor, Reason: reason})
}

// ResumeSchedule ends a pause.
func (o Operator) ResumeSchedule(ctx context.Context, workflow, actor, reason string) error {
	return o.command(ctx, workflow, schedule.Command{Kind: "resume", Actor: actor, Reason: reason})
}

// TriggerSchedule has a schedule start a run now, even if it is paused. It returns the id that the run will have.
func (o Operator) TriggerSchedule(ctx context.Context, workflow, actor, reason string) (id string, err error) {
	id = "trigger-" + strings.ToLower(rand.Text()[:12])
	return id, o.command(ctx, workflow, schedule.Command{Kind: "trigger", Actor: actor, Reason: reason, Run: id})
}

func (o Operator) command(ctx context.Context, workflow string, cmd schedule.Command) error {
	if err := client.CheckAudit(cmd.Actor, cmd.Reason); err != nil {
		return err
	}
	err := schedule.Send(ctx, client.Of(o), workflow, cmd)
	if errors.Is(err, ErrNotFound) {
		return fmt.Errorf("%w: workflow %q has no schedule", ErrNotFound, workflow)
	}
	return err
}
