package engine

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store"
)

// Overview is the state of a database at a glance, with what needs a person first.
type Overview struct {
	At time.Time `json:"at"`

	// Stopped groups the runs that need review by cause, the largest group first.
	Stopped []StoppedGroup `json:"stopped"`

	// Stuck lists the runs that have been stuck longest, out of StuckCount.
	Stuck      []StuckRun `json:"stuck"`
	StuckCount Count      `json:"stuck_count"`

	// Unserved groups the live runs that no live worker can execute.
	Unserved []UnservedGroup `json:"unserved"`

	Workers []Worker `json:"workers"`

	// Counts has every status, and Workflows every workflow with a stored run.
	Counts    map[Status]Count `json:"counts"`
	Workflows []string         `json:"workflows"`

	// Throughput covers the last hour by minutes, oldest first. Where that would
	// be very many runs, it covers less time in shorter intervals.
	Throughput []Interval `json:"throughput"`
}

// Count is a number of runs. With More, counting stopped early and there may be more.
type Count struct {
	N    int  `json:"n"`
	More bool `json:"more,omitempty"`
}

// String gives "42" or "10,000+".
func (c Count) String() string {
	s := strconv.Itoa(c.N)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	if c.More {
		s += "+"
	}
	return s
}

// StoppedGroup is the runs of a workflow whose first stop has one reason at one step.
type StoppedGroup struct {
	Workflow string `json:"workflow"`
	// Reason is a [Stop.Reason], or "unreadable" for histories that this process cannot decode.
	Reason string `json:"reason"`
	Name   string `json:"name,omitempty"` // Of the step or child.
	Count  Count  `json:"count"`

	// Since is the earliest of the stops. Text and Error are those of the newest run.
	Since time.Time `json:"since,omitzero"`
	Text  string    `json:"text"`
	Error string    `json:"error,omitempty"`

	Runs []Summary `json:"runs"` // The newest few.
}

