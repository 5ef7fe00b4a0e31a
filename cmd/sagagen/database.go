package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/user"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/annotations"
	"github.com/sagagen/sagagen/runtime/engine"
)

// keysVariable is not a flag, since other users of a machine can read a command line.
const keysVariable = "SAGAGEN_KEYS"

// databaseFlags are the arguments of every command that reads or changes runs.
type databaseFlags struct {
	Database string `env:"DATABASE_URL" placeholder:"URL" help:"The Postgres database."`
	Schema   string `env:"SAGAGEN_SCHEMA" default:"sagagen" help:"The engine's schema."`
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

func (f databaseFlags) config() (cfg engine.Config, err error) {
	cfg.Schema = f.Schema
	var keys [][]byte
	for i, text := range strings.Fields(strings.ReplaceAll(os.Getenv(keysVariable), ",", " ")) {
		key, err := base64.StdEncoding.DecodeString(text)
		if err != nil || len(key) != 32 {
			return cfg, usagef("key %d of %s is not 32 bytes in base64", i+1, keysVariable)
		}
		keys = append(keys, key)
	}
	if len(keys) > 0 {
		cfg.Codec, err = engine.Encrypt(keys...)
	}
	return cfg, err
}

// with calls use with an engine on the database, whose schema it never creates or upgrades.
func (f databaseFlags) with(ctx context.Context, use func(*engine.Engine) error) error {
	cfg, err := f.config()
	if err != nil {
		return err
	}
	// A command prints what it did, so the engine's own account would say it twice.
	cfg.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	pool, err := f.pool(ctx)
	if err != nil {
		return err
	}
	defer pool.Close()
	eng, err := engine.OpenExisting(ctx, pool, cfg)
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

// auditFlags are the arguments of every command that is audited.
type auditFlags struct {
	Reason string `required:"" placeholder:"TEXT" help:"Why, for the audit trail."`
	Actor  string `placeholder:"NAME" help:"Who, for the audit trail (default: the OS user)."`
}

// AfterApply is called by kong, once the flags have their values.
func (f *auditFlags) AfterApply() error {
	if strings.TrimSpace(f.Reason) == "" {
		return errors.New("--reason is empty")
	}
	if f.Actor != "" {
		return nil
	}
	u, err := user.Current()
	if err != nil {
		return fmt.Errorf("give --actor, since the OS user is not known: %w", err)
	}
	f.Actor = u.Username
	return nil
}
