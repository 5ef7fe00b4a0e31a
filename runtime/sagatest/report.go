package sagatest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Report is what [Explore] found, short of a violation. It is also logged.
type Report struct {
	Schedules int      // How many were run.
	Reviews   []Review // The ways in which a run came to need an operator.

	// Unchecked are the clean-errors steps that call no [MayFail], whose promise was taken on trust.
	Unchecked []string
}

// Review is one way in which a run can stop.
type Review struct {
	Reason    string // As in [engine.Stop], or "waiting".
	Name      string // Of the step, or of what it waits for.
	Schedule  string // The shortest that leads to it.
	Schedules int    // How many do.
}

func (r *Report) add(reason, name string, s schedule) {
	i := slices.IndexFunc(r.Reviews, func(v Review) bool { return v.Reason == reason && v.Name == name })
	if i < 0 {
		i, r.Reviews = len(r.Reviews), append(r.Reviews, Review{Reason: reason, Name: name, Schedule: s.String()})
	}
	r.Reviews[i].Schedules++
}

func (r Report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d schedules keep the invariant.", r.Schedules)
	if len(r.Reviews) > 0 {
		b.WriteString(" These would need an operator:")
	}
	for _, v := range r.Reviews {
		fmt.Fprintf(&b, "\n  %s, in %d, such as %s", strings.TrimSpace(v.Reason+" "+v.Name), v.Schedules, v.Schedule)
	}
	if len(r.Unchecked) > 0 {
		fmt.Fprintf(&b, "\nTaken on trust: clean-errors on %s. To check it, call sagatest.MayFail in the fake provider.", strings.Join(r.Unchecked, ", "))
	}
	return b.String()
}

func (x *explorer) tell(tr *trial) string {
	var b strings.Builder
	count := fmt.Sprintf("%d faults", len(tr.schedule))
	if len(tr.schedule) < 2 {
		count = []string{"no fault", "1 fault"}[len(tr.schedule)]
	}
	fmt.Fprintf(&b, "%s:\n\n%s\n", count, tr.env.tell())
	if o := tr.outcome; o.Err != nil {
		fmt.Fprintf(&b, "The run's status is %s: %s\n", o.Status, brief(o.Err.Error()))
	} else if o.Status != "" {
		fmt.Fprintf(&b, "The run's status is %s.\n", o.Status)
	}
	if tr.violation != nil {
		fmt.Fprintf(&b, "But %v\n", tr.violation)
	}
	var pattern []string
	for part := range strings.SplitSeq(x.t.Name(), "/") {
		pattern = append(pattern, "^"+regexp.QuoteMeta(part)+"$")
	}
	fmt.Fprintf(&b, "\nTo run it alone:\n  %s=%s go test -v -run %s", scheduleVariable, quote(tr.schedule.String()), quote(strings.Join(pattern, "/")))
	return b.String()
}

// quote makes s one word for a shell.
func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
