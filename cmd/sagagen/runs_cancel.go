package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/sagagen/sagagen/runtime/engine"
)

type cancelCommand struct {
	bulkFlags
	auditFlags
}

func (*cancelCommand) Help() string {
	return `With --all, at least one filter is needed, and only live runs are taken.
Schedules, and children that a parent waits for, are left out unless --workflow names theirs.

Examples:

  sagagen runs cancel BookTrip trip-42 --reason 'the customer called'
  sagagen runs cancel --all --label tenant=acme --reason 'account closed' --dry-run`
}

func (c *cancelCommand) Run(ctx context.Context) error {
	if c.All && !c.given() {
		return usagef("--all needs a filter: to cancel every run, say --status live")
	}
	action := bulkAction{
		name: "cancel", statuses: engine.LiveStatuses(),
		do: func(eng *engine.Engine, workflow, id string) error {
			// A cancel has no actor of its own, so the reason carries it.
			return eng.Cancel(ctx, workflow, id, "by "+c.Actor+": "+c.Reason)
		},
		foresee: func(run engine.Run) error {
			switch {
			case run.Status.Finished():
				return fmt.Errorf("%w: the run is %s", engine.ErrTooLate, run.Status)
			case run.Pivoted:
				return fmt.Errorf("%w: the run is past its pivot", engine.ErrTooLate)
			}
			return nil
		},
	}
	if c.Workflow == "" {
		action.spares = (&spared{awaited: map[engine.Link]map[engine.Link]bool{}}).has
	}
	return c.run(ctx, action)
}

// spared tells the runs that a filter matches without anyone having meant them: a
// schedule, which is a run that never ends, and a child that its parent waits for.
// The parent's cancel reaches such a child unless it is shielded, past a pivot or a compensation.
type spared struct {
	mu      sync.Mutex
	awaited map[engine.Link]map[engine.Link]bool // By parent. Each is read once, since it may have thousands.
}

func (s *spared) has(ctx context.Context, eng *engine.Engine, link engine.Link) (bool, error) {
	if strings.HasSuffix(link.Workflow, ".schedule") && link.ID == "schedule" {
		return true, nil
	}
	run, err := eng.Describe(ctx, link.Workflow, link.ID)
	if err != nil || run.Parent == nil {
		return false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	children, known := s.awaited[*run.Parent]
	if !known {
		parent, err := eng.Describe(ctx, run.Parent.Workflow, run.Parent.ID)
		if err != nil && !errors.Is(err, engine.ErrNotFound) {
			return false, err
		}
		children = map[engine.Link]bool{}
		for _, op := range parent.Operations {
			if op.Child != nil && op.Kind == "child" && op.State == "waiting" && !parent.Status.Finished() {
				children[*op.Child] = true
			}
		}
		s.awaited[*run.Parent] = children
	}
	return children[link], nil
}
