package engine_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sagagen/sagagen/internal/orders"
	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// edit is package orders as a later build has it. Its steps have no code, so calling one would panic.
type edit struct {
	bind.Workflow[orders.Input, orders.Receipt]
	reserve bind.Step[bind.None]
	charge  bind.Step[orders.Receipt]
}

func edited(change func(*edit)) func(engine.Client) error {
	e := edit{
		bind.Workflow[orders.Input, orders.Receipt]{Name: "Order", Run: orders.Order},
		bind.Step[bind.None]{Name: "Reserve", Compensation: &bind.Compensation{}, Probe: &bind.Probe[bind.None]{}},
		bind.Step[orders.Receipt]{Name: "Charge", Compensation: &bind.Compensation{}},
	}
	change(&e)
	return func(c engine.Client) error {
		return bind.Register(c, orders.SagaPackage, e.Workflow, e.reserve, e.charge)
	}
}

// exports returns a file of the given runs.
func (s *shop) exports(opts engine.ExportOptions, ids ...string) *bytes.Buffer {
	s.tb.Helper()
	var file bytes.Buffer
	for _, id := range ids {
		x, err := s.Export(s.tb.Context(), "Order", id, opts)
		s.must(err)
		s.must(json.NewEncoder(&file).Encode(x))
	}
	return &file
}

func problemKinds(r engine.Report) (kinds []string) {
	for _, p := range r.Problems {
		kinds = append(kinds, fmt.Sprint(p.ID, " ", p.Kind))
	}
	return slices.Sorted(slices.Values(kinds))
}

func TestReplayListsTheRunsThatABuildWouldBreak(t *testing.T) {
	t.Parallel()
	s := openShop(t, engine.Config{Shards: 2})
	live := []string{"waits", "in_doubt", "undo_fail", "retries"}
	for _, id := range live {
		s.place(id, orders.Fate(id))
	}
	s.place("done", "")
	s.stop()
	calls := s.Calls.Load()
	for name, c := range map[string]struct {
		change func(*edit)
		want   []string
		text   string
	}{
		"nothing changed": {change: func(*edit) {}},
		"a changed condition": {
			change: func(e *edit) {
				e.Run = func(ctx saga.Context, in orders.Input) (orders.Receipt, error) {
					in.Fate = ""
					return orders.Order(ctx, in)
				}
			},
			want: []string{"waits diverges"}, text: "the history has signal Approval, and the code has step Charge",
		},
		"a panic": {
			change: func(e *edit) { e.Run = func(saga.Context, orders.Input) (orders.Receipt, error) { panic("boom") } },
			want:   []string{"in_doubt diverges", "retries diverges", "waits diverges"}, text: "boom",
		},
		"a retired version, which undoing does not need": {
			change: func(e *edit) { e.Version, e.Oldest = 2, 2 },
			want:   []string{"in_doubt unsupported_version", "retries unsupported_version", "waits unsupported_version"},
			text:   "began at version 1, and the code has oldest=2",
		},
		"an owed compensation removed": {
			change: func(e *edit) { e.reserve.Compensation = nil },
			want:   []string{"in_doubt missing_function", "undo_fail missing_function", "waits missing_function"},
			text:   "owes the compensation of step Reserve",
		},
		"the compensation of a step in doubt removed": {
			change: func(e *edit) { e.charge.Compensation = nil },
			want:   []string{"in_doubt missing_function"}, text: "may need the compensation of step Charge",
		},
		"a step renamed": {
			change: func(e *edit) { e.charge.Name = "Bill" },
			want:   []string{"in_doubt missing_function"}, text: "is at step Charge",
		},
		"the workflow renamed": {
			change: func(e *edit) { e.Name = "Purchase" },
			want:   []string{"in_doubt unknown_workflow", "retries unknown_workflow", "undo_fail unknown_workflow", "waits unknown_workflow"},
			text:   "no workflow Order",
		},
	} {
		next, err := engine.OpenExisting(t.Context(), s.pool, engine.Config{Schema: s.schema})
		s.must(err)
		s.must(edited(c.change)(next))
		stored, err := next.Replay(t.Context(), engine.Filter{Limit: 3})
		next.Close()
		s.must(err)
		exported, err := engine.ReplayExports(s.exports(engine.ExportOptions{}, live...), nil, edited(c.change))
		s.must(err)
		for _, r := range []engine.Report{stored, exported} {
			if r.Checked != len(live) || !slices.Equal(problemKinds(r), c.want) || !strings.Contains(fmt.Sprint(r.Err()), c.text) {
				t.Errorf("%s: checked %d and got %v\nwant %q with %q", name, r.Checked, r.Err(), c.want, c.text)
			}
		}
	}
	if r, err := s.Replay(t.Context(), engine.Filter{Statuses: engine.Statuses()}); err != nil || r.Err() != nil || r.Checked != 5 || s.Calls.Load() != calls {
		t.Errorf("the same build: got %+v and %v, with %d calls of steps", r, err, s.Calls.Load()-calls)
	}
}

