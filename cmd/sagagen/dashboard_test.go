//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// serving starts a command and returns what it printed, up to the dashboard's address.
func serving(t *testing.T, args ...string) (before, address string, stop func()) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sagagen", append(args, "--listen=127.0.0.1:0")...)
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(out); lines.Scan(); before += lines.Text() {
		if address, ok := strings.CutPrefix(lines.Text(), "Dashboard: "); ok {
			return before, address, func() {
				if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
					t.Error(err)
				}
				if err := cmd.Wait(); err != nil {
					t.Errorf("sagagen %s ended with %v", args[0], err)
				}
			}
		}
	}
	t.Fatalf("sagagen %s printed %q and ended with %v", args[0], before, cmd.Wait())
	return "", "", nil
}

func answers(t *testing.T, method, address, page string, want int) {
	t.Helper()
	base, token, _ := strings.Cut(address, "?token=")
	request, err := http.NewRequestWithContext(t.Context(), method, base+page, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != want {
		t.Errorf("%s %s gave %d, want %d: %s", method, page, response.StatusCode, want, body)
	}
}

func TestDevKeepsItsDataAndDashboardServesTheSameDatabase(t *testing.T) {
	t.Parallel()
	// Under root the server runs as another user, who cannot enter t.TempDir.
	parent, err := os.MkdirTemp("", "sagagen-dev")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(parent) })
	if err := os.Chmod(parent, 0o755); err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(parent, "kept")
	for _, sql := range []string{"CREATE TABLE kept ()", "DROP TABLE kept"} {
		printed, address, stop := serving(t, "dev", "--dir", dir, "--port=0")
		url := strings.Trim(strings.TrimPrefix(printed, "export DATABASE_URL="), "'")
		conn, err := pgx.Connect(t.Context(), url)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := conn.Exec(t.Context(), sql); err != nil {
			t.Error(err)
		}
		conn.Close(t.Context())
		answers(t, "GET", address, "", http.StatusOK)
		answers(t, "GET", address+"x", "", http.StatusUnauthorized)
		db, page := conn.Config(), strings.Split(address, "/")[2]
		for want, args := range map[string][]string{
			"another sagagen dev is running on " + dir + ": use it": {"dev", "--dir", dir, "--port=0"},
			"for any free port, pass --port 0":                      {"dev", "--dir", dir + "-too", fmt.Sprint("--port=", db.Port)},
			"for any free port, pass --listen":                      {"dashboard", "--database", url},
		} {
			out, err := exec.CommandContext(t.Context(), "sagagen", append(args, "--listen", page)...).CombinedOutput()
			if err == nil || !strings.Contains(string(out), want) || strings.Count(string(out), "\n") != 1 {
				t.Errorf("%v ended with %v and printed %q, want a line with %q", args, err, out, want)
			}
		}

		_, address, stopViewer := serving(t, "dashboard", "--database", url, "--read-only")
		answers(t, "GET", address, "api/v1/runs", http.StatusOK)
		answers(t, "POST", address, "api/v1/start", http.StatusForbidden)
		stopViewer()
		stop()
	}
	if ignored, err := os.ReadFile(filepath.Join(dir, ".gitignore")); string(ignored) != "*\n" {
		t.Errorf(".gitignore has %q: %v", ignored, err)
	}
}
