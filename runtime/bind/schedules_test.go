package bind_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// ticking is a scheduled workflow that notes its id.
func (s *system) ticking(schedule bind.Schedule) []bind.Definition {
	return []bind.Definition{s.noteStep(), bind.Workflow[bind.None, bind.None]{Name: "Tick", Schedule: &schedule,
		Run: func(ctx saga.Context, _ bind.None) (bind.None, error) {
			return bind.Call[bind.None](ctx, s.pkg, "Note", new(saga.RunID(ctx)))
		}}}
}

func (s *system) planned(eng *engine.Engine) {
	s.Helper()
	s.until("the schedule is planned", func() bool {
		got, _ := eng.Schedules(s.ctx)
		return len(got) == 1 && !got[0].Next.IsZero()
	})
}

func (s *system) trigger(eng *engine.Engine) string {
	s.Helper()
	id, err := eng.TriggerSchedule(s.ctx, "Tick", "ann", "now")
	s.must(err)
	return id
}

// nextTick waits for the next whole second, and returns the id of its run.
func nextTick() string {
	at := time.Now().Truncate(time.Second).Add(time.Second)
	time.Sleep(time.Until(at) + 100*time.Millisecond)
	return "schedule-" + at.UTC().Format(time.RFC3339)
}

func TestCommandsInAnOutageTakeEffectWhenTheyWereGiven(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	defs, eng := s.ticking(bind.Schedule{Cron: "@every 1s", Missed: "all"}), s.caller()
	first := s.worker(defs...)
	s.planned(eng)
	first.Close()

	before := nextTick()
	s.must(eng.PauseSchedule(s.ctx, "Tick", "ann", "bad prices"))
	paused := nextTick()
	s.must(eng.ResumeSchedule(s.ctx, "Tick", "ann", "mended"))
	after := nextTick()
	s.must(eng.PauseSchedule(s.ctx, "Tick", "ann", "bad again"))
	pausedAgain := nextTick()
	last := s.trigger(eng)

	s.worker(defs...)
	s.untilStatus(bind.Get(eng, s.pkg, "Tick", last), engine.Completed)
	for id, want := range map[string]bool{before: true, paused: false, after: true, pausedAgain: false} {
		if slices.Contains(s.notes(), id) != want {
			t.Errorf("%s ran: %v, among %q", id, !want, s.notes())
		}
	}
}

func TestTickIsSkippedWhileATriggeredRunIsLive(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	eng := s.worker(s.noteStep(), bind.Workflow[bind.None, bind.None]{Name: "Tick", Schedule: &bind.Schedule{Cron: "@every 1s"},
		Run: func(ctx saga.Context, _ bind.None) (bind.None, error) {
			_, err := bind.Call[bind.None](ctx, s.pkg, "Note", new(saga.RunID(ctx)))
			if err == nil && strings.HasPrefix(saga.RunID(ctx), "trigger") {
				err = saga.Sleep(ctx, time.Hour)
			}
			return bind.None{}, err
		}})
	s.until("a tick", func() bool { return len(s.notes()) > 0 })
	s.must(eng.PauseSchedule(s.ctx, "Tick", "ann", "by hand"))
	var paused engine.Schedule
	s.until("the last tick's run has finished", func() bool {
		schedule, _ := eng.Describe(s.ctx, "Tick.schedule", "schedule")
		got, _ := eng.Schedules(s.ctx)
		if len(got) == 0 || !strings.Contains(string(schedule.Input), "by hand") {
			return false
		}
		paused = got[0]
		last, _ := eng.Describe(s.ctx, "Tick", paused.LastRun)
		return last.Status == engine.Completed
	})
	id := s.trigger(eng)
	s.untilStatus(bind.Get(eng, s.pkg, "Tick", id), engine.Waiting)
	s.must(eng.ResumeSchedule(s.ctx, "Tick", "ann", "done"))
	ran := s.notes()
	s.until("a tick", func() bool {
		got, _ := eng.Schedules(s.ctx)
		return len(got) == 1 && got[0].Skipped > paused.Skipped || len(s.notes()) > len(ran)
	})
	s.wantNotes(ran...)
}

func TestNewLineWaitsForEveryMissedTickOfTheOld(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	const missed = 250
	eng, from := s.caller(), time.Now().Truncate(time.Hour).Add(-missed*time.Hour)
	s.start(eng, "Tick.schedule", "schedule", new(map[string]any{"done": from,
		"spec": map[string]string{"cron": "@every 1h", "zone": "UTC", "overlap": "allow", "missed": "all"}}))
	s.worker(s.ticking(bind.Schedule{Cron: "0 0 29 2 *", Overlap: "allow", Missed: "all"})...)
	s.untilStatus(bind.Get(eng, s.pkg, "Tick", "schedule-"+from.Add(time.Hour).UTC().Format(time.RFC3339)), engine.Completed)
	s.untilStatus(bind.Get(eng, s.pkg, "Tick", s.trigger(eng)), engine.Completed)
	if _, err := eng.Describe(s.ctx, "Tick", "schedule-"+from.Add(missed*time.Hour).UTC().Format(time.RFC3339)); err != nil {
		t.Error(err)
	}
}
