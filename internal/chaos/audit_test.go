//go:build linux

package chaos

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/internal/chaos/ledger"
	"github.com/sagagen/sagagen/internal/chaos/workload"
	"github.com/sagagen/sagagen/runtime/engine"
)

// The checks.
const (
	lostStart    = "a start or an event was lost, or outlived its rollback"
	wrongSignal  = "a signal or a reply was lost, doubled or made up"
	wrongOutcome = "a run's outcome is wrong"
	lostEffect   = "an effect is missing"
	doubled      = "an effect was doubled"
	missedUndo   = "an undo was missed"
	wrongUndo    = "an undo was wrong"
	badHistory   = "a history is damaged"
	overLimit    = "a limit was exceeded"
	stuck        = "a run is stuck"
	needless     = "a run stopped for review without need"
	leaked       = "a goroutine leaked"
	unclean      = "a process did not start or stop cleanly"
	logged       = "the engine logged an error"
)

// auditor compares the plans, what callers were told, the database and the ledger, once all is still.
type auditor struct {
	*round
	statuses map[engine.Link]engine.Status
	postings map[string][]ledger.Entry // By item.
	spans    map[string][]span         // By the queue or key whose limit they count against.
	sketches int
}

// span is the serials of a run's first and last effects. It was under way all that time.
type span struct{ first, last int }

func (r *round) audit() {
	a := &auditor{round: r, statuses: map[engine.Link]engine.Status{}, postings: map[string][]ledger.Entry{}, spans: map[string][]span{}}
	ctx := r.t.Context()
	for run, err := range r.eng.Runs(ctx, engine.Filter{Limit: 1000}) {
		r.must(err)
		link := engine.Link{Workflow: run.Workflow, ID: run.ID}
		a.statuses[link] = run.Status
		r.count("runs, with children and subscribers", 1)
		r.count("runs "+string(run.Status), 1)
		if !run.Status.Finished() {
			a.blame(link, stuck, "it is %s", run.Status)
		}
	}
	a.histories()
	r.pool.Reset() // Its connections may be from before a crash.
	var item string
	var e ledger.Entry
	rows, _ := r.pool.Query(ctx, `SELECT item, serial, key, undoes IS NOT NULL, coalesce(undoes, 0) FROM postings ORDER BY serial`)
	_, err := pgx.ForEachRow(rows, []any{&item, &e.Serial, &e.Key, &e.Undo, &e.Of}, func() error {
		a.postings[item] = append(a.postings[item], e)
		r.count("effects and undos in transactions", 1)
		return nil
	})
	r.must(err)
	r.count("effects and undos in the ledger", r.ledger.Len())

	for i := range r.stories {
		if s := &r.stories[i]; s.over {
			a.story(s, workload.NewPlan(r.seed, s.n))
		}
	}
	a.limits()
}

// mostHistories bounds the time that a long round spends on reading histories.
const mostHistories = 5000

// histories checks that finished runs' histories, or a random sample of them, still read as they ended.
func (a *auditor) histories() {
	links := slices.Collect(maps.Keys(a.statuses))
	for _, link := range links[:min(len(links), mostHistories)] {
		run, err := a.eng.Describe(a.t.Context(), link.Workflow, link.ID)
		if status := a.statuses[link]; err != nil || status.Finished() && run.Status != status {
			a.blame(link, badHistory, "its row says %s, and its history %q", status, run.Status)
		}
	}
}

// blame reports a violation by a run. The first few come with its history.
func (a *auditor) blame(link engine.Link, check, format string, args ...any) {
	text := link.ID + ": " + fmt.Sprintf(format, args...)
	if a.sketches++; a.sketches <= 100 {
		if run, err := a.eng.Describe(a.t.Context(), link.Workflow, link.ID); err == nil {
			text += "\n" + sketch(run)
		} else {
			text += "\n  " + err.Error()
		}
	}
	a.violate(check, "%s", text)
}

// trial is the audit of one plan.
type trial struct {
	*auditor
	link      engine.Link
	completed bool
	receipts  map[string]int
}

func (t *trial) fail(check, format string, args ...any) { t.blame(t.link, check, format, args...) }

