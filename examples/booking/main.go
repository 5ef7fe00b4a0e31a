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
	"flag"
	"log/slog"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/examples/internal/demo"
	"github.com/sagagen/sagagen/runtime/engine"
)

// The default lease is ten seconds. A shorter one shows a takeover sooner.
const lease = 3 * time.Second

func main() {
	slog.SetLogLoggerLevel(slog.LevelWarn)
	serving := flag.Bool("serve", false, "serve the dashboard, with runs to look at and mend")
	demo.Main("booking", func(ctx context.Context) error {
		if providers := os.Getenv(providersVariable); providers != "" {
			return work(ctx, demo.Database{URL: os.Getenv("DATABASE_URL"), Schema: os.Getenv(schemaVariable)}, providers)
		}
		if *serving {
			return demo.WithDatabase(ctx, "booking", serve)
		}
		return demo.WithDatabase(ctx, "booking", tell)
	})
}

func openEngine(ctx context.Context, db demo.Database) (eng *engine.Engine, closeAll func(), err error) {
	pool, err := pgxpool.New(ctx, db.URL)
	if err != nil {
		return nil, nil, err
	}
	if eng, err = engine.Open(ctx, pool, engine.Config{Schema: db.Schema, Lease: lease}); err != nil {
		pool.Close()
		return nil, nil, err
	}
	return eng, func() { eng.Close(); pool.Close() }, nil
}
