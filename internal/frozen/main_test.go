package frozen

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	_ "time/tzdata" // For the zone of a schedule.

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
	shop "github.com/sagagen/sagagen/testdata/frozen/v1"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	dir     = "../../testdata/frozen/v1"
	schema  = "frozen_schema"
	cents   = 1<<53 + 1
	century = 876000 * time.Hour
)

func order(path string) shop.Order { return shop.Order{Path: path, Cents: cents, Card: "4111"} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, name string) []byte {
	data, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return data
}

func codec(t *testing.T) engine.Codec {
	c, err := engine.Encrypt(bytes.Repeat([]byte{7}, 32))
	must(t, err)
	return c
}

// thaw loads the frozen database into a schema of its own.
func thaw(t *testing.T) (*pgxpool.Pool, engine.Config) {
	name, pool := pgtest.Schema(t), pgtest.Pool(t)
	_, err := pool.Exec(t.Context(), strings.ReplaceAll(string(read(t, "database.sql")), schema, name))
	must(t, err)
	return pool, engine.Config{Schema: name, Codec: codec(t)}
}

// A story is a run and the runs that it starts. Its name travels with them as a request value.
type storyKey struct{}

func inStory(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, storyKey{}, name)
}

func storyOf(ctx context.Context) string {
	name, _ := ctx.Value(storyKey{}).(string)
	return name
}

// open returns an engine with no workflows.
func open(t *testing.T, pool *pgxpool.Pool, cfg engine.Config) *engine.Engine {
	cfg.Lease, cfg.Poll, cfg.Logger = time.Minute, 50*time.Millisecond, slog.New(slog.DiscardHandler)
	cfg.Hooks = []engine.Hooks{engine.Carry("story", storyOf, inStory)}
	eng, err := engine.Open(t.Context(), pool, cfg)
	must(t, err)
	t.Cleanup(eng.Close)
	return eng
}

// openShop returns an engine whose steps call world. A repeat of a call has its number, as in "ship #2".
func openShop(t *testing.T, pool *pgxpool.Pool, cfg engine.Config, world func(story, call string) error) *engine.Engine {
	eng := open(t, pool, cfg)
	must(t, shop.RegisterSagas(eng, &shop.Bank{Call: func(ctx context.Context, call string) error {
		if n := saga.Attempt(ctx); n > 1 {
			call += fmt.Sprint(" #", n)
		}
		return world(storyOf(ctx), call)
	}}))
	return eng
}

func work(eng *engine.Engine) { go func() { _ = eng.Work(context.Background()) }() }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

// await returns a run once it has the status.
func await(t *testing.T, eng *engine.Engine, workflow, id string, status engine.Status) (run engine.Run) {
	t.Helper()
	eventually(t, fmt.Sprint(workflow, " ", id, " to be ", status), func() bool {
		run, _ = eng.Describe(t.Context(), workflow, id) // It may not exist yet.
		return run.Status == status
	})
	return run
}

func action(kind engine.ActionKind, result string) engine.Action {
	return engine.Action{Kind: kind, Actor: "ann", Reason: "for the record", Result: []byte(result)}
}

// mend acts on a run once it has stopped.
func mend(t *testing.T, eng *engine.Engine, workflow, id string, kind engine.ActionKind, result string) {
	t.Helper()
	await(t, eng, workflow, id, engine.NeedsReview)
	must(t, eng.Act(t.Context(), workflow, id, action(kind, result)))
}

// keptErrors is one error of each kind that keeps its identity.
var keptErrors = []error{saga.ErrCanceled, saga.ErrDeadline, saga.ErrTimeout, saga.ErrUnknownOutcome, saga.ErrNeedsReview,
	saga.ErrTerminated, saga.ErrDenied, saga.ErrUnwound, engine.ErrConflict, engine.ErrNotFound, engine.ErrTooLate,
	context.Canceled, context.DeadlineExceeded, shop.ErrNone, shop.Declined{Code: 7}, &shop.Jam{Tray: 2}}
