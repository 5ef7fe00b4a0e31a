package engine_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/saga"
)

// benchWorker returns a worker with the default lease and poll, and a step x that does nothing.
func benchWorker(b *testing.B, defs ...bind.Definition) *node {
	b.Helper()
	w := newQuietWorld(b)
	w.cfg.Lease, w.cfg.Poll = 0, 0
	return w.worker(append(defs, idempotent(w.stepDoing("x", func(context.Context) error { return nil })))...)
}

// succeeds waits for the result and reads nothing more.
func (r *run) succeeds() {
	_, err := r.result()
	r.w.must(err)
}

// The run is parked, and the caller is in another process than the worker.
func BenchmarkSignalToResult(b *testing.B) {
	caller := benchWorker(b, echo).w.client()
	for i := 0; b.Loop(); i++ {
		b.StopTimer()
		r := caller.startAs(fmt.Sprint(i), "")
		r.waits()
		b.StartTimer()
		r.send("")
		r.succeeds()
	}
}

func BenchmarkThousandBranches(b *testing.B) {
	n := benchWorker(b, flow(func(ctx saga.Context) error { return fanOut(ctx, 1000, doing("x")) }))
	for i := 0; b.Loop(); i++ {
		n.startAs(fmt.Sprint(i), "").succeeds()
	}
}

func BenchmarkThousandChildren(b *testing.B) {
	n := benchWorker(b, named("child", doing("x")), flow(func(ctx saga.Context) error {
		return fanOut(ctx, 1000, func(ctx saga.Context) error { _, err := child(ctx); return err })
	}))
	for i := 0; b.Loop(); i++ {
		n.startAs(fmt.Sprint(i), "").succeeds()
	}
}

// Each iteration starts a worker, which loads the run, replays it, and takes one more signal.
func BenchmarkResumeTenThousandSteps(b *testing.B) {
	resumed := make(chan struct{}, 1)
	n := benchWorker(b, flow(func(ctx saga.Context) (err error) {
		for i := 0; i < 10_000 && err == nil; i++ {
			err = do(ctx, "x")
		}
		for err == nil {
			saga.Record(ctx, func() bool { resumed <- struct{}{}; return true })
			err = do(ctx, "wait")
		}
		return err
	}))
	r := n.start()
	n.w.await("the steps", resumed)
	n.stop()
	for b.Loop() {
		r.send("")
		n.work()
		n.w.await("the run to resume", resumed)
		b.StopTimer()
		n.stop()
		b.StartTimer()
	}
}
