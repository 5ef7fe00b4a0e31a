package bind_test

import (
	"bytes"
	"context"
	"database/sql"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// BenchmarkFeatures times a one-step run with each feature, beside one with none, from 64 callers.
func BenchmarkFeatures(b *testing.B) {
	step := func(name string, tx bind.TxKind, undo *bind.Compensation, do func(context.Context) error) bind.Definition {
		return bind.Step[card]{Name: name, NoUndo: undo == nil, Tx: tx, Compensation: undo,
			Do: func(ctx context.Context, in bind.Input) (card, error) { return card{Number: "4111"}, do(ctx) }}
	}
	nothing := func(context.Context) error { return nil }
	type caller func(s *system, eng *engine.Engine, id string)
	start := func(step string, opts ...engine.Option) caller {
		return func(s *system, eng *engine.Engine, id string) {
			result[card](s, s.start(eng, "One", id, &step, opts...))
		}
	}
	db, err := sql.Open("pgx", pgtest.URL(b))
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	db.SetMaxIdleConns(8)
	db.SetMaxOpenConns(8)
	for _, c := range []struct {
		name string
		call caller
	}{
		{"none", start("Plain")},
		{"encrypted", start("Plain")},
		{"queue", start("Plain", engine.InQueue("q"))},
		{"heartbeat", start("Beat")},
		{"sql step", start("SQL")},
		{"key", func(s *system, eng *engine.Engine, id string) {
			start("Plain", engine.Exclusive(id[len(id)-1:]))(s, eng, id)
		}},
		{"sql start", func(s *system, eng *engine.Engine, id string) {
			tx, err := db.Begin()
			s.must(err)
			run := s.start(eng, "One", id, new("Plain"), engine.InSQLTx(tx))
			s.must(tx.Commit())
			result[card](s, run)
		}},
		{"event", func(s *system, eng *engine.Engine, id string) {
			s.must(bind.Publish(s.ctx, eng, "Placed", id, new("Plain"), nil))
			result[card](s, bind.Get(eng, s.pkg, "One", id))
		}},
		{"ask", func(s *system, eng *engine.Engine, id string) {
			_, err := bind.Ask[int](s.ctx, s.start(eng, "Sum", id, new(0)), "Add", new(1), nil)
			s.must(err)
		}},
		{"schedule trigger", func(s *system, eng *engine.Engine, _ string) {
			id, err := eng.TriggerSchedule(s.ctx, "Tick", "benchmark", "timing")
			s.must(err)
			s.untilStatus(bind.Get(eng, s.pkg, "Tick", id), engine.Completed)
		}},
		{"workflow undo", func(s *system, eng *engine.Engine, id string) {
			if _, err := bind.Wait[card](s.ctx, s.start(eng, "One", id, new("Undone"))); err == nil {
				s.Error("it did not fail")
			}
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := newSystem(b, bind.Queue{Name: "q", Concurrency: 32})
			if c.name == "encrypted" {
				s.config.Codec, _ = engine.Encrypt(bytes.Repeat([]byte{1}, 32))
			}
			done := func(saga.Context, bind.None) (bind.None, error) { return bind.None{}, nil }
			eng := s.worker(sum(), step("Plain", 0, nil, nothing), step("SQL", bind.SQLTx, nil, nothing),
				step("Beat", 0, nil, func(ctx context.Context) error { return bind.Heartbeat(ctx, new(1)) }),
				step("Undone", 0, &bind.Compensation{Name: "Refund", Workflow: bind.FromNothing}, nothing),
				bind.Workflow[bind.None, bind.None]{Name: "Refund", Run: done},
				bind.Workflow[bind.None, bind.None]{Name: "Tick", Run: done, Schedule: &bind.Schedule{Cron: "@yearly"}},
				bind.Workflow[string, card]{Name: "One", Event: bind.Ref{Name: "Placed"}, Run: func(ctx saga.Context, step string) (card, error) {
					out, err := bind.Call[card](ctx, s.pkg, step)
					if err == nil && step == "Undone" {
						err = errNo
					}
					return out, err
				}})
			start("Plain")(s, eng, "warm")
			s.until("the schedule exists", func() bool { all, _ := eng.Schedules(s.ctx); return len(all) == 1 })
			b.ResetTimer()
			var n atomic.Int64
			var callers sync.WaitGroup
			for range 64 {
				callers.Go(func() {
					for i := n.Add(1); i <= int64(b.N); i = n.Add(1) {
						c.call(s, eng, strconv.FormatInt(i, 10))
					}
				})
			}
			callers.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "runs/s")
		})
	}
}
