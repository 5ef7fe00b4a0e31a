package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	// Under -race, every command that succeeds would otherwise sleep for a second.
	os.Setenv("GORACE", os.Getenv("GORACE")+" atexit_sleep_ms=0")
	testscript.Main(m, map[string]func(){"sagagen": main})
}

// TestScripts runs each script in a module of its own, example.com/app, that depends on this one.
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, scriptParams(t))
}

func scriptParams(t *testing.T) testscript.Params {
	t.Helper()
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	out, err := exec.CommandContext(t.Context(), "go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOPATH").Output()
	if err != nil {
		t.Fatal(err)
	}
	goEnv := map[string]string{"GOPROXY": "off", "GOTOOLCHAIN": "local", "SAGAGEN": root}
	if err := json.Unmarshal(out, &goEnv); err != nil {
		t.Fatal(err)
	}
	return testscript.Params{
		Dir:         filepath.Join("testdata", "script"),
		WorkdirRoot: t.TempDir(), // The default one is left behind when -run passes over a script.
		Setup: func(env *testscript.Env) error {
			for name, value := range goEnv {
				env.Setenv(name, value)
			}
			return writeModule(root, env.WorkDir)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "windows": windows},
	}
}

func writeModule(root, dir string) error {
	const self = "github.com/sagagen/sagagen"
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join(root, name))
		if err != nil {
			return err
		}
		if name == "go.mod" {
			content = bytes.Replace(content, []byte("module "+self), []byte("module example.com/app"), 1)
			content = fmt.Appendf(content, "\nrequire %[1]s v0.0.0\n\nreplace %[1]s => %q\n", self, root)
		}
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// exits runs a command that must fail with one status: exits 1 sagagen check.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	err = ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != want {
		ts.Fatalf("got %v, want exit status %d", err, want)
	}
}

// windows gives files a byte order mark and CRLF line endings.
func windows(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args {
		content := "\ufeff" + strings.ReplaceAll(ts.ReadFile(name), "\n", "\r\n")
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(content), 0o644))
	}
}
