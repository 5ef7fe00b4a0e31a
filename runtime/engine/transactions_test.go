package engine_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/internal/faultproxy"
	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

// posting returns a transactional step x that adds a row of 1 to the table books and then calls after.
// Its compensation adds a row of -1.
func (w *world) posting(after func(context.Context, pgx.Tx) error) bind.Step[string] {
	post := func(ctx context.Context, tx pgx.Tx, cents int) error {
		_, err := tx.Exec(ctx, w.sql("INSERT INTO {schema}.books (cents) VALUES ($1)"), cents)
		return err
	}
	return bind.Step[string]{Name: "x", Tx: bind.PgxTx, Retry: quick,
		Do: func(ctx context.Context, in bind.Input) (string, error) {
			if err := post(ctx, in.Tx(), 1); err != nil || after == nil {
				return "posted", err
			}
			return "posted", after(ctx, in.Tx())
		},
		Compensation: &bind.Compensation{Name: "undo", Tx: bind.PgxTx, Retry: quick,
			Do: func(ctx context.Context, in bind.Input) (any, error) { return nil, post(ctx, in.Tx(), -1) }},
	}
}

// withBooks creates the table books in the engine's schema.
func (n *node) withBooks() *node {
	n.w.t.Helper()
	n.w.exec("CREATE TABLE {schema}.books (cents int, ref int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
	return n
}

func (w *world) expectBooks(posted, undone int) {
	w.t.Helper()
	got := []int{w.number("SELECT count(*) FROM {schema}.books WHERE cents = 1"), w.number("SELECT count(*) FROM {schema}.books WHERE cents = -1")}
	equal(w, "the rows posted and undone", got, []int{posted, undone})
}

func TestATransactionalStepThatFailsIsRolledBackAndNeverInDoubt(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(context.Context, pgx.Tx) error{
		"an error":            func(context.Context, pgx.Tx) error { return errHTTP500 },
		"a panic":             func(context.Context, pgx.Tx) error { panic("boom") },
		"its own commit":      func(ctx context.Context, tx pgx.Tx) error { return tx.Commit(ctx) },
		"an ignored error":    func(ctx context.Context, tx pgx.Tx) error { _, _ = tx.Exec(ctx, "SELECT 1/0"); return nil },
		"a closed connection": func(ctx context.Context, tx pgx.Tx) error { return tx.Conn().Close(ctx) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			r := w.worker(callX, w.posting(func(ctx context.Context, tx pgx.Tx) error {
				if saga.Attempt(ctx) == 1 {
					return fail(ctx, tx)
				}
				return nil
			})).withBooks().start()
			r.returns("posted")
			first := "step failure"
			if name == "a closed connection" {
				first = "step worker_died" // Which uses up no attempt.
			}
			equal(w, "the endings", r.endings("x"), []string{first, "step success"})
			w.expectBooks(1, 0)
		})
	}
}

func TestADeferredConstraintFailsTheStepCleanly(t *testing.T) {
	w := newWorld(t)
	r := w.worker(callX, w.posting(func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, w.sql("INSERT INTO {schema}.books (ref) VALUES (7), (7)"))
		return err
	})).withBooks().start()
	_, err := r.ends(engine.Compensated)
	w.says(err.Error(), "23505")
	w.expectBooks(0, 0)
	w.expect("a", "undo a")
}

func TestATransactionalStepHappensOnceWhateverBecomesOfItsCommit(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		cut   func(*faultproxy.Proxy, faultproxy.Match) <-chan struct{}
		first string
	}{
		"commit lost": {(*faultproxy.Proxy).CutBefore, "step worker_died"},
		"reply lost":  {(*faultproxy.Proxy).CutAfter, "step success"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			n := w.mortal(sequence("x", "refuse"), w.posting(nil)).withBooks()
			cut := c.cut(n.proxy, faultproxy.Containing("Q\x00\x00\x00\x0bcommit\x00"))
			r := n.start()
			w.await("the cut", cut)
			r.compensates(errSoldOut)
			equal(w, "the first ending", r.endings("x")[0], c.first)
			w.expectBooks(1, 1)
		})
	}
}

func TestAWorkerThatLostItsLeaseCannotCommitAStep(t *testing.T) {
	w := newWorld(t)
	g := w.gate()
	stale := w.worker(sequence("x", "wait"), w.posting(func(context.Context, pgx.Tx) error { g.pass(); return nil })).withBooks()
	stale.start()
	g.reached()
	stale.beginStop()
	w.exec("DELETE FROM {schema}.workers")
	r := w.worker(sequence("x", "wait"), w.posting(nil)).get("main", "r")
	r.waits()
	g.open()
	stale.stop()
	equal(w, "the endings", r.endings("x"), []string{"step worker_died", "step success"})
	w.expectBooks(1, 0)
}

