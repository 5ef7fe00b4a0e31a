package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/runtime/internal/bell"
)

// Shards share the store's connections, so one that hangs must not keep them. A
// call that fails or is slow has its shard checked. If the check fails too, the
// shard is down: its calls are cancelled, and new ones fail without taking a
// connection, until a check passes. Callers try again as in any other outage.
const (
	slowCall         = 250 * time.Millisecond
	checkLockTimeout = "250ms"
	checkTimeout     = 2 * time.Second
	checkPause       = 250 * time.Millisecond
)

type health struct {
	suspected bell.Bell
	spell     atomic.Pointer[spell]
}

// spell is a time for which a shard is up. The cause of its end is why the shard is down.
type spell struct {
	context.Context
	end context.CancelCauseFunc
}

func (h *health) init() {
	h.suspected = bell.New()
	h.recover()
}

func (h *health) recover() {
	ctx, end := context.WithCancelCause(context.Background())
	h.spell.Store(&spell{ctx, end})
}

func (sh *shard) down() bool {
	spell := sh.health.spell.Load()
	return spell != nil && spell.Err() != nil
}

// Down reports whether one of several shards is out of reach.
func (s *Store) Down(shard int) bool { return s.shards[shard].down() }

// watch makes a call that depends on some shards, unless or until one is down.
func (s *Store) watch(ctx context.Context, shards []*shard, call func(context.Context) error) error {
	if len(shards) == 0 {
		return call(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	for _, sh := range shards {
		spell := sh.health.spell.Load()
		if spell.Err() != nil {
			return context.Cause(spell)
		}
		defer context.AfterFunc(spell, func() { cancel(context.Cause(spell)) })()
	}
	suspect := func() {
		for _, sh := range shards {
			sh.health.suspected.Ring()
		}
	}
	defer time.AfterFunc(slowCall, suspect).Stop()
	err := call(ctx)
	if err == nil {
		return nil
	}
	if errors.Is(context.Cause(ctx), errShardDown) {
		// Not the cause itself, which may be final: this call may have committed.
		return errShardDown
	}
	suspect()
	return err
}

var errShardDown = errors.New("a shard is down")

// closeGrace is how long the server has to close a connection whose statement was given up.
const closeGrace = 250 * time.Millisecond

// hangUp bounds the closing of a broken connection, which keeps its place in the pool meanwhile.
// pgx would wait 15s for the server, and a Citus coordinator does not answer while a node is silent.
func hangUp(conn *pgx.Conn) {
	if conn.IsClosed() {
		socket := conn.PgConn().Conn()
		time.AfterFunc(closeGrace, func() { _ = socket.Close() })
	}
}

// hangUpOnClose has a pool call [hangUp].
func hangUpOnClose(c *pgxpool.Config) {
	then := c.BeforeClose
	c.BeforeClose = func(conn *pgx.Conn) {
		if hangUp(conn); then != nil {
			then(conn)
		}
	}
}

func (s *Store) checkOnSuspicion(sh *shard) {
	for {
		if !sh.down() {
			select {
			case <-sh.health.suspected:
			case <-s.ctx.Done():
			}
		}
		err := s.check(sh)
		switch {
		case s.ctx.Err() != nil:
			return
		case err != nil && !sh.down():
			s.Logger.Warn("a shard is down, and its runs wait", "schema", sh.name, "error", err)
			sh.health.spell.Load().end(err)
		case err != nil:
			s.Logger.Debug("a shard is still down", "schema", sh.name, "error", err)
		case sh.down():
			s.Logger.Info("a shard is back", "schema", sh.name)
			sh.health.recover()
			s.waiters.refreshAll()
			if sub := s.hints.worker.Load(); sub != nil {
				sub.Due(sh.index, 0)
				sub.Tickets()
			}
		}
		select {
		case <-time.After(checkPause):
		case <-s.ctx.Done():
		}
	}
}

// check returns why a shard's tables cannot be read and written, or nil. It changes no row.
func (s *Store) check(sh *shard) error {
	// This is not prepared, since preparing would wait for locks before the timeout is set.
	var script string
	for _, statement := range []string{"SELECT FROM %s.%s LIMIT 0;", "UPDATE %s.%s SET uid = NULL WHERE false;"} {
		for _, table := range runTables {
			script += fmt.Sprintf(statement, sh.quoted(), table)
		}
	}
	ctx, cancel := context.WithTimeout(s.ctx, callTimeout)
	defer cancel()
	err := s.checks.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		var err error
		for _, message := range append(remoteBegin(checkLockTimeout), script) {
			if err == nil {
				_, err = conn.Conn().PgConn().Exec(ctx, message).ReadAll()
			}
		}
		_, _ = conn.Exec(ctx, "ROLLBACK") // If this fails, the pool closes the connection.
		return err
	})
	switch c := code(err); {
	case err == nil:
		return nil
	case c == undefinedTable || c == "3F000":
		return fmt.Errorf("%w: %w", errShardDown, err)
	case c == "" || c == lockNotAvailable || strings.Contains("08 57 58", c[:2]):
		// Only the text is kept, so that callers take it for an outage and try again.
		return fmt.Errorf("%w: schema %q: %s", errShardDown, sh.name, err.Error())
	}
	return nil // It answered. A role or a server that only reads is refused the update.
}
