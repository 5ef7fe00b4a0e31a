package bind_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

func TestStartsSignalsAndEventsJoinASQLTransaction(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	eng := s.worker(append(s.subscriber("Bill"), sum())...)
	db, err := sql.Open("pgx", pgtest.URL(t))
	s.must(err)
	defer func() { s.must(db.Close()) }()
	const id = `a "quoted", {odd} \ id`
	for _, commit := range []bool{false, true} {
		tx, err := db.BeginTx(s.ctx, nil)
		s.must(err)
		in := []engine.Option{engine.InSQLTx(tx)}
		s.start(eng, "Sum", id, new(1), engine.InSQLTx(tx), engine.Exclusive("k"), engine.Labels(map[string]string{"a": `"b"`}))
		run := s.start(eng, "Sum", id, new(1), in...)
		if _, err := bind.Start(s.ctx, eng, s.pkg, "Sum", id, new(2), in); !errors.Is(err, engine.ErrConflict) {
			t.Errorf("another input gave %v", err)
		}
		if err := bind.Get(eng, s.pkg, "Sum", "nobody").Send(s.ctx, "Add", new(1), in); !errors.Is(err, engine.ErrNotFound) {
			t.Errorf("an unknown id gave %v", err)
		}
		s.must(errors.Join(run.Send(s.ctx, "Add", new(2), in), run.Send(s.ctx, "Add", new(0), in), bind.Publish(s.ctx, eng, "Placed", "e", new("x"), in)))
		if !commit {
			s.must(tx.Rollback())
			if _, err := run.Describe(s.ctx); !errors.Is(err, engine.ErrNotFound) {
				t.Fatalf("after a rollback, got %v", err)
			}
			continue
		}
		s.must(tx.Commit())
		if got := result[int](s, run); got != 3 {
			t.Errorf("the result is %d", got)
		}
	}
	result[bind.None](s, bind.Get(eng, s.pkg, "Bill", "e"))
	s.wantNotes("Bill x")
}

func TestSQLStepCommitsOnlyWithItsRecord(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	table := s.config.Schema + ".entries"
	eng := s.worker(s.calling("Insert"), bind.Step[int]{Name: "Insert", NoUndo: true, Tx: bind.SQLTx, Retry: bind.Retry{Backoff: time.Millisecond},
		Do: func(ctx context.Context, in bind.Input) (n int, err error) {
			tx := in.SQLTx()
			defer func() { _ = tx.Rollback() }() // The usual habit does no harm.
			if err := tx.QueryRowContext(ctx, "INSERT INTO "+table+" VALUES ($1) RETURNING n", saga.Attempt(ctx)).Scan(&n); err != nil {
				return 0, err
			}
			switch n {
			case 1:
				return 0, errors.New("fails after its work")
			case 2:
				return 0, tx.Commit()
			case 3:
				panic("after its work")
			}
			return n, nil
		}})
	_, err := s.pool.Exec(s.ctx, "CREATE TABLE "+table+" (n integer)")
	s.must(err)
	got := result[int](s, s.start(eng, "Caller", "id", nil))
	var stored []int
	s.must(s.pool.QueryRow(s.ctx, "SELECT array_agg(n) FROM "+table).Scan(&stored))
	if got != 4 || len(stored) != 1 || stored[0] != 4 {
		t.Errorf("the result is %d, and the table has %v", got, stored)
	}
	s.until("the connections are back", func() bool { return s.pool.Stat().AcquiredConns() == 0 })
}
