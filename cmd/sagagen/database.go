package main

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/annotations"
	"github.com/sagagen/sagagen/runtime/engine"
)

// databaseFlags are the arguments of every command that reads or changes runs.
type databaseFlags struct {
	Database string `env:"DATABASE_URL" placeholder:"URL" help:"The Postgres database."`
	schemaFlags
}

type schemaFlags struct {
	Schema string `env:"SAGAGEN_SCHEMA" default:"sagagen" help:"The engine's schema."`
}

// pool does not connect yet. The caller closes it.
func (f databaseFlags) pool(ctx context.Context) (*pgxpool.Pool, error) {
	url := strings.TrimSpace(f.Database)
	if url == "" {
		return nil, usagef("name the database with --database or DATABASE_URL")
	}
	pool, err := pgxpool.New(ctx, url)
	if err != nil {
		return nil, usageError{err}
	}
	return pool, nil
}

// with calls use with an engine on the database, whose schema it never creates or upgrades.
func (f databaseFlags) with(ctx context.Context, use func(*engine.Engine) error) error {
	return f.withOpened(ctx, engine.OpenExisting, use)
}

func (f databaseFlags) withOpened(ctx context.Context, open func(context.Context, *pgxpool.Pool, engine.Config) (*engine.Engine, error), use func(*engine.Engine) error) error {
	// A command prints what it did, so the engine's own account would say it twice.
	cfg := engine.Config{Schema: f.Schema, Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))}
	if err := addKeys(ctx, &cfg); err != nil {
		return err
	}
	pool, err := f.pool(ctx)
	if err != nil {
		return err
	}
	defer pool.Close()
	eng, err := open(ctx, pool, cfg)
	if err != nil {
		return err
	}
	defer eng.Close()
	return use(eng)
}

// withWorkflow is with for a command that names a workflow, or "" for any. A
// misspelt name finds no runs, which could be taken for good news, so it gets a
// note. It is not refused, since runs may outlast their workflow's registration.
func (f databaseFlags) withWorkflow(ctx context.Context, name string, use func(*engine.Engine) error) error {
	return f.with(ctx, func(eng *engine.Engine) error {
		if name == "" {
			return use(eng)
		}
		workflows, err := eng.Workflows(ctx)
		if err != nil {
			return err
		}
		var known []string
		for _, w := range workflows {
			known = append(known, w.Name)
		}
		if near := annotations.Nearest(name, known); near != "" && !slices.Contains(known, name) {
			notef("No worker has registered workflow %s: did you mean %s?", name, near)
		}
		return use(eng)
	})
}
