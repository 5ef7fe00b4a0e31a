package main

import (
	"context"

	"github.com/sagagen/sagagen/runtime/engine"
)

type schedulesCommand struct {
	List    listSchedulesCommand `cmd:"" default:"withargs" help:"List schedules, with their next ticks."`
	Pause   pauseCommand         `cmd:"" help:"Stop a schedule's ticks. They are not made up for."`
	Resume  resumeCommand        `cmd:"" help:"End a pause."`
	Trigger triggerCommand       `cmd:"" help:"Have a schedule start a run now."`
}

func (*schedulesCommand) Help() string {
	return `Examples:

  sagagen schedules pause CloseBooks --reason 'the ledger is being moved'
  sagagen schedules trigger CloseBooks --reason 'last night was missed'`
}

type listSchedulesCommand struct {
	databaseFlags
	outputFlags
}

func (c *listSchedulesCommand) Run(ctx context.Context) error {
	return c.with(ctx, func(eng *engine.Engine) error {
		schedules, err := eng.Schedules(ctx)
		if err != nil {
			return err
		}
		return c.print(list(schedules), func(t *table) {
			t.row("WORKFLOW", "CRON", "ZONE", "NEXT", "LAST RUN", "SKIPPED", "PAUSED BY", "REASON")
			for _, s := range schedules {
				t.row(s.Workflow, s.Cron, s.Zone, s.Next, s.LastRun, s.Skipped, s.PausedBy, s.PauseReason)
			}
		})
	})
}

// scheduleFlags are the arguments of a command that changes a schedule.
type scheduleFlags struct {
	Workflow string `arg:"" help:"The scheduled workflow's stored name."`
	auditFlags
	databaseFlags
	outputFlags
}

func (f *scheduleFlags) change(ctx context.Context, action string, do func(*engine.Engine) error) error {
	return f.with(ctx, func(eng *engine.Engine) error {
		if err := do(eng); err != nil {
			return err
		}
		return f.report(change{Workflow: f.Workflow, Action: action, Outcome: accepted})
	})
}

type pauseCommand struct{ scheduleFlags }

func (c *pauseCommand) Run(ctx context.Context) error {
	return c.change(ctx, "pause", func(eng *engine.Engine) error { return eng.PauseSchedule(ctx, c.Workflow, c.Actor, c.Reason) })
}

type resumeCommand struct{ scheduleFlags }

func (c *resumeCommand) Run(ctx context.Context) error {
	return c.change(ctx, "resume", func(eng *engine.Engine) error { return eng.ResumeSchedule(ctx, c.Workflow, c.Actor, c.Reason) })
}

type triggerCommand struct{ scheduleFlags }

func (c *triggerCommand) Run(ctx context.Context) error {
	return c.with(ctx, func(eng *engine.Engine) error {
		id, err := eng.TriggerSchedule(ctx, c.Workflow, c.Actor, c.Reason)
		if err != nil {
			return err
		}
		return c.report(change{Workflow: c.Workflow, ID: id, Action: "trigger", Outcome: accepted})
	})
}
