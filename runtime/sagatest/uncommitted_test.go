package sagatest_test

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/sagatest"
	"github.com/sagagen/sagagen/runtime/sagatest/internal/shop"
)

func openOnPostgres(t *testing.T) *sagatest.Env {
	env, _ := open(t, sagatest.Database(pgtest.Pool(t)))
	return env
}

func begin(t *testing.T, in interface {
	Begin(context.Context) (pgx.Tx, error)
}) pgx.Tx {
	tx := must(in.Begin(t.Context()))
	t.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	return tx
}

func exists(t *testing.T, env *sagatest.Env, workflow, id string) bool {
	_, err := env.Describe(t.Context(), workflow, id)
	if !errors.Is(err, engine.ErrNotFound) {
		check(t, err)
	}
	return err == nil
}

func TestAStartASignalAndAnEventTakeEffectOnlyIfTheirTransactionCommits(t *testing.T) {
	t.Parallel()
	type opener func(*testing.T, *sagatest.Env) (in engine.Option, commit, rollback func() error)
	for name, open := range map[string]opener{
		"pgx": func(t *testing.T, env *sagatest.Env) (engine.Option, func() error, func() error) {
			tx := begin(t, env.Pool())
			return engine.InTx(tx), func() error { return tx.Commit(t.Context()) }, func() error { return tx.Rollback(t.Context()) }
		},
		"savepoint": func(t *testing.T, env *sagatest.Env) (engine.Option, func() error, func() error) {
			tx := begin(t, env.Pool())
			inner := begin(t, tx)
			return engine.InTx(inner),
				func() error { return errors.Join(inner.Commit(t.Context()), tx.Commit(t.Context())) },
				func() error { return errors.Join(inner.Rollback(t.Context()), tx.Commit(t.Context())) }
		},
		"sql": func(t *testing.T, env *sagatest.Env) (engine.Option, func() error, func() error) {
			db := stdlib.OpenDBFromPool(env.Pool())
			t.Cleanup(func() { db.Close() })
			tx := must(db.BeginTx(t.Context(), nil))
			return engine.InSQLTx(tx), tx.Commit, tx.Rollback
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, env := t.Context(), openOnPostgres(t)
			account := must(shop.StartAccount(ctx, env, "old"))
			for _, commits := range []bool{false, true} {
				in, commit, end := open(t, env)
				check(t, account.SendTopUp(ctx, shop.TopUp{Cents: 1}, in))
				check(t, must(shop.StartAccount(ctx, env, "new", in)).SendTopUp(ctx, shop.TopUp{Cents: 2}, in))
				check(t, shop.PublishPaid(ctx, env, "paid", shop.Paid{}, in))
				env.Advance(time.Minute)
				equal(t, called(env), "")
				equal(t, exists(t, env, "Account", "new"), false)

				if commits {
					end = commit
				}
				check(t, end())
				equal(t, exists(t, env, "Account", "new"), commits)
				equal(t, exists(t, env, "Pack", "paid"), commits)
				env.Advance(0)
			}
			equal(t, called(env), "Charge Charge")
		})
	}
}

func TestATransactionSeesItsOwnStartsAndIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	ctx, env := t.Context(), openOnPostgres(t)
	in := engine.InTx(begin(t, env.Pool()))
	must(shop.StartBuy(ctx, env, "order", shop.Order{Cents: 1}, in))
	must(shop.StartBuy(ctx, env, "order", shop.Order{Cents: 1}, in, engine.Restart()))
	equal(t, errors.Is(second(shop.StartBuy(ctx, env, "order", shop.Order{Cents: 2}, in)), engine.ErrConflict), true)
	equal(t, errors.Is(shop.GetAccount(env, "none").SendTopUp(ctx, shop.TopUp{}, in), engine.ErrNotFound), true)
}

func TestAStartWaitsForTheTransactionThatHasItsID(t *testing.T) {
	t.Parallel()
	ctx, env := t.Context(), openOnPostgres(t)
	tx := begin(t, env.Pool())
	must(shop.StartBuy(ctx, env, "order", shop.Order{Cents: 1}, engine.InTx(tx)))
	brief, cancel := context.WithTimeout(ctx, 30*time.Millisecond)
	defer cancel()
	equal(t, errors.Is(second(shop.StartBuy(brief, env, "order", shop.Order{Cents: 2})), context.DeadlineExceeded), true)
	check(t, tx.Commit(ctx))
	equal(t, errors.Is(second(shop.StartBuy(ctx, env, "order", shop.Order{Cents: 2})), engine.ErrConflict), true)
}

func TestARestartThatRollsBackLeavesTheFinishedRun(t *testing.T) {
	t.Parallel()
	ctx, env := t.Context(), openOnPostgres(t)
	run := buy(t, env)
	must(run.Result(ctx))
	for want, end := range []func(pgx.Tx, context.Context) error{pgx.Tx.Rollback, pgx.Tx.Commit} {
		tx := begin(t, env.Pool())
		must(shop.StartBuy(ctx, env, run.ID(), shop.Order{Cents: 7}, engine.InTx(tx), engine.Restart()))
		check(t, end(tx, ctx))
		equal(t, string(must(run.Describe(ctx)).Input), []string{`{"Cents":100}`, `{"Cents":7}`}[want])
	}
}

func TestAStartInAStepsTransactionSharesItsFate(t *testing.T) {
	t.Parallel()
	env := openOnPostgres(t)
	id := "crashed"
	sagatest.Fake(env, shop.Debit, func(ctx context.Context, tx pgx.Tx, _ string) error {
		defer func() { id = "recorded" }()
		return second(shop.StartAccount(ctx, env, id, engine.InTx(tx)))
	})
	sagatest.FakeNamed(env, "credit-account", func(context.Context, *sql.Tx, string) error { return nil })
	env.Inject(shop.Debit, sagatest.CrashAfter)
	check(t, must(shop.StartMove(t.Context(), env, "move", "")).Result(t.Context()))
	equal(t, exists(t, env, "Account", "crashed"), false)
	equal(t, exists(t, env, "Account", "recorded"), true)
}

func TestATransactionThatTheEnvCannotWatchIsRefused(t *testing.T) {
	t.Parallel()
	env, _ := open(t)
	err := second(shop.StartAccount(t.Context(), env, "a", engine.InTx(begin(t, pgtest.Pool(t)))))
	equal(t, err != nil && strings.Contains(err.Error(), "sagatest.Database"), true)
}
