package sagaotel

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/sagagen/sagagen/runtime/engine"
)

type metrics struct {
	meter metric.Meter
	err   error // Of making the instruments.

	began, ended, stops, actions, attempts, doubts, failedUndos metric.Int64Counter
	runTime, attemptTime                                        metric.Float64Histogram
	live, stuck, unserved, findings, workers, reviewAge         metric.Float64ObservableGauge
}

func newMetrics(meter metric.Meter) *metrics {
	m := &metrics{meter: meter}
	counter := func(name, unit, what string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(what))
		m.err = errors.Join(m.err, err)
		return c
	}
	seconds := func(name, what string) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(what),
			metric.WithExplicitBucketBoundaries(0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 60, 300, 3600, 86400))
		m.err = errors.Join(m.err, err)
		return h
	}
	gauge := func(name, unit, what string) metric.Float64ObservableGauge {
		g, err := meter.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(what))
		m.err = errors.Join(m.err, err)
		return g
	}
	m.began = counter("sagagen.runs.began", "{run}", "Runs that executed for the first time.")
	m.ended = counter("sagagen.runs.ended", "{run}", "Runs that ended.")
	m.stops = counter("sagagen.stops", "{stop}", "Reasons for which runs stopped for review.")
	m.actions = counter("sagagen.actions", "{action}", "Operators' actions.")
	m.attempts = counter("sagagen.attempts", "{attempt}", "Attempts at steps, probes and compensations that ended.")
	m.doubts = counter("sagagen.doubts", "{attempt}", "Attempts at steps that ended in doubt, or whose worker died.")
	m.failedUndos = counter("sagagen.undos.failed", "{compensation}", "Compensations that failed for good and stopped their run.")
	m.runTime = seconds("sagagen.run.duration", "Time from a run's start to its end.")
	m.attemptTime = seconds("sagagen.attempt.duration", "Time that an attempt took.")
	m.live = gauge("sagagen.runs.live", "{run}", "Runs that have not ended. The pending ones are the backlog.")
	m.stuck = gauge("sagagen.runs.stuck", "{run}", "Runs that are overdue, or keep retrying one step.")
	m.unserved = gauge("sagagen.runs.unserved", "{run}", "Runs that no live worker can execute.")
	m.findings = gauge("sagagen.findings.open", "{finding}", "Findings that nobody has closed.")
	m.workers = gauge("sagagen.workers", "{worker}", "Live workers.")
	m.reviewAge = gauge("sagagen.review.age", "s", "How long the oldest stop has waited for review.")
	return m
}

func (m *metrics) timeAttempt(ctx context.Context, call engine.Call, began time.Time) {
	if !call.Reconciling {
		m.attemptTime.Record(ctx, time.Since(began).Seconds(),
			metric.WithAttributes(workflowKey.String(call.Workflow), stepKey.String(call.Step), roleKey.String(string(call.Role))))
	}
}

func (m *metrics) observe(e engine.Event) {
	ctx, workflow, step := context.Background(), workflowKey.String(e.Workflow), stepKey.String(e.Step)
	switch e.Kind {
	case engine.RunBegan:
		m.began.Add(ctx, 1, metric.WithAttributes(workflow))
	case engine.RunEnded:
		attrs := metric.WithAttributes(workflow, statusKey.String(e.Detail))
		m.ended.Add(ctx, 1, attrs)
		m.runTime.Record(ctx, max(e.At.Sub(e.StartedAt), 0).Seconds(), attrs)
	case engine.RunActedOn:
		m.actions.Add(ctx, 1, metric.WithAttributes(workflow, actionKey.String(e.Detail)))
	case engine.RunStopped:
		m.stops.Add(ctx, 1, metric.WithAttributes(workflow, reasonKey.String(e.Detail)))
		if e.Detail == "undo_failed" {
			m.failedUndos.Add(ctx, 1, metric.WithAttributes(workflow, step))
		}
	case engine.AttemptEnded:
		m.attempts.Add(ctx, 1, metric.WithAttributes(workflow, step, roleKey.String(string(e.Role)), endingKey.String(e.Detail)))
		if e.Role == engine.RoleStep && (e.Detail == "in_doubt" || e.Detail == "worker_died") {
			m.doubts.Add(ctx, 1, metric.WithAttributes(workflow, step))
		}
	}
}

// watch reports the gauges from eng until detach is called.
func (m *metrics) watch(eng *engine.Engine) (detach func(), err error) {
	reg, err := m.meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		// An error would make the reader drop the whole collection, so an outage only leaves the gauges out.
		if err := m.collect(ctx, eng, o); err != nil {
			otel.Handle(err)
		}
		return nil
	}, m.live, m.stuck, m.unserved, m.findings, m.workers, m.reviewAge)
	if err != nil {
		return nil, err
	}
	return func() {
		if err := reg.Unregister(); err != nil {
			otel.Handle(err)
		}
	}, nil
}

// collectTimeout is well within the time that a scrape is usually given.
const collectTimeout = 5 * time.Second

func (m *metrics) collect(ctx context.Context, eng *engine.Engine, o metric.Observer) error {
	ctx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	overview, err := eng.Overview(ctx)
	if err != nil {
		return err
	}
	findings, err := eng.CountFindings(ctx)
	if err != nil {
		return err
	}
	for status, count := range overview.Counts {
		if !status.Finished() {
			o.ObserveFloat64(m.live, float64(count.N), metric.WithAttributes(statusKey.String(string(status))))
		}
	}
	o.ObserveFloat64(m.stuck, float64(overview.StuckCount.N))
	o.ObserveFloat64(m.workers, float64(len(overview.Workers)))
	ages, unserved := map[string]time.Duration{}, map[string]int{}
	for _, g := range overview.Stopped {
		if !g.Since.IsZero() {
			ages[g.Workflow] = max(ages[g.Workflow], overview.At.Sub(g.Since))
		}
	}
	for _, g := range overview.Unserved {
		unserved[g.Workflow] += g.Count.N
	}
	for _, name := range overview.Workflows {
		workflow := metric.WithAttributes(workflowKey.String(name))
		o.ObserveFloat64(m.reviewAge, ages[name].Seconds(), workflow)
		o.ObserveFloat64(m.unserved, float64(unserved[name]), workflow)
		o.ObserveFloat64(m.findings, float64(findings[name]), workflow)
	}
	return nil
}
