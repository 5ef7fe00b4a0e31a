package dashboard

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/sagagen/sagagen/runtime/engine"
)

// LocalConfig describes a dashboard for one person on their own machine.
type LocalConfig struct {
	// Address is where it listens, and must be on loopback. The default is a free port of 127.0.0.1.
	Address string
	// Actor is the name in the audit trail. It is required.
	Actor string
	// ReadOnly gives the token's holder the role of [Viewer], not [Operator].
	ReadOnly bool
	// Token has at least 16 letters, digits, hyphens or underscores. The default is a random one.
	Token string
}

// Local is a dashboard with a server of its own.
type Local struct {
	listener net.Listener
	handler  http.Handler
	token    string
}

const cookieName = "sagagen"

// Listen opens the port. Requests are answered once [Local.Serve] is called.
func Listen(eng *engine.Engine, cfg LocalConfig) (*Local, error) {
	l := &Local{token: cmp.Or(cfg.Token, rand.Text())}
	address := cmp.Or(cfg.Address, "127.0.0.1:0")
	const allowed = "-_0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	switch host, _, err := net.SplitHostPort(address); {
	case err != nil:
		return nil, fmt.Errorf("dashboard: %w: write it like 127.0.0.1:7242", err)
	case !loopback(host):
		return nil, fmt.Errorf("dashboard: %s is not a loopback address: reach it through a tunnel, or mount dashboard.New behind your own sign-in", address)
	case strings.TrimSpace(cfg.Actor) == "":
		return nil, errors.New("dashboard: an actor is required, for the audit trail")
	case len(l.token) < 16 || strings.Trim(l.token, allowed) != "":
		return nil, errors.New("dashboard: the token must have at least 16 letters, digits, hyphens or underscores, and nothing else")
	}
	d, err := newDashboard(eng, func(r *http.Request) (string, Role) {
		switch {
		case !l.admits(r):
			return "", None
		case cfg.ReadOnly:
			return cfg.Actor, Viewer
		}
		return cfg.Actor, Operator
	})
	if err != nil {
		return nil, err
	}
	d.locked = "this dashboard needs its token: open the address that it printed when it started, or send the header Authorization: Bearer TOKEN"
	if l.listener, err = net.Listen("tcp", address); err != nil {
		return nil, fmt.Errorf("dashboard: %w", err)
	}
	l.handler = d
	return l, nil
}

// URL is the address to open. It holds the token.
func (l *Local) URL() string { return "http://" + l.listener.Addr().String() + "/?token=" + l.token }

// Serve answers requests until ctx ends. It then lets those under way finish, and returns nil.
func (l *Local) Serve(ctx context.Context) error {
	server := &http.Server{Handler: http.HandlerFunc(l.serve), ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = server.Shutdown(grace) // A browser's spare connections outlast it, and Close ends them.
	err := server.Close()
	if ended := <-failed; !errors.Is(ended, http.ErrServerClosed) {
		return ended
	}
	return err
}

func (l *Local) serve(w http.ResponseWriter, r *http.Request) {
	// A site can point a name of its own at 127.0.0.1, but cannot change the Host that browsers then send.
	if !loopback((&url.URL{Host: r.Host}).Hostname()) {
		http.Error(w, "This dashboard answers only to localhost and loopback addresses.", http.StatusForbidden)
		return
	}
	query := r.URL.Query()
	folder, name := path.Split(r.URL.EscapedPath())
	if r.Method != http.MethodGet || !l.matches(query.Get("token")) || folder != "/" && folder != l.folder() {
		l.handler.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	if folder == "/" {
		redirect(w, withQuery(l.folder()[1:]+name, query))
		return
	}
	// The token moves to a cookie, so that it is in no link that someone might share.
	// With no Path of its own, the cookie has the folder's, under any proxy's prefix.
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: l.token, HttpOnly: true, SameSite: http.SameSiteLaxMode})
	query.Del("token")
	redirect(w, withQuery(name, query))
}

// folder is where a browser sees the pages. It sends a cookie to every port of a
// host, so only a path that cannot be guessed keeps the token from other local servers.
func (l *Local) folder() string {
	sum := sha256.Sum256([]byte(l.token))
	return fmt.Sprintf("/%x/", sum[:8])
}

func (l *Local) admits(r *http.Request) bool {
	if scheme, token, ok := strings.Cut(r.Header.Get("Authorization"), " "); ok && strings.EqualFold(scheme, "Bearer") {
		return l.matches(strings.TrimSpace(token))
	}
	cookie, err := r.Cookie(cookieName)
	return err == nil && l.matches(cookie.Value)
}

func (l *Local) matches(token string) bool {
	return subtle.ConstantTimeCompare([]byte(token), []byte(l.token)) == 1
}

func loopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}
