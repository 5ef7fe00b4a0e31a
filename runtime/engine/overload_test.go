package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// A stampede is callers that each start one run at the same time, and wait for its result.
type stampede struct {
	sync.WaitGroup
	started, finished atomic.Int64
}

func (n *node) stampede(workflow string, callers int) *stampede {
	s := &stampede{}
	n.w.t.Cleanup(s.Wait)
	for i := range callers {
		s.Go(func() {
			r, err := bind.Start(n.w.ctx, n.Engine, pkg, workflow, fmt.Sprint("caller-", i), new(""), nil)
			if err == nil {
				s.started.Add(1)
				_, err = bind.Wait[string](n.w.ctx, r)
			}
			if s.finished.Add(1); err != nil && !n.w.t.Failed() {
				n.w.t.Errorf("caller %d: %v", i, err)
			}
		})
	}
	return s
}

func TestUnderOverloadTheExcessWaitsInTheDatabaseAndItsCallersBlock(t *testing.T) {
	w := newWorld(t)
	const room, callers = 8, 500
	w.cfg.MaxRuns, w.cfg.Shards = room, 1
	var inside, calls atomic.Int64
	var crowded atomic.Bool
	g := w.gate()
	n := w.worker(sequence("x"), w.stepDoing("x", func(context.Context) error {
		if calls.Add(1); inside.Add(1) > room {
			crowded.Store(true)
		}
		g.pass()
		time.Sleep(time.Millisecond) // Long enough for runs to overlap.
		inside.Add(-1)
		return nil
	}))

	s := n.stampede("main", callers)
	w.eventually("every start, and a full worker", func() bool { return s.started.Load() == callers && inside.Load() >= room })
	equal(w, "the number of leased runs", w.number("SELECT count(*) FROM {schema}.live WHERE worker IS NOT NULL"), room)
	equal(w, "the number of pending runs", w.number("SELECT count(*) FROM {schema}.live WHERE status = 'pending'"), callers-room)
	equal(w, "the number of callers with a result", s.finished.Load(), 0)

	g.open()
	s.Wait()
	equal(w, "the number of attempts", calls.Load(), callers)
	equal(w, "whether more than MaxRuns ever ran at once", crowded.Load(), false)
}

func TestWhileWritesAreStalledStartsBlockAndLeasesHold(t *testing.T) {
	w := newWorld(t)
	const callers = 1500 // More than the writers take in one batch each.
	w.cfg.MaxRuns, w.cfg.Shards, w.cfg.Lease = 64, 1, 6*time.Second
	x, g := w.gated("x")
	defs := []bind.Definition{sequence("x"), x, named("other", doing("a"))}
	n := w.worker(defs...)
	r := n.start()
	g.reached()
	w.worker(defs...) // It would take the run over.

	// With NOWAIT, taking several locks cannot deadlock against a poll.
	var stall pgx.Tx
	w.eventually("the tables to be locked", func() bool {
		stall = w.begin()
		_, err := stall.Exec(w.ctx, w.sql("LOCK TABLE {schema}.runs, {schema}.live, {schema}.history NOWAIT"))
		if err != nil {
			w.must(stall.Rollback(w.ctx))
		}
		return err == nil
	})
	defer stall.Rollback(w.ctx) //nolint:errcheck // It frees the callers if the test fails early.
	s := n.stampede("other", callers)
	w.exec("CREATE TABLE {schema}.before AS SELECT id, expires_at FROM {schema}.workers")
	w.eventually("both workers to beat after their leases would have run out", func() bool {
		equal(w, "the number of workers that kept their row", w.number("SELECT count(*) FROM {schema}.workers JOIN {schema}.before USING (id)"), 2)
		return w.number("SELECT count(*) FROM {schema}.workers w JOIN {schema}.before b USING (id) WHERE w.expires_at > b.expires_at + interval '6s'") == 2
	})
	equal(w, "the number of starts that returned", s.started.Load(), 0)
	w.expect()

	w.must(stall.Rollback(w.ctx))
	s.Wait()
	g.open()
	r.completes()
	equal(w, "how the held attempt ended", r.endings("x"), []string{"step success"})
	equal(w, "the number of effects", len(w.entries()), callers+1)
	equal(w, "the number of takeovers", w.log.count("taking over")+w.log.count("lost its lease"), 0)
}

const backlogRuns = 200

// keepStarting has callers start runs of "main" until the test ends, and pass each to then.
func (n *node) keepStarting(callers int, then func(*run) error) {
	var running sync.WaitGroup
	n.w.t.Cleanup(running.Wait)
	for c := range callers {
		running.Go(func() {
			for i := 0; n.w.ctx.Err() == nil; i++ {
				r, err := n.tryStart(fmt.Sprint(c, "-", i), "")
				if err == nil {
					err = then(r)
				}
				if err != nil && n.w.ctx.Err() == nil {
					n.w.t.Error(err)
					return
				}
			}
		})
	}
}

