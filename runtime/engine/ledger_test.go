package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/saga"
)

var (
	errSoldOut = errors.New("sold out")         // A rejection.
	errFlaky   = errors.New("try later")        // Keeps its identity, and proves nothing.
	errOutage  = errors.New("refunds are down") // The same.
	errGiveUp  = errors.New("changed its mind") // Returned by workflows.
	errHTTP500 = errors.New("500 Server Error") // Only text.
)

type declinedError struct {
	Code  int64
	Until time.Time
}

func (e *declinedError) Error() string { return fmt.Sprint("declined with code ", e.Code) }

const pkgPath = "example.com/shop"

var pkg = &bind.Package{Path: pkgPath, Errors: []bind.Error{
	bind.Rejection(bind.Sentinel(pkgPath, "errSoldOut", &errSoldOut)),
	bind.Sentinel(pkgPath, "errFlaky", &errFlaky),
	bind.Sentinel(pkgPath, "errOutage", &errOutage),
	bind.Sentinel(pkgPath, "errGiveUp", &errGiveUp),
	bind.Rejection(bind.ErrorType[*declinedError](pkgPath, "declinedError")),
}}

// A ledger is a provider's books: the effects that really happened, in order.
type ledger struct {
	mu      sync.Mutex
	effects []string
	keys    map[string]bool
}

func (l *ledger) note(effect string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.effects = append(l.effects, effect)
}

// noteOnce is a provider that honours idempotency keys.
func (l *ledger) noteOnce(key, effect string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.keys == nil {
		l.keys = map[string]bool{}
	}
	if !l.keys[key] {
		l.keys[key], l.effects = true, append(l.effects, effect)
	}
}

func (l *ledger) entries() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.effects)
}

func (l *ledger) has(effect string) bool { return slices.Contains(l.entries(), effect) }

func (w *world) expect(effects ...string) {
	w.t.Helper()
	if got := w.entries(); !slices.Equal(got, effects) {
		w.t.Fatalf("the ledger has %q, want %q", got, effects)
	}
}

func (w *world) expectInAnyOrder(effects ...string) {
	w.t.Helper()
	if got := w.entries(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(effects))) {
		w.t.Fatalf("the ledger has %q, want %q in any order", got, effects)
	}
}

func (w *world) awaitEffect(effect string) {
	w.t.Helper()
	w.eventually("effect "+effect, func() bool { return w.has(effect) })
}

// quick is three attempts with hardly a pause.
var quick = bind.Retry{Attempts: 3, Backoff: time.Millisecond, MaxBackoff: time.Millisecond, Timeout: time.Hour}

// step returns a step whose effect is its name, and whose compensation's is "undo" and its name.
func (w *world) step(name string) bind.Step[string] {
	return w.stepDoing(name, func(context.Context) error { w.note(name); return nil })
}

// stepDoing is step with another body. Its result is its name.
func (w *world) stepDoing(name string, do func(context.Context) error) bind.Step[string] {
	return bind.Step[string]{Name: name, Retry: quick, Settle: bind.Immediately,
		Do:           func(ctx context.Context, _ bind.Input) (string, error) { return name, do(ctx) },
		Compensation: undoDoing(func(context.Context) error { w.note("undo " + name); return nil }),
	}
}

// stepUndoneBy is step with another compensation.
func (w *world) stepUndoneBy(name string, undo func(context.Context) error) bind.Step[string] {
	s := w.step(name)
	s.Compensation = undoDoing(undo)
	return s
}

// lostReply returns a step that takes effect and then fails without saying so.
func (w *world) lostReply(name string) bind.Step[string] {
	return w.stepDoing(name, func(context.Context) error { w.note(name); return errHTTP500 })
}

// gated returns a step that waits at a gate, and then takes effect unless its context has ended.
func (w *world) gated(name string) (bind.Step[string], *gate) {
	g := w.gate()
	return w.stepDoing(name, func(ctx context.Context) error {
		if g.pass(); ctx.Err() == nil {
			w.note(name)
		}
		return ctx.Err()
	}), g
}

// lastWords returns a step that takes effect and never returns, for a worker that is to be killed.
func (w *world) lastWords(name string) bind.Step[string] {
	return w.stepDoing(name, func(ctx context.Context) error {
		w.noteOnce(saga.Key(ctx), name)
		<-w.ctx.Done()
		return errHTTP500
	})
}

func undoDoing(do func(context.Context) error) *bind.Compensation {
	return &bind.Compensation{Name: "undo", Retry: quick, Do: func(ctx context.Context, _ bind.Input) (any, error) { return nil, do(ctx) }}
}

func probeDoing(find func(context.Context) (bool, error)) *bind.Probe[string] {
	return &bind.Probe[string]{Name: "find", Retry: quick, Do: func(ctx context.Context, _ bind.Input) (string, bool, error) {
		found, err := find(ctx)
		return "found", found, err
	}}
}

// probeFor returns a probe that looks for an effect in the ledger.
func (w *world) probeFor(effect string) *bind.Probe[string] {
	return probeDoing(func(context.Context) (bool, error) { return w.has(effect), nil })
}

func idempotent(s bind.Step[string]) bind.Step[string] { s.Idempotent = true; return s }
func readOnly(s bind.Step[string]) bind.Step[string] {
	s.ReadOnly, s.Compensation = true, nil
	return s
}
func noUndo(s bind.Step[string]) bind.Step[string] { s.NoUndo, s.Compensation = true, nil; return s }
func pivot(s bind.Step[string]) bind.Step[string]  { s.Pivot, s.Compensation = true, nil; return s }

// plainSteps are on every worker: a to d succeed, ship is a pivot, and refuse is rejected.
func (w *world) plainSteps() []bind.Definition {
	return []bind.Definition{w.step("a"), w.step("b"), w.step("c"), w.step("d"), pivot(w.step("ship")),
		w.stepDoing("refuse", func(context.Context) error { return fmt.Errorf("seat 4A: %w", errSoldOut) })}
}

// A gate holds attempts until the test opens it, or ends.
type gate struct {
	w               *world
	arrived, opened chan struct{}
	arrive, open    func()
}

func (w *world) gate() *gate {
	g := &gate{w: w, arrived: make(chan struct{}), opened: make(chan struct{})}
	g.arrive, g.open = sync.OnceFunc(func() { close(g.arrived) }), sync.OnceFunc(func() { close(g.opened) })
	return g
}

func (g *gate) pass() {
	g.arrive()
	select {
	case <-g.opened:
	case <-g.w.ctx.Done():
	}
}

// reached waits until an attempt is at the gate.
func (g *gate) reached() {
	g.w.t.Helper()
	g.w.await("an attempt to reach its gate", g.arrived)
}

// keyed returns an idempotent step whose provider honours its key.
func (w *world) keyed(name string) bind.Step[string] {
	s := w.stepDoing(name, func(ctx context.Context) error { w.noteOnce(saga.Key(ctx), name); return nil })
	s.Compensation = undoDoing(func(ctx context.Context) error { w.noteOnce(saga.Key(ctx), "undo "+name); return nil })
	return idempotent(s)
}
