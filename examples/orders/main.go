// Orders shows the saga in ./checkout at work. Its steps are in four packages:
// some write the shop's own tables, and the others call fake HTTP services.
//
//	go run ./examples/orders
//
// It starts a PostgreSQL of its own. If DATABASE_URL is set it uses that server
// instead, in a new schema each time.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/examples/orders/inventory"
	"github.com/sagagen/sagagen/examples/orders/orders"
	"github.com/sagagen/sagagen/runtime/localpg"
)

func main() {
	slog.SetLogLoggerLevel(slog.LevelError) // The stories tell what goes wrong.
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// In a schema of its own, the example can take no one else's runs.
	if err := run(ctx, os.Stdout, os.Getenv("DATABASE_URL"), "orders_"+strings.ToLower(rand.Text()[:8])); err != nil {
		fmt.Fprintln(os.Stderr, "orders:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, url, schema string) (err error) {
	server, err := localpg.Start(ctx, localpg.Config{URL: url})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	if url != "" {
		fmt.Fprintf(out, "Using schema %s on the server at DATABASE_URL.\n", schema)
	} else {
		fmt.Fprintln(out, "Started a temporary PostgreSQL.")
	}
	pool, err := createTables(ctx, server.URL(), schema)
	if err != nil {
		return err
	}
	defer pool.Close()
	return tell(ctx, out, pool, schema)
}

// createTables returns a pool whose queries find the shop's tables in a new schema.
func createTables(ctx context.Context, url, schema string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	schema = pgx.Identifier{schema}.Sanitize()
	config.ConnConfig.RuntimeParams["search_path"] = schema
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if _, err := pool.Exec(ctx, "CREATE SCHEMA "+schema+";"+orders.Table+";"+inventory.Table); err != nil {
		pool.Close()
		return nil, err
	}
	return pool, nil
}
