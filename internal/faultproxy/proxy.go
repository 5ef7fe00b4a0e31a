// Package faultproxy is a loopback proxy for tests. It sits
// between one client and its Postgres server, and breaks the
// connections on command, so that one process can play a dead worker, a frozen
// one or a lost commit reply.
package faultproxy

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
)

// A Proxy forwards connections to one server. Its methods are safe for
// concurrent use.
type Proxy struct {
	network, target string
	url             string
	listener        net.Listener
	running         sync.WaitGroup

	mu       sync.Mutex
	links    map[*link]struct{}
	traps    []*trap
	refusing bool
	hung     chan struct{} // non-nil while hung, and closed to resume
	closed   bool
}

// Start listens on a free loopback port, and forwards to the server that the
// Postgres connection string names, by TCP or by Unix socket.
func Start(connString string) (*Proxy, error) {
	cfg, err := pgconn.ParseConfig(connString)
	if err != nil {
		return nil, fmt.Errorf("faultproxy: %w", err)
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("faultproxy: %w", err)
	}
	p := &Proxy{listener: listener, links: map[*link]struct{}{}}
	p.network, p.target = pgconn.NetworkAddress(cfg.Host, cfg.Port)
	query := url.Values{"sslmode": {"disable"}} // a Match has to read the requests
	if mode, ok := cfg.RuntimeParams["default_query_exec_mode"]; ok {
		query.Set("default_query_exec_mode", mode) // the server may be a pooler
	}
	p.url = (&url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword(cfg.User, cfg.Password),
		Host:     net.JoinHostPort("127.0.0.1", strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)),
		Path:     "/" + cfg.Database,
		RawQuery: query.Encode(),
	}).String()
	p.running.Go(p.accept)
	return p, nil
}

// URL returns a connection string for the same database, through the proxy.
func (p *Proxy) URL() string { return p.url }

// Cut closes every open connection. New ones are accepted as before.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.close()
	}
}

// Down closes every open connection, and every new one until Resume.
func (p *Proxy) Down() {
	p.mu.Lock()
	p.refusing = true
	p.mu.Unlock()
	p.Cut()
}

// Hang holds all traffic until Resume, and closes nothing. What was sent in
// the meantime is then delivered late, as after a network partition.
func (p *Proxy) Hang() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hung == nil {
		p.hung = make(chan struct{})
	}
}

// Resume ends Down and Hang, and disarms the cuts that have not happened.
func (p *Proxy) Resume() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing, p.traps = false, nil
	if p.hung != nil {
		close(p.hung)
		p.hung = nil
	}
}

// Close stops the proxy, and returns once all its goroutines have ended.
func (p *Proxy) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	_ = p.listener.Close() // it only fails when Close is called twice
	p.Cut()
	p.running.Wait()
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.running.Go(func() { p.serve(client) })
	}
}

func (p *Proxy) serve(client net.Conn) {
	server, err := new(net.Dialer).DialContext(context.Background(), p.network, p.target)
	if err != nil {
		_ = client.Close() // which is how the client learns of it
		return
	}
	l := &link{proxy: p, client: client, server: server, done: make(chan struct{})}
	defer l.close()

	p.mu.Lock()
	admitted := !p.refusing && !p.closed
	if admitted {
		p.links[l] = struct{}{}
	}
	p.mu.Unlock()
	if !admitted {
		return
	}

	l.forward()

	p.mu.Lock()
	delete(p.links, l)
	p.mu.Unlock()
}

// holding returns nil, or while traffic is held back what is closed to resume it.
func (p *Proxy) holding() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.hung
}
