package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

type workflow = bind.Workflow[string, string]

// flow returns the workflow "main". Its result is empty.
func flow(body func(saga.Context) error) workflow { return named("main", body) }

func named(name string, body func(saga.Context) error) workflow {
	return workflow{Name: name, Run: func(ctx saga.Context, _ string) (string, error) { return "", body(ctx) }}
}

// returning is flow with a result.
func returning(body func(saga.Context) (string, error)) workflow {
	return workflow{Name: "main", Run: func(ctx saga.Context, _ string) (string, error) { return body(ctx) }}
}

// sequence returns the workflow "main" that does the steps.
func sequence(steps ...string) workflow { return flow(doing(steps...)) }

// do calls steps in turn, until one fails. The name "wait" waits for a signal, and "child" runs that workflow.
func do(ctx saga.Context, steps ...string) (err error) {
	for _, step := range steps {
		switch step {
		case "wait":
			_, err = await(ctx, saga.Forever)
		case "child":
			_, err = child(ctx, saga.ChildID("kid"))
		default:
			_, err = call(ctx, step)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func doing(steps ...string) func(saga.Context) error {
	return func(ctx saga.Context) error { return do(ctx, steps...) }
}

func call(ctx saga.Context, step string, args ...any) (string, error) {
	return bind.Call[string](ctx, pkg, step, args...)
}

func await(ctx saga.Context, timeout time.Duration) (string, error) {
	return bind.Await[string](ctx, "Go", timeout)
}

func child(ctx saga.Context, opts ...saga.ChildOption) (string, error) {
	return bind.Child[string](ctx, pkg, "child", new(""), opts)
}

// branch does the steps in parallel with its caller.
func branch(ctx saga.Context, steps ...string) *saga.Future[string] {
	return saga.Go(ctx, func(ctx saga.Context) (string, error) { return strings.Join(steps, " "), do(ctx, steps...) })
}

// A run is a handle whose methods fail the test.
type run struct {
	*bind.Run
	*node
	workflow string
}

// start starts the run "r" of workflow "main".
func (n *node) start(opts ...engine.Option) *run {
	n.w.t.Helper()
	return n.startAs("r", "", opts...)
}

func (n *node) startAs(id, input string, opts ...engine.Option) *run {
	n.w.t.Helper()
	r, err := n.tryStart(id, input, opts...)
	n.w.must(err)
	return r
}

func (n *node) tryStart(id, input string, opts ...engine.Option) (*run, error) {
	handle, err := bind.Start(n.w.ctx, n.Engine, pkg, "main", id, &input, opts)
	return &run{handle, n, "main"}, err
}

func (n *node) get(workflow, id string) *run {
	return &run{bind.Get(n.Engine, pkg, workflow, id), n, workflow}
}

// kid returns the run that do's "child" starts, once it exists.
func (n *node) kid() *run {
	n.w.t.Helper()
	n.w.eventually("the child to start", func() bool {
		_, err := n.Describe(n.w.ctx, "child", "kid")
		return !errors.Is(err, engine.ErrNotFound)
	})
	return n.get("child", "kid")
}

func (r *run) result() (string, error) { return bind.Wait[string](r.w.ctx, r.Run) }

func (r *run) describe() engine.Run {
	r.w.t.Helper()
	d, err := r.Describe(r.w.ctx)
	r.w.must(err)
	return d
}

// dump shows the run even when the test's time is up.
func (r *run) dump() string {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	d, err := r.Describe(ctx)
	if err != nil {
		return err.Error()
	}
	text, _ := json.Marshal(d)
	return string(text[:min(len(text), 4000)])
}

// ends waits for the result, and checks the status and that the error matches each cause.
func (r *run) ends(status engine.Status, causes ...error) (string, error) {
	r.w.t.Helper()
	out, err := r.result()
	if r.w.ctx.Err() != nil || r.describe().Status != status || (err == nil) != (status == engine.Completed) {
		r.w.t.Fatalf("Result gave %q, %v; want a run that is %s\n%s", out, err, status, r.dump())
	}
	r.w.is(err, causes...)
	return out, err
}

func (r *run) completes() {
	r.w.t.Helper()
	_, _ = r.ends(engine.Completed)
}

func (r *run) returns(want string) {
	r.w.t.Helper()
	out, _ := r.ends(engine.Completed)
	equal(r.w, "the result", out, want)
}

func (r *run) compensates(causes ...error) {
	r.w.t.Helper()
	_, _ = r.ends(engine.Compensated, causes...)
}

// stops waits until the run needs review, and returns its first stop.
func (r *run) stops(reason string, causes ...error) engine.Stop {
	r.w.t.Helper()
	_, _ = r.ends(engine.NeedsReview, append(causes, saga.ErrNeedsReview)...)
	stop := r.describe().Stops[0]
	if stop.Reason != reason {
		r.w.t.Fatalf("the run stopped for %s, want %s\n%s", stop.Reason, reason, r.dump())
	}
	return stop
}

func (r *run) until(what string, holds func(engine.Run) bool) (d engine.Run) {
	r.w.t.Helper()
	defer func() {
		if r.w.ctx.Err() != nil {
			r.w.t.Log(r.dump())
		}
	}()
	r.w.eventually(what, func() bool { d = r.describe(); return holds(d) })
	return d
}

// at waits until the run's current operations include the given one.
func (r *run) at(current string) engine.Run {
	r.w.t.Helper()
	return r.until(current, func(d engine.Run) bool { return slices.Contains(d.Current, current) })
}

// waits returns when the run waits for a signal.
func (r *run) waits() engine.Run {
	r.w.t.Helper()
	return r.at("signal Go")
}

// attemptEnded waits until an attempt at the step has the given ending.
func (r *run) attemptEnded(step, ending string) {
	r.w.t.Helper()
	r.until(step+" to end in "+ending, func(d engine.Run) bool {
		return slices.ContainsFunc(operation(d, step).Attempts, func(a engine.Attempt) bool { return a.Ending == ending })
	})
}

// endings lists how the attempts at a step ended, as "role ending".
func (r *run) endings(step string) (endings []string) {
	r.w.t.Helper()
	for _, a := range operation(r.describe(), step).Attempts {
		endings = append(endings, a.Role+" "+a.Ending)
	}
	return endings
}

func operation(d engine.Run, name string) engine.Operation {
	if i := slices.IndexFunc(d.Operations, func(o engine.Operation) bool { return o.Name == name }); i >= 0 {
		return d.Operations[i]
	}
	return engine.Operation{}
}

func (r *run) owes(steps ...string) {
	r.w.t.Helper()
	var owed []string
	for _, o := range r.describe().Owed {
		owed = append(owed, o.Name)
	}
	equal(r.w, "what is owed", owed, steps)
}

func (r *run) trySend(v string, opts ...engine.Option) error { return r.Send(r.w.ctx, "Go", &v, opts) }

func (r *run) send(v string, opts ...engine.Option) {
	r.w.t.Helper()
	r.w.must(r.trySend(v, opts...))
}

func (r *run) cancel() {
	r.w.t.Helper()
	r.w.must(r.Cancel(r.w.ctx, "no longer wanted"))
}

func (r *run) tryAct(a engine.Action) error {
	a.Actor, a.Reason = "ann", "checked by phone"
	return r.Act(r.w.ctx, r.workflow, r.ID(), a)
}

func (r *run) act(kind engine.ActionKind) {
	r.w.t.Helper()
	r.w.must(r.tryAct(engine.Action{Kind: kind}))
}

func (r *run) confirm(result string) {
	r.w.t.Helper()
	r.w.must(r.tryAct(engine.Action{Kind: engine.Confirm, Result: json.RawMessage(result)}))
}

// refuses checks that an action is refused with the given words, and changes nothing.
func (r *run) refuses(a engine.Action, why string) {
	r.w.t.Helper()
	before := r.describe()
	err := r.tryAct(a)
	r.w.is(err, engine.ErrRefused)
	r.w.says(err.Error(), why)
	equal(r.w, "the run after a refused action", r.describe(), before)
}

func (w *world) is(err error, causes ...error) {
	w.t.Helper()
	for _, cause := range causes {
		if !errors.Is(err, cause) {
			w.t.Fatalf("the error is %v, want one that matches %q", err, cause)
		}
	}
}

func (w *world) says(text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.t.Fatalf("%.2000q does not say %q", text, part)
		}
	}
}

func (w *world) failsSaying(err error, parts ...string) {
	w.t.Helper()
	if err == nil {
		w.t.Fatalf("there was no error, want one that says %q", parts)
	}
	w.says(err.Error(), parts...)
}

func equal[T any](w *world, what string, got, want T) {
	w.t.Helper()
	if !reflect.DeepEqual(got, want) {
		w.t.Fatalf("%s is %+v, want %+v", what, got, want)
	}
}
