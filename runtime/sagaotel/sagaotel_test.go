package sagaotel_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
	"github.com/sagagen/sagagen/runtime/sagaotel"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const secret = "card 4242"

var pkg = &bind.Package{Path: "example.com/shop"}

// script is a workflow that does what the words of its input say.
func script(ctx saga.Context, words string) (_ string, err error) {
	for word := range strings.FieldsSeq(words) {
		switch word {
		case "wait":
			_, err = bind.Await[string](ctx, "Go", saga.Forever)
		case "child":
			_, err = bind.Child[string](ctx, pkg, "order", new("book"), nil)
		case "continue":
			return bind.Continue[string](ctx, "order", new("book"))
		default:
			_, err = bind.Call[string](ctx, pkg, word, new(secret))
		}
		if err != nil {
			return "", err
		}
	}
	return secret, nil
}

func step(name string, do func(context.Context) error, undoErr error) bind.Step[string] {
	once := bind.Retry{Attempts: 1}
	return bind.Step[string]{Name: name, Retry: once, Settle: bind.Immediately,
		Do:           func(ctx context.Context, _ bind.Input) (string, error) { return secret, do(ctx) },
		Compensation: &bind.Compensation{Name: "un" + name, Retry: once, Do: func(context.Context, bind.Input) (any, error) { return nil, undoErr }}}
}

// rig is a database, and the one collector that all of its processes report to.
type rig struct {
	*testing.T
	ctx    context.Context
	schema string
	spans  *tracetest.SpanRecorder
	reader *sdkmetric.ManualReader
	cfg    sagaotel.Config
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx, schema: pgtest.Schema(t), spans: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}
	r.cfg = sagaotel.Config{TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(r.spans)),
		MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader))}
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) open() *engine.Engine {
	eng, err := engine.Open(r.ctx, pgtest.Pool(r), engine.Config{Schema: r.schema, Lease: 10 * time.Minute, Poll: 50 * time.Millisecond,
		Logger: slog.New(slog.DiscardHandler), Hooks: []engine.Hooks{sagaotel.Hooks(r.cfg)}})
	r.must(err)
	r.Cleanup(eng.Close)
	return eng
}

func (r *rig) worker() *engine.Engine {
	eng, failure := r.open(), errors.New(secret)
	book := step("book", func(ctx context.Context) error {
		_, span := trace.SpanFromContext(ctx).TracerProvider().Tracer("provider").Start(ctx, "POST")
		span.End()
		return nil
	}, nil)
	book.Probe = &bind.Probe[string]{Name: "find", Do: func(context.Context, bind.Input) (string, bool, error) { return "", false, nil }}
	r.must(bind.Register(eng, pkg, bind.Workflow[string, string]{Name: "order", Run: script}, book,
		step("refuse", func(context.Context) error { return saga.Reject(failure) }, nil),
		step("crash", func(context.Context) error { panic(secret) }, nil),
		step("hold", func(context.Context) error { return nil }, failure)))
	var working sync.WaitGroup
	working.Go(func() {
		if err := eng.Work(context.Background()); err != nil {
			r.Error(err)
		}
	})
	r.Cleanup(func() { eng.Close(); working.Wait() })
	return eng
}

func (r *rig) start(ctx context.Context, eng *engine.Engine, words string) *bind.Run {
	run, err := bind.Start(ctx, eng, pkg, "order", words, &words, nil)
	r.must(err)
	return run
}

func (r *rig) reaches(run *bind.Run, status engine.Status) {
	r.Helper()
	for ; ; time.Sleep(5 * time.Millisecond) {
		d, err := run.Describe(r.ctx)
		if r.must(err); d.Status == status {
			return
		}
	}
}

// oneTrace checks the spans' names and that they share a trace, and returns them by name.
func (r *rig) oneTrace(want ...string) map[string]sdktrace.ReadOnlySpan {
	r.Helper()
	var names []string
	spans := map[string]sdktrace.ReadOnlySpan{}
	for _, s := range r.spans.Ended() {
		names, spans[s.Name()] = append(names, s.Name()), s
		if s.SpanContext().TraceID() != r.spans.Ended()[0].SpanContext().TraceID() {
			r.Errorf("span %q is in another trace", s.Name())
		}
		if all := fmt.Sprint(s.Attributes(), s.Events(), s.Status()); strings.Contains(all, secret) {
			r.Errorf("span %q shows users' data: %s", s.Name(), all)
		}
	}
	slices.Sort(names)
	if slices.Sort(want); !slices.Equal(names, want) {
		r.Fatalf("the spans are %q, want %q", names, want)
	}
	return spans
}

