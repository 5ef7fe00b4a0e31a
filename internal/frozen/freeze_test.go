//go:build freeze

package frozen

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sagagen/sagagen/internal/pgtest"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
	shop "github.com/sagagen/sagagen/testdata/frozen/v1"
	"github.com/sagagen/sagagen/testdata/frozen/v1/before"
)

var errHang, errPanic, errLost = errors.New("hang"), errors.New("panic"), saga.Unknown(&shop.Jam{Tray: 1})

// faults is what the outside world answers, by story and call. All else succeeds.
var faults = map[string]error{
	"running: charge 4111":         errHang,
	"compensating: refund 4111":    errHang,
	"review: reserve":              errLost,
	"skipped: release":             shop.ErrNone,
	"skipped: refund 4111":         shop.ErrNone,
	"pivoting: ship":               errHang,
	"orphaned: ship":               errHang,
	"pivoted: say floor 0":         shop.ErrNone,
	"rewound: say floor 0":         shop.ErrNone,
	"rewound: say floor 0 #2":      shop.ErrNone,
	"probing: book":                errLost,
	"probing: find":                errHang,
	"missing: book":                errLost,
	"missing: find":                shop.ErrNone,
	"missing: find #2":             shop.ErrNone,
	"missing: find #3":             shop.ErrNone,
	"stands: say booked":           shop.ErrNone,
	"landed: book":                 shop.ErrNone,
	"unlocking: lock":              errLost,
	"unlocking: unlock":            errHang,
	"forgotten: wire":              errHang,
	"posting: post":                errHang,
	"importing: import from 0":     errHang,
	"panicked: look":               errPanic,
	"confirmed: weigh":             errors.New("busy"),
	"leaving: say the club":        shop.ErrNone,
	"half-left: say the club":      shop.ErrNone,
	"half-left: say left the club": shop.ErrNone,
	"errors: say done":             saga.Reject(errors.Join(keptErrors...)),
}

type freezer struct {
	*testing.T
	pool *pgxpool.Pool
	cfg  engine.Config
	eng  *engine.Engine // Of the latest deploy.
}

// TestFreeze writes the files of a new format, once:
//
//	go test -trimpath -tags freeze -run Freeze ./internal/frozen
func TestFreeze(t *testing.T) {
	if _, err := os.Stat(filepath.Join(dir, "database.sql")); err == nil {
		t.Fatal("this format is frozen: give the next one a folder of its own")
	}
	if _, file, _, _ := runtime.Caller(0); filepath.IsAbs(file) {
		t.Fatal("a stored panic would have this machine's paths: add -trimpath")
	}
	f := &freezer{T: t, pool: pgtest.Pool(t), cfg: engine.Config{Schema: schema, Shards: 2, Retention: 24 * time.Hour, OnAlert: page}}
	f.deployBefore()
	f.deployPlain()
	f.deployEncrypted()
	f.callWithNoWorker()
	f.write()
}

