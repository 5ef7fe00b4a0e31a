package store

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// listen starts receiving other processes' hints.
func (s *Store) listen() {
	if s.PollOnly {
		return
	}
	s.hints.listening.Do(func() {
		s.wg.Go(func() {
			for s.ctx.Err() == nil {
				err := s.receive()
				if errors.Is(err, errPooled) {
					s.Logger.Info("the database is behind a connection pooler, so the engine polls: set Config.ListenURL to be notified")
					return
				}
				s.Logger.Debug("notifications are interrupted", "error", err)
				select {
				case <-s.ctx.Done():
				case <-time.After(min(s.Poll, 250*time.Millisecond)):
				}
			}
		})
	})
}

var errPooled = errors.New("the connection goes through a pooler")

func (s *Store) receive() error {
	conn, closeConn, err := s.listener()
	if err != nil {
		return err
	}
	defer closeConn()
	if err := within(s.ctx, func(ctx context.Context) error {
		// A pooler would leave the LISTEN on a connection that it gives to others. It makes up the process id that it announces.
		var pid uint32
		if err := conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeExec).Scan(&pid); err != nil {
			return err
		}
		if s.Listen == nil && pid != conn.PgConn().PID() {
			return errPooled
		}
		_, err := conn.Exec(ctx, "LISTEN "+s.hints.channel)
		return err
	}); err != nil {
		return err
	}
	s.waiters.hearing(true)
	defer s.waiters.hearing(false)
	if sub := s.hints.worker.Load(); sub != nil {
		for i := range s.shards {
			sub.Due(i, 0)
		}
	}
	for {
		err := within(s.ctx, func(ctx context.Context) error {
			for {
				n, err := conn.WaitForNotification(ctx)
				if err != nil {
					return err
				}
				if sender, hints, _ := strings.Cut(n.Payload, " "); sender != s.hints.sender {
					for hint := range strings.FieldsSeq(hints) {
						s.hear(hint)
					}
				}
			}
		})
		if !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		if err := within(s.ctx, conn.Ping); err != nil {
			return err
		}
	}
}

// listener connects as the user's pool does, with its hooks, or to the address given for notifications.
func (s *Store) listener() (conn *pgx.Conn, closeConn func(), err error) {
	pool := s.user.Config()
	config := cmp.Or(s.Listen, pool.ConnConfig).Copy()
	config.OnNotification = nil
	err = within(s.ctx, func(ctx context.Context) (err error) {
		if pool.BeforeConnect != nil && s.Listen == nil {
			if err := pool.BeforeConnect(ctx, config); err != nil {
				return err
			}
		}
		conn, err = pgx.ConnectConfig(ctx, config)
		return err
	})
	return conn, func() { _ = within(context.Background(), conn.Close) }, err
}

func within(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return f(ctx)
}
