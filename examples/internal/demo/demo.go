// Package demo is what the examples need in order to be shown, and a service would not:
// a database to throw away, and a printed timeline.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/runtime/localpg"
)

// Main parses the flags and calls run, with a context that Ctrl-C ends. It exits if that fails.
func Main(name string, run func(context.Context) error) {
	if flag.Parse(); flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

// Database is a server, and a schema on it in which an example can touch no one else's runs or tables.
type Database struct{ URL, Schema string }

// WithDatabase calls use with a new schema's name, on the server at DATABASE_URL or else on a temporary one.
func WithDatabase(ctx context.Context, name string, use func(context.Context, Database) error) (err error) {
	given := os.Getenv("DATABASE_URL")
	server, err := localpg.Start(ctx, localpg.Config{URL: given})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	db := Database{server.URL(), name + "_" + strings.ToLower(rand.Text()[:8])}
	if given != "" {
		fmt.Printf("Using schema %s on the server at DATABASE_URL.\n", db.Schema)
	} else {
		fmt.Println("Started a temporary PostgreSQL.")
	}
	return use(ctx, db)
}

// Create makes the schema with the given tables, and returns a pool whose queries find them.
func (db Database) Create(ctx context.Context, tables ...string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(db.URL)
	if err != nil {
		return nil, err
	}
	schema := pgx.Identifier{db.Schema}.Sanitize()
	config.ConnConfig.RuntimeParams["search_path"] = schema
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if _, err := pool.Exec(ctx, "CREATE SCHEMA "+schema+";"+strings.Join(tables, ";")); err != nil {
		pool.Close()
		return nil, err
	}
	return pool, nil
}
