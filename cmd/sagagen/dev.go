package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/localpg"
)

type devCommand struct {
	Dir  string `default:".sagagen" help:"Where the data is kept."`
	Port uint16 `default:"7243" help:"Postgres's port, on loopback. 0 is any free one."`
	schemaFlags
	serveFlags
}

func (*devCommand) Help() string {
	return `It prints the DATABASE_URL for your service, which stays the same from one start to the next.

Examples:

  sagagen dev
  sagagen dev --dir /tmp/shop --port 0 --listen 127.0.0.1:0`
}

func (c *devCommand) Run(ctx context.Context) (err error) {
	if err := makeIgnoredDir(c.Dir); err != nil {
		return err
	}
	port := int(c.Port)
	if port == 0 {
		port = localpg.AnyPort
	}
	server, err := localpg.Start(ctx, localpg.Config{Dir: c.Dir, Port: port})
	if errors.Is(err, localpg.ErrDirInUse) {
		return fmt.Errorf("another sagagen dev is running on %s: use it, stop it, or pass --dir", c.Dir)
	} else if err != nil {
		return adviseOnPort(err, "--port 0")
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	return databaseFlags{server.URL(), c.schemaFlags}.withOpened(ctx, engine.Open, func(eng *engine.Engine) error {
		fmt.Printf("export DATABASE_URL='%s'\n", server.URL())
		return c.serve(ctx, eng)
	})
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
