package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Start implements [journal.Journal].
func (s *Store) Start(ctx context.Context, start *journal.Start) (history.UID, error) {
	own := *start
	r := &request{start: &own}
	if len(start.Labels) > 0 {
		labels, _ := json.Marshal(start.Labels) // A map of strings always encodes.
		r.labels = string(labels)
	}
	if start.Tx != nil {
		return s.startInTx(ctx, r)
	}
	for pause := newPause(outageLimit); ; {
		err := s.submitStart(ctx, r)
		if code(err) == "23505" { // It exists, and has given up its key.
			err, r.ok = nil, false
		}
		if err == nil && !r.ok {
			// The key is taken, perhaps by an earlier try. Retention may free it again.
			uid, err := s.holder(ctx, start.Ref)
			if errors.Is(err, value.ErrNotFound) {
				continue
			}
			if err != nil || uid != start.UID {
				return uid, err
			}
			// A child's UID is the same each time its start is delivered, so only the lease shows whose try it was.
			if start.Lease.Worker != 0 {
				if _, err := s.Write(ctx, &journal.Write{Ref: start.Ref, Lease: start.Lease, Pos: journal.End}); err != nil {
					return start.UID, err
				}
			}
		}
		if err == nil {
			s.announce(r, start.Ref, &start.Summary, start.Lease.Worker == 0, start.Due, start.Lease.Worker != 0)
			return start.UID, nil
		}
		cause, err := s.again(ctx, err)
		if err == nil {
			err = pause.after(ctx, s, cause)
		}
		if err != nil {
			return history.UID{}, err
		}
	}
}

// holder returns the run's own UID if it exists under any id, or else that of the run with its key.
func (s *Store) holder(ctx context.Context, run journal.Ref) (history.UID, error) {
	row, err := s.Find(ctx, run.Key)
	if row.UID == run.UID || err != nil && !errors.Is(err, value.ErrNotFound) {
		return row.UID, err
	}
	if first, err := s.History(ctx, run, 0, 0, nil); len(first) > 0 || err != nil {
		return run.UID, err
	}
	return row.UID, err
}

func (s *Store) submitStart(ctx context.Context, r *request) error {
	key := r.start.Key
	if r.start.Lease.Worker != 0 { // Its caller hears of it from the worker.
		return s.submit(ctx, key, r)
	}
	s.waiters.starting(hash(key))
	err := s.submit(ctx, key, r)
	if err != nil || !r.ok {
		s.waiters.refresh(hash(key))
	}
	return err
}

// announce tells whoever may be waiting what a commit did to a run.
func (s *Store) announce(r *request, run journal.Ref, sum *journal.Summary, parked bool, due history.Time, local bool) {
	if r.hinted != "" {
		s.hear(r.hinted)
		return
	}
	if sum.Status.Finished() || sum.Status == history.NeedsReview {
		s.hintOutcome(run.Key, local)
	}
	if sum.Flags&journal.Queued != 0 && (sum.Status.Finished() || sum.Status == history.Pending) {
		s.hint(ticketHint)
	}
	if parked && !sum.Status.Finished() && due != history.Never {
		s.hintDue(s.shard(run.Key), run.Workflow, due)
	}
}

var spareRequests = sync.Pool{New: func() any { return new(request) }}

