package annotations

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // so that a zone is accepted on a machine with no zone files

	"github.com/robfig/cron/v3"
)

var scheduleOptions = []option{
	{key: "cron", example: `"0 9 * * MON-FRI"`, required: true, value: func(d *Directive, s string) error { return cronSpec(&d.Schedule.Cron, s) }},
	{key: "zone", example: "Europe/Oslo", value: func(d *Directive, s string) error { return zone(&d.Schedule.Zone, s) }},
	{key: "overlap", example: "queue", value: func(d *Directive, s string) error { return among(&d.Schedule.Overlap, s, "skip", "queue", "allow") }},
	{key: "missed", example: "all", value: func(d *Directive, s string) error { return among(&d.Schedule.Missed, s, "last", "skip", "all") }},
}

func cronSpec(dst *string, s string) error {
	s = strings.Join(strings.Fields(s), " ")
	if strings.HasPrefix(s, "TZ=") || strings.HasPrefix(s, "CRON_TZ=") {
		return errors.New("names a time zone, which belongs in zone=")
	}
	if err := printable(s); err != nil {
		return err
	}
	if s == "@every" || s != "" && !strings.ContainsAny(s, " @") {
		return errors.New("is not a cron schedule: one with spaces needs quotes")
	}
	schedule, err := cron.ParseStandard(s)
	if err != nil {
		return fmt.Errorf("is not a cron schedule: %w", err)
	}
	// The parser would round such a period without a word.
	if every, ok := schedule.(cron.ConstantDelaySchedule); ok {
		if d, _ := time.ParseDuration(strings.TrimPrefix(s, "@every ")); d != every.Delay {
			return errors.New("has a period that is not one or more whole seconds")
		}
	}
	// The search covers five years, which from here include a leap day.
	if schedule.Next(time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return errors.New("never fires")
	}
	*dst = s
	return nil
}

func zone(dst *string, s string) error {
	if s == "Local" {
		return errors.New("differs from one worker to the next")
	}
	if _, err := time.LoadLocation(s); err != nil {
		return errors.New("is not in the time zone database")
	}
	*dst = s
	return nil
}
