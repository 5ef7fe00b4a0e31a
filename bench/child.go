package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"time"
)

// childEnv makes this program read a job from its standard input and do that.
const childEnv = "SAGAGEN_BENCH_CHILD"

// A job is the work of one child process.
type job struct {
	Row       string
	Contender contender
	Round     int
	Seed      bool // Prepare the row's database and directory, and measure nothing.
	Worker    int  // From 1: only execute runs, for callers in another process.

	URL       string
	DirectURL string // The same database, never through the proxy.
	Dir       string // The row's scratch directory.
	Tuning    tuning

	Duration, Snapshot time.Duration
	Scale              float64
	Profiles           string
	Statements         bool
}

// A sample is what one measurement found, by the name of the metric.
type sample map[string]float64

func (j job) name() string {
	name := fmt.Sprintf("%s-%s-%d", j.Row, j.Contender, j.Round)
	if j.Worker > 0 {
		name += fmt.Sprint("-worker", j.Worker)
	}
	return name
}

// A child is a running job.
type child struct {
	cmd   *exec.Cmd
	stdin io.Closer
}

// spawn starts a job and waits for its sample. A worker sends an empty one once it is working.
func spawn(ctx context.Context, j job) (*child, sample, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env, cmd.Stderr = append(os.Environ(), childEnv+"=1"), os.Stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	c, found := &child{cmd, stdin}, sample{}
	if err = json.NewEncoder(stdin).Encode(j); err == nil {
		err = json.NewDecoder(stdout).Decode(&found)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s gave no result: %w", j.name(), errors.Join(ctx.Err(), c.stop()))
	}
	return c, found, nil
}

// stop ends the child by closing its input, which also happens if this process dies.
func (c *child) stop() error {
	return errors.Join(c.stdin.Close(), c.cmd.Wait())
}

// childMain does the job on standard input, and exits when that is closed.
func childMain() {
	var j job
	if err := json.NewDecoder(os.Stdin).Decode(&j); err != nil {
		log.Fatal(err)
	}
	log.SetFlags(0)
	log.SetPrefix(j.name() + ": ")
	go func() {
		found, err := runJob(context.Background(), j)
		if err == nil {
			err = json.NewEncoder(os.Stdout).Encode(found)
		}
		if err != nil {
			log.Fatal(err)
		}
	}()
	_, _ = io.Copy(io.Discard, os.Stdin) // Any end of the input is the order to stop.
	pprof.StopCPUProfile()
	os.Exit(0)
}

func runJob(ctx context.Context, j job) (sample, error) {
	r, err := findRow(j.Row)
	if err != nil {
		return nil, err
	}
	t, err := newTrial(ctx, j)
	if err != nil {
		return nil, err
	}
	switch {
	case j.Worker > 0:
		err = errors.Join(t.openWorking(ctx), j.startProfile())
	case j.Seed:
		err = r.seed(ctx, t)
	default:
		err = r.measure(ctx, t)
	}
	if j.Worker == 0 {
		for _, w := range t.workers {
			err = errors.Join(err, w.stop())
		}
	}
	return t.found, err
}

func (j job) startProfile() error {
	if j.Profiles == "" {
		return nil
	}
	f, err := os.Create(filepath.Join(j.Profiles, j.name()+".pprof")) // It is closed when the process exits.
	if err != nil {
		return err
	}
	return pprof.StartCPUProfile(f)
}
