// Package schedule starts workflows on cron lines. A schedule is itself a run,
// which waits for the next tick or a command, takes one step and continues as
// new. So there is one of it however many workers there are, and it needs no
// storage of its own. Its operations are part of the stored format.
package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Suffix follows a workflow's name in the name of its schedule's workflow.
const Suffix = ".schedule"

const commandSignal = "command"

// Key names the run that is a workflow's schedule.
func Key(workflow string) journal.Key {
	return journal.Key{Workflow: workflow + Suffix, ID: "schedule"}
}

// Catalog returns what workers have declared: users' workflows, and the names of those that have a schedule.
func Catalog(ctx context.Context, c *client.Client) (workflows []journal.Entry, scheduled []string, err error) {
	entries, err := c.Env().Journal.Entries(ctx, "", "", nil)
	for _, e := range entries {
		if name, ok := strings.CutSuffix(e.Workflow, Suffix); ok {
			scheduled = append(scheduled, name)
		} else {
			workflows = append(workflows, e)
		}
	}
	return workflows, scheduled, err
}

// State is the input of each history of a schedule. Its JSON is stored.
type State struct {
	Spec    Spec      `json:"spec"`
	Done    time.Time `json:"done"` // Ticks up to here are dealt with.
	Next    time.Time `json:"next,omitzero"`
	LastRun string    `json:"last_run,omitempty"`
	Skipped int       `json:"skipped,omitempty"`
	Paused  *Command  `json:"paused,omitempty"`
}

// Command is a change of a schedule. Its JSON is stored.
type Command struct {
	Kind   string `json:"kind"` // configure, pause, resume or trigger.
	Spec   Spec   `json:"spec,omitzero"`
	Actor  string `json:"actor,omitempty"`
	Reason string `json:"reason,omitempty"`
	Run    string `json:"run,omitempty"` // The id of a triggered run.
}

// Send gives a workflow's schedule a command.
func Send(ctx context.Context, c *client.Client, workflow string, cmd Command) error {
	return c.Signal(ctx, Key(workflow), commandSignal, &cmd, client.Options{})
}

// Read returns a schedule's state, with the pauses that it has yet to take.
func Read(ctx context.Context, c *client.Client, workflow string) (s State, status history.Status, err error) {
	run, commands, err := load(ctx, c, workflow)
	if err != nil {
		return s, "", err
	}
	err = value.Decode(run.State.Input, &s)
	for _, cmd := range commands {
		s.obey(cmd.Command)
	}
	return s, run.State.Status(), err
}

// given is a command with the time at which it was sent.
type given struct {
	Command
	at time.Time
}

// load returns a schedule's run, and the commands that are not yet part of its input.
func load(ctx context.Context, c *client.Client, workflow string) (run *client.Run, commands []given, err error) {
	if run, err = c.Load(ctx, Key(workflow)); err != nil {
		return nil, nil, err
	}
	inbox, err := c.Env().Journal.Inbox(ctx, run.Ref, run.State.Mail)
	if err != nil {
		return nil, nil, err
	}
	mail, err := c.Env().Open(inbox)
	for _, e := range append(run.Events, mail...) {
		var cmd Command
		if e.Kind == history.Signaled && value.Decode(e.Value, &cmd) == nil {
			commands = append(commands, given{cmd, e.At.Std()})
		}
	}
	return run, commands, err
}

func (s *State) obey(cmd Command) {
	switch cmd.Kind {
	case "configure":
		s.Spec = cmd.Spec
	case "pause":
		s.Paused = &cmd
	case "resume":
		s.Paused = nil
	}
}

// Define returns the workflow and the step that start target as spec says.
func Define(c *client.Client, target *exec.Workflow, spec Spec) (*exec.Workflow, *exec.Step, error) {
	spec.Zone, spec.Missed = cmp.Or(spec.Zone, "UTC"), cmp.Or(spec.Missed, "last")
	if spec.Missed == "all" { // Missed ticks come together, and skipping would drop them.
		spec.Overlap = cmp.Or(spec.Overlap, "queue")
	}
	spec.Overlap = cmp.Or(spec.Overlap, "skip")
	if _, err := spec.ticks(); err != nil {
		return nil, nil, fmt.Errorf("the schedule of %s: %w", target.Name.Name, err)
	}
	key := Key(target.Name.Name)
	tick := exec.Name{Package: key.Workflow, Name: "tick"}
	step := &exec.Step{Name: tick, Out: reflect.TypeFor[State](), Safety: history.Safety{Traits: history.Idempotent | history.NoUndo}}
	step.Funcs[history.Do] = &exec.Func{Name: tick.Name,
		Retry: exec.Retry{Timeout: time.Minute, Backoff: time.Second, MaxBackoff: time.Minute, Attempts: -1},
		Call: func(ctx context.Context, in exec.Input) (any, bool, error) {
			_, commands, err := load(ctx, c, target.Name.Name)
			if err != nil {
				return nil, false, err
			}
			t := ticker{c: c, target: target, commands: commands}
			var cmd Command
			in.Arg(0, &t.State)
			in.Arg(1, &cmd)
			in.Arg(2, &t.now)
			return &t.State, true, t.tick(ctx, cmd)
		}}
	return &exec.Workflow{
		Name: exec.Name{Package: tick.Package, Name: key.Workflow}, Version: 1, Oldest: 1, In: step.Out,
		Run: func(c exec.Context, input []byte) (any, error) { return nil, loop(c, input, tick) },
		Prepare: func(ctx context.Context) error {
			configure := &client.Signal{Name: commandSignal, Value: &Command{Kind: "configure", Spec: spec}, Workflows: []string{key.Workflow}}
			_, err := c.Start(ctx, key, &State{Spec: spec, Done: c.Env().Journal.Now().Std()}, client.Options{Restart: true, Signal: configure})
			return err
		},
	}, step, nil
}

