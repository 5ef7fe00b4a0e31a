// Package store is the journal on Postgres. All of the runtime's SQL is run from
// here, through the queries that sqlc generates into package db.
package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"hash/fnv"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/runtime/internal/bell"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

// Config is what a store needs beyond a pool.
type Config struct {
	Schema string
	Shards int // Zero is what the database has.
	Poll   time.Duration
	Logger *slog.Logger

	// PollOnly turns notifications off. Listen, if set, is the connection on which to receive them.
	PollOnly bool
	Listen   *pgx.ConnConfig
}

// The store's own connections, beside one that listens. They are made when first needed.
const (
	writers = 2
	readers = 4
)

const connectTimeout = 5 * time.Second

// Store is a [journal.Journal], and what a worker needs to hold leases.
type Store struct {
	Config
	clock

	user   *pgxpool.Pool  // For steps' transactions only, so that steps cannot starve the rest.
	sqlDB  func() *sql.DB // The same, through database/sql.
	simple bool           // The pools use the simple protocol.

	writes  *pgxpool.Pool // Group commits.
	reads   *pgxpool.Pool // Callers' reads, and writes that must not hold up a group.
	claims  *pgxpool.Pool // Claims and notifications.
	leases  *pgxpool.Pool // The worker's own row.
	checks  *pgxpool.Pool // Checks of shards that may be down.
	shards  []*shard
	home    *shard // The first schema, for the tables that are not per run. It is never down.
	surveys []*survey
	hints   hints
	waiters waiters

	ctx   context.Context // Ends at Close.
	close context.CancelFunc
	wg    sync.WaitGroup
}

var _ journal.Journal = (*Store)(nil)

// shard is one schema of runs.
type shard struct {
	*schema
	index   int
	writers [writers]writer
	health  health
}

// Open creates or upgrades the schema and returns its store.
func Open(ctx context.Context, pool *pgxpool.Pool, cfg Config) (_ *Store, err error) {
	s := &Store{Config: cfg, user: pool, simple: pool.Config().ConnConfig.DefaultQueryExecMode == pgx.QueryExecModeSimpleProtocol}
	s.ctx, s.close = context.WithCancel(context.Background())
	s.sqlDB = sync.OnceValue(s.openSQL)
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	for p, size := range map[**pgxpool.Pool]int32{&s.writes: writers, &s.reads: readers, &s.claims: 2, &s.leases: 1, &s.checks: 2} {
		c := pool.Config()
		sizeArrays(c)
		hangUpOnClose(c)
		c.MaxConns, c.MinConns, c.MinIdleConns = size, 0, 0
		// The pool goes on connecting after its caller gives up, so a silent peer would keep the place for minutes.
		c.ConnConfig.ConnectTimeout = cmp.Or(c.ConnConfig.ConnectTimeout, connectTimeout)
		// A failed statement is repeated anyway, so a ping before it only costs time.
		c.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
		if *p, err = pgxpool.NewWithConfig(s.ctx, c); err != nil {
			return nil, err
		}
	}
	if err := s.connect(ctx); err != nil {
		c := pool.Config().ConnConfig
		return nil, fmt.Errorf("cannot reach database %q at %s:%d as user %q: %w", c.Database, c.Host, c.Port, c.User, err)
	}
	meta, err := migrate(ctx, s.reads, cfg.Schema, cfg.Shards)
	if err == nil {
		err = settled(meta)
	}
	if err != nil {
		return nil, err
	}
	s.Shards = int(meta.Shards)
	s.home = &shard{schema: newSchema(cfg.Schema, s.Shards)}
	for i := range s.Shards {
		sh := &shard{schema: newSchema(shardSchema(cfg.Schema, i), s.Shards), index: i}
		if s.shards = append(s.shards, sh); s.Shards > 1 {
			sh.remote, sh.reaches = i > 0, []*shard{sh}
			sh.health.init()
		}
	}
	s.surveys = newSurveys(s.shards)
	if err := s.syncClock(ctx); err != nil {
		return nil, err
	}
	s.hints.init(cfg.Schema)
	s.waiters.init(s.Shards)
	for _, sh := range s.shards {
		for i := range sh.writers {
			sh.writers[i].wake = bell.New()
			s.wg.Go(func() { s.commitGroups(sh, &sh.writers[i]) })
		}
		s.wg.Go(func() { s.serveWaiters(sh) })
		if s.Shards > 1 {
			s.wg.Go(func() { s.checkOnSuspicion(sh) })
		}
	}
	s.wg.Go(s.notify)
	s.wg.Go(s.pollWaiters)
	return s, nil
}

func (s *Store) connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return s.reads.Ping(ctx)
}

// Close ends the store's goroutines and connections. The user's pool stays open.
func (s *Store) Close() {
	s.close()
	s.wg.Wait()
	for _, p := range []*pgxpool.Pool{s.writes, s.reads, s.claims, s.leases, s.checks} {
		if p != nil {
			p.Close()
		}
	}
}

// hash places a run. It is part of the stored format, since it chooses the shard.
func hash(key journal.Key) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(key.Workflow + "\x00" + key.ID))
	x := h.Sum64()
	// FNV's low bits follow the last bytes too closely to spread similar ids.
	x = (x ^ x>>33) * 0xff51afd7ed558ccd
	return x ^ x>>33
}

func (s *Store) shard(key journal.Key) *shard {
	if len(s.shards) == 1 {
		return s.shards[0]
	}
	return s.shards[hash(key)%uint64(len(s.shards))]
}
