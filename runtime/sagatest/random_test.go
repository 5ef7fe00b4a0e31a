package sagatest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

// For a longer search: go test -run Random -rapid.checks=100000 -rapid.seed=0
func TestRandomWorkflowsCutAtRandomPointsLoseAndDoubleNoEffect(t *testing.T) {
	t.Parallel()
	c := newConfig(t, slog.DiscardHandler, []Option{Patience(time.Minute)})
	programs := block(3, true)
	rapid.Check(t, func(rt *rapid.T) {
		workflow, body := rapid.SampledFrom([]int{0, 1, 2, 3}).Draw(rt, "workflow"), programs.Draw(rt, "program")
		if rapid.IntRange(0, 2).Draw(rt, "fan-out") == 0 {
			body = fanOuts.Draw(rt, "branches")
		}
		faults, upsets := dice(rapid.SliceOfN(throws(8), 0, 24).Draw(rt, "faults")), dice(rapid.SliceOfN(throws(30), 0, 24).Draw(rt, "upsets"))
		answers := rapid.SliceOfN(rapid.IntRange(0, 59), 4, 16).Draw(rt, "answers")

		l := newLedger(c, &faults)
		l.linger = rapid.Bool().Draw(rt, "linger")
		err := errors.Join(l.play(flavours[workflow].Name, body, upsets, answers), l.audit(), l.auditPivots(), l.env.close())
		if err != nil {
			rt.Fatalf("%s %v\n%s\n%s\n%v", flavours[workflow].Name, body, l.env.tell(), l.histories(), err)
		}
	})
}

// throw lets some moments pass, then picks one of the things that can happen.
type throw struct{ After, Pick int }

func throws(most int) *rapid.Generator[throw] {
	return rapid.Custom(func(t *rapid.T) throw {
		return throw{rapid.IntRange(0, most).Draw(t, "after"), rapid.IntRange(0, 255).Draw(t, "pick")}
	})
}

type dice []throw

func (d *dice) roll() (pick int, ok bool) {
	if len(*d) == 0 {
		return 0, false
	}
	next := &(*d)[0]
	if next.After--; next.After >= 0 {
		return 0, false
	}
	*d = (*d)[1:]
	return next.Pick, true
}

func (d *dice) choose(p point) Fault {
	if pick, ok := d.roll(); ok {
		return p.faults[pick%len(p.faults)]
	}
	return None
}

func newLedger(c *config, faults *dice) *ledger {
	*faults = slices.Clone(*faults)
	e := newEnv(c, faults)
	e.client = client.New(exec.Env{Journal: driven{e.journal, e}, Logger: c.logger,
		Begin: func(context.Context, exec.TxKind, time.Duration) (journal.StepTx, error) {
			return stage{&stagedTx{}}, nil
		}})
	e.Operator = engine.Operate(e.client.Handle())
	return &ledger{env: e, effects: map[string]*effect{}, undos: map[string]bool{}, excused: map[string]bool{}}
}

// play takes the worker's turn, and upsets the runs between its moves.
func (l *ledger) play(workflow string, body []statement, upsets dice, answers []int) error {
	e, ctx := l.env, context.Background()
	e.turn <- struct{}{}
	defer func() { <-e.turn }()
	if err := l.register(); err != nil {
		return err
	}
	if _, err := bind.Start(ctx, e, randomPackage, workflow, "top", &program{Body: body}, nil); err != nil {
		return err
	}
	upsets = slices.Clone(upsets)
	for range 20_000 {
		if pick, ok := upsets.roll(); ok {
			l.upset(ctx, pick)
			continue
		}
		next := e.move()
		for _, s := range e.sessions {
			s.Linger = l.linger
		}
		if e.failed != nil {
			return e.failed
		}
		// An operator looks only when no request is on its way, and may look while other runs go on.
		if next > e.journal.Now() && len(e.timers) == 0 && len(answers) > 0 && (next == history.Never || answers[0]%2 == 1) && l.answer(ctx, answers[0]/2) {
			answers = answers[1:]
		} else if next == history.Never {
			return nil
		} else {
			e.journal.SetNow(max(next, e.journal.Now()))
		}
	}
	return errors.New("the runs never come to rest")
}

