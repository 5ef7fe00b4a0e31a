package sagatest

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

// scheduleVariable, in the environment, makes Explore run one schedule and tell its story.
const scheduleVariable = "SAGATEST_SCHEDULE"

// Outcome is how the first run that the set-up started has ended. Its Status is
// Completed or Compensated; NeedsReview if it needs an operator; or Waiting if a
// fault has left it waiting for a signal that the set-up does not send.
type Outcome struct {
	engine.Run
	Err error // What Result gives.
}

// Without keeps [Explore] from injecting the given faults.
func Without(faults ...Fault) Option {
	return func(c *config) { c.without = append(c.without, faults...) }
}

// Explore runs a saga with no fault, with every single fault, and with every pair.
// It injects a fault only where the directives allow it to happen.
//
// For each schedule of faults, setUp gets a fresh Env. It makes fresh providers,
// registers them, starts a run, sends it any signals, and returns what the
// invariant needs to look at. Explore then lets time pass until nothing is left to
// happen, and calls the invariant. A signal that a fault has made too late is dropped.
//
// The test fails if the invariant returns an error, a history does not replay, code
// panics, or a compensation fails for good with no fault to blame. It then shows the
// shortest such schedule as a story, with the command that runs it alone.
func Explore[World any](t testing.TB, setUp func(*Env) (World, error), invariant func(World, Outcome) error, opts ...Option) Report {
	t.Helper()
	x := &explorer{config: newConfig(t, slog.DiscardHandler, opts), cleanErrors: map[string]bool{}, mayFail: map[string]bool{}}
	x.setUp = func(e *Env) (func(Outcome) error, error) {
		world, err := setUp(e)
		return func(o Outcome) error { return invariant(world, o) }, err
	}
	if text := os.Getenv(scheduleVariable); text != "" {
		x.rerun(text)
	} else {
		x.explore()
	}
	return x.report
}

type explorer struct {
	*config
	setUp  func(*Env) (invariant func(Outcome) error, err error)
	report Report

	cleanErrors, mayFail map[string]bool
}

// trial is one schedule as it went.
type trial struct {
	schedule  schedule
	env       *Env
	follower  *follower
	outcome   Outcome
	violation error
}

// depth is the most faults in one schedule.
const depth = 2

func (x *explorer) explore() {
	x.t.Helper()
	level := []schedule{nil}
	for faults := 0; faults <= depth; faults++ {
		var next []schedule
		var shortest *trial
		violations := 0
		for _, s := range level {
			tr := x.try(s, faults < depth)
			if tr.violation != nil {
				if violations++; shortest == nil || len(tr.env.story) < len(shortest.env.story) {
					shortest = tr
				}
			}
			for _, b := range tr.follower.next {
				if !slices.Contains(x.without, b.fault) {
					next = append(next, append(slices.Clip(s), b))
				}
			}
		}
		if shortest != nil {
			x.t.Errorf("sagatest: %d of %d schedules went wrong. The shortest has %s", violations, x.report.Schedules, x.tell(shortest))
			return
		}
		level = next
	}
	for _, name := range slices.Sorted(maps.Keys(x.cleanErrors)) {
		if !x.mayFail[name] {
			x.report.Unchecked = append(x.report.Unchecked, name)
		}
	}
	x.t.Logf("sagatest: %s", x.report)
}

func (x *explorer) rerun(text string) {
	x.t.Helper()
	s, err := parseSchedule(text)
	if err != nil {
		x.t.Fatalf("sagatest: %s: %v", scheduleVariable, err)
	}
	if tr := x.try(s, false); tr.violation != nil {
		x.t.Errorf("sagatest: the schedule has %s", x.tell(tr))
	} else {
		x.t.Logf("sagatest: the schedule has %s", x.tell(tr))
	}
}

// try runs one schedule. With noting, its follower lists the faults that could be added.
func (x *explorer) try(s schedule, noting bool) *trial {
	f := &follower{left: s, counts: map[string]int{}, noting: noting, clean: x.cleanErrors}
	tr := &trial{schedule: s, follower: f, env: newEnv(x.config, f)}
	x.report.Schedules++
	returned := false
	defer func() {
		if !returned { // The user's function panicked or ended the test.
			_ = tr.env.close()
			x.t.Logf("sagatest: the test ended in a schedule with %s", x.tell(tr))
		}
	}()
	tr.violation = x.judge(tr)
	returned = true
	if err := tr.env.close(); tr.violation == nil {
		tr.violation = err
	}
	for name := range f.counts {
		if step, ok := strings.CutSuffix(name, mayFail); ok {
			x.mayFail[step] = true
		}
	}
	return tr
}

