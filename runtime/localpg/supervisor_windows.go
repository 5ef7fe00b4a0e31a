package localpg

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"unsafe"

	"golang.org/x/sys/windows"
)

const hasUnixSockets = false

// supervisor keeps programs in a job object, which Windows ends when this
// process does.
type supervisor struct{ job windows.Handle }

func newSupervisor(string) (*supervisor, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return nil, errors.Join(err, windows.CloseHandle(job))
	}
	return &supervisor{job}, nil
}

func (*supervisor) own(string) error        { return nil }
func (*supervisor) checkReach(string) error { return nil }

func (*supervisor) command(program string, args []string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.SysProcAttr = &windows.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	return cmd
}

func (s *supervisor) start(cmd *exec.Cmd) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	var assignErr error
	err := cmd.Process.WithHandle(func(handle uintptr) {
		assignErr = windows.AssignProcessToJobObject(s.job, windows.Handle(handle))
	})
	if err = errors.Join(err, assignErr); err != nil {
		return errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	return nil
}

func (*supervisor) wait(cmd *exec.Cmd) error { return cmd.Wait() }
func (s *supervisor) close() error           { return windows.CloseHandle(s.job) }

// signal goes through pg_ctl, because PostgreSQL emulates signals on Windows.
func (p *process) signal(mode stopMode) error {
	if p.name != "postgres" {
		return p.cmd.Process.Kill()
	}
	name := "INT"
	if mode == immediate {
		name = "QUIT"
	}
	return exec.Command(filepath.Join(p.bin, "pg_ctl"), "kill", name, strconv.Itoa(p.cmd.Process.Pid)).Run()
}
