package exec

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Runs talk by deliveries: the intent is recorded, a task delivers it in a way
// that is safe to repeat, and its arrival is recorded. So no write touches two
// runs, and a parent and its child may live on different shards.

func ref(l *history.Link) journal.Ref {
	return journal.Ref{Key: journal.Key{Workflow: l.Workflow, ID: l.ID}, UID: l.UID}
}

func (r *run) decideChild(op *history.Op) {
	c, s := op.Child, r.slot(op)
	stopped := len(r.Stops) > 0
	switch {
	case s.task != nil:
	case !c.Started:
		if stopped || !r.maySend(op) {
			return
		}
		parent := &history.Link{Workflow: r.Workflow, ID: r.id, UID: r.UID}
		if !op.Flags.Has(history.Detached) {
			parent.Op = op.N
		}
		child, e := ref(&c.Link), history.Event{Kind: history.Started, Link: parent, Content: history.Content{Value: op.Args[0], Values: r.Values}}
		r.deliver(op, history.Start, func(ctx context.Context, env *Env) error {
			uid, err := env.Start(ctx, child, e)
			if err == nil && uid != child.UID {
				return fmt.Errorf("%w: the id %q of child %s is taken", value.ErrConflict, child.ID, child.Workflow)
			}
			return err
		})
	case c.Report.Has(history.Final) || op.Flags.Has(history.Detached):
		if stopped {
			return
		}
		var also *history.Error
		if c.CancelSent && r.Interrupted(op.Scope, op.Flags) == history.ByDeadline {
			also = r.interruption(op) // The child only saw a cancel.
		}
		r.settle(op, also)
	case !c.CancelSent && !op.Flags.Has(history.Undoes) && r.interruption(op) != nil:
		e := history.Event{Kind: history.Canceled, Content: history.Content{Text: "by parent " + r.Workflow + " " + r.id}}
		r.mail(op, history.Cancel, ref(&c.Link), "parent", e)
	}
}

// childLink names the child of the next operation.
func (r *run) childLink(workflow string) *history.Link {
	uid := r.UID.Derive(r.Generation, len(r.Ops))
	id := strings.ToValidUTF8(r.id[:min(len(r.id), 200)], "") + "/" + hex.EncodeToString(uid[:10])
	return &history.Link{Workflow: workflow, ID: id, UID: uid.At(r.now)}
}

// maySend reports whether op's delivery is to be made now. One that may have been
// made before is always made again, since an interruption cannot take it back.
func (r *run) maySend(op *history.Op) bool {
	if err := r.interruption(op); err != nil && !op.Sending && !op.Flags.Has(history.Undoes) {
		r.settle(op, err)
		return false
	}
	if !r.starting || r.draining {
		r.later(op)
		return false
	}
	if !op.Sending {
		r.append(history.Event{Kind: history.Sending, Op: op.N})
	}
	return true
}

func (r *run) deliver(op *history.Op, role history.Role, send func(context.Context, *Env) error) {
	t := r.newTask(op, role)
	t.send = send
	r.queue(t)
}

func (r *run) mail(op *history.Op, role history.Role, to journal.Ref, key string, e history.Event) {
	r.deliver(op, role, func(ctx context.Context, env *Env) error {
		err := env.Send(ctx, &journal.Mail{Ref: to, Key: "run:" + key}, e)
		if errors.Is(err, value.ErrTooLate) || errors.Is(err, value.ErrNotFound) {
			return nil // Nobody is left to hear it.
		}
		return err
	})
}

// runDelivery tries until the delivery arrives, is refused for good, or ctx ends.
func (t *Task) runDelivery(ctx context.Context) Outcome {
	for {
		switch err := t.send(ctx, t.env); {
		case err == nil:
			return Outcome{Task: t, Ending: history.Success}
		case errors.Is(err, value.ErrConflict), errors.Is(err, value.ErrNotFound), errors.Is(err, value.ErrTooLate):
			return Outcome{Task: t, Ending: history.Rejection, Err: value.Builtin.Encode("", err)}
		case ctx.Err() == nil:
			t.env.Logger.Error("cannot reach another run", "workflow", t.Run.Workflow, "run", t.Run.ID, "error", err)
		}
		select {
		case <-ctx.Done():
			return Outcome{Task: t, Ending: history.Aborted}
		case <-time.After(time.Second):
		}
	}
}

func (r *run) delivered(o *Outcome) {
	op := r.Ops[o.Task.Op]
	switch {
	case o.Ending == history.Success && o.Task.Role != history.Send:
		r.record(history.Event{Kind: history.Delivered, Op: op.N, Role: o.Task.Role})
	case o.Ending != history.Aborted && !op.Settled:
		r.settle(op, o.Err)
	}
}

// hasParent reports whether a parent waits for this run.
func (r *run) hasParent() bool { return r.Parent != nil && r.Parent.Op != 0 }

// parentExpectsPivot reports whether a pivot may begin: a parent must first know not to start an undo.
func (r *run) parentExpectsPivot() bool {
	r.wantsPivot = r.wantsPivot || r.starting
	return !r.hasParent() || r.ReportSent && r.Report.Has(history.PivotOpen)
}

// report keeps the parent informed, one report at a time, and returns whether it is.
func (r *run) report(final bool) bool {
	if !r.hasParent() {
		return true
	}
	if r.slot(r.Root()).task != nil {
		return false
	}
	if r.ReportSent {
		want := r.wantedReport(final)
		if want.Flags == r.Report || r.Report.Has(history.Final) {
			return true
		}
		r.append(want)
	}
	e := history.Event{Kind: history.Reported, Op: r.Parent.Op, Flags: r.Report, Content: history.Content{Text: r.ReportText}}
	if r.Report.Has(history.Final) {
		if e.Err = r.failure(); e.Err == nil {
			e.Value, e.Owed = r.Root().Value, r.Debts()
		}
	}
	r.mail(r.Root(), history.Report, ref(r.Parent), r.UID.Derive(r.Generation, r.Reports).String(), e)
	return false
}

func (r *run) wantedReport(final bool) history.Event {
	e := history.Event{Kind: history.Reporting}
	if r.PivotedAt > 0 && !r.Abandoned {
		e.Flags |= history.PivotDone
	}
	if final {
		e.Flags |= history.Final
		return e
	}
	if r.OpenPivots > 0 || r.wantsPivot {
		e.Flags |= history.PivotOpen
	}
	if r.Status() == history.NeedsReview {
		e.Flags |= history.InReview
		e.Text = r.Reviews()[0].Text
	}
	return e
}
