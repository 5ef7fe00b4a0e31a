package main

import (
	"context"
	"strings"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/bench/workloads"
	"github.com/sagagen/sagagen/internal/trip"
)

const (
	dbosApp   = "bench"
	dbosQueue = "runs"
	dbosTopic = "approval"
)

// dbosSystem starts a run directly whenever it can, which is DBOS's fastest way.
// It uses a queue from a process that executes nothing, and in a transaction.
type dbosSystem struct {
	ctx      dbos.Context
	tuning   tuning
	source   *dbos.DataSource
	watch    *workloads.Stopwatch
	flows    map[workflow]dbos.Workflow[trip.Booking, trip.Booking]
	launched bool
}

func openDBOS(ctx context.Context, pool *pgxpool.Pool, j job, watch *workloads.Stopwatch) (_ system, err error) {
	s := &dbosSystem{tuning: j.Tuning, watch: watch}
	s.ctx, err = dbos.NewContext(ctx, dbos.Config{AppName: dbosApp, ApplicationVersion: dbosApp, ExecutorID: j.name(), SystemDBPool: pool, Logger: quiet})
	if err != nil {
		return nil, err
	}
	// On DBOS's own pool, a transactional step and its record share a commit.
	if s.source, err = dbos.NewDataSource(s.ctx, pool); err != nil {
		return nil, err
	}
	s.flows = map[workflow]dbos.Workflow[trip.Booking, trip.Booking]{
		tripFlow: s.trip, slowFlow: s.slow, ledgerFlow: s.ledger, approvedFlow: s.approved, sleeperFlow: s.sleeper, longFlow: s.long,
	}
	for name, flow := range s.flows {
		dbos.RegisterWorkflow(s.ctx, flow, dbos.WithWorkflowName(string(name)))
	}
	if s.tuning.Poll > 0 {
		_, err = dbos.RegisterQueue(s.ctx, dbosQueue, dbos.WithQueueBasePollingInterval(s.tuning.Poll))
	}
	return s, err
}

func (s *dbosSystem) work(context.Context) error {
	s.launched = true
	return dbos.Launch(s.ctx)
}

func (s *dbosSystem) start(_ context.Context, flow workflow, id string, in trip.Booking, tx pgx.Tx) (handle, error) {
	if s.launched && tx == nil {
		run, err := dbos.RunWorkflow(s.ctx, s.flows[flow], in, dbos.WithWorkflowID(id))
		return s.handle(run, 0), err
	}
	opts := []dbos.EnqueueOption{dbos.WithEnqueueWorkflowID(id), dbos.WithEnqueueApplicationVersion(dbosApp)}
	if tx != nil {
		opts = append(opts, dbos.WithEnqueueTransaction(tx))
	}
	run, err := dbos.Enqueue[trip.Booking](s.ctx, dbosQueue, string(flow), in, opts...)
	// A look at a run that has only just been queued would be wasted.
	return s.handle(run, s.tuning.ResultPoll), err
}

func (s *dbosSystem) get(_ context.Context, _ workflow, id string) (handle, error) {
	run, err := dbos.RetrieveWorkflow[trip.Booking](s.ctx, id)
	return s.handle(run, 0), err
}

func (s *dbosSystem) handle(run dbos.WorkflowHandle[trip.Booking], firstLook time.Duration) handle {
	return handle{
		result: func(context.Context) (trip.Booking, error) {
			time.Sleep(firstLook)
			out, err := run.GetResult(dbos.WithHandlePollingInterval(s.tuning.ResultPoll))
			if err != nil && strings.Contains(err.Error(), trip.ErrNoCar.Error()) {
				err = trip.ErrNoCar
			}
			return out, err
		},
		approve: func(_ context.Context, a workloads.Approval) error {
			return dbos.Send(s.ctx, run.GetWorkflowID(), a, dbosTopic)
		},
	}
}

