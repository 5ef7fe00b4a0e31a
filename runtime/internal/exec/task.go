package exec

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Task is work that the driver does on a goroutine of its own: an attempt or a
// delivery. It shares nothing that the run changes.
type Task struct {
	Run        journal.Ref
	Generation int
	Op         int
	Role       history.Role
	Values     []history.Pair

	// For an attempt.
	Step     *Step
	Func     *Func
	Attempt  int
	Safety   history.Safety
	Input    Input
	At       history.Time
	Deadline history.Time
	Progress []byte // The last that an earlier attempt saved.

	// SaveProgress is set by the driver. It calls Session.SaveProgress, and returns
	// Session.Interruption after the next Turn.
	SaveProgress func(ctx context.Context, t *Task, progress []byte) error

	env      *Env
	home     string
	key      history.UID // Of an inherited step. Others' are derived when asked for.
	cause    *history.Error
	timeout  time.Duration
	ends     time.Time // By this process's clock.
	launched bool
	sent     *atomic.Bool // Its context's.
	send     func(context.Context, *Env) error
	learned  []byte // What send found out, to be recorded with its arrival.
}

// Outcome is how a task ended.
type Outcome struct {
	Task       *Task
	Ending     history.Ending
	Value      []byte
	Err        *history.Error
	Panicked   bool
	RetryAfter time.Duration
	Tx         journal.StepTx // Open, after a transactional success.
}

// Input is what was recorded for an attempt.
type Input struct {
	Args   [][]byte
	Result []byte
	Tx     journal.Tx
}

// unreadable is the panic of an argument that does not decode, before the user's function is called.
type unreadable struct{ error }

// Arg fills v with an argument. One that a later build added is zero.
func (in Input) Arg(i int, v any) {
	if i < len(in.Args) {
		in.decode(in.Args[i], v)
	}
}

// StepResult fills v with the step's result.
func (in Input) StepResult(v any) { in.decode(in.Result, v) }

func (Input) decode(data []byte, v any) {
	if err := value.Decode(data, v); err != nil {
		panic(unreadable{err})
	}
}

func (r *run) ref() journal.Ref {
	return journal.Ref{Key: journal.Key{Workflow: r.Workflow, ID: r.id}, UID: r.UID}
}

func (r *run) newTask(op *history.Op, role history.Role) *Task {
	return &Task{Run: r.ref(), Generation: r.Generation, Op: op.N, Role: role, Values: r.Values, env: r.env}
}

func (r *run) newAttempt(op *history.Op, role history.Role, f *Func) *Task {
	t, tries := r.newTask(op, role), &op.Step.Tries[role]
	t.Step, t.Func, t.Attempt, t.Safety = r.step(op), f, tries.Count, op.Step.Safety
	t.Input = Input{Args: op.Args, Result: op.Value}
	t.At, t.Deadline, t.Progress = r.now, tries.Deadline, op.Step.Progress
	t.home, t.cause = r.workflow.Package, r.slot(op).undoFor
	if op.Step.Home != "" {
		t.key = r.Key(op)
	}
	return t
}

// launchLater has the driver do a task after the next write.
func (r *run) launchLater(t *Task) {
	r.slot(r.Ops[t.Op]).task = t
	r.unlaunched = append(r.unlaunched, t)
}

func (t *Task) attempt() bool { return t.send == nil }

// Do does the task and passes its outcome to done, even if the user's function
// ends the goroutine. Ending ctx cancels the attempt.
func (t *Task) Do(ctx context.Context, done func(Outcome)) {
	if !t.attempt() {
		done(t.runDelivery(ctx))
		return
	}
	actx := &attemptContext{parent: ctx, deadline: t.ends, task: t}
	t.sent = &actx.sent
	if !t.launched {
		actx.deadline = time.Now().Add(t.timeout)
	}
	if ctx.Err() != nil || !time.Now().Before(actx.deadline) { // The process was frozen since the launch.
		done(Outcome{Task: t, Ending: history.Aborted})
		return
	}
	o := Outcome{Task: t}
	if t.Func.Tx != NoTx {
		if !t.begin(ctx, &o) {
			done(o)
			return
		}
		actx.deadline = time.Now().Add(t.timeout) // It is never in doubt, so the recorded deadline does not bind it.
	}
	var out any
	returned := false // The function returned nil.
	defer func() {
		actx.end()
		if p := recover(); o.Ending == 0 {
			t.crashed(&o, p, returned)
		}
		if o.Tx != nil && o.Ending != history.Success {
			o.Tx.Rollback()
			o.Tx = nil
		}
		done(o)
	}()

	found, err := false, error(nil)
	call := func(ctx context.Context) error {
		in := t.Input
		if o.Tx != nil {
			in.Tx = o.Tx.User()
		}
		out, found, err = t.Func.Call(ctx, in)
		returned = err == nil
		return err
	}
	var final error
	if t.env.Intercept != nil {
		final = t.env.Intercept(actx, t, call)
	} else {
		final = call(actx)
	}

	switch {
	case !returned:
		// An interceptor cannot turn a failure into a success, nor a success into a failure.
		if final == nil {
			final = cmp.Or(err, errors.New("middleware did not call the function"))
		}
		o.Err = t.env.Registry.Errors.Encode(t.home, final)
		o.Ending, o.RetryAfter = t.classify(actx, final)
		// What the worker's own trouble did to an attempt does not use one up.
		tx, ok := o.Tx.(interface{ Lost() bool })
		if o.Ending == t.doubt() && (ctx.Err() != nil || ok && actx.Err() == nil && tx.Lost()) {
			o.Ending = history.Died
		}
	case !found:
		o.Ending = history.NotFound
	default:
		t.succeeded(&o, out)
	}
}

// begin opens the attempt's transaction, or says in o why not. Waiting for a connection uses up no attempt.
func (t *Task) begin(ctx context.Context, o *Outcome) bool {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	tx, err := t.env.Begin(ctx, t.Func.Tx, t.timeout+t.env.patience())
	switch {
	case err == nil:
		o.Tx = tx
	case ctx.Err() != nil:
		o.Ending = history.Aborted
	default:
		o.Ending, o.Err = history.Failure, value.Text("begin the transaction: %v", err)
	}
	return err == nil
}

func (t *Task) succeeded(o *Outcome, out any) {
	data, err := value.Encode(out)
	o.Ending, o.Value = history.Success, data
	if err != nil && t.Role != history.Undo { // Nothing depends on a compensation's result.
		o.Ending, o.Err = history.Unstorable, value.Text("%v", err)
	}
}

func (t *Task) crashed(o *Outcome, p any, succeeded bool) {
	if bad, ok := p.(unreadable); ok {
		o.Ending, o.Err = history.Unreadable, value.Text("%v", bad.error)
		return
	}
	if p == nil {
		p = "runtime.Goexit was called"
	}
	o.Ending, o.Panicked, o.Err = t.doubt(), true, value.Text("panic: %v\n%s", p, debug.Stack())
	if succeeded && t.Role == history.Do {
		o.Ending = history.Unstorable
	}
}
