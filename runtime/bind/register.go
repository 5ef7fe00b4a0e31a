package bind

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"reflect"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/schedule"
	"github.com/sagagen/sagagen/runtime/saga"
)

// Register makes a package's workflows and steps known to a client.
func Register(c engine.Client, p *Package, defs ...Definition) error {
	d := definitions{Package: p, client: client.Of(c)}
	for _, def := range defs {
		def.define(&d)
	}
	if d.err != nil {
		return d.err
	}
	return d.client.Register(d.workflows, d.steps, p.errors(), p.queues(map[*Package]bool{})...)
}

// Definition is a [Workflow] or a [Step].
type Definition interface{ define(*definitions) }

type definitions struct {
	*Package
	client    *client.Client
	err       error
	workflows []*exec.Workflow
	steps     []*exec.Step
}

// Ref names a step or workflow by its package's import path and its stored name.
type Ref struct{ Package, Name string }

// Workflow is a //saga:workflow. A zero Version or Oldest is 1.
type Workflow[In, Out any] struct {
	Name                 string
	Version, Oldest      int
	Deadline             time.Duration
	ParallelCompensation bool
	ContinueOnUndoError  bool
	Steps, Children      []Ref // All that its code can reach.
	Signals              []SignalType
	Event                Ref // That it subscribes to.
	Schedule             *Schedule
	Run                  func(saga.Context, In) (Out, error)
}

// SignalType is a signal that a workflow takes.
type SignalType struct {
	name string
	t    reflect.Type
}

// SignalOf describes a signal by its stored name.
func SignalOf[T any](name string) SignalType { return SignalType{name, reflect.TypeFor[T]()} }

// Schedule is a //saga:schedule. Empty is the default.
type Schedule struct{ Cron, Zone, Overlap, Missed string }

func (w Workflow[In, Out]) define(d *definitions) {
	def := &exec.Workflow{
		Name: exec.Name{Package: d.Path, Name: w.Name}, Version: max(w.Version, 1), Oldest: max(w.Oldest, 1), Deadline: w.Deadline,
		Options: when(w.ParallelCompensation, history.ParallelUndo) | when(w.ContinueOnUndoError, history.ContinueUndo),
		Steps:   names(w.Steps), Children: names(w.Children), In: reflect.TypeFor[In](),
		Signals: map[string]reflect.Type{}, Queue: d.queueOf(w.Name), Event: exec.Name(w.Event),
		Run: func(c exec.Context, input []byte) (any, error) {
			var in In
			c.Decode("the run's input", input, &in)
			out, err := w.Run(saga.Context(c), in)
			return stored(&out), err
		},
	}
	for _, s := range w.Signals {
		def.Signals[s.name] = s.t
	}
	d.workflows = append(d.workflows, def)
	if w.Schedule != nil {
		clock, tick, err := schedule.Define(d.client, def, schedule.Spec(*w.Schedule))
		d.workflows, d.steps, d.err = append(d.workflows, clock), append(d.steps, tick), errors.Join(d.err, err)
	}
}

func when[T ~uint32](set bool, flag T) T {
	if set {
		return flag
	}
	return 0
}

func names(refs []Ref) []exec.Name {
	names := make([]exec.Name, len(refs))
	for i, r := range refs {
		names[i] = exec.Name(r)
	}
	return names
}

// stored returns a pointer to a value, or nil if there is nothing to store.
func stored(v any) any {
	if _, none := v.(*None); none {
		return nil
	}
	return v
}

// Retry holds retry options. Zero is the default.
type Retry struct {
	Timeout, Backoff, MaxBackoff time.Duration
	Attempts                     int
	For                          time.Duration
}

// Values that zero cannot stand for.
const (
	Forever                   = -1 // attempts=forever
	Immediately time.Duration = -1 // settle=0s
)

func (r Retry) withDefaults(attempts int) exec.Retry {
	return exec.Retry(r).Over(exec.Retry{Timeout: time.Minute, Backoff: 200 * time.Millisecond, MaxBackoff: time.Minute, Attempts: attempts})
}

// TxKind is the transaction that a function takes after its context.
type TxKind uint8