func loop(c exec.Context, input []byte, tick exec.Name) error {
	var s State
	c.Decode("the schedule", input, &s)
	wait := time.Duration(1<<63 - 1)
	if now := c.Now(); !s.Next.IsZero() {
		wait = s.Next.Sub(now)
	}
	var cmd Command
	if _, err := c.Await(commandSignal, wait, &cmd); err != nil && !errors.Is(err, value.ErrTimeout) {
		return err
	}
	for now := c.Now(); ; {
		var next State
		if err := c.Step(tick, &next, []any{&s, &cmd, &now}); err != nil {
			return err
		}
		if s = next; cmd.Kind == "" || !due(s.Next, now) {
			return c.Continue(tick.Package, &s)
		}
	}
}

func due(tick, now time.Time) bool {
	return !tick.IsZero() && !tick.After(now)
}

const (
	// grace is how late a tick may be started before it counts as missed.
	grace = time.Minute
	// maxTicks is how many runs one step starts.
	maxTicks = 100
)

type ticker struct {
	State
	c      *client.Client
	target *exec.Workflow
	now    time.Time

	// After an outage, ticks and commands are found together. A pause or resume holds from when it was given.
	commands []given
}

// tick starts what is due and, if that was all of it, obeys a command. Ids come from its arguments, so it is safe to repeat.
func (t *ticker) tick(ctx context.Context, cmd Command) error {
	next, err := t.Spec.ticks()
	if err != nil {
		return err
	}
	if until := t.now; t.Paused != nil {
		if i := slices.IndexFunc(t.commands, func(cmd given) bool { return cmd.Kind == "resume" && cmd.at.Before(t.now) }); i >= 0 {
			until = t.commands[i].at
		}
		if until.After(t.Done) {
			t.Done = until
		}
	}
	for at, started := next(t.Done), 0; due(at, t.now); at = next(t.Done) {
		if started == maxTicks {
			t.Next = at
			return nil
		}
		if t.Done = at; t.pausedAt(at) {
			continue
		}
		skip := t.Spec.Missed != "all" && due(next(at), t.now) || t.Spec.Missed == "skip" && t.now.Sub(at) > grace
		if !skip && t.Spec.Overlap == "skip" {
			if skip, err = t.lastIsLive(ctx); err != nil {
				return err
			}
		}
		if skip {
			t.Skipped++
		} else if err := t.start(ctx, "schedule-"+at.Format(time.RFC3339), at); err != nil {
			return err
		} else {
			started++
		}
	}
	if last := t.LastRun; cmd.Kind == "trigger" {
		live, err := t.lastIsLive(ctx)
		if err != nil {
			return err
		}
		if err := t.start(ctx, cmd.Run, t.now); err != nil {
			return err
		}
		if live { // Ticks go on waiting for it.
			t.LastRun = last
		}
	}
	before := t.Spec
	if t.obey(cmd); t.Spec != before {
		t.Done = t.now // A new line has missed nothing.
	}
	if next, err = t.Spec.ticks(); err != nil {
		return err
	}
	if t.Next = next(t.Done); t.Paused != nil {
		t.Next = time.Time{}
	}
	return nil
}

func (t *ticker) pausedAt(at time.Time) bool {
	then := t.State
	for _, cmd := range t.commands {
		if cmd.at.Before(at) {
			then.obey(cmd.Command)
		}
	}
	return then.Paused != nil
}

func (t *ticker) lastIsLive(ctx context.Context) (bool, error) {
	if t.LastRun == "" {
		return false, nil
	}
	row, err := t.c.Env().Journal.Find(ctx, journal.Key{Workflow: t.target.Name.Name, ID: t.LastRun})
	if errors.Is(err, value.ErrNotFound) {
		return false, nil
	}
	return !row.Status.Finished(), err
}

func (t *ticker) start(ctx context.Context, id string, at time.Time) error {
	var in any
	if t.target.In == reflect.TypeFor[time.Time]() {
		in = &at
	}
	o := client.Options{Queue: t.target.Queue}
	if t.Spec.Overlap == "queue" {
		o.Exclusive = new(t.target.Name.Name + Suffix)
	}
	if _, err := t.c.Start(ctx, journal.Key{Workflow: t.target.Name.Name, ID: id}, in, o); err != nil && !errors.Is(err, value.ErrConflict) {
		return err
	}
	t.LastRun = id
	return nil
}
