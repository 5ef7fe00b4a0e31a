package localpg

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
	"github.com/jackc/pgx/v5/pgconn"
)

func start(t *testing.T, cfg Config) *Server {
	t.Helper()
	s, err := Start(t.Context(), cfg)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

// query returns the first value of the last statement's result.
func query(t *testing.T, url, sql string) string {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), url)
	must(t, err)
	defer conn.Close(t.Context())
	results, err := conn.Exec(t.Context(), sql).ReadAll()
	must(t, err)
	return string(results[len(results)-1].Rows[0][0])
}

func wantValue(t *testing.T, s *Server, sql, want string) {
	t.Helper()
	if got := query(t, s.URL(), sql); got != want {
		t.Errorf("%s gave %q, want %q", sql, got, want)
	}
}

// openDir is a temporary directory that, unlike t.TempDir, other users can enter.
func openDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "localpg test ")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o755))
	return dir
}

func TestDefaultServerIsDurableAndCloseRemovesIt(t *testing.T) {
	t.Parallel()
	s := start(t, Config{})
	wantValue(t, s, "SHOW fsync", "on")
	wantValue(t, s, "SHOW synchronous_commit", "on")
	if hasUnixSockets {
		wantValue(t, s, "SHOW listen_addresses", "")
	}
	data := query(t, s.URL(), "SHOW data_directory")
	must(t, s.Close())
	if _, err := os.Stat(filepath.Dir(data)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%s is still there: %v", data, err)
	}
	wantError(t, s.Restart(t.Context()), "closed")
}

func TestCommitsSurviveACrashAndARestart(t *testing.T) {
	t.Parallel()
	s := start(t, Config{Port: AnyPort, Settings: map[string]string{"max_connections": "17"}})
	wantValue(t, s, "SHOW max_connections", "17")
	wantValue(t, s, "SELECT host(inet_server_addr())", "127.0.0.1")
	// Recovery empties an unlogged table, which tells a crash from a clean stop.
	const both = "SELECT (SELECT count(*) FROM logged) || ' ' || (SELECT count(*) FROM volatile)"
	wantValue(t, s, "CREATE TABLE logged AS SELECT 1; CREATE UNLOGGED TABLE volatile AS SELECT 1;"+both, "1 1")
	must(t, s.Restart(t.Context()))
	wantValue(t, s, both, "1 1")
	must(t, s.Crash())
	_, err := pgconn.Connect(t.Context(), s.URL())
	wantError(t, err, "refused")
	must(t, s.Restart(t.Context()))
	wantValue(t, s, both, "1 0")

	u, err := url.Parse(s.URL())
	must(t, err)
	u.User = url.UserPassword("postgres", "postgres")
	_, err = pgconn.Connect(t.Context(), u.String())
	wantError(t, err, "password authentication failed")
}

func TestDirKeepsTheDataAndServesOneServerAtATime(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(openDir(t), "kept")
	first := start(t, Config{Dir: dir})
	wantValue(t, first, "CREATE TABLE t AS SELECT 'kept'; TABLE t", "kept")
	_, err := Start(t.Context(), Config{Dir: dir})
	if !errors.Is(err, ErrDirInUse) {
		t.Fatalf("a second server gave %v", err)
	}
	wantValue(t, first, "TABLE t", "kept")
	must(t, first.Close())

	_, err = Start(t.Context(), Config{Dir: dir, Settings: map[string]string{"no_such_setting": "1"}})
	wantError(t, err, "no_such_setting")
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	_, err = Start(t.Context(), Config{Dir: dir, Port: taken.Addr().(*net.TCPAddr).Port})
	wantError(t, err, "listen tcp "+taken.Addr().String())

	wantValue(t, start(t, Config{Dir: dir, Port: AnyPort}), "TABLE t", "kept")
}

func TestAGivenURLIsLeftAlone(t *testing.T) {
	t.Parallel()
	const given = "host=/no/such/place dbname=mine"
	s := start(t, Config{URL: given})
	if s.URL() != given {
		t.Errorf("URL is %q", s.URL())
	}
	wantError(t, s.Crash(), "not ours")
	wantError(t, s.Restart(t.Context()), "not ours")
}

func TestStartRefusesABadPortAndAnEndedContext(t *testing.T) {
	t.Parallel()
	_, err := Start(t.Context(), Config{Port: 70000})
	wantError(t, err, "Config.Port is 70000")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Start(ctx, Config{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
}

func TestACorruptDownloadIsRefusedWithAdvice(t *testing.T) {
	t.Parallel()
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, "postgresql-16.") {
			t.Errorf("asked for %s, want the data's major version, 16", r.URL.Path)
		}
		_, _ = w.Write([]byte("not PostgreSQL"))
	}))
	defer mirror.Close()
	provider := embedded.DownloadProvider{CacheDir: t.TempDir(), BaseURL: mirror.URL}
	_, err := download(t.Context(), provider, "16")
	wantError(t, err, "install one, or give a server's URL")
	wantError(t, err, "SHA-256 mismatch")
	_, err = download(t.Context(), provider, "9.6")
	wantError(t, err, `needs PostgreSQL "9.6"`)
}