// The kinds of transaction.
const (
	PgxTx = TxKind(exec.PgxTx)
	SQLTx = TxKind(exec.SQLTx)
)

// Step is a //saga:step.
type Step[Out any] struct {
	Name                                             string
	Idempotent, ReadOnly, Pivot, NoUndo, CleanErrors bool
	KeyLife                                          time.Duration // idempotent=24h
	Settle                                           time.Duration
	Tx                                               TxKind
	Retry                                            Retry
	Do                                               func(context.Context, Input) (Out, error)
	Compensation                                     *Compensation
	Probe                                            *Probe[Out]
}

// Compensation is a //saga:compensate. Do returns a pointer to its result, or nil.
type Compensation struct {
	Name   string
	Before bool
	Order  int
	Tx     TxKind
	Retry  Retry
	Do     func(context.Context, Input) (any, error)

	// Workflow is set in place of Do when Name is a workflow, and says what its input is.
	Workflow InputKind
}

// InputKind is the part of a step that a compensating workflow takes.
type InputKind uint8

// The kinds of input.
const (
	FromNothing = InputKind(exec.FromNothing)
	FromArg     = InputKind(exec.FromArg)
	FromResult  = InputKind(exec.FromResult)
)

// Probe is a //saga:probe.
type Probe[Out any] struct {
	Name  string
	Retry Retry
	Do    func(context.Context, Input) (Out, bool, error)
}

func (s Step[Out]) define(d *definitions) {
	step := &exec.Step{Name: exec.Name{Package: d.Path, Name: s.Name}, Out: reflect.TypeFor[Out](), Safety: history.Safety{
		Traits: when(s.Idempotent, history.Idempotent) | when(s.ReadOnly, history.ReadOnly) | when(s.Tx != 0, history.Transactional) |
			when(s.Pivot, history.Pivot) | when(s.NoUndo, history.NoUndo) | when(s.CleanErrors, history.CleanErrors),
		Settle: max(cmp.Or(s.Settle, 5*time.Second), 0), KeyLife: s.KeyLife,
	}}
	step.Funcs[history.Do] = &exec.Func{Name: s.Name, Retry: s.Retry.withDefaults(10), Tx: exec.TxKind(s.Tx),
		Call: func(ctx context.Context, in exec.Input) (any, bool, error) {
			out, err := s.Do(ctx, Input{in})
			return stored(&out), true, err
		}}
	if p := s.Probe; p != nil {
		step.Safety.Traits |= history.HasProbe
		step.Funcs[history.Probe] = &exec.Func{Name: p.Name, Retry: p.Retry.withDefaults(10),
			Call: func(ctx context.Context, in exec.Input) (any, bool, error) {
				out, found, err := p.Do(ctx, Input{in})
				return stored(&out), found, err
			}}
	}
	if c := s.Compensation; c != nil {
		step.Safety.Traits |= history.HasUndo | when(c.Before, history.UndoBefore)
		step.Safety.Order = c.Order
		step.Funcs[history.Undo] = &exec.Func{Name: c.Name, Retry: c.Retry.withDefaults(20), Tx: exec.TxKind(c.Tx), Workflow: exec.InputKind(c.Workflow),
			Call: func(ctx context.Context, in exec.Input) (any, bool, error) {
				out, err := c.Do(ctx, Input{in})
				return out, true, err
			}}
	}
	d.steps = append(d.steps, step)
}

// Input is what was recorded for an attempt.
type Input struct{ in exec.Input }

// Arg returns the step's i-th stored argument.
func Arg[T any](in Input, i int) T {
	var v T
	in.in.Arg(i, &v)
	return v
}

// Result returns the step's result, in a compensation.
func Result[T any](in Input) T {
	var v T
	in.in.StepResult(&v)
	return v
}

// Tx returns the transaction of a function whose Tx is PgxTx.
func (in Input) Tx() pgx.Tx { return in.in.Tx.(pgx.Tx) }

// SQLTx returns the transaction of a function whose Tx is SQLTx.
func (in Input) SQLTx() *sql.Tx { return in.in.Tx.(*sql.Tx) }
