package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// callTimeout bounds a round trip, since a dead peer takes minutes to notice.
const callTimeout = 15 * time.Second

// pipeline is the DBTX on which calls are run twice: to queue their queries, and to read the replies.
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
	// A transaction of a step or a user takes none of the shared connections.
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
