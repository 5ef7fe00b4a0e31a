package bind_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// sum adds the signals it gets, replies with the total, refuses a negative one, and ends at zero.
func sum() bind.Definition {
	return bind.Workflow[int, int]{Name: "Sum", Signals: []bind.SignalType{bind.SignalOf[int]("Add")},
		Run: func(ctx saga.Context, total int) (int, error) {
			for {
				n, reply, err := bind.AwaitAsk[int, int](ctx, "Add", saga.Forever)
				switch {
				case err != nil || n == 0:
					return total, err
				case n < 0:
					reply.Refuse(ctx, fmt.Errorf("%d: %w", n, errNo))
				case n == 7:
					reply.Send(ctx, total+n)
					return bind.Continue[int](ctx, "Sum", new(total+n))
				default:
					total += n
					reply.Send(ctx, total)
				}
			}
		}}
}

func keyed(key string) []engine.Option { return []engine.Option{engine.SignalKey(key)} }

func TestAskGetsItsOwnReplyOrRefusal(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.worker(sum())
	run := s.start(s.caller(), "Sum", "id", new(0))
	totals := make([]int, 30)
	var askers sync.WaitGroup
	for i := range totals {
		askers.Go(func() { totals[i], _ = bind.Ask[int](s.ctx, run, "Add", new(1), nil) })
	}
	askers.Wait()
	for i, total := range slices.Sorted(slices.Values(totals)) {
		if total != i+1 {
			t.Fatalf("the replies are %v", totals)
		}
	}
	if _, err := bind.Ask[int](s.ctx, run, "Add", new(-1), nil); !errors.Is(err, errNo) {
		t.Errorf("a refusal gave %v", err)
	}
	repeat := func() {
		if total, err := bind.Ask[int](s.ctx, run, "Add", new(7), keyed("once")); total != 37 || err != nil {
			t.Errorf("a keyed ask gave %d, %v", total, err)
		}
	}
	repeat()
	repeat()
	if _, err := bind.Ask[int](s.ctx, run, "Add", new(0), nil); !errors.Is(err, engine.ErrTooLate) {
		t.Errorf("an ask that the run never answers gave %v", err)
	}
	repeat()
	if got := result[int](s, run); got != 37 {
		t.Errorf("the result is %d", got)
	}
}

