package trip

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/localpg"
)

// durable returns a working engine with the default Config, on a server that syncs its commits.
func durable(b *testing.B) *engine.Engine {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	server, err := localpg.Start(b.Context(), localpg.Config{Port: localpg.AnyPort,
		Settings: map[string]string{"shared_buffers": "1GB", "max_wal_size": "4GB"}})
	must(err)
	b.Cleanup(func() { must(server.Close()) })
	pool, err := pgxpool.New(b.Context(), server.URL())
	must(err)
	b.Cleanup(pool.Close)
	eng, err := engine.Open(b.Context(), pool, engine.Config{})
	must(err)
	must(RegisterSagas(eng))
	var working sync.WaitGroup
	working.Go(func() {
		if err := eng.Work(context.Background()); err != nil {
			b.Error(err)
		}
	})
	b.Cleanup(func() { eng.Close(); working.Wait() })
	return eng
}

func BenchmarkTrip(b *testing.B) {
	eng := durable(b)
	var ids atomic.Int64
	for _, c := range []struct {
		callers int
		fail    bool
	}{{1, false}, {16, false}, {1024, false}, {1024, true}} {
		b.Run(fmt.Sprintf("callers=%d/fail=%v", c.callers, c.fail), func(b *testing.B) {
			in := Booking{Traveller: "Passenger 0001", Route: "LIS-OSL", Reference: "TRIP-2027-000000001", Cents: 129900, Fail: c.fail}
			var left atomic.Int64
			left.Store(int64(b.N))
			var callers sync.WaitGroup
			for range c.callers {
				callers.Go(func() {
					for left.Add(-1) >= 0 {
						run, err := StartTrip(b.Context(), eng, "trip-"+strconv.FormatInt(ids.Add(1), 10), in)
						if err != nil {
							b.Error(err)
							return
						}
						if out, err := run.Result(b.Context()); c.fail && !errors.Is(err, ErrNoCar) || !c.fail && out != in {
							b.Errorf("got %v, %v", out, err)
							return
						}
					}
				})
			}
			callers.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "runs/s")
		})
	}
}
