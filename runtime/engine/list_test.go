package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

// seedRows stores n runs without histories, a gap apart back from now, and returns them newest first.
func seedRows(t *testing.T, shards, n int, gap time.Duration) (*Engine, []Summary) {
	t.Helper()
	pool, schema := pgtest.Pool(t), pgtest.Schema(t)
	eng, err := Open(t.Context(), pool, Config{Schema: schema, Shards: shards})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(eng.Close)
	random, now := rand.New(rand.NewPCG(1, 2)), time.Now().Add(-30*time.Second)
	skewed := func(n int) int { return min(int(random.ExpFloat64()*0.8), n-1) }
	statuses := []Status{Completed, Waiting, Compensated, NeedsReview, Running, Terminated, Pending, Compensating}
	tables := map[[2]string][][]any{}
	var all []Summary
	for i := range n {
		run := Summary{Workflow: []string{"Trip", "Order", "Refund", "Rare"}[skewed(4)], Status: statuses[skewed(len(statuses))],
			ID: fmt.Sprint([]string{"a-", "a%", "é\U0010ffff", "b_"}[skewed(4)], i), StartedAt: now.Add(-time.Duration(i) * gap)}
		var labels any
		if i%2 == 0 {
			run.Labels = map[string]string{"tenant": fmt.Sprint(skewed(9)), "half": fmt.Sprint(2 * i / n)}
			labels = run.Labels
		}
		all = append(all, run)
		uid, in := [16]byte(history.UID{}.Derive(i).At(history.TimeOf(run.StartedAt))), schema
		if shard := eng.store.ShardOf(journal.Key{Workflow: run.Workflow, ID: run.ID}); shard > 0 {
			in = fmt.Sprint(schema, "_", shard)
		}
		add := func(table string, row ...any) {
			tables[[2]string{in, table}] = append(tables[[2]string{in, table}], row)
		}
		add("runs", uid, run.StartedAt, run.ID, run.Workflow, labels)
		if run.Status.Finished() {
			add("ended", uid, now, 0, 0, 1, string(run.Status), run.Workflow)
		} else {
			add("live", uid, 0, 0, 0, 0, 1, 1, 1, 0, string(run.Status), run.Workflow, run.ID)
		}
	}
	columns := map[string]string{"runs": "uid created_at id workflow labels", "ended": "uid ended_at base last version status workflow",
		"live": "uid token mail seen base version replays needs flags status workflow id"}
	for table, rows := range tables {
		if _, err := pool.CopyFrom(t.Context(), table[:], strings.Fields(columns[table[1]]), pgx.CopyFromRows(rows)); err != nil {
			t.Fatal(err)
		}
	}
	return eng, all
}

func (f Filter) matches(run Summary, age time.Duration) bool {
	for name, v := range f.Labels {
		if run.Labels[name] != v {
			return false
		}
	}
	return (len(f.Statuses) == 0 || slices.Contains(f.Statuses, run.Status)) && (f.Workflow == "" || f.Workflow == run.Workflow) &&
		strings.HasPrefix(run.ID, f.IDPrefix) && age > f.OlderThan && (f.NewerThan == 0 || age < f.NewerThan)
}

