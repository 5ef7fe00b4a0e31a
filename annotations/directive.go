// Package annotations defines the grammar of //saga: directives and parses
// them, one comment at a time. It knows nothing of the declarations they are
// attached to, and imports nothing else of this module.
package annotations

import (
	"slices"
	"time"
)

// Prefix begins every directive.
const Prefix = "//saga:"

// Kind is the word after [Prefix].
type Kind string

// The kinds of directive.
const (
	Workflow   Kind = "workflow"
	Step       Kind = "step"
	Compensate Kind = "compensate"
	Probe      Kind = "probe"
	Signal     Kind = "signal"
	State      Kind = "state"
	Rejection  Kind = "rejection"
	Error      Kind = "error"
	Queue      Kind = "queue"
	Schedule   Kind = "schedule"
	Event      Kind = "event"
	Subscribe  Kind = "subscribe"
	Progress   Kind = "progress"
	// Ignore belongs to a line of code, not to a declaration.
	Ignore Kind = "ignore"
)

// Forever is the value of [Retry.Attempts] for attempts=forever.
const Forever = -1

// Directive is one parsed directive. An option that was not given is zero.
type Directive struct {
	Kind    Kind
	Targets []string // the steps of a compensation, probe or progress; the workflows of a signal, state or queue
	Reason  string   // the text after //saga:ignore
	Given   []string // the options that were written, in order

	Name string // the stored name
	As   string // the stem of generated names

	Version, Oldest      int
	Deadline             time.Duration
	ParallelCompensation bool
	ContinueOnUndoError  bool

	Idempotent, ReadOnly, Pivot, NoUndo, CleanErrors bool
	KeyLife, Settle                                  time.Duration

	Before bool
	Order  int

	Retry Retry

	Reply string // a type expression

	Concurrency int
	Rate        int // starts in each Per
	Per         time.Duration

	Schedule Timetable
}

// Timetable holds the options of a schedule.
type Timetable struct{ Cron, Zone, Overlap, Missed string }

// Retry holds the options that steps, compensations and probes share.
type Retry struct {
	Timeout, Backoff, MaxBackoff, For time.Duration
	Attempts                          int
}

// Has reports whether the option was written, which tells settle=0s from no settle=.
func (d *Directive) Has(option string) bool { return slices.Contains(d.Given, option) }

// RetryOptions returns the retry options that were written.
func (d *Directive) RetryOptions() []string {
	return slices.DeleteFunc(slices.Clone(d.Given), func(key string) bool {
		return !slices.ContainsFunc(retryOptions, func(o option) bool { return o.key == key })
	})
}

// Problem is a fault in a directive.
type Problem struct {
	Offset  int // in bytes, from the start of the comment
	Message string
	Fix     string
}
