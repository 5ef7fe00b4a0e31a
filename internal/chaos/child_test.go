//go:build linux

package chaos

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/rpc"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"go.uber.org/goleak"

	"github.com/sagagen/sagagen/internal/chaos/ledger"
	"github.com/sagagen/sagagen/internal/chaos/workload"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// childVariable holds the settings, as JSON, that make the test binary a child.
const childVariable = "SAGAGEN_CHAOS_CHILD"

const (
	lease = time.Second
	// callLimit is how long a child waits for one call on its engine.
	callLimit = 10 * time.Second
)

type settings struct {
	Name, URL   string
	Works       bool
	Connections int32
	PollOnly    bool
}

var errLeak = errors.New("goroutines outlived the engine")

// runChild is a service as a user would write it. It stops gracefully on SIGTERM.
func runChild(encoded string) error {
	var s settings
	if err := json.Unmarshal([]byte(encoded), &s); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if err := serve(ctx, s); err != nil {
		return err
	}
	// pgx takes up to 15 seconds to give up on a connection that hangs.
	for began := time.Now(); ; {
		err := goleak.Find()
		if err == nil {
			return nil
		}
		if time.Since(began) > 30*time.Second {
			return fmt.Errorf("%w: %w", errLeak, err)
		}
	}
}

func serve(ctx context.Context, s settings) error {
	requests, err1 := inherit(3)
	toLedger, err2 := inherit(4)
	config, err3 := pgxpool.ParseConfig(s.URL)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	provider := &workload.Provider{Ledger: ledger.NewClient(toLedger)}
	defer provider.Ledger.Close()
	defer requests.Close()

	config.MaxConns = s.Connections
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return err
	}
	defer pool.Close()
	db := stdlib.OpenDBFromPool(pool)
	defer db.Close()

	var eng *engine.Engine
	for eng == nil { // The database may be down.
		eng, _ = engine.Open(ctx, pool, engine.Config{Lease: lease, Poll: lease / 2, PollOnly: s.PollOnly, Logger: slog.New(slog.NewTextHandler(os.Stderr, nil))})
		if eng == nil && ctx.Err() != nil {
			return nil
		} else if eng == nil {
			time.Sleep(lease / 20)
		}
	}
	defer eng.Close()
	server := rpc.NewServer()
	if err := errors.Join(workload.RegisterSagas(eng, provider), server.Register(&Service{ctx: ctx, eng: eng, pool: pool, db: db})); err != nil {
		return err
	}
	go server.ServeConn(requests)
	if s.Works {
		return eng.Work(ctx)
	}
	<-ctx.Done()
	return nil
}

type verb uint8

const (
	ping verb = iota
	start
	publish
	send
	question
	cancel
	result
)

// via is the transaction that a call joins.
type via uint8

const (
	noTx via = iota
	pgxTx
	sqlTx
)

// Request is one call on an engine.
type Request struct {
	Verb     verb
	Plan     workload.Plan // Beyond a start or an event, only its ID is needed.
	Note     workload.Note
	Keyed    bool
	Via      via
	RollBack bool
}

// fate is how a call went.
type fate string

const (
	done        fate = "done"
	unknown     fate = "not acknowledged"
	notFound    fate = "not found"
	tooLate     fate = "too late"
	conflict    fate = "conflict"
	needsReview fate = "needs review"
	refused     fate = "refused"
	canceled    fate = "canceled"
	failed      fate = "failed in another way"
)

// Answer is what the engine said to a [Request].
type Answer struct {
	Fate   fate
	Text   string // The error, or the reply to a question.
	Report workload.Report
}

// Service makes the calls that the test asks for. net/rpc needs it and its types exported.
type Service struct {
	ctx     context.Context
	eng     *engine.Engine
	pool    *pgxpool.Pool
	db      *sql.DB
	started sync.Map // The handles of runs that were started here, which may know their results without asking.
}

// Call makes one call.
func (s *Service) Call(q Request, a *Answer) error {
	ctx, stop := context.WithTimeout(s.ctx, callLimit)
	defer stop()
	err := s.transact(ctx, q, func(opts ...engine.Option) error { return s.call(ctx, q, a, opts) })
	if a.Fate = done; err == nil {
		return nil
	}
	a.Fate, a.Text = unknown, err.Error()
	for _, known := range []struct {
		err  error
		fate fate
	}{
		{saga.ErrNeedsReview, needsReview}, {engine.ErrNotFound, notFound}, {engine.ErrTooLate, tooLate},
		{engine.ErrConflict, conflict}, {workload.ErrRefused, refused}, {saga.ErrCanceled, canceled},
	} {
		if errors.Is(err, known.err) {
			a.Fate = known.fate
			return nil
		}
	}
	if q.Verb == result {
		if run, _ := workload.GetJourney(s.eng, q.Plan.ID).Describe(ctx); run.Error == a.Text {
			a.Fate = failed
		}
	}
	return nil
}

func (s *Service) transact(ctx context.Context, q Request, call func(...engine.Option) error) error {
	switch q.Via {
	case pgxTx:
		tx, err := s.pool.BeginTx(ctx, pgx.TxOptions{})
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback(ctx) }()
		if err := call(engine.InTx(tx)); err != nil || q.RollBack {
			return err
		}
		return tx.Commit(ctx)
	case sqlTx:
		tx, err := s.db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		if err := call(engine.InSQLTx(tx)); err != nil || q.RollBack {
			return err
		}
		return tx.Commit()
	}
	return call()
}

func (s *Service) call(ctx context.Context, q Request, a *Answer, opts []engine.Option) (err error) {
	p := q.Plan
	run := workload.GetJourney(s.eng, p.ID)
	if q.Keyed {
		opts = append(opts, engine.SignalKey(q.Note.Leg))
	}
	switch q.Verb {
	case start:
		if p.Queued {
			opts = append(opts, engine.InQueue(workload.Narrow))
		}
		if p.Exclusive != "" {
			opts = append(opts, engine.Exclusive(p.Exclusive))
		}
		if run, err = workload.StartJourney(ctx, s.eng, p.ID, workload.Route{Legs: p.Legs}, opts...); err == nil && q.Via == noTx {
			s.started.Store(p.ID, run)
		}
	case publish:
		err = workload.PublishHappening(ctx, s.eng, p.ID, workload.Happening{Items: p.Legs[0].Items}, opts...)
	case send:
		err = run.SendNote(ctx, q.Note, opts...)
	case question:
		a.Text, err = run.AskQuestion(ctx, workload.Question{Leg: q.Note.Leg}, opts...)
	case cancel:
		err = run.Cancel(ctx, "chaos")
	case result:
		if own, ok := s.started.LoadAndDelete(p.ID); ok {
			run = own.(*workload.JourneyRun)
		}
		a.Report, err = run.Result(ctx)
	}
	return err
}
