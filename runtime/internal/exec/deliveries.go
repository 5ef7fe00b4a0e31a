package exec

import (
	"context"
	"errors"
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
		r.slot(op).unsent = !op.Flags.Has(history.Undoes)
	}
	return true
}

// withdraw gives up a delivery that has never left, if an interruption came with its commit.
func (r *run) withdraw(op *history.Op) bool {
	s := r.slot(op)
	if !s.unsent {
		return false
	}
	s.unsent = false
	err := r.interruption(op)
	if err != nil {
		r.settle(op, err)
	}
	return err != nil
}

func (r *run) deliver(op *history.Op, role history.Role, send func(context.Context, *Env) error) {
	t := r.newTask(op, role)
	t.send = send
	r.launchLater(t)
}

// tell mails an event to a relative, once for each key.
func tell(ctx context.Context, env *Env, to *history.Link, key string, e history.Event) error {
	err := env.Send(ctx, &journal.Mail{Ref: ref(to), Key: "run:" + key}, e)
	if errors.Is(err, value.ErrTooLate) || errors.Is(err, value.ErrNotFound) {
		return nil // Nobody is left to hear it.
	}
	return err
}

// runDelivery tries until the delivery arrives, is refused for good, or ctx ends.
func (t *Task) runDelivery(ctx context.Context) Outcome {
	for {
		switch err := t.send(ctx, t.env); {
		case err == nil:
			return Outcome{Task: t, Ending: history.Success, Value: t.learned}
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
	case o.Task.Role == history.Report && o.Task.Attempt != r.Reports: // Another worker has recorded a later one.
	case o.Ending == history.Success && o.Task.Role != history.Send:
		r.record(history.Event{Kind: history.Delivered, Op: op.N, Role: o.Task.Role, Content: history.Content{Value: o.Value}})
	case o.Ending != history.Aborted && !op.Settled:
		r.settle(op, o.Err)
	}
}
