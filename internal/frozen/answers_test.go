package frozen

import (
	"errors"
	"testing"

	"github.com/sagagen/sagagen/runtime/engine"
	shop "github.com/sagagen/sagagen/testdata/frozen/v1"
)

func TestTheFirstFormatsDatabaseRefusesWhatItDid(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	pool, cfg := thaw(t)
	eng := open(t, pool, cfg)
	_, conflict := shop.StartCheckout(ctx, eng, "pending", order("wait"))
	_, refusal := shop.GetCheckout(eng, "compensated").AskConfirmation(ctx, shop.Confirmation{}, engine.SignalKey("once"))
	for what, c := range map[string]struct{ got, want error }{
		"another input":           {conflict, engine.ErrConflict},
		"a refused signal":        {refusal, shop.ErrNone},
		"a signal while undoing":  {shop.GetCheckout(eng, "compensating").SendConfirmation(ctx, shop.Confirmation{}), engine.ErrTooLate},
		"a cancel after a pivot":  {eng.Cancel(ctx, "Deliver", "pivoted", "no"), engine.ErrTooLate},
		"an input of a bad shape": {eng.Start(ctx, "Checkout", "bad", []byte(`{"Cents":"1"}`)), engine.ErrInvalid},
		"a result of a bad shape": {eng.Act(ctx, "Errand", "unstorable", action(engine.Confirm, `"1"`)), engine.ErrRefused},
		"a retry in doubt":        {eng.Act(ctx, "Checkout", "review", action(engine.Retry, "")), engine.ErrRefused},
		"a retry of half an undo": {eng.Act(ctx, "Errand", "half-left", action(engine.Retry, "")), engine.ErrRefused},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("%s gave %v, want %v", what, c.got, c.want)
		}
	}
	if plain, err := engine.Open(ctx, pool, engine.Config{Schema: cfg.Schema}); err == nil {
		plain.Close()
		t.Error("it opened without its codec")
	}
}

func TestAWorkerOfTheFirstFormatIsSeenToServeItsRuns(t *testing.T) {
	t.Parallel()
	pool, cfg := thaw(t)
	_, err := pool.Exec(t.Context(), "UPDATE "+cfg.Schema+".workers SET expires_at = now() + interval '1 day'")
	must(t, err)
	eng := open(t, pool, cfg)
	for _, id := range []string{"old", "patched", "new"} {
		if run, err := eng.Describe(t.Context(), "Upgrade", id); err != nil || run.Unserved != "" {
			t.Errorf("%s is unserved: %s: %v", id, run.Unserved, err)
		}
	}
}

func TestTheFirstFormatsErrorsKeepTheirIdentity(t *testing.T) {
	t.Parallel()
	pool, cfg := thaw(t)
	err := shop.GetErrand(open(t, pool, cfg), "errors").Result(t.Context())
	for _, kept := range keptErrors {
		if !errors.Is(err, kept) {
			t.Errorf("%q is lost", kept)
		}
	}
}

func TestTheFirstFormatsFindingsAreNotFoundAgain(t *testing.T) {
	t.Parallel()
	pool, cfg := thaw(t)
	eng := openShop(t, pool, cfg, func(story, _ string) error { return map[string]error{"missing": shop.ErrNone}[story] })
	for id, open := range map[string]int{"missing": 1, "landed": 1, "stands": 0} {
		r, err := eng.Reconcile(t.Context(), "Errand", id)
		must(t, err)
		all, err := eng.Findings(t.Context(), engine.FindingFilter{Workflow: "Errand", RunID: id, Closed: true})
		if err != nil || r.Checked != 1 || len(r.Findings) != open || len(all) != 1 {
			t.Errorf("%s gave %+v, and has %+v: %v", id, r, all, err)
		}
	}
}