func (a *auditor) story(s *story, p workload.Plan) {
	t := &trial{auditor: a, link: engine.Link{Workflow: "Journey", ID: p.ID}, completed: s.outcome.Fate == done, receipts: map[string]int{}}
	if p.Event || p.Abandoned {
		t.unawaited(p)
		return
	}
	t.outcome(s, p)
	for _, r := range s.outcome.Report.Receipts {
		t.receipts[r.Item] = r.Serial
	}
	for _, leg := range p.Legs {
		t.leg(leg)
	}
	if t.completed {
		t.notes(s, p)
	} else {
		t.undoOrder(p)
	}
	if p.Queued || p.Exclusive != "" {
		t.measure(p)
	}
}

func (t *trial) unawaited(p workload.Plan) {
	workflows := []string{"Journey"}
	if p.Event {
		workflows = []string{"Audit", "Mirror"}
	}
	for _, w := range workflows {
		t.link.Workflow = w
		if status, exists := t.statuses[t.link]; exists == p.Abandoned {
			t.fail(lostStart, "its transaction rolled back: %v; the status of %s is %q", p.Abandoned, w, status)
		}
	}
	t.completed = !p.Abandoned
	for _, leg := range p.Legs {
		t.leg(leg)
	}
}

func (t *trial) outcome(s *story, p workload.Plan) {
	allowed, want := false, engine.Compensated
	switch s.outcome.Fate {
	case done:
		allowed, want = !p.Refused() && p.Legs[len(p.Legs)-1].Shape != workload.Idle, engine.Completed
	case refused:
		allowed = p.Refused()
	case canceled:
		allowed = p.Canceled
	}
	if status := t.statuses[t.link]; !allowed || status != want {
		t.fail(wrongOutcome, "Result said %q, the status is %q, and the plan is %+v", s.outcome.Fate, status, p)
	}
}

func (t *trial) leg(leg workload.Leg) {
	receipts, effects := 0, 0
	for _, it := range leg.Items {
		standing, entries := t.standing(it)
		serial, reported := t.receipts[it.Name]
		if effects += len(standing); reported {
			receipts++
		}
		switch {
		case len(standing) > 1:
			t.fail(doubled, "%+v stands %d times: %+v", it, len(standing), entries)
		case leg.Shape == workload.Emit, it.Kind == workload.ReadOnly, it.Kind == workload.NoUndo && serial == 0:
		case !reported && len(standing) > 0:
			t.fail(missedUndo, "%+v stands: %+v", it, entries)
		case reported && len(standing) == 0 && slices.ContainsFunc(entries, func(e ledger.Entry) bool { return e.Undo }):
			t.fail(wrongUndo, "%+v was undone, and the run reports it: %+v", it, entries)
		case reported && !slices.Contains(standing, serial):
			t.fail(lostEffect, "the run reports %+v as entry %d: %+v", it, serial, entries)
		}
	}
	want := len(leg.Items)
	switch leg.Shape {
	case workload.Emit:
		// Subscribers are not undone, and a cancel may come before the event or after it.
		if effects < want && (t.completed || effects > 0) {
			t.fail(lostStart, "the subscribers of %s took %d of %d items", leg.Name, effects, want)
		}
		return
	case workload.Race:
		want = 1
	case workload.Fallback:
		want = 0
	}
	if t.completed && receipts != want {
		t.fail(wrongOutcome, "leg %s has %d receipts, want %d", leg.Name, receipts, want)
	}
}

