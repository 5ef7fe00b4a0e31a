package store_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/store"
)

func TestAnUpgradeReachesEveryShardOrNone(t *testing.T) {
	ctx, pool := t.Context(), pgtest.Pool(t)
	cfg := store.Config{Schema: pgtest.Schema(t), Shards: 2, Poll: time.Second, Logger: slog.New(slog.DiscardHandler)}
	run := journal.Ref{Key: journal.Key{Workflow: "w", ID: "r"}, UID: history.UID{1}}
	startOrFind := func() error {
		st, err := store.Open(ctx, pool, cfg)
		if err != nil {
			return err
		}
		defer st.Close()
		if uid, err := st.Start(ctx, &journal.Start{Ref: run, Data: []byte("start")}); err != nil || uid != (history.UID{1}) {
			t.Errorf("the run is %v, %v", uid, err)
		}
		run.UID[0]++
		return nil
	}
	upgraded := func() (n int) {
		must(t, pool.QueryRow(ctx, "SELECT count(*) FROM information_schema.columns WHERE column_name = 'note' AND starts_with(table_schema, $1)", cfg.Schema).Scan(&n))
		return n
	}
	must(t, startOrFind())

	t.Run("a newer build", func(t *testing.T) {
		store.AddMigration(t, "ALTER TABLE sagagen_schema.runs ADD note text;")
		_, err := pool.Exec(ctx, "ALTER TABLE "+cfg.Schema+"_1.runs ADD note text")
		must(t, err)
		if err := startOrFind(); err == nil || upgraded() != 1 {
			t.Fatalf("an upgrade that cannot be made in one shard gave %v, and changed another", err)
		}
		_, err = pool.Exec(ctx, "ALTER TABLE "+cfg.Schema+"_1.runs DROP note")
		must(t, err)
		must(t, startOrFind())
		must(t, store.Reshard(ctx, pool, cfg.Schema, 3, func(store.Progress) {}))
		cfg.Shards = 3
		must(t, startOrFind())
		if n := upgraded(); n != 3 {
			t.Errorf("%d of 3 shards are upgraded", n)
		}
	})
	if err := startOrFind(); err == nil || !strings.Contains(err.Error(), "upgrade sagagen") {
		t.Errorf("the older build got %v", err)
	}
}
