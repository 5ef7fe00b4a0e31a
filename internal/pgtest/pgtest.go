// Package pgtest gives this module's tests a real PostgreSQL: one server for
// each test binary, started on first use, and a schema for each test.
//
// If SAGAGEN_TEST_DATABASE_URL is set, that server is used instead. If
// SAGAGEN_TEST_SHARDS is set, tests that call [Shards] use so many.
package pgtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/runtime/localpg"
)

const (
	urlVariable    = "SAGAGEN_TEST_DATABASE_URL"
	shardsVariable = "SAGAGEN_TEST_SHARDS"
	patience       = 3 * time.Minute // a first start may download the server
)

var (
	inMain bool
	server *localpg.Server
	start  = sync.OnceValue(func() (err error) {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		server, err = localpg.Start(ctx, localpg.Config{
			URL:      os.Getenv(urlVariable),
			Settings: map[string]string{"fsync": "off", "full_page_writes": "off", "max_connections": "500", "jit": "off"},
		})
		return err
	})
)

// Main is the body of a TestMain. It runs the tests, stops the server and
// exits. If the tests passed, each check runs after the server has stopped, and
// its error fails the binary:
//
//	pgtest.Main(m, func() error { return goleak.Find() })
func Main(m *testing.M, checks ...func() error) {
	inMain = true
	code := m.Run()
	var err error
	if server != nil {
		err = server.Close()
	}
	if code == 0 {
		for _, check := range checks {
			err = errors.Join(err, check())
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		code = 1
	}
	os.Exit(code)
}

// URL returns the server's connection string.
func URL(t testing.TB) string {
	t.Helper()
	if !inMain {
		t.Fatal("pgtest: call pgtest.Main from this package's TestMain")
	}
	if err := start(); err != nil {
		t.Fatal(err)
	}
	return server.URL()
}

// Pool returns a new pool, which is closed when the test ends.
func Pool(t testing.TB) *pgxpool.Pool {
	t.Helper()
	pool, err := pgxpool.New(context.Background(), URL(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	return pool
}

// Schema returns a schema name that no other test uses. It creates nothing. On
// a server that outlives the tests, every schema whose name begins with it is
// dropped when the test ends.
func Schema(t testing.TB) string {
	t.Helper()
	name := "test_" + strings.ToLower(rand.Text()[:16])
	if url := os.Getenv(urlVariable); url != "" {
		t.Cleanup(func() {
			if err := dropSchemas(url, name); err != nil {
				t.Errorf("dropping schema %s: %v", name, err)
			}
		})
	}
	return name
}

// Shards returns the value for an engine's Config.Shards, which is zero unless the environment gives one.
func Shards(t testing.TB) int {
	t.Helper()
	shards, err := strconv.Atoi(cmp.Or(os.Getenv(shardsVariable), "0"))
	if err != nil {
		t.Fatalf("%s: %v", shardsVariable, err)
	}
	return shards
}

func dropSchemas(url, prefix string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// The server may be behind a pooler that has no prepared statements.
	rows, _ := conn.Query(ctx, "SELECT nspname FROM pg_namespace WHERE starts_with(nspname, $1)", pgx.QueryExecModeSimpleProtocol, prefix)
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, name := range names {
		_, dropErr := conn.Exec(ctx, "DROP SCHEMA "+pgx.Identifier{name}.Sanitize()+" CASCADE")
		err = errors.Join(err, dropErr)
	}
	return err
}
