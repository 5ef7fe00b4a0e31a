package exec

import (
	"context"
	"slices"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

// hasParent reports whether a parent waits for this run.
func (r *run) hasParent() bool { return r.Parent != nil && r.Parent.Op != 0 }

// pivotAnnounced reports whether a pivot may begin: every run above must first know not to start an undo.
// Each is announced, even right after another, since it protects what those runs have begun meanwhile.
func (r *run) pivotAnnounced(op *history.Op) bool {
	if r.starting {
		r.wantsPivot = max(r.wantsPivot, op.N+1)
	}
	return !r.hasParent() || r.ReportSent && r.Report.Has(history.PivotOpen) && op.N < r.Announced
}

// report keeps the parent informed, one report at a time, and returns whether it is.
func (r *run) report(final bool) bool {
	if !r.hasParent() {
		return true
	}
	if r.slot(r.Root()).task != nil {
		return false
	}
	if r.ReportSent {
		want := r.wantedReport(final)
		if want.Flags == r.Report&^history.PivotDone && want.Target == r.Announced || r.Report.Has(history.Final) {
			return true
		}
		r.append(want)
	}
	e := history.Event{Kind: history.Reported, Op: r.Parent.Op, Flags: r.Report, Target: r.Announced, Content: history.Content{Text: r.ReportText}}
	if r.Report.Has(history.Final) {
		if e.Err = r.failure(); e.Err == nil {
			e.Value, e.Owed = r.Root().Value, r.Debts()
		}
	}
	// A signal's key is derived in the same way from its operation's number, and may go to the same inbox.
	key := "report:" + r.UID.Derive(r.Generation, r.Reports).String()
	self, parent, pivotNews, known := r.ref(), r.Parent, r.PivotNews, r.Lineage
	t := r.newTask(r.Root(), history.Report)
	t.Attempt = r.Reports
	t.send = func(ctx context.Context, env *Env) (err error) {
		if pivotNews {
			if t.learned, err = tellAbove(ctx, env, self, known, key, e.Flags); err != nil {
				return err
			}
		}
		return tell(ctx, env, parent, key, e)
	}
	r.launchLater(t)
	return false
}

func (r *run) wantedReport(final bool) history.Event {
	e := history.Event{Kind: history.Reporting, Target: max(r.Announced, r.wantsPivot)}
	// A pivot that is open when its run is terminated may have happened, and nobody will find out.
	if r.PivotUntold && r.PastPivot() || final && r.OwnPivotOpen() {
		e.Flags |= history.PivotDone
	}
	if final {
		if e.Flags |= history.Final; r.Lasting() {
			e.Flags |= history.Lasting
		}
		return e
	}
	if r.OwnPivotOpen() || r.wantsPivot > 0 {
		e.Flags |= history.PivotOpen
	}
	if r.Status() == history.NeedsReview {
		e.Flags |= history.InReview
		e.Text = r.Reviews()[0].Text
	}
	return e
}

// tellAbove passes the flags of a pivot to each run above the parent, farthest first. The
// runs between cannot relay them, since the pivot would not wait for their workers.
//
// It returns the lineage if that was not known. The run records it, because the runs between
// may end and be deleted while the pivot is open, and those above them still wait for its end.
func tellAbove(ctx context.Context, env *Env, self journal.Ref, known []byte, key string, flags history.Flags) (learned []byte, err error) {
	var chain []history.Event
	if known != nil {
		chain, err = history.Format{}.Decode(nil, known)
	} else if chain, err = lineage(ctx, env, self); err == nil {
		learned, err = history.Format{}.Encode(chain)
	}
	if err != nil || len(chain) < 2 {
		return nil, err
	}
	for i, above := range slices.Backward(chain[1:]) {
		e := history.Event{Kind: history.Pivoting, Name: self.UID.String(), Flags: flags & (history.PivotOpen | history.PivotDone),
			Link: &history.Link{UID: chain[i].Link.UID, Op: above.Link.Op}}
		if err := tell(ctx, env, above.Link, key, e); err != nil {
			return nil, err
		}
	}
	return learned, nil
}

// lineage returns a Link to each run that a pivot protects above its own, nearest first.
// It ends at a detached child or a compensation, neither of which protects its parent.
func lineage(ctx context.Context, env *Env, run journal.Ref) (chain []history.Event, err error) {
	for {
		rows, err := env.Journal.History(ctx, run, 0, 0, nil)
		if err != nil {
			return nil, err
		}
		events, err := env.Format.Decode(nil, rows...)
		if err != nil || len(events) == 0 { // Retention may have deleted a run that was terminated.
			return chain, err
		}
		started := events[0]
		if started.Link == nil || started.Link.Op == 0 || started.Flags.Has(history.Undoes) {
			return chain, nil
		}
		chain, run = append(chain, history.Event{Link: started.Link}), ref(started.Link)
	}
}