func (l *ledger) upset(ctx context.Context, pick int) {
	e := l.env
	runs, what, which := e.journal.Runs(), pick%10, pick/10
	run := runs[which%len(runs)].Key
	var err error
	switch {
	case what <= 1 && len(e.sessions) > 0:
		s := e.sessions[which%len(e.sessions)]
		e.note(s.Ref.Key, "the worker dies")
		e.crash(s)
	case what == 2 && len(e.sessions) > 0:
		s := e.sessions[which%len(e.sessions)]
		e.note(s.Ref.Key, "the worker stops gracefully")
		s.Drain()
		e.wake(s)
	case what == 3 && len(e.sessions) > 0:
		s := e.sessions[which%len(e.sessions)]
		e.note(s.Ref.Key, "the worker loses the lease, and lives")
		if e.journal.Release(s.Ref, s.lease, 0); which%3 > 0 {
			e.claim()
		}
	case what <= 5 && len(e.queue) > 0: // A task overtakes the others, and any turn that is due.
		i := which % len(e.queue)
		e.queue[0], e.queue[i] = e.queue[i], e.queue[0]
		e.beginNext()
	case what == 6:
		err = e.client.Cancel(ctx, run, "no longer wanted")
	case what == 7 && which%4 == 3:
		err = e.Act(ctx, run.Workflow, run.ID, engine.Action{Kind: engine.Terminate, Actor: "dice", Reason: "chance"})
	default:
		err = e.client.Signal(ctx, run, "Nudge", &pick, client.Options{})
	}
	if err != nil && !errors.Is(err, engine.ErrTooLate) && !errors.Is(err, engine.ErrRefused) {
		l.fault("upsetting %v: %v", run, err)
	}
}

// answer takes one of the actions that are offered and true, and reports whether there was any.
func (l *ledger) answer(ctx context.Context, pick int) bool {
	var options []func()
	for _, ref := range l.env.journal.Runs() {
		run := l.describe(ref.Key)
		for _, stop := range run.Stops {
			for _, kind := range stop.Actions {
				a := engine.Action{Kind: kind, Actor: "dice", Reason: "chance", Op: stop.Op}
				if byHand, honest := l.consider(run, stop, &a); honest {
					options = append(options, func() {
						byHand()
						if err := l.env.Act(ctx, run.Workflow, run.ID, a); err != nil {
							l.fault("%s was offered at operation %d, and gives: %v", kind, stop.Op, err)
						}
					})
				}
			}
		}
	}
	if len(options) > 0 {
		options[pick%len(options)]()
	}
	return len(options) > 0
}

// consider completes an action from the ledger, and returns what the operator does by hand with it.
func (l *ledger) consider(run engine.Run, stop engine.Stop, a *engine.Action) (byHand func(), honest bool) {
	byHand = func() {}
	if stop.Op == 0 || run.Operations[stop.Op-1].Kind != "step" {
		return byHand, true
	}
	op := run.Operations[stop.Op-1]
	e := l.effects[op.Key]
	switch undo := stop.Reason == "undo_failed"; {
	case a.Kind == engine.Skip:
		return func() { l.excuse(op.Key) }, true
	case a.Kind == engine.Confirm && undo && e != nil:
		return func() { e.undone = true }, true
	case undo:
		return byHand, a.Kind != engine.Deny || e == nil || e.refund == ""
	case a.Kind == engine.Confirm && e != nil:
		a.Result, _ = json.Marshal(e.receipt) // A string and a number always encode.
	case a.Kind == engine.Confirm || a.Kind == engine.Deny:
		return byHand, (e != nil) == (a.Kind == engine.Confirm)
	}
	return byHand, true
}

