package engine_test

import (
	"context"
	"errors"
	"testing"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

func TestAChildThatSignalsItsParentStillReportsItsEnd(t *testing.T) {
	w := newWorld(t)
	w.worker(sequence("child", "wait"),
		named("child", func(ctx saga.Context) error { return bind.Signal(ctx, "main", "r", "Go", new("")) })).start().completes()
}

func TestAPivotHoldsBackUndosInARunThatItsOwnRunHasSignalled(t *testing.T) {
	t.Parallel()
	for _, below := range []string{"parent", "grandparent"} {
		t.Run(below, func(t *testing.T) {
			w := newWorld(t)
			g := w.gate()
			x := pivot(w.stepDoing("x", func(context.Context) error { g.pass(); return nil }))
			last := func(ctx saga.Context) error {
				return errors.Join(bind.Signal(ctx, "main", "r", "Other", new("")), do(ctx, "x"))
			}
			child := named("child", last)
			if below == "grandparent" {
				child = named("child", descendant("last"))
			}
			r := w.worker(failBesidePivot("child"), child, named("last", last), x).start()
			r.waits()
			w.must(r.Send(w.ctx, "Pivot", new(""), nil))
			g.reached()
			r.send("")
			r.attemptEnded("refuse", "rejection")
			equal(w, "the attempts at a", r.endings("a"), []string{"step success"})
			g.open()
			r.stops("after_pivot")
			w.expect("a")
		})
	}
}

func TestAPivotsEndIsHeardThoughRetentionHasDeletedARunBetween(t *testing.T) {
	w := newWorld(t)
	w.retain()
	r := w.worker(sequence("a", "child"), named("child", descendant("grandchild")), named("grandchild", descendant("last")),
		named("last", doing("x")), pivot(w.lostReply("x"))).start()
	last := r.descendant("last")
	last.stops("in_doubt")
	between := r.descendant("grandchild")
	between.act(engine.Terminate)
	r.until("main to fail", func(d engine.Run) bool { return d.Status == "compensating" })
	w.eventually("the run between to go", between.gone)
	last.act(engine.Terminate)
	r.stops("after_pivot")
	w.expect("a", "x")
}