func TestPagesHoldEveryMatchOnceNewestFirst(t *testing.T) {
	t.Parallel()
	// The first has more runs than one round of a search reads.
	for shards, n := range map[int]int{1: 40_000, 3: 4_000} {
		t.Run(fmt.Sprint(shards, " shards"), func(t *testing.T) {
			t.Parallel()
			eng, all := seedRows(t, shards, n, time.Minute)
			random := rand.New(rand.NewPCG(3, uint64(shards)))
			for range 40 {
				f := Filter{Workflow: []string{"", "", "", "Trip", "Rare", "None"}[random.IntN(6)],
					IDPrefix: []string{"", "", "", "a", "a%", "é", "a-39", "b_"}[random.IntN(8)],
					Labels:   []map[string]string{nil, nil, nil, {"half": "1"}, {"tenant": "4"}, {"tenant": "1", "half": "0"}}[random.IntN(6)]}
				for range random.IntN(3) {
					f.Statuses = append(f.Statuses, Statuses()[random.IntN(8)])
				}
				// Ages fall halfway between two runs.
				since := time.Since(all[0].StartedAt) + 30*time.Second
				if random.IntN(4) == 0 {
					f.OlderThan = since + time.Duration(random.IntN(n/2))*time.Minute
				}
				if random.IntN(4) == 0 {
					f.NewerThan = since + time.Duration(random.IntN(n))*time.Minute
				}
				var want, got []string
				for _, run := range all {
					if f.matches(run, time.Since(run.StartedAt)) {
						want = append(want, run.ID)
					}
				}
				f.Limit = min(len(want)/4+1, maxPage)
				for run, err := range eng.Runs(t.Context(), f) {
					if err != nil {
						t.Fatal(err)
					}
					got = append(got, run.ID)
				}
				if !slices.Equal(got, want) {
					t.Fatalf("%+v gave %d runs, want %d, or in another order", f, len(got), len(want))
				}
			}
		})
	}
}

func TestTheLastPageHasNoNext(t *testing.T) {
	t.Parallel()
	eng, all := seedRows(t, 2, 10, time.Minute)
	first, err := eng.List(t.Context(), Filter{Limit: 5})
	if err != nil || len(first.Runs) != 5 || first.SearchedTo.Sub(all[4].StartedAt).Abs() > time.Millisecond {
		t.Fatalf("got %+v, %v", first, err)
	}
	last, err := eng.List(t.Context(), Filter{Limit: 5, After: first.Next})
	if err != nil || len(last.Runs) != 5 || last.Next != "" {
		t.Fatalf("got %+v, %v", last, err)
	}
}

func TestBadFiltersNameTheirFault(t *testing.T) {
	t.Parallel()
	eng, _ := seedRows(t, 1, 0, 0)
	for want, f := range map[string]Filter{
		`no status "stopped"`: {Statuses: []Status{"stopped"}},
		"without NUL":         {IDPrefix: "a\x00"},
		`label "a" is empty`:  {Labels: map[string]string{"a": ""}},
		"from 1 to 1000":      {Limit: 1001},
		"negative":            {OlderThan: -1},
		"not the Next":        {After: "abc"},
	} {
		if _, err := eng.List(t.Context(), f); !errors.Is(err, ErrBadFilter) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestCountsAreExactOrSayThatThereMayBeMore(t *testing.T) {
	t.Parallel()
	for shards, n := range map[int]int{3: 2_000, 1: 50_000} {
		eng, all := seedRows(t, shards, n, time.Minute)
		o, err := eng.Overview(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		want := map[Status]int{}
		for _, run := range all {
			want[run.Status]++
		}
		for _, status := range Statuses() {
			got, ok := o.Counts[status]
			if !ok || got.N > want[status] || !got.More && got.N != want[status] || got.More && n < mostCounted {
				t.Errorf("%d runs: counted %v %s, and there are %d", n, got, status, want[status])
			}
		}
		if got := o.Counts[Completed].String(); n > mostCounted && got != "10,000+" {
			t.Errorf("counted %s completed", got)
		}
		if len(o.Throughput) != intervals || slices.ContainsFunc(o.Throughput[:intervals-1], func(in Interval) bool { return in.Started != 1 }) {
			t.Errorf("want one start a minute, got %v", o.Throughput)
		}
	}
}

func TestThroughputOfABusyDatabaseCoversLessTimeAndStaysExact(t *testing.T) {
	t.Parallel()
	eng, _ := seedRows(t, 1, 35_000, 10*time.Millisecond)
	o, err := eng.Overview(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if first := o.Throughput[0]; first.Seconds >= 60 || first.Started != 100*first.Seconds {
		t.Errorf("want 100 starts a second from the first interval on, got %v", o.Throughput)
	}
}
