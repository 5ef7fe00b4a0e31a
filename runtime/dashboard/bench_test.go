package dashboard_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/dashboard/internal/shop"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

func (s site) measure(b *testing.B, name, page string) {
	b.Run(name, func(b *testing.B) {
		var worst time.Duration
		var r reply
		for b.Loop() {
			began := time.Now()
			if r = s.get(page); r.Code != http.StatusOK {
				b.Fatal(r.text())
			}
			worst = max(worst, time.Since(began))
		}
		b.ReportMetric(worst.Seconds()*1000, "worst-ms")
		b.ReportMetric(float64(r.Body.Len())/1000, "kB")
	})
}

// BenchmarkPagesOfAMillionRuns copies two real runs over the last 100 minutes: one in 1,000 is stopped, and the rest completed.
func BenchmarkPagesOfAMillionRuns(b *testing.B) {
	s := newSite(b, func(cfg *engine.Config) { cfg.Shards = 1 }) // The copies all go into one schema.
	s.checkout("done", shop.Order{})
	s.checkout("stopped", shop.Order{Doubt: true})
	pool := pgtest.Pool(b)
	for _, sql := range []string{`
		CREATE UNLOGGED TABLE $s.copies AS
		SELECT (lpad(to_hex((extract(epoch FROM at) * 1e6)::bigint), 14, '0') || left(md5(n::text), 18))::uuid AS copy, at, n,
			(SELECT uid FROM $s.runs WHERE id = CASE n % 1000 WHEN 0 THEN 'stopped' ELSE 'done' END) AS uid
		FROM generate_series(1, 1000000) n, LATERAL (SELECT now() - (1000000 - n) * interval '6 ms' AS at) t;
		INSERT INTO $s.runs (uid, created_at, id, workflow, labels)
		SELECT copy, at, 'o-' || n, 'Checkout', jsonb_build_object('shop', (n / 100)::text) FROM $s.copies;
		INSERT INTO $s.ended (uid, ended_at, base, last, version, status, workflow)
		SELECT copy, at, base, last, version, status, workflow FROM $s.copies JOIN $s.ended USING (uid);
		INSERT INTO $s.live (uid, token, mail, seen, base, version, replays, needs, flags, status, workflow, id)
		SELECT copy, 0, mail, seen, base, version, replays, needs, flags, status, workflow, 'o-' || n FROM $s.copies JOIN $s.live USING (uid);
		INSERT INTO $s.history (uid, pos, data) SELECT copy, pos, data FROM $s.copies JOIN $s.history USING (uid)`,
		"VACUUM ANALYZE $s.runs, $s.live, $s.ended, $s.history",
	} {
		_, err := pool.Exec(b.Context(), strings.ReplaceAll(sql, "$s", s.schema))
		s.must(err)
	}
	for _, page := range [][2]string{
		{"overview", ""}, {"runs", "runs"}, {"stopped", "runs?status=needs_review"}, {"prefix", "runs?id_prefix=o-1234"},
		{"label", "runs?label=shop=42"}, {"no-match", "runs?status=terminated&id_prefix=o-9"}, {"run", pageOf("Checkout", "o-5000")},
		{"findings", "findings"}, {"schedules", "schedules"}, {"workers", "workers"},
	} {
		s.measure(b, page[0], page[1])
	}
}

func BenchmarkPageOfTenThousandSteps(b *testing.B) {
	s := newSite(b)
	run, err := shop.StartStocktake(b.Context(), s.eng, "s-1", shop.Batch{Steps: 10_000})
	s.must(err)
	if err := run.Result(b.Context()); !errors.Is(err, saga.ErrNeedsReview) {
		b.Fatal(err)
	}
	s.measure(b, "run", pageOf("Stocktake", "s-1")+"&page=50")
}