func TestStepsThatHoldAPoolOfOneStarveNeitherEachOtherNorTheEngine(t *testing.T) {
	w := newWorld(t)
	w.tunePool = func(c *pgxpool.Config) { c.MaxConns = 1 }
	g := w.gate()
	n := w.worker(flow(func(ctx saga.Context) error {
		if saga.RunID(ctx) == "plain" {
			return do(ctx, "a", "wait")
		}
		return errors.Join(fanOut(ctx, 2, doing("x")), errGiveUp)
	}), w.posting(func(context.Context, pgx.Tx) error { g.pass(); return nil })).withBooks()
	const runs = 5
	for i := range runs {
		n.startAs(fmt.Sprint(i), "")
	}
	g.reached()
	plain := n.startAs("plain", "")
	plain.send("")
	plain.completes()
	g.open()
	for i := range runs {
		n.get("main", fmt.Sprint(i)).compensates(errGiveUp)
	}
	w.expectBooks(2*runs, 2*runs)
}

func TestLeasesAreRenewedWhileStepsHoldThePool(t *testing.T) {
	w := newWorld(t)
	w.tunePool, w.cfg.Lease = func(c *pgxpool.Config) { c.MaxConns = 1 }, shortLease
	g := w.gate()
	w.worker(sequence("x"), w.posting(func(context.Context, pgx.Tx) error { g.pass(); return nil })).withBooks().start()
	g.reached()
	const expiry = "SELECT (extract(epoch FROM max(expires_at)) * 1000)::bigint FROM {schema}.workers"
	before := w.number(expiry)
	w.eventually("a renewal", func() bool { return w.number(expiry) > before })
}

func TestATransactionalStepMayStartAndSignalRunsInItsTransaction(t *testing.T) {
	w := newWorld(t)
	c := w.client().withBooks()
	w.worker(flow(func(ctx saga.Context) error {
		if saga.RunID(ctx) == "other" {
			return do(ctx, "a")
		}
		return do(ctx, "x", "wait")
	}), w.posting(func(ctx context.Context, tx pgx.Tx) error {
		_, err := c.tryStart("other", "", engine.InTx(tx))
		return errors.Join(err, c.get("main", "r").trySend("", engine.InTx(tx)), []error{errHTTP500, nil}[saga.Attempt(ctx)-1])
	}))
	r := c.start()
	r.completes()
	c.get("main", "other").completes()
	equal(w, "the unread signals", r.describe().Unread, nil)
	w.expect("a")
}

func TestAStepThatHoldsItsOwnRunsRowDoesNotDeadlockWithAnotherBranch(t *testing.T) {
	w := newWorld(t)
	c := w.client().withBooks()
	y, held := w.gated("y")
	w.worker(flow(func(ctx saga.Context) error {
		other := branch(ctx, "y")
		err := do(ctx, "x", "wait")
		_, otherErr := other.Get(ctx)
		return errors.Join(err, otherErr)
	}), y, w.posting(func(ctx context.Context, tx pgx.Tx) error {
		err := c.get("main", "r").trySend("", engine.InTx(tx))
		held.open()
		time.Sleep(100 * time.Millisecond) // So that the other branch's write most likely comes first.
		return err
	}))
	c.start().completes()
	w.expectBooks(1, 0)
}

func TestEveryPoolSettingGivesTheSameRuns(t *testing.T) {
	t.Parallel()
	mode := func(m pgx.QueryExecMode) func(*pgxpool.Config) {
		return func(c *pgxpool.Config) { c.ConnConfig.DefaultQueryExecMode = m }
	}
	setting := func(name, value string) func(*pgxpool.Config) {
		return func(c *pgxpool.Config) { c.ConnConfig.RuntimeParams[name] = value }
	}
	for name, tune := range map[string]func(*pgxpool.Config){
		"simple protocol": mode(pgx.QueryExecModeSimpleProtocol),
		"exec":            mode(pgx.QueryExecModeExec),
		"cache describe":  mode(pgx.QueryExecModeCacheDescribe),
		"serializable":    setting("default_transaction_isolation", "serializable"),
		"repeatable read": setting("default_transaction_isolation", "repeatable read"),
		"time zone":       setting("timezone", "Asia/Kathmandu"),
		"no search path":  setting("search_path", ""),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.tunePool, w.cfg.Lease = tune, 20*time.Second
			x := w.posting(nil)
			x.Retry.Attempts, x.Compensation.Retry.Attempts = bind.Forever, bind.Forever
			n := w.worker(flow(func(ctx saga.Context) error {
				_, err := child(ctx)
				return errors.Join(err, do(ctx, "wait", "refuse"))
			}), named("child", doing("x")), x).withBooks()
			const runs = 8
			w.together(runs, func(i int) error {
				r, err := n.tryStart(fmt.Sprint(i), "", engine.Labels(map[string]string{"n": "1"}))
				if err != nil {
					return err
				}
				return r.trySend("")
			})
			for i := range runs {
				n.get("main", fmt.Sprint(i)).compensates(errSoldOut)
			}
			w.expectBooks(runs, runs)
		})
	}
}
