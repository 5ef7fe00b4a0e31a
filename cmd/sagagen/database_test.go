package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sagagen/sagagen/cmd/sagagen/internal/family"
	"github.com/sagagen/sagagen/internal/orders"
	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/localpg"
	"github.com/sagagen/sagagen/runtime/saga"
)

// TestDatabaseScripts gives each script a module as TestScripts does, and a schema of its own that does not exist yet.
func TestDatabaseScripts(t *testing.T) {
	t.Parallel()
	server, err := localpg.Start(t.Context(), localpg.Config{URL: os.Getenv("SAGAGEN_TEST_DATABASE_URL"),
		Settings: map[string]string{"fsync": "off", "max_connections": "300"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	params := scriptParams(t)
	params.Dir = filepath.Join("testdata", "database")
	module := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("DATABASE_URL", server.URL())
		env.Setenv("SAGAGEN_SCHEMA", pgtest.Schema(t))
		env.Values[serviceKey{}] = &service{}
		return module(env)
	}
	for name, cmd := range map[string]func(*service, *testscript.TestScript, []string){
		"serve": (*service).serve, "start": (*service).start, "place": (*service).place, "await": (*service).await,
		"flood": (*service).flood, "mend": (*service).mend, "reconcile": (*service).reconcile, "replay": (*service).replay,
	} {
		params.Cmds[name] = func(ts *testscript.TestScript, _ bool, args []string) {
			cmd(ts.Value(serviceKey{}).(*service), ts, args)
		}
	}
	params.Cmds["capture"] = capture
	testscript.Run(t, params)
}

type serviceKey struct{}

// service is the application beside which a script's commands run.
type service struct {
	eng  *engine.Engine
	cfg  engine.Config
	shop orders.Shop
}

func (s *service) open(ts *testscript.TestScript) *engine.Engine {
	if s.eng == nil {
		pool, err := databaseFlags{Database: ts.Getenv("DATABASE_URL")}.pool(context.Background())
		ts.Check(err)
		ts.Defer(pool.Close)
		s.cfg.Schema, s.cfg.Logger, s.cfg.Poll = ts.Getenv("SAGAGEN_SCHEMA"), slog.New(slog.DiscardHandler), 20*time.Millisecond
		s.eng, err = engine.Open(context.Background(), pool, s.cfg)
		ts.Check(err)
		ts.Defer(s.eng.Close)
	}
	return s.eng
}

// serve executes package orders: serve [KEY], where KEY has 32 bytes. The variables
// SCHEDULED and FAMILY add a scheduled workflow and package family.
func (s *service) serve(ts *testscript.TestScript, args []string) {
	if len(args) > 0 {
		var err error
		s.cfg.Codec, err = engine.Encrypt([]byte(args[0]))
		ts.Check(err)
	}
	eng := s.open(ts)
	ts.Check(orders.RegisterSagas(eng, &s.shop))
	if ts.Getenv("SCHEDULED") != "" {
		ts.Check(bind.Register(eng, &bind.Package{Path: "books", Queues: []bind.Queue{{Name: "ledger", Concurrency: 2, Rate: 5, Per: time.Second}}},
			bind.Workflow[time.Time, bind.None]{Name: "CloseBooks", Schedule: &bind.Schedule{Cron: "0 3 29 2 *"},
				Run: func(saga.Context, time.Time) (bind.None, error) { return bind.None{}, nil }}))
	}
	if ts.Getenv("FAMILY") != "" {
		ts.Check(family.RegisterSagas(eng))
	}
	var working sync.WaitGroup
	working.Go(func() { _ = eng.Work(context.Background()) }) // If it fails, what waits for it does.
	ts.Defer(func() { eng.Close(); working.Wait() })
}

// start starts a workflow that takes no input: start WORKFLOW ID.
func (s *service) start(ts *testscript.TestScript, args []string) {
	ts.Check(s.eng.Start(context.Background(), args[0], args[1], nil))
}

// place starts an order and waits for its fate: place ID FATE [TEXT]. ID and TEXT may
// have Go's escapes. TEXT is the order's note, and its label "note".
func (s *service) place(ts *testscript.TestScript, args []string) {
	unescape := func(text string) string {
		text, err := strconv.Unquote(`"` + text + `"`)
		ts.Check(err)
		return text
	}
	id, note := unescape(args[0]), unescape(append(args, "no answer")[2])
	_, err := orders.StartOrder(context.Background(), s.eng, id, orders.Input{Fate: orders.Fate(args[1]), Note: note, Cents: 1<<53 + 1, Card: "4111"},
		engine.Labels(map[string]string{"note": note}))
	ts.Check(err)
	s.await(ts, []string{"Order", id, "waiting", "needs_review", "completed", "compensated"})
}

// flood starts orders that will wait: flood COUNT.
func (s *service) flood(ts *testscript.TestScript, args []string) {
	n, err := strconv.Atoi(args[0])
	ts.Check(err)
	for i := range n {
		_, err := orders.StartOrder(context.Background(), s.eng, fmt.Sprint("flood-", i), orders.Input{Fate: orders.Waits})
		ts.Check(err)
	}
}

// await waits until a run has one of some statuses, and no worker owes it a turn: await WORKFLOW ID STATUS...
func (s *service) await(ts *testscript.TestScript, args []string) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	var run engine.Run
	for tick := time.Tick(5 * time.Millisecond); !slices.Contains(args[2:], string(run.Status)) || len(run.Unread) > 0; <-tick {
		next, err := s.open(ts).Describe(ctx, args[0], args[1])
		if ctx.Err() != nil || err != nil && !isAny(err, engine.ErrNotFound) {
			ts.Fatalf("%v: the run is %+v", err, run)
		}
		run = next
	}
}

// mend has the steps fail no more.
func (s *service) mend(*testscript.TestScript, []string) { s.shop.Mended.Store(true) }

// reconcile asks the probes of an order: reconcile ID.
func (s *service) reconcile(ts *testscript.TestScript, args []string) {
	_, err := s.eng.Reconcile(context.Background(), "Order", args[0])
	ts.Check(err)
}

// replay replays the exports in a file with no codec, and prints the report: replay FILE.
func (*service) replay(ts *testscript.TestScript, args []string) {
	report, err := engine.ReplayExports(strings.NewReader(ts.ReadFile(args[0])), nil, func(c engine.Client) error { return orders.RegisterSagas(c, nil) })
	ts.Check(err)
	_, err = fmt.Fprintf(ts.Stdout(), "checked %d: %v\n", report.Checked, report.Err())
	ts.Check(err)
}

// capture sets a variable to the first group of a match in a file: capture NAME PATTERN FILE.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile(args[2]))
	if match == nil {
		ts.Fatalf("%s has no match for %s", args[2], args[1])
	}
	ts.Setenv(args[0], match[1])
}
