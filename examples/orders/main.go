// Orders shows the saga in ./checkout at work. Its steps are in four packages:
// some write the shop's own tables, and the others call fake HTTP services.
//
//	go run ./examples/orders
//
// It starts a PostgreSQL of its own. If DATABASE_URL is set it uses that server
// instead, in a new schema each time.
package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/sagagen/sagagen/examples/internal/demo"
)

func main() {
	slog.SetLogLoggerLevel(slog.LevelError) // The stories tell what goes wrong.
	demo.Main("orders", func(ctx context.Context) error {
		return demo.WithDatabase(ctx, "orders", func(ctx context.Context, db demo.Database) error { return tell(ctx, os.Stdout, db) })
	})
}
