package sagatest_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/sagatest"
	"github.com/sagagen/sagagen/runtime/sagatest/internal/shop"
)

func rowsOf(ctx context.Context, pool *pgxpool.Pool, table string) (rows string, err error) {
	err = pool.QueryRow(ctx, "SELECT coalesce(string_agg(what, ' ' ORDER BY what), '') FROM "+table).Scan(&rows)
	return rows, err
}

func TestTransactionalStepsCommitOnceUnderEveryFault(t *testing.T) {
	t.Parallel()
	pool, schema := pgtest.Pool(t), pgtest.Schema(t)
	table := schema + ".moves"
	must(pool.Exec(t.Context(), "CREATE SCHEMA "+schema+"; CREATE TABLE "+table+" (what text)"))
	sagatest.Explore(t, func(env *sagatest.Env) (*shop.MoveRun, error) {
		if err := errors.Join(second(pool.Exec(t.Context(), "DELETE FROM "+table)), shop.RegisterSagas(env, shop.New(""))); err != nil {
			return nil, err
		}
		return shop.StartMove(t.Context(), env, "move", table)
	}, func(_ *shop.MoveRun, o sagatest.Outcome) error {
		rows, err := rowsOf(t.Context(), pool, table)
		switch fmt.Sprint(o.Status, ":", rows) {
		case "completed:credit debit", "compensated:", "compensated:debit redeem", string(engine.NeedsReview) + ":debit":
			return err
		}
		return errors.Join(err, errors.New(rows))
	}, sagatest.Database(pool))
}

func TestTheKitStartsADatabaseOfItsOwnWhenAsked(t *testing.T) {
	t.Parallel()
	env, _ := open(t)
	must(env.Pool().Exec(t.Context(), "CREATE TABLE moves (what text)"))
	sagatest.Fake(env, shop.Debit, func(ctx context.Context, tx pgx.Tx, table string) error {
		if tx.Commit(ctx) == nil {
			t.Error("a step could commit")
		}
		return shop.Debit(ctx, tx, table)
	})
	check(t, must(shop.StartMove(t.Context(), env, "move", "moves")).Result(t.Context()))
	equal(t, must(rowsOf(t.Context(), env.Pool(), "moves")), "credit debit")
}

func TestFakesOfTransactionalStepsNeedNoDatabase(t *testing.T) {
	t.Parallel()
	env, _ := open(t)
	sagatest.Fake(env, shop.Debit, func(_ context.Context, tx pgx.Tx, _ string) error { equal(t, tx, nil); return nil })
	sagatest.FakeNamed(env, "credit-account", func(_ context.Context, tx *sql.Tx, _ string) error { equal(t, tx, nil); return nil })
	check(t, must(shop.StartMove(t.Context(), env, "move", "moves")).Result(t.Context()))
	equal(t, called(env), "Debit credit-account")
}

func TestATransactionThatOutlastsItsTestIsRolledBack(t *testing.T) {
	t.Parallel()
	pool := pgtest.Pool(t)
	var open pgx.Tx
	t.Run("blocked", func(t *testing.T) {
		env := sagatest.New(t, sagatest.Database(pool))
		check(t, shop.RegisterSagas(env, shop.New("")))
		sagatest.Fake(env, shop.Debit, func(ctx context.Context, tx pgx.Tx, _ string) error {
			open = tx
			<-ctx.Done()
			return nil
		})
		must(shop.StartMove(t.Context(), env, "move", "moves"))
	})
	if _, err := open.Exec(t.Context(), "SELECT"); !errors.Is(err, pgx.ErrTxClosed) {
		t.Errorf("a query in the step's transaction gave %v", err)
	}
}
