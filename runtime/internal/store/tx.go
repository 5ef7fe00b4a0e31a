package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// userTx returns a user's transaction as the queries take it.
func userTx(tx journal.Tx) db.DBTX {
	if tx, ok := tx.(*sql.Tx); ok {
		return sqlTx{tx: tx}
	}
	return tx.(db.DBTX)
}

// replanning is userTx for queries that read tables. With no settings to guide it,
// Postgres would keep the plan that it made while a table was small.
func replanning(tx journal.Tx) db.DBTX {
	switch tx := tx.(type) {
	case *sql.Tx:
		return sqlTx{tx: tx, replan: true}
	case pgx.Tx:
		if tx.Conn().Config().DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
			return unprepared{tx}
		}
	}
	return userTx(tx)
}

type unprepared struct{ pgx.Tx }

func (t unprepared) Query(ctx context.Context, query string, args ...any) (pgx.Rows, error) {
	return t.Tx.Query(ctx, query, append([]any{pgx.QueryExecModeCacheDescribe}, args...)...)
}

// A statement in a user's transaction changes no setting and sends no
// notification, which would hold a cluster-wide lock through the commit.

func (s *Store) startInTx(ctx context.Context, r *request) (history.UID, error) {
	start, sh := r.start, s.shard(r.start.Key)
	q := sh.on(userTx(start.Tx)) // StartRuns reads no table, and is costly to plan.
	for {
		if err := s.startRuns([]*request{r})(ctx, q); err != nil {
			return history.UID{}, explain(err)
		}
		if r.ok && hasTicket(r) {
			s.hintUncommitted(ticketHint)
			return start.UID, s.addTickets([]*request{r})(ctx, sh.on(replanning(start.Tx)))
		}
		if r.ok {
			s.hintUncommitted(dueHint(sh, start.Workflow))
			return start.UID, nil
		}
		rows, err := sh.on(replanning(start.Tx)).FindRuns(ctx, db.FindRunsParams{Workflow: []string{start.Workflow}, ID: []string{start.ID}})
		if err != nil {
			return history.UID{}, err
		}
		if len(rows) > 0 {
			return rows[0].Uid.Bytes, nil
		}
	}
}

func (s *Store) sendInTx(ctx context.Context, m *journal.Mail) error {
	sh := s.shard(m.Ref.Key)
	q := sh.on(replanning(m.Tx))
	for {
		woken, err := q.SendMailWaiting(ctx, db.SendMailWaitingParams{ID: m.ID, Workflow: m.Workflow, Veto: int16(m.Veto), Key: m.Key, Data: m.Data})
		if err != nil {
			return explain(err)
		}
		if len(woken) > 0 {
			s.hintUncommitted(dueHint(sh, m.Workflow), mailHint(woken[0].Bytes))
			return nil
		}
		var rows []db.CheckMailRow
		if err := checkMail(m, &rows)(ctx, q); err != nil {
			return err
		}
		if settled, err := mailFate(m, rows); settled {
			return err
		}
	}
}

// stepTx is the transaction of a step. The step cannot end it: its work must commit with its record.
type stepTx struct {
	tx      pgx.Tx
	view    *sql.Tx // For a step that takes a *sql.Tx: a view of tx.
	release func()  // Gives the connection back, once tx has ended. It may be called again.
}

func newStepTx(tx pgx.Tx, release func()) stepTx {
	return stepTx{tx: tx, release: sync.OnceFunc(func() {
		hangUp(tx.Conn())
		release()
	})}
}

type guardedTx struct{ pgx.Tx }

var errEngineCommits = errors.New("a step must not commit or roll back its transaction: the engine does, together with the step's record")

func (guardedTx) Commit(context.Context) error   { return errEngineCommits }
func (guardedTx) Rollback(context.Context) error { return errEngineCommits }

func (t stepTx) User() journal.Tx {
	if t.view != nil {
		return t.view
	}
	return guardedTx{t.tx}
}

// Lost reports whether the transaction's connection has broken.
func (t stepTx) Lost() bool {
	t.takeBack()
	return t.tx.Conn().IsClosed()
}

// takeBack ends the step's use of the transaction.
func (t stepTx) takeBack() {
	if t.view != nil {
		_ = t.view.Rollback() // It closes open rows, and leaves tx alone.
	}
}

