package schedule

import (
	"strings"
	"testing"
	"time"
)

func TestTicksAcrossDaylightSaving(t *testing.T) {
	// Oslo skips 02:00 to 03:00 on 28 March 2027, and repeats that hour on 31 October.
	for name, c := range map[string]struct{ cron, from, want string }{
		"a skipped time fires once, an hour on": {"30 2 * * *", "2027-03-27T00:00:00Z", "03-27T01:30 03-28T01:30 03-29T00:30"},
		"and is not lost just after the jump":   {"30 2 * * *", "2027-03-28T01:10:00Z", "03-28T01:30 03-29T00:30 03-30T00:30"},
		"a repeated time fires the first time":  {"30 2 * * *", "2027-10-30T00:00:00Z", "10-30T00:30 10-31T00:30 11-01T01:30"},
		"an hourly line fires every hour":       {"0 * * * *", "2027-10-30T23:30:00Z", "10-31T00:00 10-31T01:00 10-31T02:00"},
		"a time of day keeps its wall clock":    {"0 9 * * *", "2027-03-27T00:00:00Z", "03-27T08:00 03-28T07:00 03-29T07:00"},
		"an interval does not drift":            {"@every 15m", "2027-03-28T00:52:10Z", "03-28T01:00 03-28T01:15 03-28T01:30"},
	} {
		next, err := Spec{Cron: c.cron, Zone: "Europe/Oslo"}.ticks()
		if err != nil {
			t.Fatal(err)
		}
		at, _ := time.Parse(time.RFC3339, c.from)
		var got []string
		for range 3 {
			at = next(at)
			got = append(got, at.Format("01-02T15:04"))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}
