package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

var noon = time.Date(2031, 5, 6, 12, 0, 0, 123456789, time.FixedZone("", 5*3600+45*60))

const awkward = "nul \x00, 🚀, <&>, \ufffd and \\ufffd"

// sees says all that workflow code can learn of an error.
func sees(err error) string {
	seen := fmt.Sprintf("%q sold out:%t flaky:%t", err, errors.Is(err, errSoldOut), errors.Is(err, errFlaky))
	if d, ok := errors.AsType[*declinedError](err); ok {
		seen += fmt.Sprint(" ", d.Code, " ", d.Until.Format(time.RFC3339Nano))
	}
	return seen
}

func TestAnErrorLooksTheSameLiveOnReplayAndInAnotherProcess(t *testing.T) {
	t.Parallel()
	declined := &declinedError{Code: 1<<53 + 1, Until: noon}
	for name, err := range map[string]error{
		"sentinel":      errSoldOut,
		"wrapped":       fmt.Errorf("%s: %w", awkward, errSoldOut),
		"type":          declined,
		"joined":        errors.Join(errFlaky, fmt.Errorf("card: %w", declined)),
		"classified":    saga.Reject(errFlaky),
		"text":          saga.Reject(errors.New(awkward)),
		"invalid UTF-8": saga.Reject(errors.New("\xff\xfe")),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			x := w.stepDoing("x", func(context.Context) error { return err })
			main := flow(func(ctx saga.Context) error {
				failed := do(ctx, "x")
				w.note(sees(failed))
				_ = do(ctx, "wait")
				return failed
			})
			w.worker(main, x).start().redeploy(main, x)
			_, result := w.client().get("main", "r").ends(engine.Compensated)
			for _, seen := range append(w.entries(), sees(result)) {
				equal(w, "what is seen", seen, sees(err))
			}
			if len(w.entries()) < 2 {
				t.Error("the workflow was not replayed")
			}
		})
	}
}

func TestAnErrorThatIsNotKnownLosesItsIdentityLiveToo(t *testing.T) {
	w := newWorld(t)
	w.worker(returning(func(ctx saga.Context) (string, error) {
		return fmt.Sprint(errors.Is(do(ctx, "x"), errHTTP500)), nil
	}), w.stepDoing("x", func(context.Context) error { return saga.Reject(errHTTP500) })).start().returns("false")
}

func TestAnErrorWhoseTypeIsGoneDecodesAsText(t *testing.T) {
	w := newWorld(t)
	r := w.worker(flow(func(saga.Context) error { return &declinedError{Code: 51} })).start()
	r.compensates()
	_, err := bind.Wait[string](w.ctx, bind.Get(w.client().Engine, &bind.Package{Path: pkgPath}, "main", "r"))
	equal(w, "what is seen", sees(err), `"declined with code 51" sold out:false flaky:false`)
}

func TestAwkwardValuesAreExactOnReplayInResultAndInDescribe(t *testing.T) {
	w := newWorld(t)
	type receipt struct {
		Text  string
		Bytes []byte
		Cents int64
		Max   uint64
		At    time.Time
	}
	want := receipt{awkward, []byte{0, 0xff}, 1<<53 + 1, math.MaxUint64, noon}
	defs := []bind.Definition{
		bind.Step[receipt]{Name: "x", ReadOnly: true, Do: func(_ context.Context, in bind.Input) (receipt, error) { return bind.Arg[receipt](in, 0), nil }},
		bind.Workflow[string, receipt]{Name: "main", Run: func(ctx saga.Context, _ string) (receipt, error) {
			got, err := bind.Call[receipt](ctx, pkg, "x", &want)
			return got, errors.Join(err, do(ctx, "wait"))
		}},
	}
	r := w.worker(defs...).start().redeploy(defs...)
	got, err := bind.Wait[receipt](w.ctx, r.Run)
	w.must(err)
	equal(w, "the result", got, want)
	var described receipt
	w.must(json.Unmarshal(r.describe().Result, &described))
	equal(w, "the described result", described, want)
}

func TestAValueThatJSONWouldAlterIsRefusedByItsFieldsName(t *testing.T) {
	w := newWorld(t)
	type guest struct{ Names []string }
	bad := guest{Names: []string{"ann", "b\xffb"}}
	n := w.worker(bind.Workflow[string, guest]{Name: "main", Run: func(ctx saga.Context, in string) (guest, error) {
		if in == "result" {
			return bad, do(ctx, "b")
		}
		_, err := call(ctx, "a", &bad)
		return guest{}, err
	}})
	_, err := bind.Start(w.ctx, n.Engine, pkg, "main", "input", &bad, nil)
	w.failsSaying(err, "Names[1]", "UTF-8")
	_, err = n.start().ends(engine.Compensated)
	w.failsSaying(err, "Names[1]", "UTF-8")
	r := n.startAs("result", "result")
	w.says(r.stops("bad_value").Text, "Names[1]", "UTF-8")
	w.failsSaying(r.Send(w.ctx, "Go", &quote{math.Inf(1)}, nil), "quote.Rate", "+Inf")
	w.expect("b")
}

func TestAStepCannotChangeWhatTheWorkflowOrALaterAttemptSees(t *testing.T) {
	w := newWorld(t)
	type seats = map[string][]int
	x := w.step("x")
	x.Do = func(ctx context.Context, in bind.Input) (string, error) {
		arg := bind.Arg[seats](in, 0)
		w.note(fmt.Sprint("step ", arg))
		arg["row"][0], arg["more"] = 99, nil
		return "", []error{saga.Retry(errFlaky), nil}[saga.Attempt(ctx)-1]
	}
	x.Compensation.Do = func(_ context.Context, in bind.Input) (any, error) {
		w.note(fmt.Sprint("undo ", bind.Arg[seats](in, 0)))
		return nil, nil
	}
	_, err := w.worker(flow(func(ctx saga.Context) error {
		arg := seats{"row": {1}}
		_, _ = call(ctx, "x", &arg)
		seen := fmt.Sprint(arg)
		arg["row"][0] = 7
		return errors.New(seen)
	}), x).start().ends(engine.Compensated)
	equal(w, "what the workflow saw", err.Error(), "map[row:[1]]")
	w.expect("step map[row:[1]]", "step map[row:[1]]", "undo map[row:[1]]")
}

func TestACompensationNeverRunsOnAResultThatDoesNotDecode(t *testing.T) {
	w := newWorld(t)
	main, x := sequence("x", "refuse"), w.step("x")
	x.Compensation.Do = func(_ context.Context, in bind.Input) (any, error) {
		w.note(fmt.Sprint("undo ", bind.Result[int](in)))
		return nil, nil
	}
	w.says(w.worker(main, x).start().stops("undo_failed").Error, "cannot unmarshal")
	w.expect("x")
}
