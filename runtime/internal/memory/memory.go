// Package memory is the journal of the test kit: runs in maps, on a clock that
// moves only when told. Its conformance test holds it to the behaviour of the
// Postgres store. It imports only the journal's contract.
package memory

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/queue"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Journal is a [journal.Journal]. It ignores the transaction that a start or mail
// names: the test kit holds those back until that has committed.
type Journal struct {
	now atomic.Int64

	mu      sync.Mutex
	runs    map[journal.Key]*run
	uids    map[history.UID]*run
	all     []*run // In the order of creation.
	live    []*run
	entries map[string]journal.Entry
	queues  map[string]*queue.Queue
	changed chan struct{}
}

var _ journal.Journal = (*Journal)(nil)

type run struct {
	journal.Row
	token    int64
	seen     int
	rows     [][]byte
	inbox    []journal.InboxRow
	mailKeys map[string]bool
	ticket   *queue.Ticket
	admitted bool
}

// Tx is the transaction of a step, as a write to this journal needs it.
type Tx interface {
	journal.StepTx
	Commit(context.Context) error
}

// New returns an empty journal whose clock stands at now.
func New(now history.Time) *Journal {
	j := &Journal{runs: map[journal.Key]*run{}, uids: map[history.UID]*run{},
		entries: map[string]journal.Entry{}, queues: map[string]*queue.Queue{"": {}}}
	j.SetNow(now)
	return j
}

// Now implements [journal.Journal].
func (j *Journal) Now() history.Time { return history.Time(j.now.Load()) }

// SetNow moves the clock.
func (j *Journal) SetNow(now history.Time) { j.now.Store(int64(now)) }

// Changed returns a channel that is closed at the next change to any run.
func (j *Journal) Changed() <-chan struct{} {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.changed == nil {
		j.changed = make(chan struct{})
	}
	return j.changed
}

func (j *Journal) announce() {
	if j.changed != nil {
		close(j.changed)
		j.changed = nil
	}
}

// get returns the run that ref names, or nil.
func (j *Journal) get(ref journal.Ref) *run { return j.uids[ref.UID] }

// Start implements [journal.Journal].
func (j *Journal) Start(_ context.Context, s *journal.Start) (history.UID, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if r := cmp.Or(j.uids[s.UID], j.runs[s.Key]); r != nil {
		return r.UID, nil
	}
	r := &run{Row: journal.Row{Ref: s.Ref, Created: j.Now()}, rows: [][]byte{bytes.Clone(s.Data)}}
	if len(s.Labels) > 0 {
		r.Labels = maps.Clone(s.Labels)
	}
	if s.Ticket != nil {
		r.ticket = new(*s.Ticket)
		r.ticket.UID = s.UID
	}
	j.runs[s.Key], j.uids[s.UID], j.all, j.live = r, r, append(j.all, r), append(j.live, r)
	j.update(r, s.Summary, s.Lease, s.Due)
	return s.UID, nil
}

// update gives a run its summary, and either its lease or the time when it is due.
func (j *Journal) update(r *run, sum journal.Summary, lease journal.Lease, due history.Time) {
	r.Summary, r.Worker, r.token, r.Due = sum, lease.Worker, lease.Token, due
	switch {
	case sum.Status.Finished():
		r.Summary = journal.Summary{Status: sum.Status, Version: sum.Version, Base: sum.Base}
		r.Ended, r.Last = j.Now(), len(r.rows)-1
		r.Worker, r.token, r.Mail, r.Answered, r.Due = 0, 0, 0, 0, history.Never
		j.live = slices.DeleteFunc(j.live, func(other *run) bool { return other == r })
	case lease.Worker != 0:
		r.Due = history.Never
	case due == 0:
		r.Due = j.Now()
	}
	j.announce()
}

// Write implements [journal.Journal].
func (j *Journal) Write(ctx context.Context, w *journal.Write) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	r := j.get(w.Ref)
	if r == nil {
		return 0, journal.ErrFenced
	}
	held := r.Worker != 0 && r.token == w.Lease.Token
	if len(w.Data) > 0 && w.Pos < len(r.rows) {
		leaves := w.Park || w.Summary != nil && w.Summary.Status.Finished()
		if (held || leaves) && bytes.Equal(r.rows[w.Pos], w.Data) {
			return r.Mail, nil
		}
		return 0, journal.ErrFenced
	}
	if r.Status.Finished() || !held && !w.Seize {
		return 0, journal.ErrFenced
	}
	if w.Tx != nil {
		if err := w.Tx.(Tx).Commit(ctx); err != nil {
			return 0, &journal.CommitError{Err: err}
		}
	}
	if len(w.Data) > 0 {
		r.rows = append(r.rows, bytes.Clone(w.Data))
	}
	if w.Summary == nil {
		return r.Mail, nil
	}
	if w.Answers {
		r.Answered = w.Pos + 1
	}
	lease, due := w.Lease, w.Due
	if w.Park {
		lease = journal.Lease{}
	}
	if r.seen = w.Seen; r.Mail > w.Seen {
		due = min(due, j.Now())
	}
	j.update(r, *w.Summary, lease, due)
	return r.Mail, nil
}

