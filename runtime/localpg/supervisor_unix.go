//go:build unix

package localpg

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

const hasUnixSockets = true

// watchdog reads the id of the program that is running, or an empty line when
// none is. Its input ends when this process does, even by SIGKILL, and it then
// stops that program and removes the temporary files. The wait is bounded
// because an orphan that nobody reaps answers signals for ever.
const watchdog = `
while read -r line; do pid=$line; done
tries=0
while [ -n "$pid" ] && [ $tries -lt 60 ] && kill -s QUIT "$pid"; do
	tries=$((tries + 1))
	sleep 0.1
done
rm -rf "$1"
`

// announce holds the watchdog's input open until it has written its own id
// there, so there is no moment at which a program runs unwatched.
const announce = `echo $$ >&3 && exec "$@" 3>&-`

// supervisor runs one program at a time, without root's privileges, and for no
// longer than this process lives.
type supervisor struct {
	account  *syscall.Credential // nil unless this process is root
	username string
	watchdog *exec.Cmd
	pipe     *os.File
}

func newSupervisor(temp string) (*supervisor, error) {
	s := &supervisor{}
	if os.Geteuid() == 0 {
		if err := s.chooseAccount(); err != nil {
			return nil, fmt.Errorf("PostgreSQL does not run as root, and there is no user postgres or nobody: %w", err)
		}
	}
	if err := s.own(temp); err != nil {
		return nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	s.pipe, s.watchdog = w, s.shell(watchdog, temp)
	s.watchdog.Stdin = r
	if err := s.watchdog.Start(); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return s, nil
}

func (s *supervisor) chooseAccount() error {
	u, err := user.Lookup("postgres")
	if err != nil {
		if u, err = user.Lookup("nobody"); err != nil {
			return err
		}
	}
	// On macOS nobody's ids are negative.
	uid, uidErr := strconv.ParseInt(u.Uid, 10, 64)
	gid, gidErr := strconv.ParseInt(u.Gid, 10, 64)
	s.account, s.username = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, u.Username
	return errors.Join(uidErr, gidErr)
}

// shell gives the script a process group of its own, so that a Ctrl-C meant
// for the parent does not take the database away during its graceful stop.
func (s *supervisor) shell(script string, args ...string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", append([]string{"-c", script, "localpg"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.account, Setpgid: true}
	return cmd
}

// own gives a file to the server's user.
func (s *supervisor) own(path string) error {
	if s.account == nil {
		return nil
	}
	return os.Chown(path, int(s.account.Uid), int(s.account.Gid))
}

func (s *supervisor) checkReach(dir string) error {
	if s.account != nil && s.shell(`cd "$1"`, dir).Run() != nil {
		return fmt.Errorf("under root the server runs as %s, who cannot enter %s; choose another directory", s.username, dir)
	}
	return nil
}

func (s *supervisor) command(program string, args []string) *exec.Cmd {
	cmd := s.shell(announce, append([]string{program}, args...)...)
	cmd.ExtraFiles = []*os.File{s.pipe}
	return cmd
}

func (s *supervisor) start(cmd *exec.Cmd) error { return cmd.Start() }

func (s *supervisor) wait(cmd *exec.Cmd) error {
	err := cmd.Wait()
	_, forgetErr := s.pipe.WriteString("\n") // the id may now be reused
	return errors.Join(err, forgetErr)
}

func (s *supervisor) close() error {
	return errors.Join(s.pipe.Close(), s.watchdog.Wait())
}

func (p *process) signal(mode stopMode) error {
	if mode == immediate {
		return p.cmd.Process.Signal(syscall.SIGQUIT)
	}
	return p.cmd.Process.Signal(syscall.SIGINT)
}
