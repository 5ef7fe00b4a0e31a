// Provisioning shows the saga in ./provisioning at work, against a flaky provider that keeps its own books.
//
//	go run ./examples/provisioning
//
// It starts a PostgreSQL of its own. If DATABASE_URL is set it uses that server
// instead, in a new schema each time.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/sagagen/sagagen/examples/provisioning/provisioning"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/localpg"
)

func main() {
	slog.SetLogLoggerLevel(slog.LevelError + 1) // The stories tell what the engine would log.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "provisioning:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	given := os.Getenv("DATABASE_URL")
	server, err := localpg.Start(ctx, localpg.Config{URL: given})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	// In a schema of its own, the example can touch no one else's runs or accounts.
	schema := "provisioning_" + strings.ToLower(rand.Text()[:8])
	if given != "" {
		fmt.Printf("Using schema %s on the server at DATABASE_URL.\n", schema)
	} else {
		fmt.Println("Started a temporary PostgreSQL.")
	}
	cfg, err := pgxpool.ParseConfig(server.URL())
	if err != nil {
		return err
	}
	cfg.ConnConfig.RuntimeParams["search_path"] = schema

	s := new(service)
	if s.pool, err = pgxpool.NewWithConfig(ctx, cfg); err != nil {
		return err
	}
	defer s.pool.Close()
	if s.eng, err = engine.Open(ctx, s.pool, engine.Config{Schema: schema}); err != nil {
		return err
	}
	defer s.eng.Close()
	if _, err := s.pool.Exec(ctx, provisioning.Schema); err != nil {
		return err
	}
	if err := provisioning.RegisterSagas(s.eng, &provisioning.Workspaces{Provider: &s.provider}); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.eng.Work(ctx) })
	group.Go(func() error { defer stop(); return s.tell(ctx) })
	return group.Wait()
}
