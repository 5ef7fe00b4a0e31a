package main

import (
	"context"
	"io"
	"os"
	"os/exec"

	"github.com/sagagen/sagagen/examples/booking/booking"
	"github.com/sagagen/sagagen/examples/booking/fake"
	"github.com/sagagen/sagagen/examples/internal/demo"
)

// With these in its environment, the program is a worker.
const (
	providersVariable = "BOOKING_WORKER_PROVIDERS"
	schemaVariable    = "BOOKING_WORKER_SCHEMA"
)

// work is the whole of a worker process.
func work(ctx context.Context, db demo.Database, providers string) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		// Standard input closes when the parent ends, however it ends.
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()

	eng, closeAll, err := openEngine(ctx, db)
	if err != nil {
		return err
	}
	defer closeAll()
	if err := booking.RegisterSagas(eng, fake.Providers(fake.Remote(providers))); err != nil {
		return err
	}
	return eng.Work(ctx)
}

// worker is the parent's hold on a worker process.
type worker struct {
	process *os.Process
	stdin   io.Closer
	ended   chan struct{}
}

func startWorker(db demo.Database, providers string) (*worker, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), "DATABASE_URL="+db.URL, schemaVariable+"="+db.Schema, providersVariable+"="+providers)
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	w := &worker{cmd.Process, stdin, make(chan struct{})}
	go func() {
		_ = cmd.Wait() // A worker that fails says why on standard error.
		close(w.ended)
	}()
	return w, nil
}

func (w *worker) stop() {
	w.stdin.Close()
	<-w.ended
}

func (w *worker) kill() error {
	if err := w.process.Kill(); err != nil {
		return err
	}
	<-w.ended
	return nil
}