// Send implements [journal.Journal].
func (j *Journal) Send(_ context.Context, m *journal.Mail) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if m.Again && slices.ContainsFunc(j.all, func(r *run) bool { return r.mailKeys[m.Key] }) {
		return nil
	}
	r := j.runs[m.Ref.Key]
	if err := r.refusal(m); err != nil || r.mailKeys[m.Key] {
		return err
	}
	if m.Key != "" {
		if r.mailKeys == nil {
			r.mailKeys = map[string]bool{}
		}
		r.mailKeys[m.Key] = true
	}
	j.deliver(r, m.Data)
	return nil
}

// Refusal returns the error that Send would give, and sends nothing.
func (j *Journal) Refusal(m *journal.Mail) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.runs[m.Ref.Key].refusal(m)
}

func (r *run) refusal(m *journal.Mail) error {
	switch {
	case r == nil || m.UID != (history.UID{}) && m.UID != r.UID:
		return journal.NotFound(m.Ref.Key)
	case r.mailKeys[m.Key]:
		return nil
	case r.Status.Finished():
		return fmt.Errorf("%w: run %s %q has finished", value.ErrTooLate, m.Workflow, m.ID)
	}
	return m.Vetoed(r.Flags)
}

func (j *Journal) deliver(r *run, data []byte) {
	r.Mail++
	r.inbox = append(r.inbox, journal.InboxRow{Seq: r.Mail, At: j.Now(), Data: bytes.Clone(data)})
	r.Due = min(r.Due, j.Now())
	j.announce()
}

// Inbox implements [journal.Journal].
func (j *Journal) Inbox(_ context.Context, ref journal.Ref, after int) ([]journal.InboxRow, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if r := j.get(ref); r != nil {
		return tail(r.inbox, after), nil
	}
	return nil, nil
}

// tail shares the elements, which never change.
func tail[T any](s []T, from int) []T { return slices.Clip(s[min(from, len(s)):]) }

// Find implements [journal.Journal].
func (j *Journal) Find(_ context.Context, key journal.Key) (journal.Row, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	r := j.runs[key]
	if r == nil {
		return journal.Row{}, journal.NotFound(key)
	}
	row := r.Row
	row.Labels = maps.Clone(row.Labels)
	return row, nil
}

// History implements [journal.Journal].
func (j *Journal) History(_ context.Context, ref journal.Ref, from, to int, _ journal.Tx) ([][]byte, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if r := j.get(ref); r != nil {
		return tail(r.rows[:min(to, len(r.rows)-1)+1], from), nil
	}
	return nil, nil
}

// Await implements [journal.Journal].
func (j *Journal) Await(ctx context.Context, key journal.Key) (journal.Row, error) {
	return j.AwaitReply(ctx, journal.Ref{Key: key}, journal.End)
}

// AwaitReply implements [journal.Journal].
func (j *Journal) AwaitReply(ctx context.Context, run journal.Ref, pos int) (journal.Row, error) {
	for {
		changed := j.Changed()
		if row, over, err := j.Outcome(ctx, run.Key, pos); over || err != nil || run.Replaced(row) {
			return row, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return journal.Row{}, ctx.Err()
		}
	}
}

// Outcome is AwaitReply without the wait. It reports whether that would return.
func (j *Journal) Outcome(ctx context.Context, key journal.Key, pos int) (row journal.Row, over bool, err error) {
	if row, err = j.Find(ctx, key); err != nil || !row.Status.Finished() {
		return row, row.Status == history.NeedsReview || row.Answered > pos, err
	}
	last, err := j.History(ctx, row.Ref, row.Last, row.Last, nil)
	row.Data = last[0]
	return row, true, err
}

// Runs returns every run, in the order of creation.
func (j *Journal) Runs() []journal.Ref {
	j.mu.Lock()
	defer j.mu.Unlock()
	refs := make([]journal.Ref, len(j.all))
	for i, r := range j.all {
		refs[i] = r.Ref
	}
	return refs
}
