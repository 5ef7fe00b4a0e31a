package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/bench/workloads"
	"github.com/sagagen/sagagen/internal/trip"
	"github.com/sagagen/sagagen/runtime/engine"
)

// sagagenSystem is generated code on an engine with the default Config.
type sagagenSystem struct {
	eng     *engine.Engine
	watch   *workloads.Stopwatch
	working sync.WaitGroup
}

func openSagagen(ctx context.Context, pool *pgxpool.Pool, watch *workloads.Stopwatch) (system, error) {
	eng, err := engine.Open(ctx, pool, engine.Config{})
	return &sagagenSystem{eng: eng, watch: watch}, err
}

func (s *sagagenSystem) work(ctx context.Context) error {
	if err := errors.Join(trip.RegisterSagas(s.eng), workloads.RegisterSagas(s.eng, s.watch)); err != nil {
		return err
	}
	s.working.Go(func() {
		if err := s.eng.Work(ctx); err != nil && !errors.Is(err, engine.ErrClosed) {
			log.Fatal(err) // Callers would otherwise wait for ever.
		}
	})
	return nil
}

func (s *sagagenSystem) start(ctx context.Context, flow workflow, id string, in trip.Booking, tx pgx.Tx) (handle, error) {
	var opts []engine.Option
	if tx != nil {
		opts = append(opts, engine.InTx(tx))
	}
	switch flow {
	case tripFlow:
		return handleOf(trip.StartTrip(ctx, s.eng, id, in, opts...))
	case slowFlow:
		return handleOf(workloads.StartSlow(ctx, s.eng, id, in, opts...))
	case ledgerFlow:
		return handleOf(workloads.StartLedger(ctx, s.eng, id, in, opts...))
	case approvedFlow:
		return handleOf(workloads.StartApproved(ctx, s.eng, id, in, opts...))
	case sleeperFlow:
		return handleOf(workloads.StartSleeper(ctx, s.eng, id, in, opts...))
	default:
		return handleOf(workloads.StartLong(ctx, s.eng, id, in, opts...))
	}
}

func (s *sagagenSystem) get(_ context.Context, flow workflow, id string) (handle, error) {
	switch flow {
	case tripFlow:
		return handleOf(trip.GetTrip(s.eng, id), nil)
	case approvedFlow:
		return handleOf(workloads.GetApproved(s.eng, id), nil)
	case sleeperFlow:
		return handleOf(workloads.GetSleeper(s.eng, id), nil)
	case longFlow:
		return handleOf(workloads.GetLong(s.eng, id), nil)
	}
	return handle{}, fmt.Errorf("no row looks up a run of %s", flow)
}

type generatedRun interface {
	Result(context.Context) (trip.Booking, error)
}

type approvable interface {
	SendApproval(context.Context, workloads.Approval, ...engine.Option) error
}

func handleOf(run generatedRun, err error) (handle, error) {
	h := handle{result: run.Result}
	if run, ok := run.(approvable); ok {
		h.approve = func(ctx context.Context, a workloads.Approval) error { return run.SendApproval(ctx, a) }
	}
	return h, err
}

func (*sagagenSystem) queries() queries {
	return queries{
		busy:    "SELECT EXISTS (SELECT FROM sagagen.live)",
		waiting: "SELECT count(*) FROM sagagen.live WHERE status = 'waiting'",
	}
}

func (s *sagagenSystem) close() {
	s.eng.Close()
	s.working.Wait()
}
