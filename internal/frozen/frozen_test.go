package frozen

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/generator"
	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
	shop "github.com/sagagen/sagagen/testdata/frozen/v1"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	dir    = "../../testdata/frozen/v1"
	schema = "frozen_schema"
	cents  = 1<<53 + 1
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func codec(t *testing.T) engine.Codec {
	c, err := engine.Encrypt(bytes.Repeat([]byte{7}, 32))
	must(t, err)
	return c
}

func open(t *testing.T, pool *pgxpool.Pool, cfg engine.Config, bank *shop.Bank) *engine.Engine {
	cfg.Logger = slog.New(slog.DiscardHandler)
	eng, err := engine.Open(t.Context(), pool, cfg)
	must(t, err)
	t.Cleanup(eng.Close)
	must(t, shop.RegisterSagas(eng, bank))
	return eng
}

func TestTheFirstFormatsDatabaseOpensAndItsRunsFinish(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	dump, err := os.ReadFile(filepath.Join(dir, "database.sql"))
	must(t, err)
	name, pool, bank := pgtest.Schema(t), pgtest.Pool(t), &shop.Bank{}
	_, err = pool.Exec(ctx, strings.ReplaceAll(string(dump), schema, name))
	must(t, err)
	eng := open(t, pool, engine.Config{Schema: name, Lease: time.Second, Codec: codec(t)}, bank)

	runs := []struct {
		id     string
		stored engine.Status
		err    error
		calls  []string // That it takes to finish it.
	}{
		{"pending", engine.Pending, nil, []string{"charge 4111", "reserve"}},
		{"queued", engine.Pending, nil, []string{"charge 4111", "reserve"}},
		{"running", engine.Waiting, nil, []string{"charge 4111", "reserve"}},
		{"waiting", engine.Waiting, nil, nil},
		{"signalled", engine.Waiting, nil, nil},
		{"encrypted", engine.Waiting, nil, nil},
		{"continued", engine.Waiting, shop.Declined{Code: 5}, []string{"release", "refund", "release", "refund"}},
		{"compensating", engine.Compensating, shop.Declined{Code: 51}, []string{"refund"}},
		{"review", engine.NeedsReview, nil, nil},
		{"completed", engine.Completed, nil, nil},
		{"compensated", engine.Compensated, shop.Declined{Code: 51}, nil},
		{"terminated", engine.Terminated, saga.ErrTerminated, nil},
	}
	for _, r := range runs {
		d, err := eng.Describe(ctx, "Checkout", r.id)
		if err != nil || d.Status != r.stored || !bytes.Contains(d.Input, []byte(`9007199254740993,"Card":"[secret]"`)) {
			t.Fatalf("%s is stored as %s with input %s: %v", r.id, d.Status, d.Input, err)
		}
		if r.id == "running" {
			if child, err := eng.Describe(ctx, "Pay", d.Operations[1].Child.ID); err != nil || child.Status != engine.Running {
				t.Fatalf("its child is %s: %v", child.Status, err)
			}
		}
		if r.id == "terminated" && (len(d.Owed) != 2 || len(d.Audit) != 1) {
			t.Errorf("the terminated run owes %+v, after %+v", d.Owed, d.Audit)
		}
	}
	if stage, err := shop.GetCheckout(eng, "waiting").ReadStage(ctx); err != nil || !strings.HasPrefix(stage.Name, "waiting since 20") {
		t.Errorf("the state is %+v: %v", stage, err)
	}
	if s, err := eng.Schedules(ctx); err != nil || len(s) != 1 || s[0].PausedBy != "freezer" {
		t.Errorf("the schedules are %+v: %v", s, err)
	}

	go func() { _ = eng.Work(ctx) }()
	must(t, eng.Act(ctx, "Checkout", "review", engine.Action{Kind: engine.Confirm, Actor: "test", Reason: "it is reserved"}))
	// The stored key drops this, or the run would be declined.
	must(t, shop.GetCheckout(eng, "signalled").SendConfirmation(ctx, shop.Confirmation{Declined: true}, engine.SignalKey("once")))
	for _, id := range []string{"waiting", "encrypted", "continued"} {
		if r, err := shop.GetCheckout(eng, id).AskConfirmation(ctx, shop.Confirmation{Declined: id == "continued"}); err != nil || r.Cents != cents {
			t.Errorf("%s replied %+v: %v", id, r, err)
		}
	}
	for _, r := range runs {
		receipt, err := shop.GetCheckout(eng, r.id).Result(ctx)
		if !errors.Is(err, r.err) || err == nil && receipt.Cents != cents || !slices.Equal(bank.Ledger(r.id), r.calls) {
			t.Errorf("%s gave %+v, %v after %q; want %v after %q", r.id, receipt, err, bank.Ledger(r.id), r.err, r.calls)
		}
	}
}

func TestTheFirstFormatsExportsReplay(t *testing.T) {
	t.Parallel()
	exports, err := os.ReadFile(filepath.Join(dir, "exports.jsonl"))
	must(t, err)
	report, err := engine.ReplayExports(bytes.NewReader(exports), codec(t), func(c engine.Client) error { return shop.RegisterSagas(c, nil) })
	if err := errors.Join(err, report.Err()); err != nil || report.Checked < 12 {
		t.Errorf("%d were checked: %v", report.Checked, err)
	}
}

func TestTheFirstFormatsLockAcceptsItsCode(t *testing.T) {
	t.Parallel()
	lock, err := os.ReadFile(filepath.Join(dir, "saga.lock"))
	if err != nil || !bytes.Contains(lock, []byte("\nformat 1\n")) {
		t.Fatalf("the lock is no longer the first format's: %v", err)
	}
	result, err := generator.Generate(t.Context(), generator.Options{Dir: dir})
	if err != nil || len(result.Diagnostics) > 0 {
		t.Errorf("got %v: %v", result, err)
	}
}