// page leaves the alerts of two runs undelivered.
func page(ctx context.Context, a engine.Alert) error {
	if a.Run.ID == "review" || a.Run.ID == "landed" {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (f *freezer) world(story, call string) error {
	err := faults[story+": "+call]
	if errors.Is(err, errPanic) {
		panic("as ordered")
	} else if errors.Is(err, errHang) {
		<-f.Context().Done()
	}
	return err
}

// start begins a story, and waits for its run to rest in a status.
func (f *freezer) start(workflow, id string, input any, status engine.Status, opts ...engine.Option) engine.Run {
	f.Helper()
	data, err := json.Marshal(input)
	must(f.T, err)
	must(f.T, f.eng.Start(inStory(f.Context(), id), workflow, id, data, opts...))
	return f.rest(workflow, id, status)
}

func (f *freezer) rest(workflow, id string, status engine.Status) engine.Run {
	f.Helper()
	time.Sleep(200 * time.Millisecond)
	return await(f.T, f.eng, workflow, id, status)
}

func (f *freezer) proceed(workflow, id string) {
	must(f.T, f.eng.Signal(f.Context(), workflow, id, "Proceed", []byte("{}")))
}

// deployBefore leaves runs of an older version, a tick's run, and a stuck run.
func (f *freezer) deployBefore() {
	_, err := shop.StartCheckout(inStory(f.Context(), "review"), openShop(f.T, f.pool, f.cfg, nil), "review", order(""))
	must(f.T, err)
	cfg := f.cfg
	cfg.StuckAfter = time.Second
	f.eng = open(f.T, f.pool, cfg)
	defer f.eng.Close()
	must(f.T, before.RegisterSagas(f.eng))
	work(f.eng)
	f.start("Upgrade", "old", struct{}{}, engine.Waiting, before.WithProceed(before.Proceed{}))
	f.start("Upgrade", "patched", struct{}{}, engine.Waiting)
	time.Sleep(2 * time.Second)
}

// deployPlain leaves runs that have ended, wait or are stopped.
func (f *freezer) deployPlain() {
	t, ctx, eng := f.T, f.Context(), openShop(f.T, f.pool, f.cfg, f.world)
	f.eng = eng
	defer eng.Close()
	work(eng)
	once, key := engine.SignalKey("once"), engine.Exclusive("key")

	f.start("Checkout", "completed", order("decline"), engine.Compensated)
	f.start("Checkout", "completed", order("wait"), engine.Waiting, engine.Restart(), engine.Labels(map[string]string{"tenant": "a"}))
	_, err := shop.GetCheckout(eng, "completed").AskConfirmation(ctx, shop.Confirmation{}, once)
	must(t, err)
	f.start("Checkout", "compensated", order("wait"), engine.Compensated, shop.WithConfirmation(shop.Confirmation{Declined: true}), once)
	for _, id := range []string{"signalled", "canceled", "terminated"} {
		f.start("Checkout", id, order("wait"), engine.Waiting)
	}
	must(t, eng.Act(ctx, "Checkout", "terminated", action(engine.Terminate, "")))
	f.start("Checkout", "continued", order("continue"), engine.Waiting)
	f.start("Checkout", "escalated", order("escalate"), engine.NeedsReview)
	f.start("Checkout", "halted", order("panic"), engine.NeedsReview)
	f.start("Checkout", "unwound", order("panic"), engine.NeedsReview)
	f.start("Checkout", "skipped", order("decline"), engine.NeedsReview)
	mend(t, eng, "Checkout", "skipped", engine.Skip, "")

	f.start("Checkout", "waiting", order("wait"), engine.Waiting, engine.InQueue(shop.Single))
	f.start("Checkout", "queued", order(""), engine.Pending, engine.InQueue(shop.Single))
	f.start("Checkout", "holder", order("wait"), engine.Waiting, key)
	f.start("Checkout", "blocked", order(""), engine.Pending, key)
	f.start("Checkout", "urgent", order(""), engine.Pending, key, engine.Priority(5))
	f.start("Checkout", "admitted", order(""), engine.Completed, engine.InQueue(shop.OnceACentury))
	f.start("Checkout", "throttled", order(""), engine.Pending, engine.InQueue(shop.OnceACentury))
	f.start("Checkout", "delayed", order(""), engine.Pending, engine.Delay(century))
	f.start("Checkout", "unripe", order(""), engine.Pending, engine.Delay(century), engine.Exclusive("unripe"))

	f.start("Deliver", "pivoted", 1, engine.NeedsReview)
	f.start("Deliver", "rewound", 0, engine.NeedsReview)
	mend(t, eng, "Deliver", "rewound", engine.Retry, "")

	f.start("Errand", "missing", "book", engine.Completed)
	f.start("Errand", "stands", "book", engine.Compensated)
	f.start("Errand", "landed", "book", engine.Compensated)
	f.start("Errand", "errors", "", engine.Compensated)
	f.start("Errand", "panicked", "look", engine.NeedsReview)
	f.start("Errand", "unstorable", "weigh", engine.NeedsReview)
	f.start("Errand", "confirmed", "weigh", engine.NeedsReview)
	f.start("Errand", "leaving", "join", engine.Compensating)
	f.proceed("Leave", f.start("Errand", "half-left", "join", engine.Compensating).Operations[2].Child.ID)

	f.start("Tour", "tour", order(""), engine.NeedsReview)
	mend(t, eng, "Tour", "tour", engine.Deny, "")
	f.start("Late", "late", struct{}{}, engine.Waiting)
	f.start("Upgrade", "new", struct{}{}, engine.Waiting, shop.WithProceed(shop.Proceed{}))
	f.proceed("Upgrade", "patched")
	must(t, eng.PauseSchedule(ctx, "Audit", "ann", "for the record"))
	f.rest("Upgrade", "patched", engine.Waiting)
}

// deployEncrypted leaves findings, and a worker that dies in the middle of its runs.
func (f *freezer) deployEncrypted() {
	f.cfg.Codec, f.cfg.Reconcile.Every = codec(f.T), century
	t, ctx, eng := f.T, f.Context(), openShop(f.T, f.pool, f.cfg, f.world)
	f.eng = eng
	work(eng)
	time.Sleep(2 * time.Second)
	findings, err := eng.Findings(ctx, engine.FindingFilter{Workflow: "Errand", RunID: "stands"})
	must(t, err)
	must(t, eng.CloseFinding(ctx, findings[0].ID, "ann", "for the record"))

	f.start("Checkout", "encrypted", order("wait"), engine.Waiting)
	f.start("Checkout", "running", order(""), engine.Waiting)
	f.start("Checkout", "compensating", order("decline"), engine.Compensating)
	f.start("Deliver", "pivoting", 2, engine.Waiting)
	f.start("Deliver", "orphaned", 2, engine.Waiting)
	must(t, eng.Act(ctx, "Deliver", "orphaned/below", action(engine.Terminate, "")))
	for id, step := range map[string]string{"probing": "book", "unlocking": "lock", "forgotten": "wire", "posting": "post", "importing": "import"} {
		f.start("Errand", id, step, engine.Running)
	}

	// This signal arrives, and its sender cannot record that.
	receiver := f.hold("Checkout", "delayed", "Confirmation")
	f.start("Errand", "sending", "signal", engine.Waiting)
	f.hold("Errand", "sending", "Proceed")
	must(t, receiver.Rollback(ctx))
	time.Sleep(2 * time.Second)

	go eng.Close() // The worker now claims nothing more, and waits for the attempts that hang.
	time.Sleep(time.Second)
}

// hold keeps a run from being written, by a signal that is never committed.
func (f *freezer) hold(workflow, id, signal string) pgx.Tx {
	tx, err := f.pool.Begin(f.Context())
	must(f.T, err)
	context.AfterFunc(f.Context(), func() { _ = tx.Rollback(context.Background()) })
	must(f.T, f.eng.Signal(f.Context(), workflow, id, signal, []byte("{}"), engine.InTx(tx)))
	return tx
}

// callWithNoWorker leaves starts, mail and actions that no worker has seen.
func (f *freezer) callWithNoWorker() {
	t, ctx, eng := f.T, f.Context(), openShop(f.T, f.pool, f.cfg, nil)
	f.eng = eng
	f.start("Checkout", "pending", order(""), engine.Pending)
	f.start("Checkout", "due", order(""), engine.Pending, engine.Delay(time.Second))
	f.start("Checkout", "ripe", order(""), engine.Pending, engine.Delay(time.Second), engine.InQueue(shop.Single))
	must(t, shop.PublishToured(inStory(ctx, "published"), eng, "published", shop.Toured{By: "a service"}))
	for _, id := range []string{"signalled", "delayed", "escalated"} {
		must(t, shop.GetCheckout(eng, id).SendConfirmation(ctx, shop.Confirmation{}, engine.SignalKey("once")))
	}
	must(t, eng.Cancel(ctx, "Checkout", "canceled", "for the record"))
	mend(t, eng, "Checkout", "unwound", engine.Unwind, "")
	mend(t, eng, "Deliver", "rewound", engine.Retry, "")
	mend(t, eng, "Errand", "confirmed", engine.Confirm, "2.5")
	_, err := eng.TriggerSchedule(ctx, "Audit", "ann", "for the record")
	must(t, err)
}

func (f *freezer) write() {
	var exports bytes.Buffer
	for run, err := range f.eng.Runs(f.Context(), engine.Filter{}) {
		must(f.T, err)
		export, err := f.eng.Export(f.Context(), run.Workflow, run.ID, engine.ExportOptions{Decrypt: run.ID != "encrypted", Secrets: run.ID == "tour"})
		must(f.T, errors.Join(err, json.NewEncoder(&exports).Encode(export)))
	}
	_, err := f.pool.Exec(f.Context(), "UPDATE "+schema+".workers SET name = 'host:1'")
	must(f.T, err)
	dump, err := exec.Command("pg_dump", "--schema="+schema+"*", "--inserts", "--no-owner", "--no-privileges", pgtest.URL(f.T)).Output()
	must(f.T, err)
	// Comments, psql's commands and the session's settings are not the database.
	dump = regexp.MustCompile(`(?m)^(--.*|\\.*|SET .*|SELECT pg_catalog.set_config.*|)\n`).ReplaceAll(dump, nil)
	for name, data := range map[string][]byte{"database.sql": dump, "exports.jsonl": exports.Bytes(), "shown.jsonl": show(f.T, f.eng)} {
		must(f.T, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
}
