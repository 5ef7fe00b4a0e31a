package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sagagen/sagagen/runtime/dashboard"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/localpg"
)

// tokenVariable is not a flag, since other users of a machine can read a command line.
const tokenVariable = "SAGAGEN_DASHBOARD_TOKEN"

// serveFlags are the arguments of the commands that serve the dashboard.
type serveFlags struct {
	Listen   string `default:"127.0.0.1:7242" placeholder:"ADDRESS" help:"The dashboard's address, on loopback (default: ${default}). Port 0 is any free one."`
	Actor    string `placeholder:"NAME" help:"Who you are, for the audit trail (default: the OS user)."`
	ReadOnly bool   `help:"Allow viewing, and no action."`
}

// serve returns when it is interrupted or terminated.
func (f serveFlags) serve(ctx context.Context, eng *engine.Engine) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	if f.Actor == "" {
		u, err := user.Current()
		if err != nil {
			return usagef("give --actor, since the OS user is not known: %w", err)
		}
		f.Actor = u.Username
	}
	local, err := dashboard.Listen(eng, dashboard.LocalConfig{Address: f.Listen, Actor: f.Actor, ReadOnly: f.ReadOnly, Token: os.Getenv(tokenVariable)})
	if err != nil {
		return err
	}
	fmt.Println("Dashboard:", local.URL())
	return local.Serve(ctx)
}

type dashboardCommand struct {
	databaseFlags
	serveFlags
}

func (*dashboardCommand) Help() string {
	return `It prints an address that holds a new token, or the one in ` + tokenVariable + `. For a team, mount dashboard.New in a service.

Examples:

  sagagen dashboard --database postgres://app@db/app
  sagagen dashboard --read-only --listen 127.0.0.1:0`
}

func (c *dashboardCommand) Run(ctx context.Context) error {
	return c.with(ctx, func(eng *engine.Engine) error { return c.serve(ctx, eng) })
}

type devCommand struct {
	Dir    string `default:".sagagen" help:"Where the data is kept."`
	Port   uint16 `default:"7243" help:"Postgres's port, on loopback. 0 is any free one."`
	Schema string `env:"SAGAGEN_SCHEMA" default:"sagagen" help:"The engine's schema."`
	serveFlags
}

func (*devCommand) Help() string {
	return `It prints the DATABASE_URL for your service, which stays the same from one start to the next.

Examples:

  sagagen dev
  sagagen dev --dir /tmp/shop --port 0 --listen 127.0.0.1:0`
}

func (c *devCommand) Run(ctx context.Context) (err error) {
	db := databaseFlags{Schema: c.Schema}
	cfg, err := db.config()
	if err != nil {
		return err
	}
	if err := makeIgnoredDir(c.Dir); err != nil {
		return err
	}
	port := int(c.Port)
	if port == 0 {
		port = localpg.AnyPort
	}
	server, err := localpg.Start(ctx, localpg.Config{Dir: c.Dir, Port: port})
	if err != nil && strings.Contains(err.Error(), "postmaster.pid") {
		return fmt.Errorf("another sagagen dev is running on %s: use it, stop it, or pass --dir", c.Dir)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	db.Database = server.URL()
	pool, err := db.pool(ctx)
	if err != nil {
		return err
	}
	defer pool.Close()
	eng, err := engine.Open(ctx, pool, cfg)
	if err != nil {
		return err
	}
	defer eng.Close()
	fmt.Printf("export DATABASE_URL='%s'\n", server.URL())
	return c.serve(ctx, eng)
}

// makeIgnoredDir keeps the data and its password out of version control. A directory that exists is left as it is.
func makeIgnoredDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o644)
}
