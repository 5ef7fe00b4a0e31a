package sagaotel

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/sagagen/sagagen/runtime/engine"
)

// tracer makes every span of a run a child of the span that started it. No span
// is open while a run waits, so none is lost when the run moves to another process.
type tracer struct {
	trace.Tracer
	propagator propagation.TextMapPropagator
}

func (t tracer) capture(ctx context.Context, values map[string]string) {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		// Without a root, each attempt would have a trace of its own.
		var root trace.Span
		ctx, root = t.Start(ctx, "start", trace.WithSpanKind(trace.SpanKindProducer))
		root.End()
	}
	t.propagator.Inject(ctx, propagation.MapCarrier(values))
}

func (t tracer) attempt(ctx context.Context, call engine.Call, next func(context.Context) error) (err error) {
	ctx = t.propagator.Extract(ctx, propagation.MapCarrier(call.Values))
	name := string(call.Role) + " " + call.Function
	opts := []trace.SpanStartOption{trace.WithAttributes(workflowKey.String(call.Workflow), runKey.String(call.RunID),
		stepKey.String(call.Step), roleKey.String(string(call.Role)), attemptKey.Int(call.Attempt), keyKey.String(call.Key))}
	if call.Reconciling {
		// It is no part of the request, and comes again for days.
		name, opts = "reconcile "+call.Function, append(opts, trace.WithNewRoot(), trace.WithLinks(trace.LinkFromContext(ctx)))
	}
	ctx, span := t.Start(ctx, name, opts...)
	failure := "panic"
	// The SDK records a panic's value if End itself is deferred.
	defer func() {
		if failure != "" {
			span.SetAttributes(attribute.String("error.type", failure))
			span.SetStatus(codes.Error, "")
		}
		span.End()
	}()
	if err, failure = next(ctx), ""; err != nil {
		failure = fmt.Sprintf("%T", err)
	}
	return err
}

// observe makes spans of what no attempt's span shows.
func (t tracer) observe(e engine.Event) {
	switch {
	case e.Kind == engine.RunEnded:
		t.past(e, "run "+e.Workflow, e.StartedAt, statusKey, e.Detail != string(engine.Completed))
	case e.Kind == engine.RunStopped:
		t.past(e, "stop "+e.Workflow, e.At, reasonKey, true)
	case e.Kind == engine.RunActedOn:
		t.past(e, e.Detail+" "+e.Workflow, e.At, actionKey, false)
	case e.Kind == engine.AttemptEnded && e.Detail == "worker_died":
		t.past(e, "lost "+string(e.Role)+" "+e.Step, e.At, endingKey, true)
	}
}

// past records a span that is already over.
func (t tracer) past(e engine.Event, name string, from time.Time, detail attribute.Key, failed bool) {
	ctx := t.propagator.Extract(context.Background(), propagation.MapCarrier(e.Values))
	_, span := t.Start(ctx, name, trace.WithTimestamp(from),
		trace.WithAttributes(workflowKey.String(e.Workflow), runKey.String(e.RunID), detail.String(e.Detail)))
	if e.Step != "" {
		span.SetAttributes(stepKey.String(e.Step))
	}
	if failed {
		span.SetStatus(codes.Error, e.Detail)
	}
	span.End(trace.WithTimestamp(from.Add(max(e.At.Sub(from), 0))))
}
