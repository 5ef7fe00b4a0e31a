package sagatest

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/saga"
)

// scene is for moments at which features meet, and which only a worker driven by hand reaches.
// Each run's id is its workflow's name, and the first is "top".
type scene struct {
	*Env
	t       *testing.T
	effects []string
}

type code = func(saga.Context) error

func newScene(t *testing.T) *scene {
	t.Parallel()
	return &scene{Env: New(t), t: t}
}

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scene) step(name string) bind.Step[string] {
	return bind.Step[string]{Name: name,
		Do: func(context.Context, bind.Input) (string, error) {
			s.effects = append(s.effects, name)
			return name, nil
		},
		Compensation: &bind.Compensation{Name: "undo " + name, Do: func(_ context.Context, in bind.Input) (any, error) {
			s.effects = append(s.effects, "undo "+bind.Result[string](in))
			return nil, nil
		}}}
}

// ship is a pivot, which stays in doubt for an hour after each of the given number of attempts.
func (s *scene) ship(doubts int) bind.Step[string] {
	step := s.step("ship")
	do := step.Do
	step.Pivot, step.Idempotent, step.Compensation = true, true, nil
	step.Retry = bind.Retry{Backoff: time.Hour, MaxBackoff: time.Hour}
	step.Do = func(ctx context.Context, in bind.Input) (string, error) {
		if saga.Attempt(ctx) <= doubts {
			return "", errGlitch
		}
		return do(ctx, in)
	}
	return step
}

// flow is a workflow that continues as new with each piece of code but the last.
func flow(name string, generations ...code) bind.Definition {
	return bind.Workflow[int, string]{Name: name, Run: func(ctx saga.Context, n int) (string, error) {
		if err := generations[n](ctx); err != nil || n == len(generations)-1 {
			return "", err
		}
		return bind.Continue[string](ctx, name, new(n+1))
	}}
}

// doing takes steps in order. A name after ? is a signal to wait for, and one after > a child.
func doing(names ...string) code {
	return func(ctx saga.Context) (err error) {
		for _, name := range names {
			switch {
			case name == "fail":
				err = errGaveUp
			case name[0] == '?':
				_, err = bind.Await[int](ctx, name[1:], saga.Forever)
			case name[0] == '>':
				_, err = bind.Child[string](ctx, randomPackage, name[1:], new(0), []saga.ChildOption{saga.ChildID(name[1:])})
			default:
				_, err = bind.Call[string](ctx, randomPackage, name)
			}
			if err != nil {
				break
			}
		}
		return err
	}
}

func beside(ctx saga.Context, body code) *saga.Future[int] {
	return saga.Go(ctx, func(ctx saga.Context) (int, error) { return 0, body(ctx) })
}

// deploy replaces the code.
func (s *scene) deploy(defs ...bind.Definition) {
	s.t.Helper()
	s.client.Env().Registry = exec.NewRegistry()
	s.must(bind.Register(s, randomPackage, defs...))
}

func (s *scene) start() {
	s.t.Helper()
	_, err := bind.Start(s.t.Context(), s, randomPackage, "top", "top", new(0), nil)
	s.must(err)
}

func (s *scene) run(name string) *bind.Run { return bind.Get(s, randomPackage, name, name) }

func (s *scene) send(run, signal string) {
	s.t.Helper()
	s.must(s.run(run).Send(s.t.Context(), signal, new(0), nil))
}

func (s *scene) act(run string, a engine.Action) error {
	a.Actor, a.Reason = "desk", "looked"
	return s.Act(s.t.Context(), run, run, a)
}

// byHand keeps the worker still during f, but for the moves that f makes.
func (s *scene) byHand(f func()) {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	f()
}

func (s *scene) moveUntil(done func() bool) {
	s.t.Helper()
	for !done() {
		if s.move() > s.journal.Now() {
			s.t.Fatal("the moment never came")
		}
	}
}

// expect checks the top run's status, or the reason why it is stopped, and all effects so far.
func (s *scene) expect(standing string, effects ...string) engine.Run {
	s.t.Helper()
	run, err := s.run("top").Describe(s.t.Context())
	s.must(err)
	got := string(run.Status)
	if len(run.Stops) > 0 {
		got = fmt.Sprint(run.Stops[0].Reason)
	}
	if got != standing || !slices.Equal(s.effects, effects) {
		s.t.Fatalf("the run is %s after %q, want %s after %q", got, s.effects, standing, effects)
	}
	return run
}
