package bind_test

import (
	"context"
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

// job notes its id, and if its input says so waits for a signal.
func (s *system) job() []bind.Definition {
	return []bind.Definition{s.noteStep(), bind.Workflow[bool, time.Time]{Name: "Job", Run: func(ctx saga.Context, wait bool) (time.Time, error) {
		began := saga.Now(ctx)
		_, err := bind.Call[bind.None](ctx, s.pkg, "Note", new(saga.RunID(ctx)))
		if err == nil && wait {
			_, err = bind.Await[int](ctx, "Go", saga.Forever)
		}
		return began, err
	}}}
}

func TestConcurrencyAndKeysHoldAcrossWorkers(t *testing.T) {
	t.Parallel()
	s := newSystem(t, bind.Queue{Name: "q", Concurrency: 3, Workflows: []string{"Job"}})
	var mu sync.Mutex
	inside, most, byKey := 0, 0, map[string]int{}
	count := func(key string, n int) {
		mu.Lock()
		defer mu.Unlock()
		inside, byKey[key] = inside+n, byKey[key]+n
		if most = max(most, inside); byKey[key] > 1 {
			t.Errorf("two runs hold key %s", key)
		}
	}
	defs := []bind.Definition{
		bind.Step[bind.None]{Name: "Count", NoUndo: true, Do: func(_ context.Context, in bind.Input) (bind.None, error) {
			count(bind.Arg[string](in, 0), bind.Arg[int](in, 1))
			return bind.None{}, nil
		}},
		bind.Workflow[string, bind.None]{Name: "Job", Run: func(ctx saga.Context, key string) (bind.None, error) {
			_, err := bind.Call[bind.None](ctx, s.pkg, "Count", &key, new(1))
			err = errors.Join(err, saga.Sleep(ctx, 20*time.Millisecond))
			_, left := bind.Call[bind.None](ctx, s.pkg, "Count", &key, new(-1))
			return bind.None{}, errors.Join(err, left)
		}},
	}
	caller := s.caller()
	var runs []*bind.Run
	for i := range 60 {
		key := fmt.Sprint("account-", i/12)
		runs = append(runs, s.start(caller, "Job", fmt.Sprint(i), &key, engine.Exclusive(key)))
	}
	first := s.worker(defs...)
	s.worker(defs...)
	result[bind.None](s, runs[0])
	first.Close()
	for _, run := range runs {
		result[bind.None](s, run)
	}
	if most != 3 {
		t.Errorf("at most %d ran at once, want 3", most)
	}
	s.until("the queue is empty", func() bool {
		queues, err := caller.Queues(s.ctx)
		return err == nil && slices.Equal(queues, []engine.QueueStatus{{Name: "q", Concurrency: 3}})
	})
}

func TestQueueAdmitsByPriorityThenAge(t *testing.T) {
	t.Parallel()
	s := newSystem(t, bind.Queue{Name: "q", Concurrency: 1})
	caller := s.caller()
	var runs []*bind.Run
	for i, priority := range []int{0, 5, -1, 5, 0} {
		runs = append(runs, s.start(caller, "Job", fmt.Sprint(i), new(false), engine.InQueue("q"), engine.Priority(priority)))
	}
	s.worker(s.job()...)
	result[time.Time](s, runs[2])
	s.wantNotes("1", "3", "0", "4", "2")
}

func TestRateHoldsInEveryWindow(t *testing.T) {
	t.Parallel()
	const per = 300 * time.Millisecond
	s := newSystem(t, bind.Queue{Name: "q", Rate: 4, Per: per, Workflows: []string{"Job"}})
	eng := s.worker(s.job()...)
	s.worker(s.job()...)
	var runs []*bind.Run
	for i := range 14 {
		runs = append(runs, s.start(eng, "Job", fmt.Sprint(i), new(false)))
	}
	first, _ := runs[0].Describe(s.ctx)
	var began []time.Time
	for _, run := range runs {
		began = append(began, result[time.Time](s, run))
	}
	slices.SortFunc(began, time.Time.Compare)
	for i, at := range began {
		if least := time.Duration(i/4) * per; at.Sub(first.StartedAt) < least-10*time.Millisecond {
			t.Errorf("run %d began after %v, want at least %v", i, at.Sub(first.StartedAt), least)
		}
	}
}

func TestCancelOrTerminateGivesBackAPlace(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	eng := s.worker(s.job()...)
	holder := s.start(eng, "Job", "holder", new(true), engine.Exclusive("k"))
	s.untilStatus(holder, engine.Waiting)
	canceled := s.start(eng, "Job", "canceled", new(false), engine.Exclusive("k"))
	last := s.start(eng, "Job", "last", new(true), engine.Exclusive("k"))
	s.must(last.Send(s.ctx, "Go", new(1), nil)) // Mail must not let it jump the queue.

	s.must(canceled.Cancel(s.ctx, "changed my mind"))
	if _, err := bind.Wait[time.Time](s.ctx, canceled); !errors.Is(err, saga.ErrCanceled) {
		t.Fatalf("a cancelled run in a queue gave %v", err)
	}
	s.wantNotes("holder")
	s.must(eng.Act(s.ctx, "Job", "holder", engine.Action{Kind: engine.Terminate, Actor: "test", Reason: "stuck"}))
	result[time.Time](s, last)
	s.wantNotes("holder", "last")
}

func TestQueuedStartFollowsItsTransaction(t *testing.T) {
	t.Parallel()
	s := newSystem(t, bind.Queue{Name: "q", Concurrency: 1, Workflows: []string{"Job"}})
	eng := s.worker(s.job()...)
	for _, id := range []string{"rolled back", "committed"} {
		tx, err := s.pool.Begin(s.ctx)
		s.must(err)
		run := s.start(eng, "Job", id, new(false), engine.InTx(tx))
		if id == "committed" {
			s.must(tx.Commit(s.ctx))
			result[time.Time](s, run)
		} else {
			s.must(tx.Rollback(s.ctx))
		}
	}
	s.wantNotes("committed")
}

func TestDelayedRunWaitsEvenWithMail(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	eng := s.worker(s.job()...)
	never := s.start(eng, "Job", "never", new(false), engine.StartAt(time.Now().Add(time.Hour)))
	run := s.start(eng, "Job", "soon", new(true), engine.Delay(400*time.Millisecond))
	s.must(run.Send(s.ctx, "Go", new(1), nil))
	began := result[time.Time](s, run)
	if d, _ := run.Describe(s.ctx); began.Sub(d.StartedAt) < 300*time.Millisecond {
		t.Errorf("it began after %v", began.Sub(d.StartedAt))
	}
	s.must(never.Cancel(s.ctx, ""))
	s.untilStatus(never, engine.Compensated)
	s.wantNotes("soon")
}

func TestMisusedStartOptionsAreRefused(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	eng := s.caller()
	for want, opt := range map[string]engine.Option{
		`no queue "typo"`: engine.InQueue("typo"), "has neither": engine.Priority(1), "key is empty": engine.Exclusive(""),
		"not declared": bind.WithSignal("Go", new(1), "Other"), "option of signals": engine.SignalKey("k"),
	} {
		if _, err := bind.Start(s.ctx, eng, s.pkg, "Job", "id", new(false), []engine.Option{opt}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestScheduleStartsOneRunForEachTick(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	defs := []bind.Definition{s.noteStep(), bind.Workflow[time.Time, bind.None]{Name: "Tick",
		Schedule: &bind.Schedule{Cron: "@every 1s", Missed: "all"},
		Run: func(ctx saga.Context, at time.Time) (bind.None, error) {
			return bind.Call[bind.None](ctx, s.pkg, "Note", new(at.Format(time.RFC3339Nano)))
		}}}
	first, eng := s.worker(defs...), s.worker(defs...)
	s.until("a tick", func() bool { return len(s.notes()) >= 1 })
	first.Close()
	s.until("three ticks", func() bool { return len(s.notes()) >= 3 })
	s.must(eng.PauseSchedule(s.ctx, "Tick", "test", "maintenance"))
	ticks := s.notes()
	for i := range ticks[1:] {
		a, _ := time.Parse(time.RFC3339, ticks[i])
		if want := a.Add(time.Second).Format(time.RFC3339); ticks[i+1] != want {
			t.Fatalf("ticks are %q", ticks)
		}
	}
	s.worker(defs...) // A deploy does not end the pause.
	id, err := eng.TriggerSchedule(s.ctx, "Tick", "test", "catch up")
	s.must(err)
	s.untilStatus(bind.Get(eng, s.pkg, "Tick", id), engine.Completed)
	if got, err := eng.Schedules(s.ctx); err != nil || len(got) != 1 || !got[0].Paused || got[0].PausedBy != "test" || got[0].Overlap != "queue" {
		t.Fatalf("got %+v, %v", got, err)
	}
	n := len(s.notes())
	s.must(eng.ResumeSchedule(s.ctx, "Tick", "test", "done"))
	s.until("a tick after the pause", func() bool { return len(s.notes()) > n })
	if err := eng.PauseSchedule(s.ctx, "Other", "test", "typo"); !errors.Is(err, engine.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestScheduleSkipsTicksWhileItsRunIsLive(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	eng := s.worker(s.noteStep(), bind.Workflow[bind.None, bind.None]{Name: "Tick", Schedule: &bind.Schedule{Cron: "@every 1s"},
		Run: func(ctx saga.Context, _ bind.None) (bind.None, error) {
			_, err := bind.Call[bind.None](ctx, s.pkg, "Note", new("tick"))
			return bind.None{}, errors.Join(err, saga.Sleep(ctx, time.Hour))
		}})
	s.until("two skipped ticks", func() bool {
		got, _ := eng.Schedules(s.ctx)
		return len(got) == 1 && got[0].Skipped >= 2 && len(s.notes()) > 0
	})
	s.wantNotes("tick")
}

func (s *system) count(table, where string) (n int) {
	s.Helper()
	s.must(s.pool.QueryRow(s.ctx, "SELECT count(*) FROM "+s.config.Schema+"."+table+" WHERE "+where).Scan(&n))
	return n
}

func TestDelayedRunsStayOutOfAQueuesLineUntilTheyAreDue(t *testing.T) {
	t.Parallel()
	s := newSystem(t, bind.Queue{Name: "q", Concurrency: 1})
	s.config.Shards, s.config.Poll = 1, 50*time.Millisecond
	eng := s.worker(s.job()...)
	never := s.start(eng, "Job", "never", new(false), engine.InQueue("q"), engine.Priority(9), engine.Delay(time.Hour))
	result[time.Time](s, s.start(eng, "Job", "soon", new(false), engine.InQueue("q"), engine.Delay(200*time.Millisecond)))
	if n := s.count("tickets", "state = 'waiting'"); n != 0 {
		t.Errorf("%d tickets are in line", n)
	}
	if got, err := eng.Queues(s.ctx); err != nil || len(got) != 1 || got[0].Waiting != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
	s.must(never.Cancel(s.ctx, ""))
	s.until("the tickets to go", func() bool { return s.count("tickets", "true") == 0 })
	s.wantNotes("soon")
}

func TestRetentionDeletesASchedulesPastTicks(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.config.Shards, s.config.Poll, s.config.Retention = 1, 20*time.Millisecond, time.Millisecond
	defs := []bind.Definition{s.noteStep(), bind.Workflow[bind.None, bind.None]{Name: "Tick", Schedule: &bind.Schedule{Cron: "0 0 29 2 *"},
		Run: func(ctx saga.Context, _ bind.None) (bind.None, error) {
			return bind.Call[bind.None](ctx, s.pkg, "Note", new("tick"))
		}}}
	eng := s.worker(defs...)
	s.until("the schedule to start", func() bool { return eng.PauseSchedule(s.ctx, "Tick", "ann", "audit") == nil })
	for ticks := 1; ticks <= 5; ticks++ {
		_, err := eng.TriggerSchedule(s.ctx, "Tick", "ann", "now")
		s.must(err)
		s.until("the tick", func() bool { return len(s.notes()) == ticks })
		s.until("only the first row and the current history to be left", func() bool {
			return s.count("history", "pos > 0 AND (uid, true) NOT IN (SELECT uid, base <= pos FROM "+s.config.Schema+".live)")+s.count("inbox", "true") == 0
		})
		eng.Close()
		eng = s.worker(defs...)
	}
	if got, err := eng.Schedules(s.ctx); err != nil || len(got) != 1 || got[0].PausedBy != "ann" {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestNewcomerDoesNotTakeAKeyThatIsFreedDuringARound(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.config.Shards, s.config.Poll = 1, 20*time.Millisecond
	eng := s.worker(s.job()...)
	holder := s.start(eng, "Job", "holder", new(true), engine.Exclusive("k"))
	s.untilStatus(holder, engine.Waiting)
	older := s.start(eng, "Job", "older", new(false), engine.Exclusive("k"))
	s.until("it waits for the key", func() bool { return s.count("tickets", "state = 'blocked'") == 1 })

	// A lock on a delayed ticket that comes due holds up the round.
	s.start(eng, "Other", "delayed", nil, engine.Exclusive("other"), engine.Delay(time.Second))
	tx, err := s.pool.Begin(s.ctx)
	s.must(err)
	defer func() { _ = tx.Rollback(s.ctx) }()
	var locked, pid int
	s.must(tx.QueryRow(s.ctx, "SELECT count(*), pg_backend_pid() FROM (SELECT FROM "+s.config.Schema+".tickets WHERE state = 'delayed' FOR UPDATE) t").Scan(&locked, &pid))
	s.until("a round waits", func() bool {
		return locked == 0 || s.count("meta", fmt.Sprintf("EXISTS (SELECT FROM pg_stat_activity WHERE %d = ANY (pg_blocking_pids(pid)))", pid)) > 0
	})
	newer := s.start(eng, "Job", "newer", new(false), engine.Exclusive("k"))
	s.must(holder.Send(s.ctx, "Go", new(1), nil))
	result[time.Time](s, holder)
	s.must(tx.Rollback(s.ctx))
	result[time.Time](s, older)
	result[time.Time](s, newer)
	s.wantNotes("holder", "older", "newer")
}
