package sagatest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

// uncommitted holds what was done in callers' transactions. It reaches the
// journal in memory only when the database says that they have committed.
type uncommitted struct {
	changesMu sync.Mutex
	changes   []change
}

// change is a start, mail, or the retiring of a finished run.
type change struct {
	xact
	run   journal.Ref
	start *journal.Start
	mail  *journal.Mail
}

// xact names a transaction, and the savepoint in it that is current. Outside one it is zero.
type xact struct{ top, current int64 }

var errOtherDatabase = errors.New("sagatest: the transaction is not on the Env's database, so the Env cannot see it commit: " +
	"begin it on env.Pool(), or give your pool to sagatest.Database")

// identify asks a caller's transaction who it is.
func (e *Env) identify(ctx context.Context, tx journal.Tx) (x xact, err error) {
	var ask func(query string, args ...any) pgx.Row
	switch tx := tx.(type) {
	case nil:
		return x, nil
	case *sql.Tx:
		ask = func(query string, args ...any) pgx.Row { return tx.QueryRowContext(ctx, query, args...) }
	case pgx.Tx:
		ask = func(query string, args ...any) pgx.Row { return tx.QueryRow(ctx, query, args...) }
	}
	if !e.hasDatabase() {
		return x, errOtherDatabase
	}
	var server time.Time
	if err := e.pool.QueryRow(ctx, "SELECT pg_postmaster_start_time()").Scan(&server); err != nil {
		return x, err
	}
	// A savepoint's id shows only in a row written under it. A large object is a row that needs no table.
	var object, low int64
	var same bool
	if err := ask("SELECT pg_current_xact_id()::text::bigint, lo_create(0)::bigint, pg_postmaster_start_time() = $1", server).Scan(&x.top, &object, &same); err != nil {
		return x, err
	}
	if err := ask("SELECT xmin::text::bigint, lo_unlink(oid) FROM pg_largeobject_metadata WHERE oid = $1::bigint::oid", object).Scan(&low, new(int)); err != nil {
		return x, err
	}
	if !same {
		return x, errOtherDatabase
	}
	x.current = x.top + int64(uint32(low-x.top)) // A row has only the low 32 bits.
	return x, nil
}

// land applies the changes that have committed since it last looked, and reports whether there were any.
func (e *Env) land() bool {
	e.changesMu.Lock()
	defer e.changesMu.Unlock()
	return e.landLocked()
}

func (e *Env) landLocked() (landed bool) {
	open := map[int64]bool{} // A transaction that commits during the loop must keep its order.
	e.changes = slices.DeleteFunc(e.changes, func(c change) bool {
		var status string
		err := e.pool.QueryRow(working, "SELECT pg_xact_status($1::bigint::text::xid8)", c.current).Scan(&status)
		switch {
		case err != nil:
		case status == "aborted":
			e.note(c.run.Key, "a transaction rolls back, with what it started or sent")
		case status != "committed" || open[c.top]:
			open[c.top] = true
			return false
		default:
			landed, err = true, e.apply(c)
		}
		if err != nil {
			e.t.Errorf("sagatest: cannot apply a transaction's change to %s %q: %v", c.run.Workflow, c.run.ID, err)
		}
		return true
	})
	return landed
}

func (e *Env) apply(c change) (err error) {
	switch {
	case c.start != nil:
		_, err = e.journal.Start(working, c.start)
	case c.mail != nil:
		if err = e.journal.Send(working, c.mail); err != nil {
			return fmt.Errorf("%w: time passed while the signal's transaction was open", err)
		}
		e.poke(c.run.Key)
	default:
		_, err = e.journal.Retire(working, c.run, nil)
	}
	return err
}

// view is a key as one transaction sees it.
type view struct {
	xact
	started *journal.Start // By this transaction.
	retired bool           // It has freed the key of the journal's run.
	locked  bool           // Another transaction has done either.
}

// within calls f with the key as tx sees it, while no change lands. tx may be nil.
func (e *Env) within(ctx context.Context, tx journal.Tx, key journal.Key, f func(view) error) error {
	x, err := e.identify(ctx, tx)
	if err != nil {
		return err
	}
	e.changesMu.Lock()
	defer e.changesMu.Unlock()
	e.landLocked()
	v := view{xact: x}
	for _, c := range e.changes {
		switch {
		case c.run.Key != key || c.mail != nil:
		case c.top != x.top:
			v.locked = true
		case c.start != nil:
			v.started = c.start
		default:
			v.retired = true
		}
	}
	return f(v)
}

// record applies a change now or, if it was made in a transaction, keeps it for later.
func (e *Env) record(c change) error {
	if c.top != 0 {
		e.changes = append(e.changes, c)
		return nil
	}
	return e.apply(c)
}

// create is the journal's Start. As in Postgres, it waits for another transaction that has taken the key.
func (e *Env) create(ctx context.Context, s *journal.Start) (uid history.UID, err error) {
	for {
		var locked bool
		err := e.within(ctx, s.Tx, s.Key, func(v view) error {
			row, absent := e.journal.Find(ctx, s.Key)
			switch locked = v.locked; {
			case locked:
			case v.started != nil:
				uid = v.started.UID
			case absent == nil && !v.retired:
				uid = row.UID
			default:
				uid = s.UID
				return e.record(change{xact: v.xact, run: s.Ref, start: s})
			}
			return nil
		})
		if err != nil || !locked {
			return uid, err
		}
		select {
		case <-time.After(e.patience / 10):
		case <-ctx.Done():
			return uid, ctx.Err()
		}
	}
}

// send is the journal's Send.
func (e *Env) send(ctx context.Context, m *journal.Mail) error {
	return e.within(ctx, m.Tx, m.Ref.Key, func(v view) error {
		if m.Tx == nil {
			return e.journal.Send(ctx, m)
		}
		if v.started == nil {
			if err := e.journal.Refusal(m); err != nil {
				return err
			}
		}
		return e.record(change{xact: v.xact, run: m.Ref, mail: new(*m)})
	})
}

func (j driven) Retire(ctx context.Context, run journal.Ref, in journal.Tx) (freed bool, err error) {
	err = j.env.within(ctx, in, run.Key, func(v view) error {
		row, absent := j.Journal.Find(ctx, run.Key)
		switch {
		case v.started != nil:
		case absent != nil || row.UID != run.UID || v.locked:
			freed = true // The start that follows finds out who has the key.
		case row.Status.Finished():
			freed = true
			return j.env.record(change{xact: v.xact, run: run})
		}
		return nil
	})
	return freed, err
}

func (j driven) History(ctx context.Context, run journal.Ref, from, to int, in journal.Tx) (rows [][]byte, err error) {
	err = j.env.within(ctx, in, run.Key, func(v view) (err error) {
		if v.started != nil && v.started.UID == run.UID && from == 0 {
			rows = [][]byte{v.started.Data}
		} else {
			rows, err = j.Journal.History(ctx, run, from, to, nil)
		}
		return err
	})
	return rows, err
}

func (j driven) Find(ctx context.Context, key journal.Key) (journal.Row, error) {
	j.env.land()
	return j.Journal.Find(ctx, key)
}
