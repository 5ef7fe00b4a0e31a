package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Unreachable reports whether a call failed only because the database did not answer.
func Unreachable(err error) bool {
	if code(err) != "" {
		return transient(err)
	}
	_, network := errors.AsType[net.Error](err)
	_, connect := errors.AsType[*pgconn.ConnectError](err)
	return network || connect || pgconn.SafeToRetry(err) || errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, errShardDown) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded)
}

// outageLimit is how long a caller waits for a database that cannot be reached.
const outageLimit = time.Minute

// read sends calls that are safe to repeat, and repeats them through an outage.
func (s *Store) read(ctx context.Context, sh *shard, calls ...call) error {
	for pause := newPause(outageLimit); ; {
		err := s.send(ctx, s.reads, sh.schema, "0", calls...)
		if err == nil || !transient(err) {
			return explain(err)
		}
		if err := pause.after(ctx, s, err); err != nil {
			return err
		}
	}
}

// ErrClosed is the error of a call on a closed store.
var ErrClosed = errors.New("the engine is closed")

// pause spaces the tries of one call.
type pause struct {
	next    time.Duration
	limit   time.Duration
	failing time.Time
}

// newPause gives up after failures that last for limit, or never if that is zero.
func newPause(limit time.Duration) pause { return pause{next: 500 * time.Microsecond, limit: limit} }

// after waits before another try. The cause is nil when a row was only busy.
func (p *pause) after(ctx context.Context, s *Store, cause error) error {
	switch {
	case cause == nil:
		p.failing = time.Time{}
	case p.failing.IsZero():
		p.failing = time.Now()
	case p.limit > 0 && time.Since(p.failing) > p.limit:
		return fmt.Errorf("the database has not answered for %v: %w", p.limit, cause)
	}
	t := time.NewTimer(p.next)
	defer t.Stop()
	p.next = min(2*p.next, 200*time.Millisecond)
	select {
	case <-t.C:
		return nil
	case <-s.ctx.Done():
		return ErrClosed
	case <-ctx.Done():
		if cause == nil || errors.Is(cause, ctx.Err()) {
			return ctx.Err()
		}
		return fmt.Errorf("%w: %w", ctx.Err(), cause)
	}
}

// code returns the SQLSTATE of err, or nothing if Postgres did not answer.
func code(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// transient reports whether another try may go better. The statement may have committed.
// Citus gives XX000 in place of a node's own code for some errors, such as a position that is taken.
func transient(err error) bool {
	c := code(err)
	return c == "" || c == "25006" || c == "XX000" || strings.Contains("08 40 53 57 58", c[:2])
}

// explain adds the remedy to an error that has one, unless it has been added.
func explain(err error) error {
	if _, done := errors.AsType[remedyError](err); done {
		return err
	}
	switch code(err) {
	case "42501":
		return remedyError{err, "the database role lacks a privilege: it needs USAGE on the schema, and SELECT, INSERT, UPDATE and DELETE on its tables"}
	case undefinedTable, "3F000":
		return remedyError{err, "the engine's schema is missing from this database, or `sagagen migrate --shards` has changed it: " +
			"in that case open the engine again when the command has finished"}
	case "42P05", "26000":
		return remedyError{err, "the connection pooler does not keep prepared statements: " +
			"add default_query_exec_mode=exec to the database URL, or set max_prepared_statements in PgBouncer 1.21 or newer"}
	}
	return err
}

type remedyError struct {
	cause  error
	remedy string
}

func (e remedyError) Error() string { return e.remedy + ": " + e.cause.Error() }
func (e remedyError) Unwrap() error { return e.cause }

// again sorts the error of a submitted request: it returns the cause to pause
// after, which is nil for a busy row, or the error to give up with.
func (s *Store) again(ctx context.Context, err error) (cause, final error) {
	switch {
	case err == nil || code(err) == lockNotAvailable:
		return nil, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case s.ctx.Err() != nil:
		return nil, ErrClosed
	case transient(err):
		return err, nil
	}
	return nil, explain(err)
}

const (
	lockNotAvailable = "55P03"
	undefinedTable   = "42P01"
)