func TestStartOrSignalDeliversEachSignalOnce(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	engines := []*engine.Engine{s.worker(sum()), s.caller()}
	var callers sync.WaitGroup
	for i := range 40 {
		callers.Go(func() {
			opts := append(keyed(fmt.Sprint(i/2)), bind.WithSignal("Add", new(1), "Sum"))
			if _, err := bind.Start(s.ctx, engines[i%2], s.pkg, "Sum", "id", new(100), opts); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	run := s.start(engines[0], "Sum", "id", new(5), bind.WithSignal("Add", new(0), "Sum"))
	if got := result[int](s, run); got != 120 {
		t.Errorf("the result is %d", got)
	}
	_, err := bind.Start(s.ctx, engines[0], s.pkg, "Sum", "id", new(5), []engine.Option{bind.WithSignal("Add", new(0), "Sum")})
	if !errors.Is(err, engine.ErrTooLate) {
		t.Errorf("on a finished run it gave %v", err)
	}
	if got := result[int](s, s.start(engines[0], "Sum", "id", new(5), bind.WithSignal("Add", new(0), "Sum"), engine.Restart())); got != 5 {
		t.Errorf("the restarted run's result is %d", got)
	}
}

func TestRestartKeepsTheFinishedRunAndNeverDoublesALiveOne(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	eng := s.worker(s.job()...)
	result[time.Time](s, s.start(eng, "Job", "id", new(false)))
	var callers sync.WaitGroup
	for range 10 {
		callers.Go(func() {
			if _, err := bind.Start(s.ctx, eng, s.pkg, "Job", "id", new(true), []engine.Option{engine.Restart()}); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	s.untilStatus(bind.Get(eng, s.pkg, "Job", "id"), engine.Waiting)
	s.wantNotes("id", "id")
	page, err := eng.List(s.ctx, engine.Filter{})
	if err != nil || len(page.Runs) != 2 {
		t.Fatalf("got %+v, %v", page, err)
	}
	if old, err := eng.Describe(s.ctx, "Job", page.Runs[1].ID); err != nil || old.Status != engine.Completed {
		t.Errorf("the old run is %+v, %v", old, err)
	}
}

func TestRunSignalsAnother(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	eng := s.worker(sum(), bind.Workflow[string, bind.None]{Name: "Sender", Run: func(ctx saga.Context, id string) (bind.None, error) {
		err := errors.Join(bind.Signal(ctx, "Sum", id, "Add", new(3)), saga.Sleep(ctx, 100*time.Millisecond))
		return bind.None{}, errors.Join(err, bind.Signal(ctx, "Sum", id, "Add", new(0)))
	}})
	target := s.start(eng, "Sum", "target", new(0))
	result[bind.None](s, s.start(eng, "Sender", "1", new("target")))
	if got := result[int](s, target); got != 3 {
		t.Errorf("the result is %d", got)
	}
	for id, want := range map[string]error{"target": engine.ErrTooLate, "nobody": engine.ErrNotFound} {
		if _, err := bind.Wait[bind.None](s.ctx, s.start(eng, "Sender", id, &id)); !errors.Is(err, want) {
			t.Errorf("signalling %s gave %v", id, err)
		}
	}
}

func TestJSONCallsAreCheckedWithoutTheCode(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.worker(sum())
	eng := s.caller()
	s.until("the workflow is declared", func() bool { w, _ := eng.Workflows(s.ctx); return len(w) == 1 })
	for range 2 {
		s.must(eng.Start(s.ctx, "Sum", "id", json.RawMessage(" 9007199254740993 ")))
	}
	for want, errs := range map[error][]error{
		engine.ErrInvalid: {eng.Signal(s.ctx, "Sum", "id", "Add", json.RawMessage("1"), engine.SignalKey("")),
			eng.Cancel(s.ctx, "Sum", "id", strings.Repeat("x", 1<<15)), eng.Start(s.ctx, "Sum", "x", json.RawMessage("1"), engine.InQueue("typo")),
			eng.Start(s.ctx, "Sum", "x", json.RawMessage(`"1"`)), eng.Signal(s.ctx, "Sum", "id", "Ad", json.RawMessage("1")),
			eng.Signal(s.ctx, "Sum", "id", "Add", json.RawMessage("1.5"))},
		engine.ErrNotFound: {eng.Start(s.ctx, "Sun", "x", json.RawMessage("1"))},
		engine.ErrConflict: {eng.Start(s.ctx, "Sum", "id", json.RawMessage("9007199254740992"))},
	} {
		for _, err := range errs {
			if !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	}
	s.must(eng.Signal(s.ctx, "Sum", "id", "Add", json.RawMessage("0")))
	if got := result[int](s, bind.Get(eng, s.pkg, "Sum", "id")); got != 9007199254740993 {
		t.Errorf("the result is %d", got)
	}
}

func (s *system) subscriber(name string) []bind.Definition {
	return []bind.Definition{s.noteStep(), bind.Workflow[string, bind.None]{Name: name, Event: bind.Ref{Package: s.pkg.Path, Name: "Placed"},
		Run: func(ctx saga.Context, order string) (bind.None, error) {
			return bind.Call[bind.None](ctx, s.pkg, "Note", new(name+" "+order))
		}}}
}

func TestEventStartsEachSubscriberOnce(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.worker(s.subscriber("Bill")...)
	away := s.worker(s.subscriber("Ship")...)
	eng := s.worker(bind.Workflow[string, bind.None]{Name: "Order", Run: func(ctx saga.Context, order string) (bind.None, error) {
		return bind.None{}, errors.Join(bind.Emit(ctx, "Placed", &order), saga.Sleep(ctx, 100*time.Millisecond))
	}})
	s.until("all are declared", func() bool { w, _ := eng.Workflows(s.ctx); return len(w) == 3 })
	away.Close() // A subscriber that is down gets its events later.

	for _, order := range []string{"rolled back", "in tx", "in tx"} {
		tx, err := s.pool.Begin(s.ctx)
		s.must(err)
		s.must(bind.Publish(s.ctx, eng, "Placed", order, &order, []engine.Option{engine.InTx(tx)}))
		if order == "in tx" {
			s.must(tx.Commit(s.ctx))
		} else {
			s.must(tx.Rollback(s.ctx))
		}
	}
	for range 2 {
		s.must(bind.Publish(s.ctx, eng, "Placed", "direct", new("direct"), nil))
	}
	result[bind.None](s, s.start(eng, "Order", "1", new("emitted")))
	s.worker(s.subscriber("Ship")...)
	s.until("all runs have finished", func() bool {
		page, _ := eng.List(s.ctx, engine.Filter{})
		return len(page.Runs) == 7 && len(s.notes()) >= 6
	})
	want := []string{"Bill direct", "Bill emitted", "Bill in tx", "Ship direct", "Ship emitted", "Ship in tx"}
	if got := slices.Sorted(slices.Values(s.notes())); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
