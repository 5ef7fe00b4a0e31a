package frozen

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
	shop "github.com/sagagen/sagagen/testdata/frozen/v1"
)

const bought, undone = "charge 4111, reserve", "release, refund 4111"

// stories says how each stored run ends, and every call that it takes to get there.
// freeze_test.go says how each came to be.
var stories = []struct {
	workflow, id string
	err          error
	calls        string
}{
	{"Checkout", "completed", nil, ""},
	{"Checkout", "compensated", shop.Declined{Code: 5}, ""},
	{"Checkout", "terminated", saga.ErrTerminated, ""},
	{"Checkout", "pending", nil, bought},
	{"Checkout", "running", nil, "charge 4111 #2, reserve"},
	{"Checkout", "signalled", nil, ""},
	{"Checkout", "encrypted", nil, ""},
	{"Checkout", "canceled", saga.ErrCanceled, undone},
	{"Checkout", "continued", shop.Declined{Code: 5}, "release, release, refund 4111, refund 4111"},
	{"Checkout", "compensating", shop.Declined{Code: 51}, "refund 4111 #2"},
	{"Checkout", "review", nil, "reserve #2"},
	{"Checkout", "escalated", nil, ""},
	{"Checkout", "halted", saga.ErrUnwound, undone},
	{"Checkout", "unwound", saga.ErrUnwound, undone},
	{"Checkout", "skipped", shop.Declined{Code: 51}, "refund 4111 #2"},
	{"Checkout", "shaped", nil, bought},

	{"Checkout", "waiting", shop.Declined{Code: 5}, undone},
	{"Checkout", "queued", nil, bought},
	{"Checkout", "ripe", nil, bought},
	{"Checkout", "holder", shop.Declined{Code: 5}, undone},
	{"Checkout", "urgent", nil, bought},
	{"Checkout", "blocked", nil, bought},
	{"Checkout", "due", nil, bought},
	{"Checkout", "throttled", saga.ErrCanceled, ""},
	{"Checkout", "delayed", saga.ErrCanceled, ""},
	{"Checkout", "unripe", saga.ErrCanceled, ""},

	{"Deliver", "pivoting", nil, "ship #2, say floor 0, say floor 1, say floor 2"},
	{"Deliver", "orphaned", saga.ErrTerminated, "ship #2, say floor 0, release"},
	{"Deliver", "pivoted", nil, "say floor 0 #2, say floor 1"},
	{"Deliver", "rewound", nil, "say floor 0 #3"},

	{"Errand", "probing", nil, "find #2, say found"},
	{"Errand", "unlocking", &shop.Jam{Tray: 1}, "unlock #2"},
	{"Errand", "forgotten", saga.ErrUnknownOutcome, ""},
	{"Errand", "posting", nil, "post #2, say done"},
	{"Errand", "importing", nil, "import from 1000 #2, say done"},
	{"Errand", "sending", nil, "say done"},
	{"Errand", "panicked", nil, "look #2, say done"},
	{"Errand", "unstorable", nil, "say 1.5"},
	{"Errand", "confirmed", nil, "say 2.5"},
	{"Errand", "leaving", shop.ErrNone, "say left the club"},
	{"Errand", "half-left", shop.ErrNone, ""},

	{"Tour", "tour", shop.ErrNone, "say 26 1 9007199254740993 [true true true true true], release, refund 4111"},
	{"Late", "late", saga.ErrDeadline, "release"},
	{"Upgrade", "old", nil, "say old"},
	{"Upgrade", "patched", nil, "say patched"},
	{"Upgrade", "new", nil, "say new"},
	{"Thank", "published", nil, "say thanks to a service"},
	{"Thank", "subscribed", nil, "say thanks to a stranger"},
}

func TestTheFirstFormatsRunsFinishWithExactlyTheirEffects(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	pool, cfg := thaw(t)
	// A worker would do this itself, after a lease. A short lease could run out on a busy machine, and repeat calls.
	_, err := pool.Exec(ctx, "DELETE FROM "+cfg.Schema+".workers")
	must(t, err)
	var thawed time.Time
	must(t, pool.QueryRow(ctx, "SELECT now()").Scan(&thawed))
	var calls, alerts ledger
	cfg.Reconcile.Every = century // The stored pass is recent enough, so no probe is asked.
	cfg.OnAlert = func(_ context.Context, a engine.Alert) error {
		// Whether a run is stuck again depends on how long it was frozen.
		if a.At.Before(thawed) && (a.Kind != engine.AlertStuck || a.Attempt > 1) {
			_ = alerts.add(a.Values["story"], strings.TrimSpace(fmt.Sprint(a.Kind, " ", a.Reason, " ", a.Step)))
		}
		return nil
	}

	// A program without the code goes by the stored shapes and subscriptions.
	stranger := open(t, pool, cfg)
	must(t, stranger.Start(inStory(ctx, "shaped"), "Checkout", "shaped", fmt.Appendf(nil, `{"Cents":%d,"Card":"4111"}`, int64(cents))))
	must(t, shop.PublishToured(inStory(ctx, "subscribed"), stranger, "subscribed", shop.Toured{By: "a stranger"}))

	eng := openShop(t, pool, cfg, calls.add)
	finish(t, eng)
	eventually(t, "the stored alerts", func() bool { return len(alerts.of("review", "landed")) >= 3 })
	eng.Close()

	want := 0
	for _, s := range stories {
		if got := strings.Join(calls.of(s.id), ", "); got != s.calls {
			t.Errorf("%s called %q, want %q", s.id, got, s.calls)
		}
		if err := result(ctx, stranger, s.workflow, s.id); !errors.Is(err, s.err) {
			t.Errorf("%s gave %v, want %v", s.id, err, s.err)
		}
		want += len(calls.of(s.id))
	}
	same(t, "the schedules' calls", slices.Sorted(slices.Values(calls.of(""))), "say audit, say census true")
	if len(calls.of()) != want+2 {
		t.Errorf("there are calls of other runs among %q", calls.lines)
	}
	same(t, "the turns in a queue", calls.turns("waiting", "queued", "ripe"), "waiting, queued, ripe")
	same(t, "the turns at a key", calls.turns("holder", "blocked", "urgent"), "holder, urgent, blocked")
	same(t, "the alerts", slices.Sorted(slices.Values(alerts.of())), "finding landed Book, stopped in_doubt Reserve, stuck overdue")
	if run := await(t, stranger, "Checkout", "delayed", engine.Compensated); len(run.Unread) != 2 {
		t.Errorf("a signal that was delivered again was not dropped: %+v", run.Unread)
	}
}

