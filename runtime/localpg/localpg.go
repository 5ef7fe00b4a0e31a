// Package localpg runs a private PostgreSQL server with no set-up, for
// examples, tests and development.
//
// It uses the machine's PostgreSQL if one of version 15 or newer is installed,
// and otherwise downloads one into a cache. Under root the server runs as the
// user postgres or nobody. It ends with the process that started it, however
// that process ends.
package localpg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// AnyPort, as [Config.Port], listens on a loopback port that is free.
const AnyPort = -1

// Config describes a server. The zero value is a temporary, durable one on a
// private Unix socket.
type Config struct {
	// URL names a server that is already running. If it is set, nothing is
	// started and the other fields are ignored.
	URL string

	// Dir keeps the data from one Start to the next. By default the data is
	// temporary and Close removes it.
	Dir string

	// Port makes the server listen on 127.0.0.1 as well, with a random
	// password. On Windows it always does.
	Port int

	// Settings are postgresql.conf values, such as "max_connections": "200".
	Settings map[string]string
}

// Server is a PostgreSQL server. Its methods are safe for concurrent use.
type Server struct {
	url      string
	external bool

	temp, data string
	port       int
	tcp        bool
	password   string
	settings   map[string]string
	install    installation
	supervisor *supervisor
	unlock     func() error // Of Config.Dir.

	mu      sync.Mutex
	running *process
	closed  bool
}

// ErrDirInUse says that another Server, of this process or another, has [Config.Dir].
var ErrDirInUse = errors.New("another server is using the directory")

var errExternal = errors.New("localpg: the server at Config.URL is not ours to stop or start")

// Start returns once the server accepts connections. ctx bounds the start, not
// the server's life.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	if cfg.URL != "" {
		return &Server{url: cfg.URL, external: true}, nil
	}
	if cfg.Port < AnyPort || cfg.Port > 65535 {
		return nil, fmt.Errorf("localpg: Config.Port is %d; want 1 to 65535, AnyPort, or 0 for none", cfg.Port)
	}
	s := &Server{settings: maps.Clone(cfg.Settings)}
	if err := s.start(ctx, cfg); err != nil {
		return nil, errors.Join(fmt.Errorf("localpg: %w", err), s.Close())
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, cfg Config) (err error) {
	if s.temp, err = os.MkdirTemp("", "localpg"); err != nil {
		return err
	}
	if s.supervisor, err = newSupervisor(s.temp); err != nil {
		return err
	}
	if err := s.openData(ctx, cfg.Dir); err != nil {
		return err
	}
	// Last, since a port that is free now may not be for long.
	if err := s.choosePort(cfg.Port); err != nil {
		return err
	}
	s.url = s.address(s.tcp)
	return s.launch(ctx)
}

// choosePort listens for a moment, so that a port that is taken gives a plain [net.OpError] and not the server's log.
func (s *Server) choosePort(port int) error {
	if s.tcp = port != 0 || !hasUnixSockets; !s.tcp {
		s.port = 5432 // only names the socket file
		return nil
	}
	l, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(max(port, 0))))
	if err != nil {
		return err
	}
	s.port = l.Addr().(*net.TCPAddr).Port
	return l.Close()
}

func (s *Server) address(tcp bool) string {
	u := url.URL{Scheme: "postgres", User: url.User("postgres"), Path: "/postgres"}
	query := url.Values{"sslmode": {"disable"}}
	if tcp {
		u.User = url.UserPassword("postgres", s.password)
		u.Host = net.JoinHostPort("127.0.0.1", strconv.Itoa(s.port))
	} else {
		query.Set("host", s.temp)
		query.Set("port", strconv.Itoa(s.port))
	}
	u.RawQuery = query.Encode()
	return u.String()
}

// launch starts the server and waits until it accepts connections.
func (s *Server) launch(ctx context.Context) error {
	args := []string{"-D", s.data}
	for _, name := range slices.Sorted(maps.Keys(s.settings)) {
		args = append(args, "-c", name+"="+s.settings[name])
	}
	listen, sockets := "", ""
	if s.tcp {
		listen = "127.0.0.1"
	}
	if hasUnixSockets {
		sockets = `"` + s.temp + `"`
	}
	// These come last so that no setting can make URL wrong.
	args = append(args, "-p", strconv.Itoa(s.port), "-h", listen, "-k", sockets)
	p, err := s.run("postgres", args...)
	if err != nil {
		return err
	}
	for {
		conn, err := pgconn.Connect(ctx, s.address(!hasUnixSockets))
		if err == nil {
			s.running = p
			return conn.Close(ctx)
		}
		select {
		case <-p.done:
			return p.failure()
		case <-ctx.Done():
			return errors.Join(fmt.Errorf("waiting for postgres: %w", ctx.Err()), p.stop(immediate))
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// URL is the superuser's connection string. It uses TCP if [Config.Port] was
// set, and stays the same across a restart.
func (s *Server) URL() string { return s.url }

// Crash stops the server with no checkpoint and breaks its connections. The
// next [Server.Restart] recovers from the write-ahead log.
func (s *Server) Crash() error {
	if s.external {
		return errExternal
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stop(immediate)
}

// Restart starts the server again on the same data, after a clean stop if it
// is running.
func (s *Server) Restart(ctx context.Context) error {
	if s.external {
		return errExternal
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errors.New("localpg: the server is closed")
	}
	if err := s.stop(fast); err != nil {
		return err
	}
	if err := s.launch(ctx); err != nil {
		return fmt.Errorf("localpg: %w", err)
	}
	return nil
}

// Close stops a server that Start started and removes its temporary files.
// Further calls do nothing.
func (s *Server) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.external || s.closed {
		return nil
	}
	s.closed = true
	mode := fast
	if filepath.Dir(s.data) == s.temp {
		mode = immediate // a checkpoint would be wasted on data about to be removed
	}
	err := s.stop(mode)
	if s.supervisor != nil {
		err = errors.Join(err, s.supervisor.close())
	}
	if s.unlock != nil {
		err = errors.Join(err, s.unlock())
	}
	if s.install.release != nil {
		err = errors.Join(err, s.install.release())
	}
	return errors.Join(err, os.RemoveAll(s.temp))
}

func (s *Server) stop(mode stopMode) error {
	if s.running == nil {
		return nil
	}
	if err := s.running.stop(mode); err != nil {
		return fmt.Errorf("localpg: stopping postgres: %w", err)
	}
	s.running = nil
	return nil
}
