package engine_test

import (
	"strings"
	"testing"

	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/engine"
)

func TestPlannedSQLMakesTheSchemaThatOpenExistingNeeds(t *testing.T) {
	t.Parallel()
	ctx, pool, cfg := t.Context(), pgtest.Pool(t), engine.Config{Schema: pgtest.Schema(t) + `"; X`, Shards: 2}
	if _, err := engine.OpenExisting(ctx, pool, cfg); err == nil || !strings.Contains(err.Error(), "has no schema") {
		t.Fatalf("with no schema: got %v", err)
	}
	m, err := engine.PlanMigration(ctx, pool, cfg)
	if offline, _ := engine.PlanMigration(ctx, nil, cfg); err != nil || m.From != 0 || m != offline {
		t.Fatalf("got a plan from version %d, %v", m.From, err)
	}
	if _, err := pool.Exec(ctx, m.SQL); err != nil {
		t.Fatal(err)
	}
	eng, err := engine.OpenExisting(ctx, pool, cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer eng.Close()
	if _, err := eng.Overview(ctx); err != nil {
		t.Error(err)
	}
	if after, err := engine.PlanMigration(ctx, pool, engine.Config{Schema: cfg.Schema}); err != nil || after != (engine.Migration{Schema: cfg.Schema, From: m.To, To: m.To, Shards: 2}) {
		t.Errorf("afterwards: got %+v, %v", after, err)
	}
}
