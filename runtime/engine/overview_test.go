package engine_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/internal/orders"
	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/engine"
)

// shop is an engine that executes package orders.
type shop struct {
	*engine.Engine
	orders.Shop
	tb     testing.TB
	pool   *pgxpool.Pool
	schema string
	stop   func() // Stops its worker.
}

func openShop(tb testing.TB, cfg engine.Config) *shop {
	tb.Helper()
	return openShopWith(tb, cfg, func(s *shop) error { return orders.RegisterSagas(s, &s.Shop) })
}

func openShopWith(tb testing.TB, cfg engine.Config, register func(*shop) error) *shop {
	tb.Helper()
	s := &shop{tb: tb, pool: pgtest.Pool(tb), schema: pgtest.Schema(tb)}
	cfg.Schema, cfg.Logger = s.schema, slog.New(slog.DiscardHandler)
	var err error
	s.Engine, err = engine.Open(tb.Context(), s.pool, cfg)
	s.must(err)
	s.must(register(s))
	ctx, cancel := context.WithCancel(context.Background())
	var working sync.WaitGroup
	working.Go(func() {
		if err := s.Work(ctx); err != nil {
			tb.Error(err)
		}
	})
	s.stop = func() { cancel(); working.Wait() }
	tb.Cleanup(func() { s.stop(); s.Close() })
	return s
}

func (s *shop) must(err error) {
	s.tb.Helper()
	if err != nil {
		s.tb.Fatal(err)
	}
}

func (s *shop) sql(script string) {
	s.tb.Helper()
	_, err := s.pool.Exec(s.tb.Context(), strings.ReplaceAll(script, "$s", s.schema))
	s.must(err)
}

// place starts an order and waits until it has met its fate.
func (s *shop) place(id string, fate orders.Fate) {
	s.tb.Helper()
	run, err := orders.StartOrder(s.tb.Context(), s.Engine, id, orders.Input{Fate: fate, Note: "note of " + id, Cents: 1200, Card: "4111-of-" + id})
	s.must(err)
	for tick := time.Tick(2 * time.Millisecond); ; <-tick {
		d, err := run.Describe(s.tb.Context())
		s.must(err)
		var parked bool
		s.must(s.pool.QueryRow(s.tb.Context(), "SELECT NOT EXISTS (SELECT FROM "+s.schema+".live WHERE worker IS NOT NULL)").Scan(&parked))
		if parked && (d.Status.Finished() || d.Status == engine.NeedsReview || d.Status == engine.Waiting) {
			return
		}
	}
}

func (s *shop) overview() engine.Overview {
	s.tb.Helper()
	o, err := s.Overview(s.tb.Context())
	s.must(err)
	return o
}

