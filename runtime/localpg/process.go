package localpg

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// stopMode is one of PostgreSQL's shutdown modes.
type stopMode int

const (
	fast      stopMode = iota // ends the sessions, then checkpoints
	immediate                 // as in a crash
)

// process is one of PostgreSQL's programs, running under the supervisor.
type process struct {
	name, bin, log string
	cmd            *exec.Cmd
	done           chan struct{}
	err            error // set before done is closed
}

func (s *Server) run(name string, args ...string) (*process, error) {
	p := &process{name: name, bin: s.install.bin, log: filepath.Join(s.temp, name+".log"), done: make(chan struct{})}
	log, err := os.Create(p.log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p.cmd = s.supervisor.command(filepath.Join(p.bin, name), args)
	p.cmd.Dir = s.temp
	p.cmd.Stdout, p.cmd.Stderr = log, log
	// PGDATA, PGPORT and the like describe some other server. On macOS,
	// postgres refuses to start without a valid locale.
	p.cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PG") }), "LC_ALL=C")
	if err := s.supervisor.start(p.cmd); err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	go func() {
		p.err = s.supervisor.wait(p.cmd)
		close(p.done)
	}()
	return p, nil
}

// stop returns once the process has ended.
func (p *process) stop(mode stopMode) error {
	select {
	case <-p.done:
		return nil
	default:
	}
	if err := p.signal(mode); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-p.done
	return nil
}

// failure explains an early end with the program's last words.
func (p *process) failure() error {
	log, err := os.ReadFile(p.log)
	log = bytes.TrimSpace(log[max(0, len(log)-2000):])
	return errors.Join(fmt.Errorf("%s ended (%s): %s", p.name, p.cmd.ProcessState, log), err)
}