func (*dbosSystem) queries() queries {
	return queries{
		busy: "SELECT EXISTS (SELECT FROM dbos.workflow_status WHERE status IN ('ENQUEUED', 'PENDING'))",
		waiting: `SELECT count(*) FROM dbos.operation_outputs JOIN dbos.workflow_status USING (workflow_uuid)
			WHERE function_name = 'DBOS.sleep' AND status = 'PENDING'`,
	}
}

func (s *dbosSystem) close() {
	_ = dbos.Shutdown(s.ctx, 10*time.Second) // The measurement is over either way.
}

func dbosStep(ctx dbos.Context, name string, do func(context.Context, trip.Booking) (trip.Booking, error), b trip.Booking) (trip.Booking, error) {
	return dbos.RunAsStep(ctx, func(ctx context.Context) (trip.Booking, error) { return do(ctx, b) }, dbos.WithStepName(name))
}

func car(_ context.Context, b trip.Booking) (trip.Booking, error) {
	if b.Fail {
		return b, trip.ErrNoCar
	}
	return b, nil
}

// trip compensates by hand, with steps, since DBOS has no compensations.
func (*dbosSystem) trip(ctx dbos.Context, b trip.Booking) (trip.Booking, error) {
	b, err := dbosStep(ctx, "flight", workloads.Echo, b)
	if err != nil {
		return b, err
	}
	if b, err = dbosStep(ctx, "hotel", workloads.Echo, b); err != nil {
		return b, err
	}
	b, cause := dbosStep(ctx, "car", car, b)
	if cause == nil {
		return b, nil
	}
	for _, undo := range []string{"cancelHotel", "cancelFlight"} {
		if _, err := dbos.RunAsStep(ctx, func(context.Context) (bool, error) { return true, nil }, dbos.WithStepName(undo)); err != nil {
			return b, err
		}
	}
	return b, cause
}

func (*dbosSystem) slow(ctx dbos.Context, b trip.Booking) (_ trip.Booking, err error) {
	for i := 0; i < 3 && err == nil; i++ {
		b, err = dbosStep(ctx, "pause", workloads.Pause, b)
	}
	return b, err
}

func (s *dbosSystem) ledger(ctx dbos.Context, b trip.Booking) (_ trip.Booking, err error) {
	for i := 0; i < 3 && err == nil; i++ {
		b, err = dbos.RunAsTransaction(ctx, s.source, func(ctx context.Context, tx dbos.Tx) (trip.Booking, error) {
			_, err := tx.Exec(ctx, workloads.InsertEntry, b.Reference, b.Cents)
			return b, err
		}, dbos.WithStepName("post"))
	}
	return b, err
}

func (*dbosSystem) approved(ctx dbos.Context, b trip.Booking) (trip.Booking, error) {
	b, err := dbosStep(ctx, "echo", workloads.Echo, b)
	if err != nil {
		return b, err
	}
	return dbosAfterApproval(ctx, b)
}

func (s *dbosSystem) long(ctx dbos.Context, b trip.Booking) (_ trip.Booking, err error) {
	for range b.Cents {
		if b, err = dbosStep(ctx, "lap", s.watch.Lap, b); err != nil {
			return b, err
		}
	}
	return dbosAfterApproval(ctx, b)
}

func dbosAfterApproval(ctx dbos.Context, b trip.Booking) (trip.Booking, error) {
	approval, err := dbos.Recv[workloads.Approval](ctx, dbosTopic, 24*time.Hour)
	if err != nil {
		return b, err
	}
	b.Cents = approval.Cents
	return dbosStep(ctx, "echo", workloads.Echo, b)
}

// sleeper may read the clock, because Sleep records its deadline and ignores the duration on replay.
func (*dbosSystem) sleeper(ctx dbos.Context, b trip.Booking) (trip.Booking, error) {
	if _, err := dbos.Sleep(ctx, time.Until(workloads.WakeTime(b))); err != nil {
		return b, err
	}
	return dbosStep(ctx, "wake", workloads.Wake, b)
}