// finish does what the stored runs wait for, and returns when all have ended.
func finish(t *testing.T, eng *engine.Engine) {
	ctx := t.Context()
	schedules, err := eng.Schedules(ctx)
	must(t, err)
	census := schedules[1].LastRun
	work(eng)

	// By the end of these, queues and delays have had every chance to let a run go too soon.
	await(t, eng, "Checkout", "due", engine.Completed)
	await(t, eng, "Deliver", "orphaned/below/below", engine.Completed)
	for _, id := range []string{"encrypted", "waiting", "holder", "continued"} {
		must(t, shop.GetCheckout(eng, id).SendConfirmation(ctx, shop.Confirmation{Declined: id != "encrypted"}))
	}
	leave := await(t, eng, "Errand", "leaving", engine.Compensating).Operations[2].Child.ID
	for id, workflow := range map[string]string{"tour": "Tour", "late": "Late", "old": "Upgrade", "patched": "Upgrade", "new": "Upgrade", leave: "Leave", census: "Census"} {
		must(t, eng.Signal(ctx, workflow, id, "Proceed", []byte("{}")))
	}
	await(t, eng, "Checkout", "ripe", engine.Completed)
	for _, id := range []string{"throttled", "delayed", "unripe"} {
		must(t, eng.Cancel(ctx, "Checkout", id, "it has a century to wait"))
	}
	mend(t, eng, "Checkout", "review", engine.Deny, "")
	mend(t, eng, "Checkout", "escalated", engine.Confirm, "")
	mend(t, eng, "Checkout", "halted", engine.Unwind, "")
	mend(t, eng, "Checkout", "skipped", engine.Retry, "")
	mend(t, eng, "Deliver", "orphaned", engine.Unwind, "")
	mend(t, eng, "Deliver", "pivoted/below", engine.Retry, "")
	mend(t, eng, "Errand", "panicked", engine.Retry, "")
	mend(t, eng, "Errand", "unstorable", engine.Confirm, "1.5")
	mend(t, eng, "Errand", "half-left", engine.Confirm, "")

	await(t, eng, "Census", census, engine.Completed)
	eventually(t, "the triggered run", func() bool {
		schedules, err := eng.Schedules(ctx)
		return err == nil && schedules[0].LastRun != ""
	})
	eventually(t, "every run to end", func() bool {
		for run, err := range eng.Runs(ctx, engine.Filter{}) {
			if must(t, err); !run.Status.Finished() && run.Workflow != "Census" && run.ID != "schedule" {
				return false
			}
		}
		return true
	})
}

// result returns the error that a run ended with, or one for a wrong receipt.
func result(ctx context.Context, eng *engine.Engine, workflow, id string) error {
	if workflow != "Checkout" {
		return map[string]interface{ Result(context.Context) error }{
			"Deliver": shop.GetDeliver(eng, id), "Errand": shop.GetErrand(eng, id), "Tour": shop.GetTour(eng, id),
			"Late": shop.GetLate(eng, id), "Upgrade": shop.GetUpgrade(eng, id), "Thank": shop.GetThank(eng, id),
		}[workflow].Result(ctx)
	}
	receipt, err := shop.GetCheckout(eng, id).Result(ctx)
	if err == nil && receipt.Cents != cents {
		return fmt.Errorf("the receipt %+v", receipt)
	}
	return err
}

func same(t *testing.T, what string, got []string, want string) {
	t.Helper()
	if got := strings.Join(got, ", "); got != want {
		t.Errorf("%s are %q, want %q", what, got, want)
	}
}

// ledger is what happened in each story, in order.
type ledger struct {
	mu    sync.Mutex
	lines [][2]string
}

func (l *ledger) add(story, what string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, [2]string{story, what})
	return nil
}

func (l *ledger) column(n int, stories []string) (column []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, line := range l.lines {
		if stories == nil || slices.Contains(stories, line[0]) {
			column = append(column, line[n])
		}
	}
	return column
}

// of returns what happened in the given stories, or with none in all.
func (l *ledger) of(stories ...string) []string { return l.column(1, stories) }

// turns returns the order in which the stories followed one another.
func (l *ledger) turns(stories ...string) []string { return slices.Compact(l.column(0, stories)) }
