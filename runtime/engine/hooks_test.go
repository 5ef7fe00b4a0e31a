package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

type tenantKey struct{}

func tenantOf(ctx context.Context) string {
	tenant, _ := ctx.Value(tenantKey{}).(string)
	return tenant
}

func withTenant(ctx context.Context, tenant string) context.Context {
	return context.WithValue(ctx, tenantKey{}, tenant)
}

func TestARequestValueReachesStepsUndosAndProbesOfChildrenInAnotherProcess(t *testing.T) {
	w := newWorld(t)
	w.cfg.Hooks = []engine.Hooks{engine.Carry("tenant", tenantOf, withTenant)}
	_, err := bind.Start(withTenant(w.ctx, "acme"), w.client().Engine, pkg, "main", "r", new(""), nil)
	w.must(err)
	x := w.stepDoing("x", func(ctx context.Context) error { w.note("x for " + tenantOf(ctx)); return nil })
	x.Compensation = undoDoing(func(ctx context.Context) error { w.note("undo for " + tenantOf(ctx)); return nil })
	x.Probe = probeDoing(func(ctx context.Context) (bool, error) { w.note("probe for " + tenantOf(ctx)); return false, nil })
	r := w.worker(sequence("child", "refuse"), named("child", doing("x")), x).get("main", "r")
	r.compensates()
	r.reconciles(1, 0)
	w.expect("x for acme", "undo for acme", "probe for acme")
}

func TestMiddlewareSurroundsEachAttemptInOrderAndNeverAReplay(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"outer", "inner"} {
		w.cfg.Hooks = append(w.cfg.Hooks, engine.Hooks{Middleware: func(ctx context.Context, c engine.Call, next func(context.Context) error) error {
			w.note(fmt.Sprintf("%s %s/%s %s %s %s #%d %v", name, c.Workflow, c.RunID, c.Role, c.Step, c.Function, c.Attempt, c.Key == saga.Key(ctx)))
			return next(ctx)
		}})
	}
	r := w.worker(sequence("a", "wait")).start()
	r.waits()
	r.stop()
	w.worker(sequence("a", "wait"))
	r.cancel()
	r.compensates()
	w.expect("outer main/r step a a #1 true", "inner main/r step a a #1 true", "a",
		"outer main/r compensation a undo #1 true", "inner main/r compensation a undo #1 true", "undo a")
}

func TestMiddlewareCannotFalsifyTheRecord(t *testing.T) {
	t.Parallel()
	type next = func(context.Context) error
	for name, c := range map[string]struct {
		step       error
		middleware func(context.Context, next) error
		ending     string
		effects    int
	}{
		"calls twice":       {nil, func(ctx context.Context, n next) error { return errors.Join(n(ctx), n(ctx)) }, "success", 1},
		"fails a success":   {nil, func(ctx context.Context, n next) error { return errors.Join(n(ctx), errSoldOut) }, "success", 1},
		"swallows an error": {errHTTP500, func(ctx context.Context, n next) error { _ = n(ctx); return nil }, "in_doubt", 1},
		"replaces an error": {errHTTP500, func(ctx context.Context, n next) error { _ = n(ctx); return errSoldOut }, "in_doubt", 1},
		"classifies one":    {errHTTP500, func(ctx context.Context, n next) error { return saga.Reject(n(ctx)) }, "rejection", 1},
		"does not call":     {nil, func(context.Context, next) error { return nil }, "failure", 0},
		"rejects unasked":   {nil, func(context.Context, next) error { return errSoldOut }, "failure", 0},
		"loses the key":     {nil, func(_ context.Context, n next) error { return n(context.Background()) }, "failure", 0},
		"recovers a panic": {errGiveUp, func(ctx context.Context, n next) (err error) {
			defer func() { _, err = recover(), saga.Retry(errFlaky) }()
			return n(ctx)
		}, "in_doubt", 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.cfg.Hooks = []engine.Hooks{{Middleware: func(ctx context.Context, _ engine.Call, n next) error { return c.middleware(ctx, n) }}}
			r := w.worker(sequence("x"), w.stepDoing("x", func(context.Context) error {
				if w.note("x"); errors.Is(c.step, errGiveUp) {
					panic(c.step)
				}
				return c.step
			})).start()
			_, _ = r.result()
			equal(w, "the ending", r.endings("x")[0], "step "+c.ending)
			equal(w, "the effects", len(w.entries()), c.effects)
		})
	}
}

