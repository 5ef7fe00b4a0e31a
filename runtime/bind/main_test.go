package bind_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/goleak"

	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
)

func TestMain(m *testing.M) { pgtest.Main(m, func() error { return goleak.Find() }) }

var errNo = errors.New("no")

// system is one database, and a package as generated code would describe it.
type system struct {
	testing.TB
	ctx    context.Context
	pool   *pgxpool.Pool
	config engine.Config
	pkg    *bind.Package

	mu     sync.Mutex
	ledger []string
}

func newSystem(t testing.TB, queues ...bind.Queue) *system {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return &system{TB: t, ctx: ctx, pool: pgtest.Pool(t),
		config: engine.Config{Schema: pgtest.Schema(t), Shards: pgtest.Shards(t), Logger: slog.New(slog.DiscardHandler)},
		pkg: &bind.Package{Path: "example.com/shop", Queues: queues,
			Errors: []bind.Error{bind.Rejection(bind.Sentinel("example.com/shop", "errNo", &errNo))}}}
}

func (s *system) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// caller opens an engine that executes nothing.
func (s *system) caller() *engine.Engine {
	s.Helper()
	eng, err := engine.Open(s.ctx, s.pool, s.config)
	s.must(err)
	s.Cleanup(eng.Close)
	return eng
}

// worker opens an engine that works until it is closed.
func (s *system) worker(defs ...bind.Definition) *engine.Engine {
	s.Helper()
	eng := s.caller()
	s.must(bind.Register(eng, s.pkg, defs...))
	var working sync.WaitGroup
	working.Go(func() {
		if err := eng.Work(context.Background()); err != nil && !errors.Is(err, engine.ErrClosed) {
			s.Error(err)
		}
	})
	s.Cleanup(func() { eng.Close(); working.Wait() })
	return eng
}

func (s *system) start(c engine.Client, workflow, id string, in any, opts ...engine.Option) *bind.Run {
	s.Helper()
	run, err := bind.Start(s.ctx, c, s.pkg, workflow, id, in, opts)
	s.must(err)
	return run
}

func result[T any](s *system, run *bind.Run) T {
	s.Helper()
	out, err := bind.Wait[T](s.ctx, run)
	s.must(err)
	return out
}

func (s *system) until(what string, ok func() bool) {
	s.Helper()
	for !ok() {
		select {
		case <-s.ctx.Done():
			s.Fatalf("never happened: %s", what)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func (s *system) untilStatus(run *bind.Run, status engine.Status) (d engine.Run) {
	s.Helper()
	s.until(run.ID()+" is "+string(status), func() bool {
		d, _ = run.Describe(s.ctx)
		return d.Status == status
	})
	return d
}

func (s *system) note(entry string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ledger = append(s.ledger, entry)
}

func (s *system) notes() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ledger)
}

func (s *system) wantNotes(want ...string) {
	s.Helper()
	if got := s.notes(); !slices.Equal(got, want) {
		s.Fatalf("the ledger has %q, want %q", got, want)
	}
}

// noteStep is a step that writes its argument in the ledger.
func (s *system) noteStep() bind.Step[bind.None] {
	return bind.Step[bind.None]{Name: "Note", NoUndo: true, Do: func(_ context.Context, in bind.Input) (bind.None, error) {
		s.note(bind.Arg[string](in, 0))
		return bind.None{}, nil
	}}
}