func TestRunsThatOperatorsEndedReplayAsFarAsTheirCodeRan(t *testing.T) {
	t.Parallel()
	s := openShop(t, engine.Config{})
	s.place("declined", orders.Declined)
	for _, kind := range []engine.ActionKind{engine.Confirm, engine.Terminate} {
		s.place(string(kind), orders.InDoubt)
		a := engine.Action{Kind: kind, Actor: "ann", Reason: "checked"}
		if kind == engine.Confirm {
			a.Result = []byte(`{"Cents": 1}`)
		}
		s.must(s.Act(t.Context(), "Order", string(kind), a))
	}
	_, err := orders.GetOrder(s, "confirm").Result(t.Context())
	s.must(err)
	s.place("unwind", orders.Panics)
	s.must(s.Act(t.Context(), "Order", "unwind", engine.Action{Kind: engine.Unwind, Actor: "ann", Reason: "gave up"}))
	if _, err := orders.GetOrder(s, "unwind").Result(t.Context()); err == nil {
		t.Fatal("the unwound run completed")
	}
	mended := edited(func(e *edit) {
		e.Run = func(ctx saga.Context, in orders.Input) (orders.Receipt, error) {
			in.Fate = ""
			return orders.Order(ctx, in)
		}
	})
	r, err := engine.ReplayExports(s.exports(engine.ExportOptions{}, "declined", "confirm", "terminate", "unwind"), nil, mended)
	if err != nil || r.Err() != nil || r.Checked != 4 {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestReplayDecodesTheInputOfARunThatHasNotBegun(t *testing.T) {
	t.Parallel()
	s := openShop(t, engine.Config{})
	s.stop()
	_, err := orders.StartOrder(t.Context(), s, "pending", orders.Input{})
	s.must(err)
	if r, err := s.Replay(t.Context(), engine.Filter{}); err != nil || r.Checked != 1 || r.Err() != nil {
		t.Errorf("the same build: got %+v, %v", r, err)
	}
	r, err := engine.ReplayExports(s.exports(engine.ExportOptions{}, "pending"), nil, func(c engine.Client) error {
		return bind.Register(c, orders.SagaPackage, bind.Workflow[[]int, int]{Name: "Order", Run: func(saga.Context, []int) (int, error) { return 0, nil }})
	})
	if err != nil || !strings.Contains(fmt.Sprint(r.Err()), "input does not decode") {
		t.Errorf("another input: got %+v, %v", r, err)
	}
}

func TestExportsHoldSecretsAndClearTextOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	codec, err := engine.Encrypt(bytes.Repeat([]byte{7}, 32))
	if err != nil {
		t.Fatal(err)
	}
	s := openShop(t, engine.Config{Codec: codec, Hooks: []engine.Hooks{{Capture: func(_ context.Context, values map[string]string) { values["token"] = "bearer" }}}})
	s.place("a", orders.InDoubt)
	same := edited(func(*edit) {})
	for opts, want := range map[engine.ExportOptions][]string{
		{}: nil, {Secrets: true}: nil, {Decrypt: true}: {"note of a"}, {Decrypt: true, Secrets: true}: {"note of a", "4111"},
	} {
		x, err := s.Export(t.Context(), "Order", "a", opts)
		s.must(err)
		got := slices.DeleteFunc([]string{"note of a", "4111", "bearer"}, func(s string) bool { return !bytes.Contains(x.History, []byte(s)) })
		if !slices.Equal(got, want) || x.Redacted == opts.Secrets || (x.Codec == "") != opts.Decrypt {
			t.Errorf("%+v: the export shows %q, want %q; redacted %v, codec %q", opts, got, want, x.Redacted, x.Codec)
		}
		if r, err := engine.ReplayExports(s.exports(opts, "a"), codec, same); err != nil || r.Err() != nil {
			t.Errorf("%+v: got %v, %v", opts, r.Err(), err)
		}
	}
	if r, _ := engine.ReplayExports(s.exports(engine.ExportOptions{}, "a"), nil, same); !slices.Equal(problemKinds(r), []string{"a unreadable"}) {
		t.Errorf("without the codec: got %+v", r)
	}
	needsCard := edited(func(e *edit) {
		e.Run = func(ctx saga.Context, in orders.Input) (orders.Receipt, error) {
			if in.Card == "" {
				return orders.Receipt{}, errors.New("no card")
			}
			return orders.Order(ctx, in)
		}
	})
	if r, _ := engine.ReplayExports(s.exports(engine.ExportOptions{}, "a"), codec, needsCard); !strings.Contains(fmt.Sprint(r.Err()), "lacks the run's secret fields") {
		t.Errorf("a workflow that reads a secret: got %+v", r)
	}
}

// cardError is an error with a secret field.
type cardError struct {
	Card string `saga:"secret"`
}

func (cardError) Error() string { return "bad card" }

func TestAStepInDoubtNeedsItsProbeAndItsErrorKeepsItsSecret(t *testing.T) {
	t.Parallel()
	p := &bind.Package{Path: "pay", Errors: []bind.Error{bind.ErrorType[cardError]("pay", "cardError")}}
	build := func(probe *bind.Probe[bind.None]) func(engine.Client) error {
		return func(c engine.Client) error {
			return bind.Register(c, p, bind.Workflow[bind.None, bind.None]{Name: "Order", Run: func(ctx saga.Context, _ bind.None) (bind.None, error) {
				return bind.Call[bind.None](ctx, p, "Pay")
			}}, bind.Step[bind.None]{Name: "Pay", Probe: probe, Do: func(context.Context, bind.Input) (bind.None, error) {
				return bind.None{}, cardError{"4111"}
			}})
		}
	}
	s := openShopWith(t, engine.Config{}, func(s *shop) error {
		return build(&bind.Probe[bind.None]{Retry: bind.Retry{Attempts: 1}, Do: func(context.Context, bind.Input) (bind.None, bool, error) {
			return bind.None{}, false, errors.New("down")
		}})(s)
	})
	run, err := orders.StartOrder(t.Context(), s, "a", orders.Input{})
	s.must(err)
	if _, err := run.Result(t.Context()); !errors.Is(err, saga.ErrNeedsReview) {
		t.Fatal(err)
	}
	for _, secrets := range []bool{false, true} {
		if x, err := s.Export(t.Context(), "Order", "a", engine.ExportOptions{Secrets: secrets}); err != nil || bytes.Contains(x.History, []byte("4111")) != secrets {
			t.Errorf("with secrets %v: got %q, %v", secrets, x.History, err)
		}
	}
	if r, err := engine.ReplayExports(s.exports(engine.ExportOptions{}, "a"), nil, build(nil)); !strings.Contains(fmt.Sprint(r.Err()), "probe of step Pay") {
		t.Errorf("got %+v, %v", r, err)
	}
}

// An export of format 1, of a run that waits for its approval. Users keep such files.
const storedExport = `{"sagagen_export":1,"workflow":"Order","id":"a","status":"waiting","version":1,"redacted":true,"history":"AQADAAECzv6crpaFsgYBAACQAXsiRmF0ZSI6IndhaXRzIiwiTm90ZSI6Im5vIGFuc3dlciIsIkNlbnRzIjo5MDA3MTk5MjU0NzQwOTkzLCJDYXJkIjpudWxsfQMEAAS2/AQCIRABCAIOUmVzZXJ2ZQIAAAKQAXsiRmF0ZSI6IndhaXRzIiwiTm90ZSI6Im5vIGFuc3dlciIsIkNlbnRzIjo5MDA3MTk5MjU0NzQwOTkzLCJDYXJkIjpudWxsfRdAAAzQAoLKrHQCAQAAggOTAAAO+EUCAikQAAgGEEFwcHJvdmFs"}`

func TestExportFilesAreReadOrRefusedClearly(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{
		"\ufeff" + storedExport + "\r\n\r\n" + storedExport: "checked 2: <nil>",
		"":                                     "no export to replay",
		storedExport + storedExport[:90]:       "export 2: unexpected EOF",
		`{"workflow": "Order"}`:                "export 1: it was not written by",
		`{"sagagen_export": 2, "history": {}}`: "format 2, and this build knows only 1",
		`{"sagagen_export": 1, "workflow": "Order", "id": "x", "history": "AQD///8="}`: `Order "x": event 0`,
	} {
		r, err := engine.ReplayExports(strings.NewReader(file), nil, edited(func(*edit) {}))
		if got := fmt.Sprintf("checked %d: %v", r.Checked, errors.Join(err, r.Err())); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
