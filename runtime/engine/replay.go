package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/schedule"
)

// Report says which runs a build could not take on.
type Report struct {
	Checked  int       `json:"checked"`
	Problems []Problem `json:"problems"`
}

// Problem is one reason why a build could not take a run on.
type Problem struct {
	Workflow string      `json:"workflow"`
	ID       string      `json:"id"`
	Kind     ProblemKind `json:"kind"`
	Text     string      `json:"text"`
}

// ProblemKind classifies a [Problem].
type ProblemKind string

// The kinds of problem.
const (
	UnknownWorkflow    ProblemKind = "unknown_workflow"
	UnsupportedVersion ProblemKind = "unsupported_version"
	MissingFunction    ProblemKind = "missing_function" // A step, probe or compensation.
	Diverges           ProblemKind = "diverges"         // The code disagrees with the history, panics, or cannot decode a value.
	Unreadable         ProblemKind = "unreadable"       // The history is damaged, or needs a codec or key.
)

func (p Problem) String() string { return fmt.Sprintf("%s %q: %s", p.Workflow, p.ID, p.Text) }

// Err returns an error that lists the problems, or nil if there are none.
func (r Report) Err() error {
	errs := make([]error, len(r.Problems))
	for i, p := range r.Problems {
		errs[i] = errors.New(p.String())
	}
	return errors.Join(errs...)
}

// ReplayExports replays exported histories against the workflows that register
// registers. It needs no database and runs no step, so receivers may be nil.
// The codec is for exports that have one.
func ReplayExports(exports io.Reader, codec Codec, register func(Client) error) (Report, error) {
	c := client.New(exec.Env{Format: history.Format{Codec: codec}, Logger: slog.New(slog.DiscardHandler)})
	if err := register(c.Handle()); err != nil {
		return Report{}, err
	}
	check, err := newChecker(c.Env(), true)
	if err != nil {
		return Report{}, err
	}
	for x, err := range readExports(exports) {
		if err != nil {
			return check.Report, fmt.Errorf("sagagen: %w", err)
		}
		before := len(check.Problems)
		check.run(journal.Row{Ref: journal.Ref{Key: journal.Key{Workflow: x.Workflow, ID: x.ID}}}, [][]byte{x.History})
		for i, p := range check.Problems[before:] {
			if x.Redacted && p.Kind == Diverges {
				check.Problems[before+i].Text += "\nthe export lacks the run's secret fields: if the workflow reads them, export it with its secrets"
			}
		}
	}
	if check.Checked == 0 {
		return check.Report, errors.New("sagagen: there is no export to replay")
	}
	return check.Report, nil
}

// Replay replays the runs that match a filter against the registered workflows.
// A filter without statuses takes live runs. It runs no step and writes nothing.
func (e *Engine) Replay(ctx context.Context, f Filter) (Report, error) { return e.check(ctx, f, true) }

// CheckSupport is [Engine.Replay] without running workflow code: it finds only
// unknown workflows, unsupported versions and missing functions.
func (e *Engine) CheckSupport(ctx context.Context, f Filter) (Report, error) {
	return e.check(ctx, f, false)
}

func (e *Engine) check(ctx context.Context, f Filter, replay bool) (Report, error) {
	check, err := newChecker(client.Of(e).Env(), replay)
	if err != nil {
		return Report{}, err
	}
	if len(f.Statuses) == 0 {
		f.Statuses = LiveStatuses()
	}
	search, err := f.search(e.store.Now())
	for err == nil && search.High != (history.UID{}) {
		var rows []journal.Row
		var histories [][][]byte
		if rows, search.High, err = e.store.List(ctx, search); err == nil {
			histories, err = e.store.Histories(ctx, rows)
		}
		for i, row := range rows {
			// Retention may have just deleted the run. A schedule's own run has no code of the user's.
			if err == nil && len(histories[i]) > 0 && !strings.HasSuffix(row.Workflow, schedule.Suffix) {
				check.run(row, histories[i])
			}
		}
	}
	return check.Report, err
}

