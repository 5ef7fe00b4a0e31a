package sagatest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/saga"
)

// kind is a step with one set of promises, and a provider that keeps no more than those.
type kind struct {
	name                               string
	idempotent, probed, before, tx     bool
	readOnly, noUndo, pivot, cleanErrs bool
	refunded                           bool // A workflow undoes it.
	batch                              bool // It saves progress after its effect, and may then fail cleanly.
	keyLife                            time.Duration
	order                              int
}

var kinds = []kind{
	{name: "idempotent", idempotent: true},
	{name: "plain"},
	{name: "probed", probed: true},
	{name: "before", before: true},
	{name: "pivot", pivot: true, idempotent: true},
	{name: "transactional", tx: true},
	{name: "forgetful", idempotent: true, keyLife: 30 * time.Second},
	{name: "everything", idempotent: true, probed: true, before: true},
	{name: "clean", cleanErrs: true, order: 1},
	{name: "readonly", readOnly: true},
	{name: "email", noUndo: true},
	{name: "blindPivot", pivot: true},
	{name: "refunded", idempotent: true, refunded: true},
	{name: "batch", idempotent: true, batch: true},
	{name: "beforeBatch", idempotent: true, batch: true, before: true},
	{name: "pivotBatch", idempotent: true, batch: true, pivot: true},
}

func (k kind) undoable() bool { return !k.readOnly && !k.noUndo && !k.pivot }

type receipt struct {
	Key    string
	Digest uint64
}

type effect struct {
	kind
	receipt
	at     time.Time
	undone bool
	refund string // The key of the step that paid it back.
}

// ledger is what really happened. The worker does one thing at a time, so it needs no lock.
type ledger struct {
	env     *Env
	linger  bool // Runs stay in memory over short waits, as on a real worker.
	effects map[string]*effect
	undos   map[string]bool // Keys whose compensation has run, with or without an effect.
	excused map[string]bool // Effects that may stand whatever becomes of their run.
	faults  []error
}

func (l *ledger) fault(format string, args ...any) {
	l.faults = append(l.faults, fmt.Errorf(format, args...))
}

func (l *ledger) excuse(keys ...string) {
	for _, key := range keys {
		l.excused[key] = true
	}
}

func (l *ledger) make(k kind, r receipt) {
	e := l.effects[r.Key]
	switch {
	case e == nil && l.undos[r.Key]:
		l.fault("the effect of %s %s came after its undo", k.name, r.Key)
	case e == nil:
		l.effects[r.Key] = &effect{kind: k, receipt: r, at: l.env.Now()}
	case !k.idempotent || k.keyLife > 0 && l.env.Now().Sub(e.at) > k.keyLife:
		l.fault("the effect of %s %s is doubled", k.name, r.Key)
	}
}

func (l *ledger) undo(k kind, key string) {
	switch e := l.effects[key]; {
	case e == nil && !k.before:
		l.fault("%s %s is undone, but never happened", k.name, key)
	case e != nil && e.undone && k.tx:
		l.fault("%s %s is undone twice", k.name, key)
	case e != nil:
		e.undone = true
	}
	l.undos[key] = true
}

// stagedTx holds back a change to the ledger until it commits.
type stagedTx struct {
	pgx.Tx
	change func()
}

type stage struct{ tx *stagedTx }

func (s stage) User() journal.Tx             { return s.tx }
func (s stage) Rollback()                    {}
func (s stage) Commit(context.Context) error { s.tx.change(); return nil }

// apply makes a change, and may then fail or panic as a provider's client can.
func (k kind) apply(ctx context.Context, in bind.Input, change func()) error {
	if k.tx {
		in.Tx().(*stagedTx).change = change
		return nil
	}
	if k.cleanErrs {
		err := MayFail(ctx)
		if err == nil {
			change()
		}
		return err
	}
	change()
	if MayFail(ctx) != nil {
		panic(errors.New("a bug after the effect"))
	}
	return nil
}

// batch makes its effect, saves that as progress, and fails at up to four attempts.
func (l *ledger) batch(ctx context.Context, k kind, r receipt) error {
	l.make(k, r)
	if err := bind.Heartbeat(ctx, new(1)); err != nil {
		return err
	}
	if uint64(saga.Attempt(ctx)) <= r.Digest%5 {
		return saga.Retry(errGlitch)
	}
	return nil
}

func (l *ledger) step(k kind) bind.Step[receipt] {
	retry := bind.Retry{Attempts: 3, Timeout: 10 * time.Second}
	s := bind.Step[receipt]{Name: k.name, Idempotent: k.idempotent, KeyLife: k.keyLife, ReadOnly: k.readOnly,
		Pivot: k.pivot, NoUndo: k.noUndo, CleanErrors: k.cleanErrs, Retry: retry,
		Do: func(ctx context.Context, in bind.Input) (receipt, error) {
			r := receipt{saga.Key(ctx), bind.Arg[uint64](in, 0)}
			if k.readOnly {
				return r, nil
			}
			if k.batch {
				return r, l.batch(ctx, k, r)
			}
			return r, k.apply(ctx, in, func() { l.make(k, r) })
		}}
	if k.tx {
		s.Tx = bind.PgxTx
	}
	if k.undoable() {
		s.Compensation = &bind.Compensation{Name: "undo_" + k.name, Before: k.before, Order: k.order, Tx: s.Tx, Retry: retry,
			Do: func(ctx context.Context, in bind.Input) (any, error) {
				key := saga.StepKey(ctx)
				return nil, k.apply(ctx, in, func() { l.undo(k, key) })
			}}
	}
	if k.refunded {
		s.Compensation = &bind.Compensation{Name: "Refund", Workflow: bind.FromResult}
	}
	if k.probed {
		s.Probe = &bind.Probe[receipt]{Name: "find_" + k.name, Retry: retry,
			Do: func(ctx context.Context, _ bind.Input) (receipt, bool, error) {
				if e := l.effects[saga.StepKey(ctx)]; e != nil && !e.undone {
					return e.receipt, true, nil
				}
				return receipt{}, false, nil
			}}
	}
	return s
}

// refund is a compensating workflow that may fail before or after it has paid.
func (l *ledger) refund() []bind.Definition {
	return []bind.Definition{
		bind.Workflow[receipt, receipt]{Name: "Refund", Run: func(ctx saga.Context, r receipt) (receipt, error) {
			if _, err := bind.Call[bind.None](ctx, randomPackage, "payBack", &r.Key); err != nil {
				return receipt{}, err
			}
			return bind.Call[receipt](ctx, randomPackage, "readonly", &r.Digest)
		}},
		bind.Step[bind.None]{Name: "payBack", Idempotent: true, NoUndo: true, Retry: bind.Retry{Attempts: 3},
			Do: func(ctx context.Context, in bind.Input) (bind.None, error) {
				e := l.effects[bind.Arg[string](in, 0)]
				if e.refund != "" && e.refund != saga.Key(ctx) {
					l.fault("%s is paid back twice", e.Key)
				}
				e.undone, e.refund = true, saga.Key(ctx)
				return bind.None{}, nil
			}},
	}
}

func (l *ledger) register() error {
	defs := l.refund()
	for _, k := range kinds {
		defs = append(defs, l.step(k))
	}
	for _, w := range flavours {
		w.Run = l.interpreter(w.Name)
		defs = append(defs, w)
	}
	return bind.Register(l.env, randomPackage, defs...)
}
