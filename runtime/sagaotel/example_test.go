package sagaotel_test

import (
	"context"
	"log"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/sagaotel"
)

// Traces and metrics go to OpenTelemetry's global providers.
func ExampleHooks() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	eng, err := engine.Open(ctx, pool, engine.Config{Hooks: []engine.Hooks{sagaotel.Hooks(sagaotel.Config{})}})
	if err != nil {
		log.Fatal(err)
	}
	defer eng.Close()
}
