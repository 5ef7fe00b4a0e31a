package store

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/internal/pgtest"
)

func TestANotificationThatFailsDoesNotFailItsCommit(t *testing.T) {
	t.Parallel()
	conn, err := pgtest.Pool(t).Acquire(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Release()
	if _, err := conn.Exec(t.Context(), "CREATE TEMP TABLE t (n integer UNIQUE DEFERRABLE INITIALLY DEFERRED CHECK (n > 0))"); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		n    int
		code string
	}{{1, ""}, {0, "23514"}, {1, "23505"}} { // It commits, its statement fails, and its commit fails.
		var batch pgx.Batch
		batch.Queue("INSERT INTO t VALUES ($1)", c.n)
		results := notifying{batcher: conn, channel: ""}.SendBatch(t.Context(), &batch) // Postgres refuses that name.
		_, _ = results.Exec()
		if err := results.Close(); code(err) != c.code || c.code == "" && err != nil {
			t.Errorf("inserting %d gave %v, want code %q", c.n, err, c.code)
		}
		var rows int
		if err := conn.QueryRow(t.Context(), "SELECT count(*) FROM t").Scan(&rows); err != nil || rows != 1 || conn.Conn().PgConn().TxStatus() != 'I' {
			t.Errorf("after inserting %d there are %d rows, in state %c: %v", c.n, rows, conn.Conn().PgConn().TxStatus(), err)
		}
	}
}
