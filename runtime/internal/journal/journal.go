// Package journal is the contract between the executor and its storage. The
// Postgres store and the test kit's memory both implement it. It deals in rows
// of encoded events, and imports only history, value and queue.
package journal

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/queue"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Journal stores runs. Start, Write and Send are safe to repeat with the same
// argument, and an implementation repeats them itself after a lost reply.
type Journal interface {
	// Now estimates the database's time.
	Now() history.Time

	// Start creates a run unless its key is taken, and reports the UID of the run that has the key.
	// If this run exists already, even under another id, that is its own UID, or without the lease that s asks for, [ErrFenced].
	Start(ctx context.Context, s *Start) (history.UID, error)

	// Write appends to a run's history and returns the Seq of its latest mail.
	// It gives [ErrFenced] when the lease or the position is no longer the writer's.
	Write(ctx context.Context, w *Write) (mail int, err error)

	// Send puts mail in a run's inbox and wakes the run. It gives
	// value.ErrNotFound or value.ErrTooLate. Mail whose key was seen is dropped.
	Send(ctx context.Context, m *Mail) error

	// Inbox returns a run's mail after the given Seq, in order.
	Inbox(ctx context.Context, run Ref, after int) ([]InboxRow, error)

	// Find returns a run's row, or value.ErrNotFound.
	Find(ctx context.Context, key Key) (Row, error)

	// History returns a run's rows of events from one position up to another, inclusive.
	// With a Tx, it sees what that transaction has written.
	History(ctx context.Context, run Ref, from, to int, in Tx) ([][]byte, error)

	// Await returns a run's row once it is finished or needs review.
	Await(ctx context.Context, key Key) (Row, error)

	// AwaitReply is Await, and also returns once the run has a reply at or after a position,
	// or with another's row once that has its key.
	AwaitReply(ctx context.Context, run Ref, pos int) (Row, error)

	// Retire frees the key of a finished run by giving the run another id. It reports false if the run is live.
	Retire(ctx context.Context, run Ref, in Tx) (bool, error)

	// Atomically runs f in a transaction.
	Atomically(ctx context.Context, f func(Tx) error) error

	Catalog
}

// ErrFenced says that a write did not land, because the run is someone else's now.
var ErrFenced = errors.New("the run's lease was lost")

// NotFound returns the error for a key that no run has.
func NotFound(key Key) error { return fmt.Errorf("%w: %s %q", value.ErrNotFound, key.Workflow, key.ID) }

// End is a position past every row of a history.
const End = 1<<31 - 1

// Key names a run as users do.
type Key struct{ Workflow, ID string }

// MaxText is the limit on an id, a signal key, or a label's name or value, in bytes.
const MaxText = 1024

// CheckText reports why s cannot be stored in an indexed column.
func CheckText(what, s string) error {
	switch {
	case s == "":
		return fmt.Errorf("%s is empty", what)
	case len(s) > MaxText:
		return fmt.Errorf("%s has %d bytes, and the limit is %d", what, len(s), MaxText)
	case !utf8.ValidString(s) || strings.ContainsRune(s, 0):
		return fmt.Errorf("%s %q is not UTF-8 text without NUL", what, s)
	}
	return nil
}

// Ref names one run for ever.
type Ref struct {
	Key
	UID history.UID
}

// Replaced reports whether the row that r's key gives is another run's. A zero UID means whichever run has the key.
func (r Ref) Replaced(by Row) bool { return r.UID != history.UID{} && r.UID != by.UID }

// RetiredID returns the n-th id that a run may take when it gives up its own.
func RetiredID(run Ref, n int) string {
	return fmt.Sprintf("%s%x.%d", RetiredPrefix(run.ID), run.UID[:], n)
}

// RetiredPrefix returns what precedes the UID in the id of a run that has given up id.
func RetiredPrefix(id string) string {
	return strings.ToValidUTF8(id[:min(len(id), MaxText-64)], "") + "~"
}

// Lease is a worker's right to write one run. The token is random, and new for each claim.
type Lease struct{ Worker, Token int64 }

// Flags are what senders and operators need to know of a live run. The bits are stored.
type Flags int16

// The flags of a live run.
const (
	NoSignals Flags = 1 << iota // It is undoing.
	NoCancel                    // It is past a pivot, or is a compensation.
	Unserved                    // The last worker to load it lacked a function that it needs.
	Queued                      // It has a ticket, which its end gives back.
)

