package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/bench/workloads"
	"github.com/sagagen/sagagen/internal/trip"
)

// A contender is a column of the results.
type contender string

const (
	ours      contender = "sagagen"
	dbosPeer  contender = "DBOS"
	riverPeer contender = "River"
	// empty is sagagen on an empty database, and vet is go vet: yardsticks for some targets.
	empty contender = "empty"
	vet   contender = "vet"
)

// A workflow names one of the workloads, which every system implements in its own way.
type workflow string

const (
	tripFlow     workflow = "Trip"
	slowFlow     workflow = "Slow"
	ledgerFlow   workflow = "Ledger"
	approvedFlow workflow = "Approved"
	sleeperFlow  workflow = "Sleeper"
	longFlow     workflow = "Long"
)

// A system is sagagen or a peer, opened on one database.
type system interface {
	// work begins to execute runs in this process.
	work(ctx context.Context) error
	// start starts a run, in tx unless that is nil.
	start(ctx context.Context, flow workflow, id string, in trip.Booking, tx pgx.Tx) (handle, error)
	// get returns a handle to a run that exists.
	get(ctx context.Context, flow workflow, id string) (handle, error)
	queries() queries
	close()
}

// A handle waits for a run, and signals it if its workflow takes a signal.
type handle struct {
	result  func(context.Context) (trip.Booking, error)
	approve func(context.Context, workloads.Approval) error
}

// queries watch a system's tables, where waiting on every run would be most of the work.
type queries struct {
	busy    string // Whether any run is unfinished.
	waiting string // How many unfinished runs have recorded that they wait.
}

// tuning is what a peer needs to do its best in a row. sagagen has none.
type tuning struct {
	Pool       int           // Connections.
	Poll       time.Duration // Between looks at the queue. DBOS has no queue without it.
	ResultPoll time.Duration // Between a DBOS caller's looks at a queued run.
}

// quiet keeps the peers' start-up messages out of the progress lines.
var quiet = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))

func openSystem(ctx context.Context, j job, pool *pgxpool.Pool, watch *workloads.Stopwatch) (system, error) {
	switch j.Contender {
	case dbosPeer:
		return openDBOS(ctx, pool, j, watch)
	case riverPeer:
		return openRiver(ctx, pool, j.Tuning)
	default:
		return openSagagen(ctx, pool, watch)
	}
}

// check waits for a run, and compares its outcome with what its input calls for.
func (h handle) check(ctx context.Context, in trip.Booking) error {
	out, err := h.result(ctx)
	switch {
	case in.Fail && errors.Is(err, trip.ErrNoCar):
		return nil
	case err != nil:
		return fmt.Errorf("run %.40s: %w", in.Reference, err)
	case in.Fail || out != in:
		return fmt.Errorf("a run was given %.200v, and returned %.200v", in, out)
	}
	return nil
}
