package localpg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const passwordFile, lockFile = "localpg.password", "localpg.lock"

// openData finds programs that fit the data under dir, and creates the data if
// there is none.
func (s *Server) openData(ctx context.Context, dir string) error {
	keep := dir != ""
	if !keep {
		dir = s.temp
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := s.supervisor.checkReach(dir); err != nil {
		return err
	}
	if keep {
		if s.unlock, err = lock(filepath.Join(dir, lockFile)); err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
	}
	s.data = filepath.Join(dir, "data")
	version, err := os.ReadFile(filepath.Join(s.data, "PG_VERSION"))
	fresh := errors.Is(err, fs.ErrNotExist)
	if err != nil && !fresh {
		return err
	}
	if s.install, err = findInstallation(ctx, strings.TrimSpace(string(version))); err != nil {
		return err
	}
	if fresh {
		if err := s.createData(ctx, keep); err != nil {
			return err
		}
	}
	password, err := os.ReadFile(filepath.Join(s.data, passwordFile))
	s.password = string(password)
	return err
}

// createData builds the data beside its place and then renames it, so that an
// interrupted start leaves nothing that looks like a database.
func (s *Server) createData(ctx context.Context, keep bool) (err error) {
	staging, err := os.MkdirTemp(filepath.Dir(s.data), "initdb")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(staging)) }()
	data, password := filepath.Join(staging, "data"), filepath.Join(staging, passwordFile)
	if err := os.WriteFile(password, []byte(rand.Text()), 0o600); err != nil {
		return err
	}
	if err := errors.Join(s.supervisor.own(staging), s.supervisor.own(password)); err != nil {
		return err
	}
	// The socket needs no password: only its owner can enter its directory.
	args := []string{
		"--pgdata", data, "--username=postgres", "--pwfile", password,
		"--auth-local=trust", "--auth-host=scram-sha-256", "--encoding=UTF8", "--locale=C",
	}
	if !keep {
		args = append(args, "--no-sync")
	}
	p, err := s.run("initdb", args...)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return errors.Join(fmt.Errorf("waiting for initdb: %w", ctx.Err()), p.stop(immediate))
	case <-p.done:
	}
	if p.err != nil {
		return p.failure()
	}
	if err := os.Rename(password, filepath.Join(data, passwordFile)); err != nil {
		return err
	}
	return os.Rename(data, s.data)
}
