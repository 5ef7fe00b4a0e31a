package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/sagagen/sagagen/runtime/dashboard"
	"github.com/sagagen/sagagen/runtime/engine"
)

// tokenVariable is not a flag, since other users of a machine can read a command line.
const tokenVariable = "SAGAGEN_DASHBOARD_TOKEN"

// serveFlags are the arguments of the commands that serve the dashboard.
type serveFlags struct {
	Listen string `default:"127.0.0.1:7242" placeholder:"ADDRESS" help:"The dashboard's address, on loopback (default: ${default}). Port 0 is any free one."`
	actorFlags
	ReadOnly bool `help:"Allow viewing, and no action."`
}

// serve returns when it is interrupted or terminated.
func (f serveFlags) serve(ctx context.Context, eng *engine.Engine) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	local, err := dashboard.Listen(eng, dashboard.LocalConfig{Address: f.Listen, Actor: f.Actor, ReadOnly: f.ReadOnly, Token: os.Getenv(tokenVariable)})
	if err != nil {
		return adviseOnPort(err, "--listen 127.0.0.1:0")
	}
	fmt.Println("Dashboard:", local.URL())
	return local.Serve(ctx)
}

// adviseOnPort adds the way out to a failure to listen, which a second project on one machine meets.
func adviseOnPort(err error, flag string) error {
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "listen" {
		return fmt.Errorf("%w: for any free port, pass %s", failed, flag)
	}
	return err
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
