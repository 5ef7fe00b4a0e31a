//go:build freeze

package frozen

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/engine"
	shop "github.com/sagagen/sagagen/testdata/frozen/v1"
)

func order(path string) shop.Order { return shop.Order{Path: path, Cents: cents, Card: "4111"} }

// TestFreeze writes the database and the exports of a new format, once:
//
//	go test -tags freeze -run Freeze ./internal/frozen
func TestFreeze(t *testing.T) {
	if _, err := os.Stat(filepath.Join(dir, "database.sql")); err == nil {
		t.Fatal("this format is frozen: give the next one a folder of its own")
	}
	ctx, pool := t.Context(), pgtest.Pool(t)
	bank := &shop.Bank{Lose: map[string]bool{"review reserve": true}, Hang: map[string]bool{"running charge 4111": true, "compensating refund": true}}
	cfg := engine.Config{Schema: schema, Shards: 2, Lease: time.Second}
	start := func(eng *engine.Engine, id, path string, status engine.Status, opts ...engine.Option) {
		run, err := shop.StartCheckout(ctx, eng, id, order(path), opts...)
		must(t, err)
		for settled := false; !settled; time.Sleep(100 * time.Millisecond) {
			d, err := run.Describe(ctx)
			must(t, err)
			settled = d.Status == status && (status != engine.Waiting || id == "running" || slices.Contains(d.Current, "signal Confirmation"))
		}
	}
	work := func(eng *engine.Engine) { go func() { _ = eng.Work(context.Background()) }() }

	first := open(t, pool, cfg, bank)
	work(first)
	start(first, "completed", "", engine.Completed, engine.Labels(map[string]string{"tenant": "a"}))
	start(first, "compensated", "decline", engine.Compensated)
	start(first, "review", "", engine.NeedsReview)
	start(first, "waiting", "wait", engine.Waiting, engine.InQueue(shop.Single))
	start(first, "queued", "", engine.Pending, engine.InQueue(shop.Single))
	start(first, "signalled", "wait", engine.Waiting)
	start(first, "continued", "continue", engine.Waiting)
	start(first, "terminated", "wait", engine.Waiting)
	must(t, first.Act(ctx, "Checkout", "terminated", engine.Action{Kind: engine.Terminate, Actor: "freezer", Reason: "for the record"}))
	must(t, first.PauseSchedule(ctx, "Audit", "freezer", "for the record"))
	first.Close()

	cfg.Codec = codec(t)
	second := open(t, pool, cfg, bank)
	work(second)
	start(second, "encrypted", "wait", engine.Waiting)
	start(second, "running", "", engine.Waiting)
	start(second, "compensating", "decline", engine.Compensating)
	time.Sleep(time.Second)
	// The worker now claims nothing more, and waits for the two attempts that hang.
	go second.Close()
	time.Sleep(time.Second)

	caller := open(t, pool, cfg, bank)
	start(caller, "pending", "", engine.Pending)
	must(t, shop.GetCheckout(caller, "signalled").SendConfirmation(ctx, shop.Confirmation{}, engine.SignalKey("once")))

	var exports bytes.Buffer
	page, err := caller.List(ctx, engine.Filter{})
	must(t, err)
	for _, run := range page.Runs {
		export, err := caller.Export(ctx, run.Workflow, run.ID, engine.ExportOptions{})
		must(t, err)
		must(t, json.NewEncoder(&exports).Encode(export))
	}
	dump, err := exec.Command("pg_dump", "--schema="+schema+"*", "--inserts", "--no-owner", "--no-privileges", pgtest.URL(t)).Output()
	must(t, err)
	// Comments, psql's commands and the session's settings are not the database.
	dump = regexp.MustCompile(`(?m)^(--.*|\\.*|SET .*|SELECT pg_catalog.set_config.*|)\n`).ReplaceAll(dump, nil)
	must(t, os.WriteFile(filepath.Join(dir, "database.sql"), dump, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "exports.jsonl"), exports.Bytes(), 0o600))
	for _, run := range page.Runs {
		if run.Status == engine.Running || run.Status == engine.Compensating { // So that the attempts that hang end.
			must(t, caller.Act(ctx, run.Workflow, run.ID, engine.Action{Kind: engine.Terminate, Actor: "freezer", Reason: "done"}))
		}
	}
}