// StuckRun is a live run that has not progressed for [Config.StuckAfter], though no timer, signal, child or review holds it.
type StuckRun struct {
	Summary
	// Reason is "overdue" if no worker takes the run, or "retrying".
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`

	// What is being retried. Role is step, probe or compensation.
	Step     string `json:"step,omitempty"`
	Role     string `json:"role,omitempty"`
	Attempts int    `json:"attempts,omitempty"`
	Error    string `json:"error,omitempty"`
}

// UnservedGroup is the live runs of one version of a workflow that no live worker can execute.
type UnservedGroup struct {
	Workflow string `json:"workflow"`
	Version  int    `json:"version"` // Zero for runs that have not begun.
	Text     string `json:"text"`
	Count    Count  `json:"count"`
}

// Worker is a live worker.
type Worker struct {
	Name      string    `json:"name"` // Its host and process id.
	StartedAt time.Time `json:"started_at"`
	Serves    []Offer   `json:"serves"`
}

// Offer is a workflow that a worker serves, with the versions that its code can replay.
type Offer struct {
	Workflow string `json:"workflow"`
	Oldest   int    `json:"oldest"`
	Version  int    `json:"version"`
}

// Interval counts the runs that started in a span of time, and what has become of them.
type Interval struct {
	At          time.Time `json:"at"`
	Seconds     int       `json:"seconds"`
	Started     int       `json:"started"`
	Completed   int       `json:"completed"`
	Compensated int       `json:"compensated"`
	Terminated  int       `json:"terminated"`
}

// These keep an overview quick however many runs there are.
const (
	mostCounted  = 10_000
	mostStarts   = 20_000
	mostFolded   = 500
	mostStuck    = 100
	mostExamples = 5
	intervals    = 60
)

// Overview sums up the database. Its cost does not grow with the number of runs: large counts are cut short.
func (e *Engine) Overview(ctx context.Context) (Overview, error) {
	now := e.store.Now()
	o := Overview{At: now.Std(), Stopped: []StoppedGroup{}, Stuck: []StuckRun{}, Unserved: []UnservedGroup{},
		Workers: []Worker{}, Counts: map[Status]Count{}, Workflows: []string{}}
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(2)
	for _, add := range []func(context.Context, *Engine, history.Time) error{o.addCounts, o.addThroughput, o.addStopped, o.addStuck} {
		g.Go(func() error { return add(ctx, e, now) })
	}
	if err := g.Wait(); err != nil {
		return Overview{}, err
	}
	return o, nil
}

func (o *Overview) addCounts(ctx context.Context, e *Engine, now history.Time) error {
	workers, err := e.store.Workers(ctx)
	if err != nil {
		return err
	}
	var offers []journal.Offer
	for _, w := range workers {
		if w.Expires > now {
			worker := Worker{Name: w.Name, StartedAt: w.Started.Std()}
			for _, offer := range w.Offers {
				worker.Serves = append(worker.Serves, Offer{offer.Workflow, offer.Oldest, offer.Version})
			}
			o.Workers, offers = append(o.Workers, worker), append(offers, w.Offers...)
		}
	}
	census, err := e.store.Census(ctx, mostCounted)
	if err != nil {
		return err
	}
	o.Workflows = append(o.Workflows, census.Workflows...)
	for status, n := range census.Statuses {
		o.Counts[Status(status)] = Count{min(n.N, mostCounted), n.More || n.N > mostCounted}
	}
	for _, live := range census.Live {
		why := unserved(journal.Row{Ref: journal.Ref{Key: journal.Key{Workflow: live.Workflow}}, Summary: live.Summary}, offers)
		if why == "" {
			continue
		}
		i := slices.IndexFunc(o.Unserved, func(g UnservedGroup) bool {
			return g.Workflow == live.Workflow && g.Version == live.Version && g.Text == why
		})
		if i < 0 {
			i, o.Unserved = len(o.Unserved), append(o.Unserved, UnservedGroup{Workflow: live.Workflow, Version: live.Version, Text: why})
		}
		n := &o.Unserved[i].Count
		n.N, n.More = min(n.N+live.N, mostCounted), n.More || live.More || n.N+live.N > mostCounted
	}
	slices.SortFunc(o.Unserved, func(a, b UnservedGroup) int {
		return cmp.Or(cmp.Compare(a.Workflow, b.Workflow), a.Version-b.Version, cmp.Compare(a.Text, b.Text))
	})
	return nil
}

func (o *Overview) addStopped(ctx context.Context, e *Engine, now history.Time) error {
	search, err := Filter{Statuses: []Status{NeedsReview}, Limit: mostFolded}.search(now)
	if err != nil {
		return err
	}
	rows, next, err := e.store.List(ctx, search)
	if err != nil {
		return err
	}
	histories, err := e.store.Histories(ctx, rows)
	if err != nil {
		return err
	}
	for i, row := range rows {
		cause := StoppedGroup{Workflow: row.Workflow, Count: Count{More: next != history.UID{}}}
		if _, state, err := client.Of(e).Env().Format.Fold(row.Workflow, row.UID, histories[i]); err != nil {
			cause.Reason, cause.Text = "unreadable", err.Error()
		} else if stops := state.Reviews(); len(stops) > 0 {
			s := stops[0]
			cause.Reason, cause.Name, cause.Since, cause.Text, cause.Error = s.Reason.String(), s.Op.Label(), s.At.Std(), s.Text, text(s.Err)
		} else {
			continue // An operator has just acted on it.
		}
		j := slices.IndexFunc(o.Stopped, func(g StoppedGroup) bool {
			return g.Workflow == cause.Workflow && g.Reason == cause.Reason && g.Name == cause.Name
		})
		if j < 0 {
			j, o.Stopped = len(o.Stopped), append(o.Stopped, cause)
		}
		g := &o.Stopped[j]
		if g.Count.N++; len(g.Runs) < mostExamples {
			g.Runs = append(g.Runs, summarize(row))
		}
		if cause.Since.Before(g.Since) {
			g.Since = cause.Since
		}
	}
	slices.SortStableFunc(o.Stopped, func(a, b StoppedGroup) int { return b.Count.N - a.Count.N })
	return nil
}

func (o *Overview) addStuck(ctx context.Context, e *Engine, _ history.Time) error {
	stuck, more, err := e.store.Stuck(ctx, store.StuckSearch{Threshold: e.cfg.StuckAfter, Format: client.Of(e).Env().Format, Most: mostStuck})
	o.StuckCount = Count{len(stuck), more}
	for _, s := range stuck[:min(len(stuck), mostStuck)] {
		o.Stuck = append(o.Stuck, stuckRun(s))
	}
	return err
}

func stuckRun(s store.StuckRun) StuckRun {
	run := StuckRun{Summary: summarize(s.Row), Reason: "overdue", Since: s.Since.Std()}
	if s.Step != "" {
		run.Reason, run.Step, run.Role, run.Attempts, run.Error = "retrying", s.Step, s.Role.String(), s.Attempts, text(s.Err)
	}
	return run
}

func (o *Overview) addThroughput(ctx context.Context, e *Engine, now history.Time) error {
	starts, whole, err := e.store.RecentStarts(ctx, now.Add(-intervals*time.Minute), mostStarts)
	if err != nil {
		return err
	}
	var step time.Duration
	for _, step = range []time.Duration{time.Second, 5 * time.Second, 15 * time.Second, time.Minute} {
		if now.Sub(whole) <= intervals*step {
			break
		}
	}
	last := now.Std().Truncate(step)
	n := min(max(int(last.Sub(whole.Std())/step), 0)+1, intervals)
	first := last.Add(-time.Duration(n-1) * step)
	for i := range n {
		o.Throughput = append(o.Throughput, Interval{At: first.Add(time.Duration(i) * step), Seconds: int(step.Seconds())})
	}
	for _, s := range starts {
		since := s.At.Std().Sub(first)
		if since < 0 {
			continue
		}
		in := &o.Throughput[min(int(since/step), n-1)]
		in.Started += s.N
		switch Status(s.Outcome) {
		case Completed:
			in.Completed += s.N
		case Compensated:
			in.Compensated += s.N
		case Terminated:
			in.Terminated += s.N
		}
	}
	return nil
}