// standing checks each call of an item's step, and returns the serials of the effects that were not undone.
func (t *trial) standing(it workload.Item) (serials []int, entries []ledger.Entry) {
	inTx := it.Kind == workload.PgxTx || it.Kind == workload.SQLTx
	if entries = t.ledger.Entries(it.Name); inTx {
		entries = t.postings[it.Name]
	}
	type call struct{ effect, undos int }
	calls := map[string]call{}
	for _, e := range entries {
		c := calls[e.Key]
		switch {
		case !e.Undo && c.effect == 0:
			if c.effect = e.Serial; c.undos > 0 {
				t.fail(missedUndo, "%+v landed after its undo: %+v", it, entries)
				c.undos = 0
			}
		case !e.Undo && it.Kind == workload.Idempotent:
			t.count("repeats of idempotent steps, with the same key", 1)
		case !e.Undo:
			t.fail(doubled, "%+v: %+v", it, entries)
		case inTx && c.undos > 0:
			t.fail(wrongUndo, "%+v was undone twice: %+v", it, entries)
		case it.Kind != workload.UndoneBefore && (c.effect == 0 || e.Of != c.effect):
			t.fail(wrongUndo, "the undo of %+v names no effect of its step: %+v", it, entries)
		default:
			c.undos++
		}
		calls[e.Key] = c
	}
	// Only a step whose doubt was undone is called a second time.
	if len(calls) > 1 && it.Kind != workload.UndoneBefore {
		t.fail(doubled, "%+v has %d keys: %+v", it, len(calls), entries)
	}
	for _, c := range calls {
		if c.effect != 0 && c.undos == 0 {
			serials = append(serials, c.effect)
		}
	}
	return serials, entries
}

// undoOrder checks that steps taken one after the other, in children and earlier histories too, were undone last first.
func (t *trial) undoOrder(p workload.Plan) {
	before := math.MaxInt
	for _, leg := range p.Legs {
		if leg.Shape != workload.Steps && leg.Shape != workload.Child {
			continue
		}
		for _, it := range leg.Items {
			entries := t.ledger.Entries(it.Name)
			i := slices.IndexFunc(entries, func(e ledger.Entry) bool { return e.Undo })
			if i < 0 || it.Kind == workload.UndoneBefore {
				continue
			}
			if entries[i].Serial > before {
				t.fail(wrongUndo, "%+v was undone after an earlier step", it)
			}
			before = entries[i].Serial
		}
	}
}

// notes checks a completed run's signals. It cannot have completed without one for each leg that waits.
func (t *trial) notes(s *story, p workload.Plan) {
	if len(s.late) > 0 {
		t.fail(wrongSignal, "it completed, though what legs %v waited for was called too late", s.late)
	}
	seen := map[workload.Note]bool{}
	var firsts, want []string
	for _, leg := range p.Legs {
		if leg.Shape == workload.Listen {
			want = append(want, leg.Name)
		}
	}
	for _, note := range s.outcome.Report.Notes {
		if seen[note] || note.Try == rolledBack {
			t.fail(wrongSignal, "it got %+v", s.outcome.Report.Notes)
		}
		if seen[note] = true; slices.Contains(want, note.Leg) && !slices.Contains(firsts, note.Leg) {
			firsts = append(firsts, note.Leg)
		}
	}
	if !slices.Equal(firsts, want) {
		t.fail(wrongSignal, "it got notes for %v, sent in the order %v", firsts, want)
	}
}

// measure notes when a run was under way. Only first effects count, since a repeat may land after the run has ended.
func (t *trial) measure(p workload.Plan) {
	var serials []int
	for _, leg := range []workload.Leg{p.Legs[0], p.Legs[len(p.Legs)-1]} {
		if entries := t.ledger.Entries(leg.Items[0].Name); len(entries) > 0 {
			serials = append(serials, entries[0].Serial)
		}
	}
	if len(serials) < 2 {
		return // Its effects have been reported missing.
	}
	if p.Queued {
		t.spans[string(workload.Narrow)] = append(t.spans[string(workload.Narrow)], span{serials[0], serials[1]})
	}
	if p.Exclusive != "" {
		t.spans[p.Exclusive] = append(t.spans[p.Exclusive], span{serials[0], serials[1]})
	}
}

func (a *auditor) limits() {
	for name, spans := range a.spans {
		changes := map[int]int{}
		for _, s := range spans {
			changes[s.first], changes[s.last] = 1, -1
		}
		now, peak, limit := 0, 0, 1
		for _, serial := range slices.Sorted(maps.Keys(changes)) {
			now += changes[serial]
			peak = max(peak, now)
		}
		if name == string(workload.Narrow) {
			limit = workload.Width
			a.count(fmt.Sprintf("most runs at once in a queue of %d", limit), peak)
		}
		if peak > limit {
			a.violate(overLimit, "%s had %d runs at once, and allows %d", name, peak, limit)
		}
	}
}
