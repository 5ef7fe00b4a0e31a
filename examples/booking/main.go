// Booking shows the saga in ./booking at work, against fake providers that keep their own books.
//
//	go run ./examples/booking          # four stories, and a check of the books
//	go run ./examples/booking --serve  # the dashboard, with runs to mend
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
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/localpg"
)

// The default lease is ten seconds. A shorter one shows a takeover sooner.
const lease = 3 * time.Second

func main() {
	slog.SetLogLoggerLevel(slog.LevelWarn)
	serving := flag.Bool("serve", false, "serve the dashboard, with runs to look at and mend")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var err error
	if providers := os.Getenv(providersVariable); providers != "" {
		err = work(ctx, database{os.Getenv("DATABASE_URL"), os.Getenv(schemaVariable)}, providers)
	} else if *serving {
		err = withDatabase(ctx, serve)
	} else {
		err = withDatabase(ctx, tell)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "booking:", err)
		os.Exit(1)
	}
}

type database struct{ url, schema string }

func withDatabase(ctx context.Context, use func(context.Context, database) error) (err error) {
	given := os.Getenv("DATABASE_URL")
	server, err := localpg.Start(ctx, localpg.Config{URL: given})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	// In a schema of its own, the example can take no one else's runs.
	db := database{server.URL(), "booking_" + strings.ToLower(rand.Text()[:8])}
	if given != "" {
		fmt.Printf("Using schema %s on the server at DATABASE_URL.\n", db.schema)
	} else {
		fmt.Println("Started a temporary PostgreSQL.")
	}
	return use(ctx, db)
}

func (db database) open(ctx context.Context) (eng *engine.Engine, closeAll func(), err error) {
	pool, err := pgxpool.New(ctx, db.url)
	if err != nil {
		return nil, nil, err
	}
	if eng, err = engine.Open(ctx, pool, engine.Config{Schema: db.schema, Lease: lease}); err != nil {
		pool.Close()
		return nil, nil, err
	}
	return eng, func() { eng.Close(); pool.Close() }, nil
}