func TestObserversSeeEachEventOnceAndTheLogHasNoUsersData(t *testing.T) {
	w := newWorld(t)
	w.cfg.Hooks = []engine.Hooks{{Observe: func(engine.Event) { panic("card 4242") }}, {Observe: func(e engine.Event) {
		w.note(strings.Join(strings.Fields(fmt.Sprint(e.Kind, " ", e.Role, " ", e.Step, " ", e.Detail)), " "))
	}}}
	r := w.worker(sequence("x"), w.stepDoing("x", func(context.Context) error { return errors.New("card 4242") })).startAs("r", "card 4242")
	r.stops("in_doubt")
	r.confirm(`"card 4242"`)
	r.completes()
	r.stop()
	w.expectInAnyOrder("run_began", "attempt_ended step x in_doubt", "run_stopped step x in_doubt", "run_acted_on step x confirm", "run_ended completed")
	w.says(w.log.String(), `"a run stopped for review" workflow=main run=r reason=in_doubt step=x`, "action=confirm actor=ann")
	equal(w, "users' data in the log", w.log.count("4242"), 0)
}

func TestAFailedAttachFailsOpenAndDetachesTheOthers(t *testing.T) {
	w := newWorld(t)
	w.cfg.Hooks = []engine.Hooks{
		{Attach: func(*engine.Engine) (func(), error) { return func() { w.note("detached") }, nil }},
		{Attach: func(*engine.Engine) (func(), error) { return nil, errFlaky }},
	}
	_, err := engine.Open(w.ctx, w.db, w.cfg)
	w.is(err, errFlaky)
	w.expect("detached")
}

// jobQueries counts the statements on the background jobs' tables.
type jobQueries struct{ atomic.Int64 }

func (q *jobQueries) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}
func (q *jobQueries) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}
func (q *jobQueries) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData) {}
func (q *jobQueries) TraceBatchStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	return ctx
}

func (q *jobQueries) TraceBatchQuery(_ context.Context, _ *pgx.Conn, d pgx.TraceBatchQueryData) {
	if strings.Contains(d.SQL, ".alerts") || strings.Contains(d.SQL, ".passes") {
		q.Add(1)
	}
}

func TestJobsThatAreNotConfiguredSendNoQuery(t *testing.T) {
	w, queries := newWorld(t), &jobQueries{}
	w.tunePool = func(c *pgxpool.Config) { c.ConnConfig.Tracer = queries }
	n := w.worker(probing(), (&keyedProvider{}).step(w))
	n.start().completes()
	n.stop()
	equal(w, "the jobs' queries", queries.Load(), 0)
	w.cfg.Retention = time.Hour
	w.worker(sequence())
	w.eventually("a configured job's query", func() bool { return queries.Load() > 0 })
}

func TestBadSettingsOfJobsAreRefusedByName(t *testing.T) {
	w := newWorld(t)
	for field, cfg := range map[string]engine.Config{
		"Retention":        {Retention: -1},
		"StuckAfter":       {StuckAfter: -1},
		"Reconcile.Every":  {Reconcile: engine.ReconcileConfig{Rate: 5}},
		"Reconcile.Rate":   {Reconcile: engine.ReconcileConfig{Every: time.Hour, Rate: -1}},
		"Reconcile.Within": {Reconcile: engine.ReconcileConfig{Every: time.Hour, Within: time.Minute}},
	} {
		_, err := engine.Open(w.ctx, w.db, cfg)
		w.failsSaying(err, "Config."+field)
	}
}