// addBacklog starts runs of "old" from another process. One commit and one due time make them all appear at once.
func (w *world) addBacklog() {
	other, tx := w.client(), w.begin()
	for i := range backlogRuns {
		_, err := bind.Start(w.ctx, other.Engine, pkg, "old", fmt.Sprint(i), new(""), []engine.Option{engine.InTx(tx)})
		w.must(err)
	}
	_, err := tx.Exec(w.ctx, w.sql("UPDATE {schema}.live SET due = statement_timestamp() WHERE workflow = 'old'"))
	w.must(err)
	w.must(tx.Commit(w.ctx))
}

// expectBacklogFirst waits for the backlog's effects, and checks that few others came between its first and its last.
func (w *world) expectBacklogFirst() {
	w.t.Helper()
	var ahead int
	w.eventually("the backlog to be executed", func() bool {
		effects, old := w.entries(), 0
		ahead = 0
		for _, effect := range effects[max(slices.Index(effects, "old"), 0):] {
			if effect != "old" {
				ahead++
			} else if old++; old == backlogRuns {
				return true
			}
		}
		return false
	})
	if ahead > backlogRuns/10 {
		w.t.Errorf("%d fresh runs went ahead of a backlog of %d that the worker had found", ahead, backlogRuns)
	}
}

func TestABacklogGetsIntoAWorkerThatLocalCallersKeepFull(t *testing.T) {
	w := newWorld(t)
	w.cfg.MaxRuns, w.cfg.Shards = 4, 1
	n := w.worker(sequence("a"), named("old", doing("old")), w.step("old"))
	// Each caller frees the very place that its next start could take.
	n.keepStarting(w.cfg.MaxRuns, func(r *run) error { _, err := r.result(); return err })
	w.awaitEffect("a")
	w.addBacklog()
	w.expectBacklogFirst()
}

func TestAFloodOfLocalStartsWaitsBehindABacklog(t *testing.T) {
	w := newWorld(t)
	w.cfg.MaxRuns, w.cfg.Shards = 4, 1
	g := w.gate()
	var calls atomic.Int64
	old := w.stepDoing("old", func(context.Context) error {
		g.pass()
		time.Sleep(time.Duration(calls.Add(1)%4) * time.Millisecond) // Places then come free while a claim is on its way.
		w.note("old")
		return nil
	})
	w.addBacklog()
	n := w.worker(sequence("a"), named("old", doing("old")), old)
	g.reached()
	flooding := w.gate()
	n.keepStarting(32, func(*run) error { flooding.arrive(); return nil })
	flooding.reached()
	g.open()
	w.expectBacklogFirst()
}

// statementTally counts every statement that an engine sends, on its own or in a batch.
type statementTally struct{ atomic.Int64 }

func (s *statementTally) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	s.Add(1)
	return ctx
}

func (s *statementTally) TraceBatchStart(ctx context.Context, _ *pgx.Conn, d pgx.TraceBatchStartData) context.Context {
	s.Add(int64(d.Batch.Len()))
	return ctx
}

func (*statementTally) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData)     {}
func (*statementTally) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}
func (*statementTally) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData)     {}

func TestAnIdleWorkerSendsOnlyAFewStatementsASecond(t *testing.T) {
	w := newWorld(t)
	w.cfg.Lease, w.cfg.Poll, w.cfg.Shards = 0, 0, 1 // The defaults.
	var tally statementTally
	w.tunePool = func(c *pgxpool.Config) { c.ConnConfig.Tracer = &tally }
	n := w.worker(flow(func(ctx saga.Context) error { _, err := await(ctx, time.Hour); return err }))
	const waiting = 20
	for i := range waiting {
		n.startAs(fmt.Sprint(i), "", engine.Exclusive(fmt.Sprint(i%(waiting/2))))
	}
	w.eventually("half of the runs to wait for a signal, and half for their keys", func() bool {
		return w.number("SELECT count(*) FROM {schema}.live WHERE status = 'waiting' AND worker IS NULL") == waiting/2 &&
			w.number("SELECT count(*) FROM {schema}.tickets WHERE state = 'blocked'") == waiting/2
	})

	// The first seconds may hold the tail of the work above. The slack is for whole periods.
	const perSecond, slack = 3, 6
	before, began := tally.Load(), time.Now()
	w.eventually("four seconds with few statements", func() bool {
		sent, seconds := tally.Load()-before, time.Since(began).Seconds()
		if sent == 0 || seconds < 4 {
			return false
		}
		t.Logf("%d statements in %.1f s", sent, seconds)
		before, began = tally.Load(), time.Now()
		return float64(sent) <= perSecond*seconds+slack
	})
}

func TestAWorkerTakesNoMoreRunsWhileItHoldsLargeValues(t *testing.T) {
	w := newWorld(t)
	w.cfg.Shards = 1
	w.cfg.SetMaxBytes(100_000)
	x, g := w.gated("x")
	n := w.worker(sequence("x"), x)
	large := n.startAs("large", strings.Repeat("x", 100_000))
	g.reached()
	small := n.startAs("small", "")
	time.Sleep(3 * w.cfg.Poll)
	equal(w, "the status of a further run", small.describe().Status, engine.Pending)
	g.open()
	large.completes()
	small.completes()
}