// metrics returns each series by its name and attribute values. A histogram's value is its count.
func (r *rig) metrics() map[string]float64 {
	var data metricdata.ResourceMetrics
	r.must(r.reader.Collect(r.ctx, &data))
	series := map[string]float64{}
	for _, scope := range data.ScopeMetrics {
		for _, m := range scope.Metrics {
			add := func(attrs attribute.Set, v float64) {
				name := strings.TrimPrefix(m.Name, "sagagen.")
				for _, a := range attrs.ToSlice() {
					name += " " + a.Value.AsString()
				}
				series[name] = v
			}
			switch d := m.Data.(type) {
			case metricdata.Sum[int64]:
				for _, p := range d.DataPoints {
					add(p.Attributes, float64(p.Value))
				}
			case metricdata.Gauge[float64]:
				for _, p := range d.DataPoints {
					add(p.Attributes, p.Value)
				}
			case metricdata.Histogram[float64]:
				for _, p := range d.DataPoints {
					add(p.Attributes, float64(p.Count))
				}
			}
		}
	}
	return series
}

func (r *rig) reports(want map[string]float64) {
	r.Helper()
	got := r.metrics()
	for name, v := range want {
		if have, ok := got[name]; !ok || have != v {
			r.Fatalf("%s is %v, want %v\n%v", name, have, v, got)
		}
	}
}

func TestOneTraceCoversTheCallerStepsChildrenAndUndosAcrossARestart(t *testing.T) {
	r := newRig(t)
	ctx, request := r.cfg.TracerProvider.Tracer("test").Start(r.ctx, "request")
	run := r.start(ctx, r.open(), "book wait child refuse")
	request.End()
	first := r.worker()
	r.reaches(run, engine.Waiting)
	first.Close()
	second := r.worker()
	r.must(run.Send(r.ctx, "Go", new(secret), nil))
	r.reaches(run, engine.Compensated)
	second.Close()

	spans := r.oneTrace("request", "step book", "POST", "step book", "POST", "run order", "step refuse",
		"compensation unbook", "compensation unbook", "run order")
	for child, parent := range map[string]string{"POST": "step book", "step book": "request", "compensation unbook": "request"} {
		if spans[child].Parent().SpanID() != spans[parent].SpanContext().SpanID() {
			t.Errorf("%q is not a child of %q", child, parent)
		}
	}
	if spans["step refuse"].Status().Code != codes.Error || spans["step book"].Status().Code == codes.Error {
		t.Error("only the step that failed should have an error status")
	}
	r.reports(map[string]float64{"runs.began order": 2, "runs.ended completed order": 1, "runs.ended compensated order": 1,
		"run.duration compensated order": 1, "attempts success step book order": 2, "attempts rejection step refuse order": 1,
		"attempts success compensation book order": 2, "attempt.duration step book order": 2})
}

func TestARunStartedOutsideAnySpanStillHasOneTrace(t *testing.T) {
	r := newRig(t)
	eng := r.worker()
	r.reaches(r.start(r.ctx, eng, "book continue"), engine.Completed)
	eng.Close()
	r.oneTrace("start", "step book", "POST", "step book", "POST", "run order")
	r.reports(map[string]float64{"runs.began order": 1, "runs.ended completed order": 1, "attempts success step book order": 2})
}

func TestAStopAndItsRepairAreInTheTrace(t *testing.T) {
	r := newRig(t)
	eng, operator := r.worker(), r.open()
	r.reaches(r.start(r.ctx, eng, "crash"), engine.NeedsReview)
	eng.Close()
	r.must(operator.Act(r.ctx, "order", "crash", engine.Action{Kind: engine.Terminate, Actor: "ann", Reason: secret}))
	r.oneTrace("start", "step crash", "stop order", "terminate order", "run order")
	r.reports(map[string]float64{"doubts crash order": 1, "stops in_doubt order": 1, "actions terminate order": 1, "runs.ended terminated order": 1})
}

func TestGaugesShowBacklogReviewAgeAndFindingsUntilTheEngineCloses(t *testing.T) {
	r := newRig(t)
	eng := r.worker()
	r.reaches(r.start(r.ctx, eng, "hold refuse"), engine.NeedsReview)
	r.reaches(r.start(r.ctx, eng, "book"), engine.Completed)
	_, err := eng.Reconcile(r.ctx, "order", "book")
	r.must(err)
	eng.Close()
	if _, ok := r.metrics()["workers"]; ok {
		t.Fatal("a closed engine reports gauges")
	}
	r.start(r.ctx, r.open(), "book book")
	r.reports(map[string]float64{"undos.failed hold order": 1, "runs.live pending": 1, "runs.live needs_review": 1,
		"findings.open order": 1, "runs.unserved order": 2, "runs.stuck": 0, "workers": 0})
	if age := r.metrics()["review.age order"]; age <= 0 || age > 120 {
		t.Errorf("the review's age is %vs", age)
	}
	i := slices.IndexFunc(r.spans.Ended(), func(s sdktrace.ReadOnlySpan) bool { return s.Name() == "reconcile find" })
	if i < 0 || r.spans.Ended()[i].Parent().IsValid() || len(r.spans.Ended()[i].Links()) != 1 {
		t.Error("reconciliation should have a trace of its own, linked to the run's")
	}
}

func TestNoGaugesLeavesTheDatabaseAlone(t *testing.T) {
	r := newRig(t)
	r.cfg.NoGauges = true
	r.open()
	if got := r.metrics(); len(got) > 0 {
		t.Errorf("the metrics are %v, want none", got)
	}
}
