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
	run, err := c.Load(ctx, Key(workflow))
	if err != nil {
		return s, "", err
	}
	inbox, err := c.Env().Journal.Inbox(ctx, run.Ref, run.State.Mail)
	if err != nil {
		return s, "", err
	}
	mail, err := c.Env().Open(inbox)
	err = errors.Join(err, value.Decode(run.State.Input, &s))
	for _, e := range append(run.Events, mail...) {
		var cmd Command
		if e.Kind == history.Signaled && value.Decode(e.Value, &cmd) == nil {
			s.obey(cmd)
		}
	}
	return s, run.State.Status(), err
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
			t := ticker{c: c, target: target}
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
	var s, next State
	c.Decode("the schedule", input, &s)
	wait := time.Duration(1<<63 - 1)
	if now := c.Now(); !s.Next.IsZero() {
		wait = s.Next.Sub(now)
	}
	var cmd Command
	if _, err := c.Await(commandSignal, wait, &cmd); err != nil && !errors.Is(err, value.ErrTimeout) {
		return err
	}
	if err := c.Step(tick, &next, []any{&s, &cmd, new(c.Now())}); err != nil {
		return err
	}
	return c.Continue(tick.Package, &next)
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
}

// tick starts what is due and obeys a command. Ids come from its arguments, so it is safe to repeat.
func (t *ticker) tick(ctx context.Context, cmd Command) error {
	next, err := t.Spec.ticks()
	if err != nil {
		return err
	}
	if t.Paused != nil {
		t.Done = t.now
	}
	for at, started := next(t.Done), 0; !at.IsZero() && !at.After(t.now) && started < maxTicks; at = next(t.Done) {
		t.Done = at
		following := next(at)
		superseded := !following.IsZero() && !following.After(t.now)
		skip := t.Spec.Missed != "all" && superseded || t.Spec.Missed == "skip" && t.now.Sub(at) > grace
		if !skip && t.Spec.Overlap == "skip" && t.LastRun != "" {
			row, err := t.c.Env().Journal.Find(ctx, journal.Key{Workflow: t.target.Name.Name, ID: t.LastRun})
			if err != nil && !errors.Is(err, value.ErrNotFound) {
				return err
			}
			skip = err == nil && !row.Status.Finished()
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
		if err := t.start(ctx, cmd.Run, t.now); err != nil {
			return err
		}
		t.LastRun = cmp.Or(last, t.LastRun) // The last tick's run may still be live.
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