func (t stepTx) Rollback() {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	t.takeBack()
	_ = t.tx.Rollback(ctx) // pgx closes the connection if this fails, which also rolls back.
	t.release()
}

// Begin opens a step's transaction on the user's pool. Postgres ends it if it stays idle for too long.
func (s *Store) Begin(ctx context.Context, idle time.Duration) (journal.StepTx, error) {
	return s.beginning(ctx, func() (journal.StepTx, error) {
		conn, err := s.user.Acquire(ctx)
		if err != nil {
			return nil, err
		}
		tx, err := conn.BeginTx(ctx, stepTxOptions(idle))
		if err != nil {
			conn.Release()
			return nil, err
		}
		return newStepTx(tx, conn.Release), nil
	})
}

// beginning tries until ctx ends, since after an outage the pool is full of broken connections.
func (s *Store) beginning(ctx context.Context, begin func() (journal.StepTx, error)) (journal.StepTx, error) {
	for pause := newPause(0); ; {
		tx, err := begin()
		if err == nil {
			return tx, nil
		}
		if transient(err) {
			err = pause.after(ctx, s, err)
		}
		if err != nil {
			return nil, err
		}
	}
}

func stepTxOptions(idle time.Duration) pgx.TxOptions {
	return pgx.TxOptions{BeginQuery: "BEGIN; SET LOCAL idle_in_transaction_session_timeout = " + millis(idle)}
}

// busyLimit is how long a step's transaction waits for its run's row. The holder may be waiting for the step.
const busyLimit = 2 * time.Second

// cutOff reports whether an error of the engine's own statements says that the run's shard is out of reach.
// Citus reports the loss of a node as an error of the statement, sometimes XX000, and keeps the connection.
func cutOff(err error) bool {
	c := code(err)
	return errors.Is(err, errShardDown) || strings.HasPrefix(c, "08") || strings.HasPrefix(c, "57P") || c == "XX000"
}

// writeInTx appends inside a step's transaction, and commits it. It does not
// wait for a shard that is down, since the steps of all shards share the user's pool.
func (s *Store) writeInTx(ctx context.Context, w *journal.Write) (int, error) {
	tx, r, sh := w.Tx.(stepTx).tx, &request{write: *w}, s.shard(w.Key)
	w.Tx.(stepTx).takeBack()
	limitIdle := query(nil, (*db.Queries).LimitIdle, millis(busyLimit))
	record := func(ctx context.Context) error {
		return s.send(ctx, tx, sh.schema, "0", appendRuns([]*request{r}), limitIdle)
	}
	var err error
	for pause, began := newPause(0), time.Now(); err == nil && !r.ok; {
		if err = s.watch(ctx, sh.reaches, record); err != nil || r.ok {
			break
		}
		check := &request{write: *w, check: true}
		if err = s.submit(ctx, w.Key, check); err == nil && check.checked.Token != w.Lease.Token {
			return 0, journal.ErrFenced
		}
		if err == nil && time.Since(began) > busyLimit {
			err = fmt.Errorf("another transaction has held the run for %v", busyLimit)
		}
		if err == nil {
			err = pause.after(ctx, s, nil)
		}
	}
	if err != nil {
		lost := w.Tx.(stepTx).Lost() || cutOff(err)
		w.Tx.Rollback()
		return 0, &journal.CommitError{Err: err, Lost: lost}
	}
	commitCtx, cancel := context.WithTimeout(s.ctx, callTimeout)
	defer cancel()
	if err = s.watch(commitCtx, sh.reaches, tx.Commit); err == nil {
		w.Tx.(stepTx).release()
		return r.counter, nil
	}
	w.Tx.Rollback() // The commit is not sent to a shard that is down.
	// It may have committed. It held the run's row, so it is over once that row can be locked.
	counter, failed := s.Write(ctx, &journal.Write{Ref: w.Ref, Lease: w.Lease, Pos: journal.End})
	if failed != nil {
		return 0, failed
	}
	rows, failed := s.History(ctx, w.Ref, w.Pos, w.Pos, nil)
	if failed != nil || len(rows) > 0 && string(rows[0]) == string(w.Data) {
		return counter, failed
	}
	return 0, &journal.CommitError{Err: err, Lost: code(err) == "" || cutOff(err)}
}
