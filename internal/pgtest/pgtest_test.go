package pgtest_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/sagagen/sagagen/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m, func() error { return goleak.Find() }) }

func TestSchemasOnAnExternalServerAreDroppedWithTheirShards(t *testing.T) {
	pool := pgtest.Pool(t)
	t.Setenv("SAGAGEN_TEST_DATABASE_URL", pgtest.URL(t))
	kept := pgtest.Schema(t)
	var dropped string
	t.Run("owner", func(t *testing.T) {
		dropped = pgtest.Schema(t)
		for _, name := range []string{kept, dropped, dropped + "_1"} {
			if _, err := pool.Exec(t.Context(), "CREATE SCHEMA "+name+" CREATE TABLE t (n int)"); err != nil {
				t.Fatal(err)
			}
		}
	})
	for prefix, want := range map[string]int{kept: 1, dropped: 0} {
		var got int
		err := pool.QueryRow(t.Context(), "SELECT count(*) FROM pg_namespace WHERE starts_with(nspname, $1)", prefix).Scan(&got)
		if err != nil || got != want {
			t.Errorf("%d schemas begin with %s (%v), want %d", got, prefix, err, want)
		}
	}
}
