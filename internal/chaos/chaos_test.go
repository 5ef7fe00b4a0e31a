//go:build linux

package chaos

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/internal/chaos/ledger"
	"github.com/sagagen/sagagen/internal/chaos/workload"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/localpg"
)

var (
	seed     = flag.Uint64("seed", 1, "chooses the workload and the faults")
	runs     = flag.Int("runs", 400, "how many runs and events the callers start")
	faults   = flag.Int("faults", len(deck), "how many faults strike")
	shards   = flag.Int("shards", 0, "the number of shards; 0 is one round on one shard and one on three")
	patience = flag.Duration("patience", time.Minute, "how long nothing may finish before the rest counts as stuck")
)

// window bounds the runs that are under way.
const window = 2000

func TestMain(m *testing.M) {
	if settings := os.Getenv(childVariable); settings != "" {
		if err := runChild(settings); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

func TestEveryRunEndsRightUnderFaults(t *testing.T) {
	counts := []int{1, 3}
	if *shards > 0 {
		counts = []int{*shards}
	}
	for i, n := range counts {
		t.Run(fmt.Sprint("shards=", n), func(t *testing.T) {
			t.Parallel()
			r := newRound(t, *seed+uint64(i), n)
			r.play()
			r.audit()
			r.print()
		})
	}
}

// round is one database, its processes, and what has been seen of them.
type round struct {
	t      *testing.T
	seed   uint64
	shards int

	ctx    context.Context // Ends when the round is over or stuck.
	giveUp context.CancelFunc

	server   *localpg.Server
	database sync.Mutex // Held while a fault has the server.
	pool     *pgxpool.Pool
	eng      *engine.Engine // The operator's, with no proxy in the way.
	ledger   *ledger.Ledger
	nodes    []*node
	target   atomic.Pointer[node] // The node that is about to be struck, which new runs go to.

	stories  []story
	finished atomic.Int64
	took     time.Duration

	mu         sync.Mutex
	figures    map[string]int
	violations map[string][]string // By check.
}

func newRound(t *testing.T, seed uint64, shards int) *round {
	r := &round{t: t, seed: seed, shards: shards, ledger: ledger.New(seed), stories: make([]story, *runs),
		figures: map[string]int{}, violations: map[string][]string{}}
	r.ctx, r.giveUp = context.WithCancel(t.Context())
	var err error
	r.server, err = localpg.Start(r.ctx, localpg.Config{Settings: map[string]string{"max_connections": "200"}})
	r.must(err)
	t.Cleanup(func() { r.must(r.server.Close()) })
	r.pool, err = pgxpool.New(r.ctx, r.server.URL())
	r.must(err)
	t.Cleanup(r.pool.Close)
	_, err = r.pool.Exec(r.ctx, workload.Schema)
	r.must(err)
	r.eng, err = engine.Open(r.ctx, r.pool, engine.Config{Shards: shards, Logger: slog.New(slog.DiscardHandler)})
	r.must(err)
	t.Cleanup(r.eng.Close)
	for _, s := range []settings{
		{Name: "worker with one connection", Works: true, Connections: 1},
		{Name: "worker that polls", Works: true, Connections: 4, PollOnly: true},
		{Name: "worker", Works: true, Connections: 4},
		{Name: "caller with one connection", Connections: 1},
		{Name: "caller", Connections: 4},
	} {
		r.nodes = append(r.nodes, r.newNode(s))
	}
	return r
}

func (r *round) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// play deals the runs out evenly among the faults, so that each fault finds work under way.
func (r *round) play() {
	var upkeep, callers sync.WaitGroup
	upkeep.Go(r.watch)
	upkeep.Go(r.operate)
	for _, n := range r.nodes {
		r.until(func() bool { return n.current().ask(r.ctx, Request{Verb: ping}).Fate == done })
	}
	began, room, next := time.Now(), make(chan struct{}, window), 0
	launch := func(upTo int) {
		for ; next < upTo && r.ctx.Err() == nil; next++ {
			room <- struct{}{}
			s := &r.stories[next]
			s.n = next
			callers.Go(func() {
				r.tell(s)
				r.finished.Add(1)
				<-room
			})
		}
	}
	storm := r.newStorm()
	for i := 0; i < *faults && r.ctx.Err() == nil; i++ {
		struck := storm.aim()
		launch((i + 1) * *runs / *faults)
		<-struck
	}
	launch(*runs)
	storm.wait()
	callers.Wait()
	r.until(r.atRest) // Subscribers and detached children have no caller.
	r.took = time.Since(began)
	r.giveUp()
	upkeep.Wait()
	for _, n := range r.nodes {
		callers.Go(func() { n.current().stop() })
	}
	callers.Wait()
}

func (r *round) atRest() bool {
	page, err := r.eng.List(r.ctx, engine.Filter{Statuses: engine.LiveStatuses(), Limit: 1})
	return err == nil && len(page.Runs) == 0 && page.Next == ""
}

// until tries until it succeeds or the round gives up, and reports which.
func (r *round) until(try func() bool) bool {
	for pause := 5 * time.Millisecond; r.ctx.Err() == nil; pause = min(2*pause, 500*time.Millisecond) {
		if try() {
			return true
		}
		r.sleep(pause)
	}
	return false
}

func (r *round) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
	}
}

// watch gives up once nothing finishes. A slow machine only makes the round longer.
func (r *round) watch() {
	for seen, since := int64(0), time.Now(); r.ctx.Err() == nil; r.sleep(time.Second) {
		if now := r.finished.Load(); now != seen {
			seen, since = now, time.Now()
		} else if time.Since(since) > *patience {
			r.violate(stuck, "nothing finished for %v, after %d of %d runs", *patience, seen, *runs)
			r.giveUp()
		}
	}
}

func (r *round) count(figure string, n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.figures[figure] += n
}

func (r *round) violate(check, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.violations[check] = append(r.violations[check], fmt.Sprintf(format, args...))
}

func (r *round) print() {
	r.mu.Lock()
	defer r.mu.Unlock()
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(r.figures)) {
		fmt.Fprintf(&b, "\n%9d  %s", r.figures[name], name)
	}
	flags := fmt.Sprintf("-seed %d -runs %d -faults %d -shards %d", r.seed, *runs, *faults, r.shards)
	r.t.Logf("%s took %v%s", flags, r.took.Round(100*time.Millisecond), &b)
	for _, check := range slices.Sorted(maps.Keys(r.violations)) {
		all := r.violations[check]
		r.t.Errorf("%s (%d):\n%s", check, len(all), strings.Join(all[:min(len(all), 4)], "\n"))
	}
}
