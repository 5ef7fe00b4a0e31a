package schedule

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/memory"
)

func TestTicksMissedInAnOutage(t *testing.T) {
	midnight := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, test := range []struct {
		missed string
		outage time.Duration
		want   []int // The hours whose ticks start a run.
	}{
		{"last", 3*time.Hour + 30*time.Minute, []int{3}},
		{"skip", 3*time.Hour + 30*time.Minute, nil},
		{"skip", 3*time.Hour + 30*time.Second, []int{3}},
		{"all", 3*time.Hour + 30*time.Minute, []int{1, 2, 3}},
	} {
		now := midnight.Add(test.outage)
		j := memory.New(history.TimeOf(now))
		var after ticker
		for range 2 { // The step is repeated after a crash.
			after = ticker{State: State{Spec: Spec{Cron: "@hourly", Zone: "UTC", Overlap: "allow", Missed: test.missed}, Done: midnight}, now: now,
				c: client.New(exec.Env{Journal: j, Logger: slog.New(slog.DiscardHandler)}), target: &exec.Workflow{Name: exec.Name{Name: "Report"}}}
			if err := after.tick(t.Context(), Command{}); err != nil {
				t.Fatal(err)
			}
		}
		var got []int
		for hour := range 6 {
			id := "schedule-" + midnight.Add(time.Duration(hour)*time.Hour).Format(time.RFC3339)
			if _, err := j.Find(t.Context(), journal.Key{Workflow: "Report", ID: id}); err == nil {
				got = append(got, hour)
			}
		}
		if !slices.Equal(got, test.want) || after.Skipped != 3-len(got) || !after.Next.Equal(midnight.Add(4*time.Hour)) {
			t.Errorf("%+v: started %v, skipped %d, and the next tick is %v", test, got, after.Skipped, after.Next)
		}
	}
}
