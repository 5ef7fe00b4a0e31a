package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

func signalEvent(name string, v any, key *string) (e history.Event, err error) {
	e = history.Event{Kind: history.Signaled, Name: name}
	if key != nil {
		if err := journal.CheckText("the signal's key", *key); err != nil {
			return e, fmt.Errorf("%w: %w", ErrInvalid, err)
		}
		e.Text = "signal:" + name + ":" + *key
	}
	if e.Value, err = value.Encode(v); err != nil {
		err = fmt.Errorf("the signal cannot be stored: %w", err)
	}
	return e, err
}

// Signal sends a run the signal that v points to.
func (c *Client) Signal(ctx context.Context, key journal.Key, name string, v any, o Options) error {
	_, err := c.signal(ctx, journal.Ref{Key: key}, name, v, o)
	return err
}

func (c *Client) signal(ctx context.Context, run journal.Ref, name string, v any, o Options) (key string, err error) {
	e, err := signalEvent(name, v, o.Key)
	if o.Labels != nil || o.Queue != "" || o.Priority != 0 || o.Exclusive != nil || !o.At.IsZero() || o.Delay != 0 || o.Restart || o.Signal != nil {
		err = errors.Join(err, errors.New("a signal takes only the options InTx, InSQLTx and SignalKey"))
	}
	if err := errors.Join(err, o.Err, known(run.Key)); err != nil {
		return "", err
	}
	return e.Text, c.send(ctx, run, e, o.Tx)
}

// send mails a signal. A repeat is never too late, even of the signal that came with the start, which the inbox has not seen.
func (c *Client) send(ctx context.Context, run journal.Ref, e history.Event, tx journal.Tx) error {
	err := c.Env().Send(ctx, &journal.Mail{Ref: run, Key: e.Text, Veto: journal.NoSignals, Tx: tx}, e)
	if e.Text == "" || !errors.Is(err, value.ErrTooLate) {
		return err
	}
	if run.UID == (history.UID{}) {
		row, unread := c.Env().Journal.Find(ctx, run.Key)
		if unread != nil {
			return unread
		}
		run = row.Ref
	}
	if first, unread := c.firstRow(ctx, run, tx); unread != nil || hasSignal(first, e.Text) {
		return unread
	}
	return err
}

// Ask sends a signal and waits for the workflow's reply. With a key that was sent before, it returns that signal's reply.
func (c *Client) Ask(ctx context.Context, key journal.Key, name string, v any, o Options) (Outcome, error) {
	if o.Tx != nil {
		return Outcome{}, errors.New("a reply cannot be awaited in a transaction, since the signal is sent only when that commits")
	}
	if err := known(key); err != nil {
		return Outcome{}, err
	}
	env := c.Env()
	row, err := env.Journal.Find(ctx, key)
	if err != nil {
		return Outcome{}, err
	}
	run, next, keyed := row.Ref, max(row.Answered, row.Base), o.Key != nil
	if !keyed {
		o.Key = new(rand.Text())
	}
	asked, err := c.signal(ctx, run, name, v, o)
	repeat := false
	if err == nil && keyed {
		if repeat, err = c.wasSent(ctx, row, asked); repeat {
			next = 0
		}
	}
	for ; err == nil; repeat = false {
		if !repeat { // A repeat's reply may be there already.
			if row, err = c.Env().Journal.AwaitReply(ctx, run, next); err != nil {
				break
			}
		}
		var rows [][]byte
		if rows, err = env.Journal.History(ctx, run, next, journal.End, nil); err != nil {
			break
		}
		next += len(rows)
		var events []history.Event
		events, err = env.Format.Decode(nil, rows...)
		for _, e := range events {
			if e.Kind == history.Replied && e.Name == asked {
				return Outcome{Value: e.Value, Err: e.Err}, nil
			}
		}
		switch {
		case err != nil:
		case row.Status.Finished() || row.UID != run.UID:
			err = fmt.Errorf("%w: run %s %q finished without replying", value.ErrTooLate, key.Workflow, key.ID)
		case row.Status == history.NeedsReview:
			err = fmt.Errorf("%w: it keeps the signal, and has not replied yet", value.ErrNeedsReview)
		}
	}
	return Outcome{}, err
}

// wasSent reports whether a signal with the key had reached a run before its row was read.
func (c *Client) wasSent(ctx context.Context, before journal.Row, key string) (bool, error) {
	env := c.Env()
	inbox, err := env.Journal.Inbox(ctx, before.Ref, before.Mail)
	if err != nil {
		return false, err
	}
	if mail, err := env.Open(inbox); err != nil || before.Status.Finished() || !hasSignal(mail, key) {
		return true, err
	}
	first, err := c.firstRow(ctx, before.Ref, nil) // It may have come with the start.
	return hasSignal(first, key), err
}

func hasSignal(events []history.Event, key string) bool {
	return slices.ContainsFunc(events, func(e history.Event) bool { return e.Kind == history.Signaled && e.Text == key })
}
