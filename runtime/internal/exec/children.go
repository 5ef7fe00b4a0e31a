package exec

import (
	"context"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

func (r *run) decideChild(op *history.Op) {
	c, stopped := op.Child, len(r.Stops) > 0
	switch {
	case r.slot(op).task != nil:
	case !c.Started:
		if !stopped {
			r.startChild(op)
		}
	case c.Report.Has(history.Final) || op.Flags.Has(history.Detached):
		if stopped {
			return
		}
		var also *history.Error
		if c.CancelSent && r.Interrupted(op.Scope, op.Flags) == history.ByDeadline {
			also = r.interruption(op) // The child only saw a cancel.
		}
		r.settle(op, also)
	case c.CancelSent || op.Flags.Has(history.Undoes) || r.interruption(op) == nil:
	case !r.writing || !r.mayDeliver(op, history.Cancel):
		r.later(op)
	default:
		child, e := c.Link, history.Event{Kind: history.Canceled, Content: history.Content{Text: r.CancelText}}
		if r.Interrupted(op.Scope, op.Flags) != history.ByCancel {
			e.Text = "by parent " + r.Workflow + " " + r.id
		}
		r.deliver(op, history.Cancel, func(ctx context.Context, env *Env) error { return tell(ctx, env, &child, "parent", e) })
	}
}

// mayDeliver holds back the deliveries that make a child undo something, as mayLaunch does an undo.
func (r *run) mayDeliver(op *history.Op, role history.Role) bool {
	switch {
	case role == history.Cancel:
		for in := op.Scope; in != nil; in = in.Scope {
			if r.failedPastPivot(in) {
				return false
			}
		}
		return !r.PivotOpenBeside(op.Child) && r.Interrupted(op.Scope, op.Flags) != history.NotInterrupted
	case role == history.Start && op.Flags.Has(history.Undoes):
		return r.OpenPivots == 0 && !r.Protects(r.Ops[op.Target])
	}
	return true
}

func (r *run) startChild(op *history.Op) {
	if !r.mayDeliver(op, history.Start) {
		if op.Sending { // It may exist already.
			r.later(op)
		} else {
			r.settle(op, value.Text("it was not started, because a pivot had begun"))
		}
		return
	}
	if !r.maySend(op) {
		return
	}
	parent := &history.Link{Workflow: r.Workflow, ID: r.id, UID: r.UID}
	if !op.Flags.Has(history.Detached) {
		parent.Op = op.N
	}
	child := ref(&op.Child.Link)
	e := history.Event{Kind: history.Started, Flags: op.Flags & history.Undoes, Link: parent, Content: history.Content{Value: op.Args[0], Values: r.Values}}
	r.deliver(op, history.Start, func(ctx context.Context, env *Env) error {
		uid, err := env.Start(ctx, child, e)
		if err == nil && uid != child.UID {
			return fmt.Errorf("%w: the id %q of child %s is taken", value.ErrConflict, child.ID, child.Workflow)
		}
		return err
	})
}

// childLink names the child of the next operation.
func (r *run) childLink(workflow string) *history.Link {
	uid := r.UID.Derive(r.Generation, len(r.Ops))
	id := strings.ToValidUTF8(r.id[:min(len(r.id), 200)], "") + "/" + hex.EncodeToString(uid[:10])
	return &history.Link{Workflow: workflow, ID: id, UID: uid.At(r.now)}
}
