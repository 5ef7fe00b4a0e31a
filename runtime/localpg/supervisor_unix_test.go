//go:build unix

package localpg

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const parentVariable = "LOCALPG_TEST_PARENT"

// TestMain lets the test binary stand in for a program that starts a server.
func TestMain(m *testing.M) {
	if os.Getenv(parentVariable) == "" {
		os.Exit(m.Run())
	}
	s, err := Start(context.Background(), Config{})
	if err != nil {
		panic(err)
	}
	fmt.Println(s.URL())
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func TestAKilledParentLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	accounts := map[string]*syscall.Credential{"as this user": nil}
	if os.Geteuid() == 0 {
		accounts["as an ordinary user"] = &syscall.Credential{Uid: 65534, Gid: 65534}
	}
	for name, account := range accounts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			self, err := os.Executable()
			must(t, err)
			// Only its owner can reach the directory that go test builds in. cp makes
			// the copy because a file that this process writes while it forks is busy.
			program := filepath.Join(openDir(t), "parent")
			must(t, exec.Command("cp", self, program).Run())
			parent := exec.Command(program)
			parent.Dir = "/"
			parent.Env = append(os.Environ(), parentVariable+"=1", "PGDATA=/elsewhere")
			parent.SysProcAttr = &syscall.SysProcAttr{Credential: account}
			parent.Stderr = os.Stderr
			_, err = parent.StdinPipe()
			must(t, err)
			out, err := parent.StdoutPipe()
			must(t, err)
			must(t, parent.Start())
			url, err := bufio.NewReader(out).ReadString('\n')
			must(t, err)
			temp := filepath.Dir(query(t, strings.TrimSpace(url), "SHOW data_directory"))
			if n := len(processesNaming(t, temp)); n < 2 {
				t.Errorf("%d processes name %s, want the server and its watchdog", n, temp)
			}

			must(t, parent.Process.Kill())
			wantError(t, parent.Wait(), "killed")
			for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
				left := processesNaming(t, temp)
				if len(left) == 0 {
					break
				}
				if time.Now().After(deadline) {
					t.Fatalf("still running: %q", left)
				}
			}
			if _, err := os.Stat(temp); !os.IsNotExist(err) {
				t.Errorf("%s is still there: %v", temp, err)
			}
		})
	}
}

// processesNaming lists the running commands that mention dir.
func processesNaming(t *testing.T, dir string) []string {
	t.Helper()
	out, err := exec.Command("ps", "-A", "-ww", "-o", "args=").Output()
	must(t, err)
	var found []string
	for line := range strings.Lines(string(out)) {
		if strings.Contains(line, dir) {
			found = append(found, line)
		}
	}
	return found
}

func TestADirThatTheServerCannotEnterIsNamed(t *testing.T) {
	t.Parallel()
	closed := t.TempDir()
	must(t, os.Chmod(closed, 0))
	defer func() { must(t, os.Chmod(closed, 0o700)) }()
	_, err := Start(t.Context(), Config{Dir: filepath.Join(closed, "db")})
	wantError(t, err, closed)
}

func TestASharedDownloadIsReadableButNotWritable(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	program := filepath.Join(dir, "postgres")
	must(t, os.WriteFile(program, nil, 0o700))
	must(t, share(dir))
	info, err := os.Stat(program)
	must(t, err)
	if info.Mode().Perm() != 0o755 {
		t.Errorf("mode is %v, want 0755", info.Mode())
	}
}
