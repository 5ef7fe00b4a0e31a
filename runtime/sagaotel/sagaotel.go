// Package sagaotel gives an engine OpenTelemetry traces and metrics:
//
//	eng, err := engine.Open(ctx, pool, engine.Config{Hooks: []engine.Hooks{sagaotel.Hooks(sagaotel.Config{})}})
//
// It records no payload and no error's text, and uses only the public hooks of package engine.
package sagaotel

import (
	"context"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/sagagen/sagagen/runtime/engine"
)

const scope = "github.com/sagagen/sagagen/runtime/sagaotel"

const (
	workflowKey = attribute.Key("sagagen.workflow")
	runKey      = attribute.Key("sagagen.run")
	stepKey     = attribute.Key("sagagen.step")
	roleKey     = attribute.Key("sagagen.role")
	attemptKey  = attribute.Key("sagagen.attempt")
	keyKey      = attribute.Key("sagagen.key")
	endingKey   = attribute.Key("sagagen.ending")
	statusKey   = attribute.Key("sagagen.status")
	reasonKey   = attribute.Key("sagagen.reason")
	actionKey   = attribute.Key("sagagen.action")
)

// Config says where telemetry goes. The zero value uses the global providers.
type Config struct {
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider

	// Propagator chooses what of the caller's context is stored with a run.
	// The default is W3C trace context, without baggage.
	Propagator propagation.TextMapPropagator

	// NoGauges leaves out the metrics that read the database at each collection.
	// They are the same in every process, so only a few need to report them.
	NoGauges bool
}

// Hooks returns what to put in engine.Config.Hooks. Put it first, so that its spans cover other middleware.
func Hooks(cfg Config) engine.Hooks {
	if cfg.TracerProvider == nil {
		cfg.TracerProvider = otel.GetTracerProvider()
	}
	if cfg.MeterProvider == nil {
		cfg.MeterProvider = otel.GetMeterProvider()
	}
	if cfg.Propagator == nil {
		cfg.Propagator = propagation.TraceContext{}
	}
	t := tracer{cfg.TracerProvider.Tracer(scope), cfg.Propagator}
	m := newMetrics(cfg.MeterProvider.Meter(scope))
	return engine.Hooks{
		Capture: t.capture,
		Middleware: func(ctx context.Context, call engine.Call, next func(context.Context) error) error {
			return t.attempt(ctx, call, func(ctx context.Context) error {
				defer m.timeAttempt(ctx, call, time.Now())
				return next(ctx)
			})
		},
		Observe: func(e engine.Event) {
			t.observe(e)
			m.observe(e)
		},
		Attach: func(eng *engine.Engine) (func(), error) {
			if m.err != nil || cfg.NoGauges {
				return nil, m.err
			}
			return m.watch(eng)
		},
	}
}