func (x *explorer) judge(tr *trial) error {
	e := tr.env
	invariant, err := x.setUp(e)
	if err != nil {
		return fmt.Errorf("the set-up failed: %w", err)
	}
	e.land()
	runs := slices.DeleteFunc(e.journal.Runs(), func(run journal.Ref) bool { return e.builtIn(run.Workflow) })
	if len(runs) == 0 {
		return errors.New("the set-up started no run")
	}
	if err := e.playOut(runs[0].Key); err != nil {
		return err
	}
	if tr.outcome, err = e.outcome(runs[0].Key); err != nil {
		return err
	}
	if e.panicked != nil { // It counts as doubt, which a probe or a compensation may have settled in silence.
		return e.panicked
	}
	if left := tr.follower.left; len(left) > 0 {
		return fmt.Errorf("fault %s never had its moment: the set-up must make fresh providers, and do the same every time", left[:1])
	}
	if len(tr.schedule) == 0 && errors.Is(tr.outcome.Err, ErrStuck) {
		return tr.outcome.Err
	}
	if err := x.review(tr); err != nil {
		return err
	}
	if err := invariant(tr.outcome); err != nil {
		return fmt.Errorf("the invariant is broken: %w", err)
	}
	return nil
}

// aftermath is how often the clock may move once the run has ended. Late requests
// and detached children need some of that, and a run that never ends must not get more.
const aftermath = 100

// playOut lets time pass until nothing is left to happen.
func (e *Env) playOut(key journal.Key) error {
	e.turn <- struct{}{}
	defer func() { <-e.turn }()
	left := aftermath
	for range maxTicks {
		next, err := e.runDue(working)
		if err != nil || next == history.Never {
			return err
		}
		if _, over, _ := e.journal.Outcome(working, key, journal.End); over {
			if left--; left < 0 {
				return nil
			}
		}
		e.journal.SetNow(next)
	}
	return e.stuck(key, fmt.Sprintf("it goes on after %d timers", maxTicks))
}

func (e *Env) outcome(key journal.Key) (o Outcome, err error) {
	if o.Run, err = e.Describe(working, key.Workflow, key.ID); err != nil {
		return o, err
	}
	if !o.Status.Finished() && o.Status != engine.NeedsReview {
		o.Err = e.stuck(key, "nothing is left to happen")
	} else if o.Status != engine.Completed {
		result, err := e.client.Result(working, key, nil)
		registry := e.client.Env().Registry
		o.Err = registry.Errors.Decode(registry.Home(key.Workflow), result.Err)
		return o, err
	}
	return o, nil
}

// review lists the stops that a fault explains, and returns any that is the saga's own doing.
func (x *explorer) review(tr *trial) error {
	e := tr.env
	if errors.Is(tr.outcome.Err, ErrStuck) {
		x.report.add("waiting", strings.Join(tr.outcome.Current, ", "), tr.schedule)
	}
	for _, ref := range e.journal.Runs() {
		if row, err := e.journal.Find(working, ref.Key); err != nil || row.Status != history.NeedsReview {
			continue
		}
		run, err := e.client.Load(working, ref.Key)
		if err != nil {
			return err
		}
		for _, stop := range run.State.Stops {
			cause := ""
			if stop.Err != nil {
				cause = stop.Err.Text
			}
			switch stop.Reason {
			case history.Panicked, history.Diverged, history.BadValue, history.TooLong:
				return fmt.Errorf("%s stopped: %s %s", ref.Workflow, stop.Text, cause)
			case history.UndoFailed:
				if e.failedAlone(ref.Key, stop.Op.N, cause) {
					return fmt.Errorf("the compensation of %s fails by itself: %s\n"+
						"It must be safe to repeat and, if it is marked before, accept that there is nothing to undo", stop.Op.Name, cause)
				}
			}
			x.report.add(stop.Reason.String(), stop.Op.Name, tr.schedule)
		}
	}
	return nil
}
