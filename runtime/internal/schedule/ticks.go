package schedule

import (
	"fmt"
	"time"

	"github.com/robfig/cron/v3"
)

// Spec is a //saga:schedule. Its JSON is stored.
type Spec struct {
	Cron    string `json:"cron"`
	Zone    string `json:"zone"`
	Overlap string `json:"overlap"`
	Missed  string `json:"missed"`
}

// everyHour is the hours of a cron line that names them all.
const everyHour = 1<<24 - 1

// ticks returns the function that gives the first tick after a time, or zero if there is none.
func (s Spec) ticks() (func(time.Time) time.Time, error) {
	zone, err := time.LoadLocation(s.Zone)
	if err != nil {
		return nil, fmt.Errorf("%w: on a machine with no zone files, import time/tzdata", err)
	}
	parsed, err := cron.ParseStandard(s.Cron)
	if err != nil {
		return nil, fmt.Errorf("cron %q: %w", s.Cron, err)
	}
	line, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		every := parsed.(cron.ConstantDelaySchedule).Delay
		return func(t time.Time) time.Time { return t.Truncate(every).Add(every).UTC() }, nil
	}
	if line.Hour&everyHour == everyHour {
		// It follows time as it passes, through both copies of a repeated hour.
		line.Location = zone
		return func(t time.Time) time.Time { return line.Next(t).UTC() }, nil
	}
	// It names times of day, so it is read against the wall clock, where each comes once a day.
	line.Location = time.UTC
	return func(after time.Time) time.Time {
		_, offset := after.In(zone).Zone()
		// The clock may have jumped past a tick that is yet to come.
		for wall := after.UTC().Add(time.Duration(offset)*time.Second - 3*time.Hour); ; {
			if wall = line.Next(wall); wall.IsZero() {
				return wall
			}
			if t := instant(wall, zone); t.After(after) {
				return t
			}
		}
	}, nil
}

// instant returns when a zone's clocks first show a time. For one that they
// skip, it is when they would have shown it had they not been moved.
func instant(wall time.Time, zone *time.Location) time.Time {
	_, before := wall.Add(-24 * time.Hour).In(zone).Zone()
	_, after := wall.Add(24 * time.Hour).In(zone).Zone()
	for _, offset := range []int{before, after} {
		t := wall.Add(-time.Duration(offset) * time.Second)
		if _, actual := t.In(zone).Zone(); actual == offset {
			return t
		}
	}
	return wall.Add(-time.Duration(before) * time.Second)
}
