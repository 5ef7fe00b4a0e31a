package main

import (
	"time"

	"github.com/sagagen/sagagen/internal/filter"
	"github.com/sagagen/sagagen/runtime/engine"
)

type runsCommand struct {
	List      listCommand      `cmd:"" default:"withargs" help:"List runs, newest first."`
	Show      showCommand      `cmd:"" help:"Show what a run has done, what it owes and why it stopped."`
	Export    exportCommand    `cmd:"" help:"Write histories, to replay against a new build."`
	Signal    signalCommand    `cmd:"" help:"Send a run a signal."`
	Cancel    cancelCommand    `cmd:"" help:"Ask a run, or all that match, to give up and undo what it has done."`
	Retry     retryCommand     `cmd:"" help:"Have a stopped run, or all that match, try again."`
	Confirm   confirmCommand   `cmd:"" help:"Say that a step or compensation did happen, or approve an escalation."`
	Deny      denyCommand      `cmd:"" help:"Say that it did not happen, or refuse an escalation."`
	Skip      skipCommand      `cmd:"" help:"Leave a failed compensation undone, and go on with the rest."`
	Unwind    unwindCommand    `cmd:"" help:"Undo what a stopped run owes, even past a pivot."`
	Terminate terminateCommand `cmd:"" help:"End a run where it is. Nothing is undone."`
}

// runArguments name one run.
type runArguments struct {
	Workflow string `arg:"" help:"The workflow's stored name."`
	ID       string `arg:"" help:"The run's id."`
}

// filterFlags choose runs. Each refuses to be empty, since an unset shell variable must not choose them all.
type filterFlags struct {
	Status    []word     `group:"Filters" placeholder:"STATUS,..." sep:"none" help:"pending, running, waiting, compensating, needs_review, completed, compensated, terminated, or live for the first five."`
	Workflow  word       `group:"Filters" placeholder:"NAME" help:"Runs of this workflow."`
	IDPrefix  word       `group:"Filters" placeholder:"TEXT" help:"Runs whose id begins with this."`
	Label     []word     `group:"Filters" placeholder:"NAME=VALUE" sep:"none" help:"Runs with this label. Repeat it to need several."`
	OlderThan filter.Age `group:"Filters" placeholder:"AGE" help:"Runs that started longer ago than this, such as 90m or 7d."`
	NewerThan filter.Age `group:"Filters" placeholder:"AGE" help:"Runs that started less long ago than this."`
}

func (f filterFlags) given() bool {
	return len(f.Status)+len(f.Workflow)+len(f.IDPrefix)+len(f.Label) > 0 || f.OlderThan+f.NewerThan > 0
}

func (f filterFlags) filter() (engine.Filter, error) {
	labels, err := filter.Labels(f.Label)
	return engine.Filter{Statuses: filter.Statuses(f.Status), Workflow: string(f.Workflow), IDPrefix: string(f.IDPrefix), Labels: labels,
		OlderThan: time.Duration(f.OlderThan), NewerThan: time.Duration(f.NewerThan)}, err
}

// selection is one run, or with --all those that match filters.
type selection struct {
	Key []string `arg:"" optional:"" name:"workflow id" help:"One run: its workflow's stored name, and its id."`
	All bool     `help:"Take every run that matches the filters."`
	filterFlags
}

// workflow is the one that is named, or "".
func (s selection) workflow() string {
	if len(s.Key) > 0 {
		return s.Key[0]
	}
	return string(s.Workflow)
}

func (s selection) check() error {
	switch {
	case s.All && len(s.Key) > 0:
		return usagef("give WORKFLOW ID or --all, not both")
	case !s.All && s.given():
		return usagef("filters need --all")
	case !s.All && len(s.Key) != 2:
		return usagef("give WORKFLOW ID, or --all with filters")
	}
	return nil
}