func (l *ledger) describe(key journal.Key) engine.Run {
	run, err := l.env.Describe(working, key.Workflow, key.ID)
	if err != nil {
		l.fault("describing %v: %v", key, err)
	}
	return run
}

// generations returns the events of each history that a run has had.
func (l *ledger) generations(ref journal.Ref) (all [][]history.Event) {
	rows, _ := l.env.journal.History(working, ref, 0, journal.End, nil)
	events, err := l.env.client.Env().Format.Decode(nil, rows...)
	if err != nil {
		l.fault("decoding %v: %v", ref.Key, err)
	}
	return generations(events)
}

// audit holds the ledger against what the runs say.
func (l *ledger) audit() error {
	standing, listed, undone := map[string]bool{}, map[string]bool{}, map[history.UID]int{}
	for _, ref := range l.env.journal.Runs() {
		run := l.describe(ref.Key)
		var state *history.State
		for _, events := range l.generations(ref) {
			var err error
			if state, err = history.Fold(ref.Workflow, ref.UID, events); err != nil {
				return err
			}
			for _, e := range events {
				if e.Kind == history.AttemptEnded && e.Role == history.Do && e.Ending == history.Rejection {
					if key := state.Key(state.Ops[e.Op]).String(); l.effects[key] != nil && l.effects[key].batch {
						l.excuse(key) // An injected rejection claims that the progress was taken back.
						l.effects[key].pivot = false
					}
				}
				if e.Kind == history.Halted {
					l.fault("the code of %v halted: %s", ref.Key, e.Text)
				}
				if e.Kind == history.AttemptEnded && e.Role == history.Undo && e.Ending == history.Success {
					undone[state.Key(state.Ops[e.Op])]++
				}
			}
		}
		// A branch whose undo is held waits for no operation of its own, so Describe calls it running.
		held := state.OpenPivots > 0 && l.pivotAwaitsReview()
		if row, _ := l.env.journal.Find(working, ref.Key); engine.Status(row.Status) != run.Status && (!held || run.Status != engine.Running) {
			l.fault("%v is %s, but its row says %s", ref.Key, run.Status, row.Status)
		}
		switch status := run.Status; {
		case status == engine.Compensated:
		case status == engine.Completed:
			if state.Undoes {
				continue
			}
			var held []string
			if err := json.Unmarshal(run.Result, &held); err != nil {
				return err
			}
			for _, key := range held {
				standing[key] = standing[key] || state.Parent == nil || state.Parent.Op == 0
				listed[key] = listed[key] || l.neverTook(state.Parent)
			}
		case status == engine.NeedsReview, status == engine.Terminated, held:
			for _, op := range run.Operations {
				listed[op.Key] = listed[op.Key] || slices.Contains([]string{"owed", "undoing", "in_doubt"}, op.State)
			}
		default:
			l.fault("%v is left %s at %v", ref.Key, run.Status, run.Current)
		}
	}
	for key, e := range l.effects {
		switch {
		case standing[key] && e.undone:
			l.fault("%s %s is undone, though its run completed with it", e.name, key)
		case e.undoable() && !e.undone && !standing[key] && !listed[key] && !l.excused[key]:
			l.fault("%s %s stands, and no run says so", e.name, key)
		}
	}
	for key, times := range undone {
		if times > 1 {
			l.fault("%v is undone %d times", key, times)
		}
	}
	return errors.Join(l.faults...)
}

// pivotAwaitsReview reports whether a pivot is in doubt. Under a terminated child, it holds undos above without stopping their runs.
func (l *ledger) pivotAwaitsReview() bool {
	return slices.ContainsFunc(l.env.journal.Runs(), func(ref journal.Ref) bool {
		all := l.generations(ref)
		s, err := history.Fold(ref.Workflow, ref.UID, all[len(all)-1])
		return err == nil && s.OwnPivotOpen() && s.Status() == history.NeedsReview
	})
}

