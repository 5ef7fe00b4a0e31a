package exec

import (
	"context"
	"fmt"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Await waits for a signal, and returns the key by which to reply to it.
func (c Context) Await(signal string, timeout time.Duration, out any) (key string, err error) {
	op := c.timed(history.Event{Call: history.CallAwait, Name: signal}, timeout)
	err = c.result(op, "", out)
	return op.Text, err
}

// Asker is who waits for a reply.
type Asker struct{ key string }

// ReplyTo returns the asker of the signal with a key.
func ReplyTo(key string) Asker { return Asker{key} }

// Reply answers a signal with the run's next write. Only the first answer counts.
// Like SetState, it is no operation of the history.
func (c Context) Reply(to Asker, v any, refusal error) {
	r := c.check()
	if to.key != "" {
		r.replies = append(r.replies, history.Event{Kind: history.Replied, Name: to.key,
			Content: history.Content{Value: c.encode("the reply", v), Err: r.encodeError(refusal)}})
	}
}

func (r *run) sendReplies() {
	for _, e := range r.replies {
		if !r.Replied[e.Name] && r.fault == nil {
			r.append(e)
			r.answers = true
		}
	}
	r.replies = nil
}

// Signal sends another run the signal that v points to.
func (c Context) Signal(to journal.Key, signal string, v any) error {
	e := history.Event{Call: history.CallSend, Name: to.Workflow + "." + signal, Link: &history.Link{Workflow: to.Workflow, ID: to.ID}}
	return c.result(c.call(e, func(e *history.Event) error {
		if err := journal.CheckText("the id", to.ID); err != nil {
			return err
		}
		e.Text = signal
		return setArg(e, "the signal", v)
	}, v), "", nil)
}

// Emit publishes the event that v points to.
func (c Context) Emit(event string, v any) error {
	return c.result(c.call(history.Event{Call: history.CallEmit, Name: event}, func(e *history.Event) error {
		return setArg(e, "the event", v)
	}, v), "", nil)
}

func setArg(e *history.Event, what string, v any) error {
	data, err := value.Encode(v)
	if err != nil {
		return fmt.Errorf("%s cannot be stored: %w", what, err)
	}
	e.Args = [][]byte{data}
	return nil
}

func (r *run) decideSend(op *history.Op) {
	again := op.Sending
	if r.slot(op).task != nil || !r.maySend(op) {
		return
	}
	key, data, values := r.Key(op).String(), op.Args[0], r.Values
	name, signal, from, to := op.Name, op.Text, &history.Link{Workflow: r.Workflow, ID: r.id, UID: r.UID}, op.Link
	r.deliver(op, history.Send, func(ctx context.Context, env *Env) error {
		if to == nil {
			return env.Publish(ctx, from, name, key, data, values)
		}
		m := &journal.Mail{Ref: ref(to), Key: "run:" + key, Veto: journal.NoSignals, Again: again}
		again = true
		return env.Send(ctx, m, history.Event{Kind: history.Signaled, Name: signal, Content: history.Content{Value: data}})
	})
}
