//go:build linux

package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sagagen/sagagen/internal/faultproxy"
)

// node is a place for a process, with its own proxy to the database.
type node struct {
	settings
	round   *round
	proxy   *faultproxy.Proxy
	process atomic.Pointer[process]
}

func (r *round) newNode(s settings) *node {
	proxy, err := faultproxy.Start(r.server.URL())
	r.must(err)
	r.t.Cleanup(proxy.Close)
	s.URL = proxy.URL()
	n := &node{settings: s, round: r, proxy: proxy}
	r.must(n.spawn())
	r.t.Cleanup(func() { n.current().kill() })
	return n
}

func (n *node) current() *process { return n.process.Load() }

// process is this test binary, run again as a worker or a caller.
type process struct {
	node     *node
	cmd      *exec.Cmd
	client   *rpc.Client
	log      bytes.Buffer
	killed   atomic.Bool
	stopping atomic.Bool
	exited   chan struct{}
}

// socketPair returns a connection, and its other end for a child.
func socketPair() (net.Conn, *os.File, error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	conn, err := inherit(uintptr(fds[0]))
	return conn, os.NewFile(uintptr(fds[1]), "socket"), err
}

func inherit(fd uintptr) (net.Conn, error) {
	f := os.NewFile(fd, "socket")
	defer f.Close()
	return net.FileConn(f)
}

func (n *node) spawn() error {
	self, err1 := os.Executable()
	encoded, err2 := json.Marshal(n.settings)
	requests, childRequests, err3 := socketPair()
	ledger, childLedger, err4 := socketPair()
	defer childRequests.Close()
	defer childLedger.Close()
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return err
	}
	p := &process{node: n, cmd: exec.Command(self), client: rpc.NewClient(requests), exited: make(chan struct{})}
	p.cmd.Env = append(os.Environ(), childVariable+"="+string(encoded), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	p.cmd.ExtraFiles, p.cmd.Stderr = []*os.File{childRequests, childLedger}, &p.log
	// The kernel ends the child with the test, even if the test is killed while the child is frozen.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := p.cmd.Start(); err != nil {
		return err
	}
	go func() {
		if err := n.round.ledger.Serve(n.Name, ledger); err != nil {
			n.round.violate(unclean, "serving the ledger: %v", err)
		}
	}()
	go p.wait()
	n.process.Store(p)
	return nil
}

func (p *process) wait() {
	defer close(p.exited)
	r, name := p.node.round, p.node.Name
	err := p.cmd.Wait()
	_ = p.client.Close()
	status := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	switch log := p.log.String(); {
	case p.killed.Load() && status.Signal() == syscall.SIGKILL:
	case strings.Contains(log, errLeak.Error()):
		r.violate(leaked, "%s: %s", name, log[strings.Index(log, errLeak.Error()):])
	case err != nil || !p.stopping.Load():
		r.violate(unclean, "%s ended with %v:\n%s", name, p.cmd.ProcessState, log)
	default:
		r.count("graceful stops with no goroutine left", 1)
	}
	for line := range strings.Lines(p.log.String()) {
		switch {
		case strings.Contains(line, "level=ERROR"):
			r.violate(logged, "%s: %s", name, strings.TrimSpace(line))
		case strings.Contains(line, "a run was taken from this worker"):
			r.count("writes that were fenced off", 1)
		}
	}
}

func (p *process) signal(s syscall.Signal) {
	_ = p.cmd.Process.Signal(s) // If it has ended, wait reports that.
}

func (p *process) kill() {
	p.killed.Store(true)
	p.signal(syscall.SIGKILL)
	<-p.exited
}

// terminate asks for a graceful stop.
func (p *process) terminate() {
	if !p.stopping.Swap(true) {
		p.signal(syscall.SIGTERM)
	}
}

// stop waits for a graceful stop. One that hangs is made to print its goroutines.
func (p *process) stop() {
	p.terminate()
	defer time.AfterFunc(*patience, func() { p.signal(syscall.SIGQUIT) }).Stop()
	<-p.exited
}

// ask has the process make a call on its engine.
func (p *process) ask(ctx context.Context, q Request) Answer {
	a := new(Answer)
	// Not Go: even sending blocks while the process is frozen.
	replied := make(chan error, 1)
	go func() { replied <- p.client.Call("Service.Call", q, a) }()
	select {
	case err := <-replied:
		if err != nil {
			return Answer{Fate: unknown, Text: err.Error()}
		}
		return *a
	case <-ctx.Done():
		return Answer{Fate: unknown, Text: ctx.Err().Error()}
	}
}