// auditPivots looks for an effect that was made before a pivot was called, and
// that the pivot's run or one above it began to undo afterwards, on no operator's word.
func (l *ledger) auditPivots() error {
	type pivot struct{ called, made time.Time }
	pivots, parents := map[history.UID][]pivot{}, map[history.UID]history.UID{}
	histories := func(visit func(*history.State, []history.Event)) {
		for _, ref := range l.env.journal.Runs() {
			for _, events := range l.generations(ref) {
				if state, err := history.Fold(ref.Workflow, ref.UID, events); err == nil { // The audit reports an error.
					visit(state, events)
				}
			}
		}
	}
	histories(func(s *history.State, _ []history.Event) {
		if s.Parent != nil && s.Parent.Op != 0 {
			parents[s.UID] = s.Parent.UID
		}
		for _, op := range s.Ops {
			for e, run := l.effects[s.Key(op).String()], s.UID; e != nil && e.pivot && run != (history.UID{}); run = parents[run] {
				pivots[run] = append(pivots[run], pivot{op.At.Std(), e.at})
			}
		}
	})
	var faults []error
	histories(func(s *history.State, events []history.Event) {
		for _, event := range events {
			if event.Kind == history.Acted && event.Name == string(history.Unwind) {
				return
			}
			op := s.Ops[event.Op]
			e := l.effects[s.Key(op).String()]
			undoes := event.Kind == history.Delegated || event.Kind == history.Attempted && event.Role == history.Undo
			if undoes && e != nil && !op.Step.Doubt && !op.Step.Partial && slices.ContainsFunc(pivots[s.UID], func(p pivot) bool {
				return e.at.Before(p.called) && p.made.Before(event.At.Std())
			}) {
				faults = append(faults, fmt.Errorf("%s %s is undone past a pivot", e.name, e.Key))
			}
		}
	})
	return errors.Join(faults...)
}

// neverTook reports whether a parent was terminated while it waited for its child, whose work then stands.
func (l *ledger) neverTook(parent *history.Link) bool {
	if parent == nil || parent.Op == 0 {
		return false
	}
	run := l.describe(journal.Key{Workflow: parent.Workflow, ID: parent.ID})
	return run.Status == engine.Terminated && parent.Op <= len(run.Operations) && run.Operations[parent.Op-1].State == "waiting"
}

var eventNames = []string{"(rewound)", "Started", "Began", "Ended", "Called", "Returned", "Attempted", "AttemptEnded", "Settled",
	"Published", "Expired", "Reporting", "Delivered", "Halted", "Stopped", "Acted", "Signaled", "Canceled", "Reported",
	"Admitted", "Replied", "Progressed", "Delegated", "Sending", "Pivoting"}

// histories prints every event, for whoever has to find the fault.
func (l *ledger) histories() string {
	var b strings.Builder
	for _, ref := range l.env.journal.Runs() {
		fmt.Fprintf(&b, "%s %s\n", ref.Workflow, ref.ID)
		for _, e := range slices.Concat(l.generations(ref)...) {
			kind := fmt.Sprint(e.Kind)
			if int(e.Kind) < len(eventNames) {
				kind = eventNames[e.Kind]
			}
			fmt.Fprintf(&b, "  %s op=%d %s", kind, e.Op, e.Name)
			switch e.Kind {
			case history.Called:
				fmt.Fprint(&b, " ", e.Call)
			case history.Attempted, history.Delivered:
				fmt.Fprint(&b, e.Role)
			case history.AttemptEnded:
				fmt.Fprint(&b, e.Role, " ", e.Ending)
			case history.Stopped:
				fmt.Fprint(&b, e.Reason)
			}
			if e.Flags != 0 || e.Target != 0 {
				fmt.Fprintf(&b, " flags=%#x target=%d", uint32(e.Flags), e.Target)
			}
			if e.Err != nil {
				fmt.Fprint(&b, " error: ", brief(e.Err.Text))
			}
			b.WriteByte('\n')
		}
	}
	return b.String()
}
