package engine_test

import (
	"errors"
	"testing"

	"github.com/sagagen/sagagen/internal/scenario"
)

func TestGeneratedCodeCarriesDebtsSignalsStateAndErrorsAcrossProcesses(t *testing.T) {
	w := newWorld(t)
	n := w.client()
	w.must(scenario.RegisterSagas(n.Engine, &scenario.Bank{Note: w.note}))
	n.work()

	plan, err := scenario.StartPlan(w.ctx, w.client().Engine, "plan", 0)
	w.must(err)
	for _, cents := range []int64{30, 40, 125} {
		w.must(plan.SendDue(w.ctx, scenario.Due{Cents: cents}))
	}
	_, err = plan.Result(w.ctx)
	w.failsSaying(err, "after 70: over the limit by 25")
	limit, _ := errors.AsType[*scenario.LimitError](err)
	equal(w, "the error's type", limit, &scenario.LimitError{Over: 25})
	paid, err := plan.ReadPaid(w.ctx)
	w.must(err)
	equal(w, "the state", paid.Cents, 70)
	w.expect("charge 30", "charge 40", "refund receipt 40", "refund receipt 30")
}
