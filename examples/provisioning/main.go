// Provisioning shows the saga in ./provisioning at work, against a flaky provider that keeps its own books.
//
//	go run ./examples/provisioning
//
// It starts a PostgreSQL of its own. If DATABASE_URL is set it uses that server
// instead, in a new schema each time.
package main

import (
	"context"
	"log/slog"

	"golang.org/x/sync/errgroup"

	"github.com/sagagen/sagagen/examples/internal/demo"
	"github.com/sagagen/sagagen/examples/provisioning/provisioning"
	"github.com/sagagen/sagagen/runtime/engine"
)

func main() {
	slog.SetLogLoggerLevel(slog.LevelError + 1) // The stories tell what the engine would log.
	demo.Main("provisioning", func(ctx context.Context) error { return demo.WithDatabase(ctx, "provisioning", run) })
}

func run(ctx context.Context, db demo.Database) (err error) {
	s := new(service)
	if s.pool, err = db.Create(ctx, provisioning.Table); err != nil {
		return err
	}
	defer s.pool.Close()
	if s.eng, err = engine.Open(ctx, s.pool, engine.Config{Schema: db.Schema}); err != nil {
		return err
	}
	defer s.eng.Close()
	if err := provisioning.RegisterSagas(s.eng, &provisioning.Workspaces{Provider: &s.provider}); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.eng.Work(ctx) })
	group.Go(func() error { defer stop(); return s.tell(ctx) })
	return group.Wait()
}