// checker compares runs with a build.
type checker struct {
	Report
	env    *exec.Env
	replay bool
}

func newChecker(env *exec.Env, replay bool) (*checker, error) {
	if len(env.Registry.Workflows) == 0 {
		return nil, errors.New("sagagen: there is no workflow to check runs against: call the generated RegisterSagas first")
	}
	if err := env.Registry.Check(); err != nil {
		return nil, fmt.Errorf("sagagen: %w", err)
	}
	return &checker{Report: Report{Problems: []Problem{}}, env: env, replay: replay}, nil
}

func (c *checker) run(row journal.Row, rows [][]byte) {
	c.Checked++
	first := len(c.Problems)
	problem := func(kind ProblemKind, format string, args ...any) {
		if p := (Problem{row.Workflow, row.ID, kind, fmt.Sprintf(format, args...)}); !slices.Contains(c.Problems[first:], p) {
			c.Problems = append(c.Problems, p)
		}
	}
	w := c.env.Registry.Workflows[row.Workflow]
	if w == nil {
		problem(UnknownWorkflow, "the code has no workflow %s", row.Workflow)
		return
	}
	events, s, err := c.env.Format.Fold(row.Workflow, row.UID, rows)
	if err != nil {
		problem(Unreadable, "%v", err)
		return
	}
	// Undoing takes no workflow code, but a retry after a pivot goes back into it.
	// A finished run is replayed as a sample of what live ones do.
	needsCode := s.NeedsCode() || s.Outcome != "" || slices.ContainsFunc(s.Stops, func(stop history.Stop) bool { return stop.Reason == history.Pivoted })
	switch {
	case s.Needs > w.Version:
		problem(UnsupportedVersion, "the run needs code of version %d or later, and the code has version=%d", s.Needs, w.Version)
	case needsCode && s.Version != 0 && s.Version < w.Oldest:
		problem(UnsupportedVersion, "the run began at version %d, and the code has oldest=%d", s.Version, w.Oldest)
	case needsCode && c.replay:
		if err := exec.Replay(c.env, row.Ref, replayable(events, s, w)); err != nil {
			problem(Diverges, "%v", err)
		}
	}
	for _, op := range s.Ops {
		for _, role := range rolesToCome(s, op) {
			switch step := c.env.Registry.Step(s, op); {
			case step != nil && step.Funcs[role] != nil:
			case role == history.Undo && op.Step.Owed:
				problem(MissingFunction, "the run owes the compensation of step %s, which the code lacks", op.Name)
			case step == nil:
				problem(MissingFunction, "the run is at step %s, which the code lacks", op.Name)
			default:
				problem(MissingFunction, "the run may need the %s of step %s, which the code lacks", role, op.Name)
			}
		}
	}
}

// replayable returns the part of a history that workflow code takes part in. A
// run that has not begun is begun, which shows whether its input still decodes.
func replayable(events []history.Event, s *history.State, w *exec.Workflow) []history.Event {
	if end := slices.IndexFunc(events, func(e history.Event) bool {
		return e.Kind == history.Acted && (history.Action(e.Name) == history.Unwind || history.Action(e.Name) == history.Terminate)
	}); end >= 0 {
		return events[:end]
	}
	if s.Version == 0 && s.NeedsCode() {
		return append(events, history.Event{Kind: history.Began, At: s.StartedAt, Target: w.Version})
	}
	return events
}

// rolesToCome returns the functions of a step that its run may yet call.
func rolesToCome(s *history.State, op *history.Op) (roles []history.Role) {
	st := op.Step
	if st == nil || s.Outcome != "" {
		return nil
	}
	if !op.Settled {
		roles = append(roles, history.Do)
	}
	// Without an attempt that may have happened, the next one records the new build's options.
	open := op.Uncertain()
	if open && st.Safety.Has(history.HasProbe) {
		roles = append(roles, history.Probe)
	}
	if st.Owed || open && st.Safety.Has(history.HasUndo) {
		roles = append(roles, history.Undo)
	}
	return roles
}