// Write implements [journal.Journal]. It waits out any outage, so that workflow code never sees one.
func (s *Store) Write(ctx context.Context, w *journal.Write) (int, error) {
	if w.Tx != nil {
		return s.writeInTx(ctx, w)
	}
	r := spareRequests.Get().(*request)
	r.write = *w
	defer func() {
		if w.Lease.Worker != 0 { // Another's may still be in a group.
			*r = request{done: r.done}
			spareRequests.Put(r)
		}
	}()
	for pause := newPause(0); ; {
		err := s.submit(ctx, w.Key, r)
		if err == nil && r.check {
			// The write was skipped, or its reply was lost.
			c := r.checked
			held, leaves := c.Token == w.Lease.Token && c.Live, w.Park || w.Summary != nil && w.Summary.Status.Finished()
			switch {
			case c.Landed && (held || leaves):
				r.ok, r.counter = true, int(c.Mail)
			case c.Taken, !c.Live, !held && !w.Seize:
				return 0, journal.ErrFenced
			}
		}
		if err == nil && r.ok {
			if w.Summary != nil {
				due := w.Due
				if r.counter > w.Seen {
					due = 0
				}
				s.announce(r, w.Ref, w.Summary, w.Park, due, w.Local)
			}
			if w.Answers {
				s.hintOutcome(w.Key, false)
			}
			if w.Seize {
				s.hintMail(w.UID) // Its worker finds that it is fenced.
			}
			return r.counter, nil
		}
		if code(err) == "23505" {
			err = nil // The position is taken.
		}
		cause, err := s.again(ctx, err)
		if err == nil && (r.check || cause != nil) {
			err = pause.after(ctx, s, cause)
		}
		if err != nil {
			return 0, err
		}
		r.check = !r.check || cause != nil
	}
}

// Send implements [journal.Journal].
func (s *Store) Send(ctx context.Context, mail *journal.Mail) error {
	m := *mail
	var since history.Time
	if m.Key != "" && !m.Again {
		since = s.Now() // A caller's key may have served an earlier run with this id.
	}
	if m.Key == "" {
		m.Key = rand.Text() // So that sending it again after a lost reply adds nothing.
	}
	if m.Tx != nil {
		return s.sendInTx(ctx, &m)
	}
	sh, r := s.shard(m.Ref.Key), &request{mail: &m}
	for pause := newPause(outageLimit); ; {
		if m.Again {
			if arrived, err := s.arrived(ctx, &m, since); arrived || err != nil {
				return err
			}
		}
		err := s.submit(ctx, m.Ref.Key, r)
		if err == nil && r.ok {
			if r.leased {
				s.hintMail(r.uid)
			} else {
				s.hintDue(sh, m.Workflow, 0)
			}
			return nil
		}
		if err == nil {
			var rows []db.CheckMailRow
			if err := s.read(ctx, sh, checkMail(&m, &rows)); err != nil {
				return err
			}
			if settled, err := mailFate(&m, rows); settled {
				return err
			}
		}
		cause, err := s.again(ctx, err)
		if err == nil {
			err = pause.after(ctx, s, cause)
		}
		if err != nil {
			return err
		}
		m.Again = m.Again || cause != nil
	}
}

// arrived reports whether an earlier try reached a run, which may have given up the id since.
func (s *Store) arrived(ctx context.Context, m *journal.Mail, since history.Time) (bool, error) {
	sh := s.shard(m.Ref.Key)
	uids, err := fetch(ctx, s, sh, (*db.Queries).EarlierMail,
		db.EarlierMailParams{Workflow: m.Workflow, ID: m.ID, Retired: journal.RetiredPrefix(m.ID), Key: m.Key, Since: stamp(since)})
	for _, uid := range uids {
		s.hintMail(uid.Bytes)
		s.hintDue(sh, m.Workflow, 0)
	}
	return len(uids) > 0, err
}

func checkMail(m *journal.Mail, rows *[]db.CheckMailRow) call {
	return query(rows, (*db.Queries).CheckMail, db.CheckMailParams{Key: m.Key, ID: m.ID, Workflow: m.Workflow})
}

// mailFate says what became of mail that was not taken. If it is not settled, the run's row was busy.
func mailFate(m *journal.Mail, rows []db.CheckMailRow) (settled bool, err error) {
	if len(rows) == 0 || m.UID != (history.UID{}) && m.UID != rows[0].Uid.Bytes {
		return true, journal.NotFound(m.Ref.Key)
	}
	switch row := rows[0]; {
	case row.Delivered:
		return true, nil
	case row.Flags < 0:
		return true, fmt.Errorf("%w: run %s %q has finished", value.ErrTooLate, m.Workflow, m.ID)
	default:
		err := m.Vetoed(journal.Flags(row.Flags))
		return err != nil, err
	}
}
