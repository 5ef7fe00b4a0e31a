package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// call runs one :many query and keeps its rows. In a pipeline it is run twice,
// first to queue the query and then to read the reply, so it does nothing else.
type call func(ctx context.Context, q *db.Queries) error

// query returns the call that runs a generated query, and puts its rows in rows unless that is nil.
func query[P, R any](rows *[]R, run func(*db.Queries, context.Context, P) ([]R, error), params P) call {
	return func(ctx context.Context, q *db.Queries) error {
		got, err := run(q, ctx, params)
		if rows != nil {
			*rows = got
		}
		return err
	}
}

// plainQuery is [query] for one without parameters.
func plainQuery[R any](rows *[]R, run func(*db.Queries, context.Context) ([]R, error)) call {
	return query(rows, func(q *db.Queries, ctx context.Context, _ struct{}) ([]R, error) { return run(q, ctx) }, struct{}{})
}

// fetch runs a query that is safe to repeat on one shard.
func fetch[P, R any](ctx context.Context, s *Store, sh *shard, run func(*db.Queries, context.Context, P) ([]R, error), params P) (rows []R, err error) {
	if err := s.read(ctx, sh, query(&rows, run, params)); err != nil {
		return nil, err
	}
	return rows, nil
}

// gather is [fetch] on each of some shards.
func gather[P, R any](ctx context.Context, s *Store, shards []*shard, run func(*db.Queries, context.Context, P) ([]R, error), params P) (all []R, err error) {
	for _, sh := range shards {
		rows, err := fetch(ctx, s, sh, run, params)
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, nil
}

// eachShard calls f for every shard, and leaves half of the readers to other callers.
func (s *Store) eachShard(ctx context.Context, f func(context.Context, *shard) error) error {
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(readers / 2)
	for _, sh := range s.shards {
		g.Go(func() error { return f(ctx, sh) })
	}
	return g.Wait()
}

// share is one shard's part of a number of rows.
func (s *Store) share(rows int) int { return (rows + len(s.shards) - 1) / len(s.shards) }

// readIn is read, or with a user's transaction runs the call in that.
func (s *Store) readIn(ctx context.Context, sh *shard, in journal.Tx, c call) error {
	if in != nil {
		return explain(c(ctx, sh.on(replanning(in))))
	}
	return s.read(ctx, sh, c)
}

func (s *Store) transact(ctx context.Context, f func(pgx.Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// If this process freezes, Postgres frees the transaction's locks.
	begin := fmt.Sprintf("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = %s", millis(callTimeout/3))
	return explain(pgx.BeginTxFunc(ctx, s.reads, pgx.TxOptions{BeginQuery: begin}, f))
}