// Summary is the part of a run's state that the tables cache.
type Summary struct {
	Status  history.Status
	Version int // The version it began at. Zero before its first execution.
	Replays int // The version that a worker must be able to replay. Zero when undoing, which takes no code.
	Needs   int // The lowest version that a worker's code may have.
	Flags   Flags
	Base    int // The position of the row in which the current history starts.
}

// Tx is a user's transaction, of a type that the store knows.
type Tx any

// StepTx is the transaction of a transactional step.
type StepTx interface {
	// User returns the pgx.Tx or *sql.Tx that the step is given.
	User() Tx
	// Rollback ends the transaction, unless a write has committed it.
	Rollback()
}

// Start creates a run with the first row of its history.
type Start struct {
	Ref
	Summary
	Data   []byte
	Labels map[string]string
	Lease  Lease         // If set, the run is born leased.
	Due    history.Time  // Otherwise, when it may be claimed: zero is now, and Never is on mail.
	Ticket *queue.Ticket // If set, the run waits for its queue's mail.
	Tx     Tx
}

// Write appends a row, changes the summary, or both. With neither, it only checks the lease and the inbox.
// A finished status ends the run. An implementation may keep a Write only until it returns.
type Write struct {
	Ref
	Lease Lease
	Pos   int
	Data  []byte

	Summary *Summary

	// Park gives up the lease. The run can be claimed at Due, or at once if there is mail after Seen.
	// It needs a Summary.
	Park bool
	Due  history.Time
	Seen int

	// Seize is an operator's write: it takes the run from whoever holds it and gives it Lease.
	// It is fenced by the position alone, and needs Data and a Summary.
	Seize bool

	// Answers says that Data holds a reply to a signal. It needs a Summary.
	Answers bool

	// Local says that the caller who waits for this run is probably in this process.
	Local bool

	// Tx, if set, holds a step's own work. The write joins it and commits it.
	// It has Data and no Summary.
	Tx StepTx
}

// CommitError says that a [Write] with a Tx did not commit, and that the lease still holds.
type CommitError struct {
	Err  error
	Lost bool // The connection broke, which is no fault of the step.
}

func (e *CommitError) Error() string { return "commit: " + e.Err.Error() }
func (e *CommitError) Unwrap() error { return e.Err }

// Mail is an event for a run's inbox.
type Mail struct {
	Ref         // A zero UID means whichever run has the key.
	Key  string // Drops a repeat.
	Data []byte
	Veto Flags // The run's flags that make it too late.
	Tx   Tx

	// Again says that it may have reached a run that has since given up the id. No other mail may ever have its Key.
	Again bool
}

// Vetoed returns the error for mail to a run with the given flags, or nil if the run takes it.
func (m *Mail) Vetoed(run Flags) error {
	switch {
	case run&m.Veto&NoSignals != 0:
		return fmt.Errorf("%w: run %s %q is being undone", value.ErrTooLate, m.Workflow, m.ID)
	case run&m.Veto != 0:
		return fmt.Errorf("%w: run %s %q is past its pivot, or is a compensation", value.ErrTooLate, m.Workflow, m.ID)
	}
	return nil
}

// InboxRow is mail as stored.
type InboxRow struct {
	Seq  int
	At   history.Time
	Data []byte
}

// Row is what the tables say of a run.
type Row struct {
	Ref
	Summary
	Labels   map[string]string
	Created  history.Time
	Ended    history.Time
	Last     int    // For a finished run, the position of its last row,
	Data     []byte // and from Await, that row.
	Mail     int    // For a live run: the Seq of its latest mail,
	Answered int    // one more than the position of its latest reply,
	Due      history.Time
	Worker   int64 // and the worker that holds it.
}

// Offer is a workflow that a worker serves, with the versions it can replay.
type Offer struct {
	Workflow string `json:"workflow"`
	Oldest   int    `json:"oldest"`
	Version  int    `json:"version"`
}

// Takes reports whether the offer covers a run.
func (o Offer) Takes(s Summary) bool {
	return s.Needs <= o.Version && (s.Replays == 0 || s.Replays >= o.Oldest)
}

// Claim is a run that a worker has leased, with its current history.
type Claim struct {
	Ref
	Summary
	Lease Lease
	At    history.Time // Mail sent before this is counted.
	Mail  int
	Rows  [][]byte   // From Base on.
	Inbox []InboxRow // At least those that the history lacks.
}