func TestOverviewGroupsStoppedRunsByCause(t *testing.T) {
	t.Parallel()
	s := openShop(t, engine.Config{Shards: 2})
	for i, fate := range []orders.Fate{orders.NoUndo, orders.InDoubt, orders.InDoubt, orders.Waits, orders.Declined, ""} {
		s.place(fmt.Sprint("o", i), fate)
	}
	o := s.overview()
	var got []string
	for _, g := range o.Stopped {
		got = append(got, fmt.Sprint(g.Workflow, " ", g.Reason, " ", g.Name, " ", g.Count, " ", g.Runs[0].ID, " ", strings.Contains(g.Error, "note of "+g.Runs[0].ID)))
	}
	if want := []string{"Order in_doubt Charge 2 o2 true", "Order undo_failed Reserve 1 o0 true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	var sum engine.Interval
	for _, in := range o.Throughput {
		sum.Started, sum.Completed, sum.Compensated = sum.Started+in.Started, sum.Completed+in.Completed, sum.Compensated+in.Compensated
	}
	if want := (engine.Interval{Started: 6, Completed: 1, Compensated: 1}); sum != want {
		t.Errorf("throughput adds up to %+v", sum)
	}
	if len(o.Workers) != 1 || !slices.Equal(o.Workers[0].Serves, []engine.Offer{{Workflow: "Order", Oldest: 1, Version: 1}}) || len(o.Unserved)+len(o.Stuck) > 0 {
		t.Errorf("got workers %+v, unserved %+v and stuck %+v", o.Workers, o.Unserved, o.Stuck)
	}
}

func TestOverviewReportsRunsThatNoWorkerCanServe(t *testing.T) {
	t.Parallel()
	s := openShop(t, engine.Config{})
	s.place("old", orders.InDoubt)
	s.place("new", orders.InDoubt)
	s.sql("UPDATE $s.live SET version = 2, replays = 2, needs = 2 WHERE id = 'new'")
	if got := s.overview().Unserved; len(got) != 1 || got[0].Version != 2 || got[0].Count.N != 1 || !strings.Contains(got[0].Text, "version 2 or later") {
		t.Errorf("got %+v", got)
	}
	s.stop()
	if o := s.overview(); len(o.Workers) > 0 || len(o.Unserved) != 2 || o.Unserved[0].Text != "no live worker has workflow Order" {
		t.Errorf("got %+v and %+v", o.Workers, o.Unserved)
	}
}

func TestStuckRunsAreOverdueOrRetryingAndNotWaitingByDesign(t *testing.T) {
	t.Parallel()
	s := openShop(t, engine.Config{})
	for id, fate := range map[string]orders.Fate{"retries": orders.Retries, "waits": orders.Waits, "stopped": orders.InDoubt,
		"overdue": orders.Waits, "orphan": orders.Waits} {
		s.place(id, fate)
	}
	s.stop()
	s.sql(`UPDATE $s.live SET due = now() - interval '1 hour' WHERE id = 'overdue';
		UPDATE $s.live SET worker = 7, token = 7 WHERE id = 'orphan';
		INSERT INTO $s.workers (id, started_at, expires_at, name, offers) VALUES (7, now(), now() - interval '2 hours', 'dead', '[]')`)
	names := func(runs []engine.StuckRun) (got []string) {
		for _, r := range runs {
			got = append(got, strings.TrimSpace(fmt.Sprint(r.ID, " ", r.Reason, " ", r.Step, " ", r.Error)))
		}
		return slices.Sorted(slices.Values(got))
	}
	want := []string{"orphan overdue", "overdue overdue", "retries retrying Reserve note of retries"}
	if got := names(s.overview().Stuck); !slices.Equal(got, want[:2]) {
		t.Errorf("after five minutes: got %q, want %q", got, want[:2])
	}
	impatient, err := engine.Open(t.Context(), s.pool, engine.Config{Schema: s.schema, StuckAfter: time.Microsecond})
	s.must(err)
	defer impatient.Close()
	o, err := impatient.Overview(t.Context())
	s.must(err)
	if got := names(o.Stuck); !slices.Equal(got, want) {
		t.Errorf("at once: got %q, want %q", got, want)
	}
}

// million stores 1,000,000 runs of the last 100 minutes as copies of real ones.
// All are like the run "most", but for one in 500 that is stopped or compensated.
func million(b *testing.B, most orders.Fate) *shop {
	s := openShop(b, engine.Config{})
	for id, fate := range map[string]orders.Fate{"most": most, "stopped": orders.InDoubt, "undone": orders.Declined} {
		s.place(id, fate)
	}
	s.stop()
	s.sql(`CREATE UNLOGGED TABLE $s.seed AS
		SELECT (lpad(to_hex((extract(epoch FROM at) * 1e6)::bigint), 14, '0') || left(md5(n::text), 18))::uuid AS uid, at, n,
			'order-' || n AS id, CASE WHEN n % 10 = 3 THEN 'Refund' ELSE 'Order' END AS workflow,
			(SELECT uid FROM $s.runs WHERE id = CASE n % 1000 WHEN 0 THEN 'stopped' WHEN 1 THEN 'undone' ELSE 'most' END) AS model
		FROM generate_series(1, 1000000) n, LATERAL (SELECT now() - (1000000 - n) * interval '6 ms' AS at) t;
		INSERT INTO $s.runs (uid, created_at, id, workflow, labels)
		SELECT uid, at, id, workflow, jsonb_build_object('tenant', (n / 100)::text, 'half', (n / 500001)::text) FROM $s.seed;
		INSERT INTO $s.ended (uid, ended_at, base, last, version, status, workflow)
		SELECT d.uid, at, base, last, version, status, d.workflow FROM $s.seed d JOIN $s.ended e ON e.uid = model;
		INSERT INTO $s.live (uid, token, due, mail, seen, base, version, replays, needs, flags, status, workflow, id)
		SELECT d.uid, 0, CASE status WHEN 'waiting' THEN at + interval '2 hours' END, mail, seen, base, version, replays, needs, flags, status, d.workflow, d.id
		FROM $s.seed d JOIN $s.live v ON v.uid = model;
		INSERT INTO $s.history (uid, pos, data) SELECT d.uid, pos, data FROM $s.seed d JOIN $s.history y ON y.uid = model;
		DROP TABLE $s.seed`)
	s.sql("VACUUM ANALYZE $s.runs, $s.live, $s.ended, $s.history")
	return s
}

// BenchmarkMillionRuns shows that no page and no overview takes 200 ms, whatever the filter.
func BenchmarkMillionRuns(b *testing.B) {
	only := func(statuses ...engine.Status) []engine.Status { return statuses }
	filters := []struct {
		name string
		engine.Filter
	}{
		{"all", engine.Filter{}},
		{"stopped", engine.Filter{Statuses: only(engine.NeedsReview)}},
		{"compensated", engine.Filter{Statuses: only(engine.Compensated)}},
		{"completed", engine.Filter{Statuses: only(engine.Completed)}},
		{"running", engine.Filter{Statuses: only(engine.Running)}},
		{"live", engine.Filter{Statuses: engine.LiveStatuses()}},
		{"workflow", engine.Filter{Workflow: "Refund"}},
		{"old", engine.Filter{OlderThan: 90 * time.Minute}},
		{"common-prefix", engine.Filter{IDPrefix: "order-"}},
		{"old-prefix", engine.Filter{IDPrefix: "order-1"}},
		{"rare-prefix", engine.Filter{IDPrefix: "order-1234"}},
		{"common-label", engine.Filter{Labels: map[string]string{"half": "1"}}},
		{"old-label", engine.Filter{Labels: map[string]string{"half": "0"}}},
		{"rare-label", engine.Filter{Labels: map[string]string{"tenant": "42"}}},
		{"no-match", engine.Filter{Workflow: "Refund", Statuses: only(engine.Completed, engine.Waiting), IDPrefix: "order-9", Labels: map[string]string{"half": "0"}}},
	}
	for name, fate := range map[string]orders.Fate{"finished": "", "asleep": orders.Waits} {
		b.Run(name, func(b *testing.B) {
			s := million(b, fate)
			measure := func(name string, call func() (int, error)) {
				b.Run(name, func(b *testing.B) {
					var worst time.Duration
					var found int
					for b.Loop() {
						began := time.Now()
						n, err := call()
						if err != nil {
							b.Fatal(err)
						}
						worst, found = max(worst, time.Since(began)), n
					}
					b.ReportMetric(worst.Seconds()*1000, "worst-ms")
					b.ReportMetric(float64(found), "runs")
				})
			}
			measure("overview", func() (int, error) {
				o, err := s.Overview(b.Context())
				return o.Counts[engine.NeedsReview].N, err
			})
			for _, f := range filters {
				measure(f.name, func() (int, error) {
					page, err := s.List(b.Context(), f.Filter)
					return len(page.Runs), err
				})
			}
		})
	}
}
