package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

const (
	// callTimeout bounds a round trip, since a dead peer takes minutes to notice.
	callTimeout = 15 * time.Second
	// outageLimit is how long a caller waits for a database that cannot be reached.
	outageLimit = time.Minute
)

// These stand in the SQL files for the schema's name, its view that is named for the number of shards, and its own number.
const (
	placeholder      = "sagagen_schema"
	fencePlaceholder = placeholder + ".of_n_shards"
	indexPlaceholder = "'sagagen_shard'"
)

func fence(shards int) string { return fmt.Sprintf("of_%d_shards", shards) }

// schema puts its name into queries. Names are qualified, so no session state is needed.
type schema struct {
	name    string
	shards  int
	queries sync.Map

	remote  bool     // Citus may keep its tables on another server.
	reaches []*shard // Those whose health a pipeline depends on. None, if the database has one shard.
}

func newSchema(name string, shards int) *schema { return &schema{name: name, shards: shards} }

func (s *schema) quoted() string { return pgx.Identifier{s.name}.Sanitize() }

func (s *schema) sql(query string) string {
	if q, ok := s.queries.Load(query); ok {
		return q.(string)
	}
	var q string
	if strings.Contains(query, indexPlaceholder) {
		q = union(s.reaches, query)
	} else {
		q = strings.NewReplacer(fencePlaceholder, s.quoted()+"."+fence(s.shards), placeholder, s.quoted()).Replace(query)
	}
	s.queries.Store(query, q)
	return q
}

// on returns the schema's queries, each run at once on conn.
func (s *schema) on(conn db.DBTX) *db.Queries { return db.New(direct{s, conn}) }

type direct struct {
	*schema
	conn db.DBTX
}

func (d direct) Exec(ctx context.Context, query string, args ...any) (pgconn.CommandTag, error) {
	return d.conn.Exec(ctx, d.sql(query), args...)
}

func (d direct) Query(ctx context.Context, query string, args ...any) (pgx.Rows, error) {
	return d.conn.Query(ctx, d.sql(query), args...)
}

func (d direct) QueryRow(ctx context.Context, query string, args ...any) pgx.Row {
	return d.conn.QueryRow(ctx, d.sql(query), args...)
}

// call runs one :many query and keeps its rows. In a pipeline it is run twice,
// first to queue the query and then to read the reply, so it does nothing else.
type call func(ctx context.Context, q *db.Queries) error

// pipeline is the DBTX of those two passes.
type pipeline struct {
	db.DBTX // Nil: only Query can be pipelined.
	schema  *schema
	batch   pgx.Batch
	results pgx.BatchResults
}

var errQueued = errors.New("queued")

func (p *pipeline) Query(_ context.Context, query string, args ...any) (pgx.Rows, error) {
	if p.results != nil {
		return p.results.Query()
	}
	p.batch.Queue(p.schema.sql(query), args...)
	return nil, errQueued
}

type batcher interface {
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
}

// send runs calls in one round trip and one transaction. What they kept counts only if it returns nil.
func (s *Store) send(ctx context.Context, conn batcher, in *schema, lockTimeout string, calls ...call) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// A transaction of a step or a user has its own connection, and holds up nobody else.
	if pool, ok := conn.(*pgxpool.Pool); ok && len(in.reaches) > 0 {
		return s.watch(ctx, in.reaches, func(ctx context.Context) error { return s.sendToShard(ctx, pool, in, lockTimeout, calls) })
	}
	return s.pipe(ctx, conn, in, lockTimeout, nil, calls)
}

// remoteBegin begins a transaction that may reach a Citus node. Citus commits each statement of a
// pipeline by itself unless it sees a BEGIN, and tells the node only what SET sets. It does that by
// passing on the whole message, so each of these must be sent in one of its own.
func remoteBegin(lockTimeout string) []string {
	return []string{"BEGIN", "SET LOCAL citus.propagate_set_commands = 'local'", "SET LOCAL lock_timeout = '" + lockTimeout + "'"}
}

func (s *Store) sendToShard(ctx context.Context, pool *pgxpool.Pool, in *schema, lockTimeout string, calls []call) error {
	if !in.remote {
		return s.pipe(ctx, pool, in, lockTimeout, nil, calls)
	}
	return pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		begin := remoteBegin(lockTimeout)
		if s.simple { // The pipeline is one message.
			begin = begin[:1]
		}
		err := s.pipe(ctx, conn, in, lockTimeout, begin, calls)
		if code(err) != "" {
			_, _ = conn.Exec(ctx, "ROLLBACK") // If this fails, the pool closes the connection.
		}
		return err
	})
}

// pipe is one round trip. If there are statements that begin a transaction, it also commits it.
func (s *Store) pipe(ctx context.Context, conn batcher, in *schema, lockTimeout string, begin []string, calls []call) error {
	p := &pipeline{schema: in}
	q := db.New(p)
	for _, statement := range begin {
		p.batch.Queue(statement)
	}
	_, _ = q.Prepare(ctx, lockTimeout)
	for _, c := range calls {
		_ = c(ctx, q)
	}
	if begin != nil {
		p.batch.Queue("COMMIT")
	}
	sent := monotonic()
	p.results = conn.SendBatch(ctx, &p.batch)
	for range begin {
		_, _ = p.results.Exec() // An error is repeated by every later read.
	}
	now, err := q.Prepare(ctx, lockTimeout)
	if err == nil {
		s.observe(now[0].Time, sent, monotonic())
	}
	for _, c := range calls {
		if err == nil {
			err = c(ctx, q)
		}
	}
	if closed := p.results.Close(); err == nil {
		err = closed
	}
	return err
}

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

// explain adds the remedy to an error that has one.
func explain(err error) error {
	switch code(err) {
	case "42501":
		return fmt.Errorf("the database role lacks a privilege: it needs USAGE on the schema, and SELECT, INSERT, UPDATE and DELETE on its tables: %w", err)
	case "42P01", "3F000":
		return fmt.Errorf("the engine's schema is missing from this database, or `sagagen migrate --shards` has changed it: "+
			"in that case open the engine again when the command has finished: %w", err)
	case "42P05", "26000":
		return fmt.Errorf("the connection pooler does not keep prepared statements: "+
			"add default_query_exec_mode=exec to the database URL, or set max_prepared_statements in PgBouncer 1.21 or newer: %w", err)
	}
	return err
}

func uuid(u history.UID) pgtype.UUID { return pgtype.UUID{Bytes: u, Valid: u != history.UID{}} }

// stamp converts a time. Never is null.
func stamp(t history.Time) pgtype.Timestamptz {
	return pgtype.Timestamptz{Time: time.UnixMicro(int64(t)), Valid: t != history.Never}
}

// timeOf converts a timestamp, or gives null in its place.
func timeOf(t pgtype.Timestamptz, null history.Time) history.Time {
	if !t.Valid {
		return null
	}
	return history.TimeOf(t.Time)
}

func interval(d time.Duration) pgtype.Interval {
	return pgtype.Interval{Microseconds: d.Microseconds(), Valid: true}
}
