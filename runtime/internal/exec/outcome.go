package exec

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Launch returns the tasks that the last Turn committed. The driver must be sure
// of its lease when it calls Launch, and must do every task.
func (s *Session) Launch() []*Task {
	r := s.run
	if !s.held || len(r.unlaunched) == 0 {
		return nil
	}
	r.now = max(r.now, s.env.Journal.Now())
	recorded := r.unlaunched
	tasks := recorded[:0]
	r.unlaunched = nil
	for _, t := range recorded {
		op := r.Ops[t.Op]
		if !r.mayDeliver(op, t.Role) || r.withdraw(op) {
			r.slot(op).task = nil
			r.touch(op)
			continue
		}
		if t.attempt() {
			if !r.mayLaunch(t) {
				r.slot(op).task = nil
				r.record(history.Event{Kind: history.AttemptEnded, Op: t.Op, Role: t.Role, Ending: history.Aborted})
				continue
			}
			t.launched, t.timeout = true, min(t.Func.Retry.Timeout, t.Deadline.Sub(r.now))
			t.Deadline, t.ends = r.now.Add(t.timeout), time.Now().Add(t.timeout)
			if t.Func.Tx != NoTx {
				t.Deadline = t.Deadline.Add(t.timeout) // It may wait as long for a connection.
				s.transactions++
			}
			s.overdueAt = min(s.overdueAt, t.Deadline.Add(s.env.patience()))
		}
		s.running[t] = struct{}{}
		tasks = append(tasks, t)
	}
	return tasks
}

// Finish takes the outcome of a task. A transactional success is committed here, with its record.
func (s *Session) Finish(ctx context.Context, o Outcome) (err error) {
	defer s.guard(&err)
	t, r := o.Task, s.run
	delete(s.running, t)
	if t.attempt() && t.Func.Tx != NoTx {
		s.transactions--
	}
	if o.Tx != nil {
		defer o.Tx.Rollback()
	}
	if !s.held || r.Outcome != "" && t.attempt() || t.Generation != r.Generation || t.Op >= len(r.Ops) {
		return nil
	}
	r.now = max(r.now, s.env.Journal.Now())
	op := r.Ops[t.Op]
	r.slot(op).task = nil
	r.changed(op)
	if !t.attempt() {
		r.delivered(&o)
		return nil
	}
	if tries := op.Step.Tries[t.Role]; !tries.Open || tries.Count != t.Attempt {
		// Someone else closed the attempt while it ran. It is news only if it may have had an effect since.
		news := o.Ending == history.Success || t.doubt() == history.Doubt &&
			(o.Ending == history.Doubt || o.Ending == history.Died || o.Ending == history.Unstorable)
		if !news || o.Tx != nil || tries.Open || t.Role == history.Undo || op.Settled || op.Step.Tries[history.Undo].Count > 0 {
			return nil
		}
		r.append(history.Event{Kind: history.Attempted, Op: t.Op, Role: t.Role, Due: t.Deadline, Safety: t.Safety})
	}
	if o.Tx != nil {
		if committed, err := s.commit(ctx, &o); committed || err != nil {
			return err
		}
	}
	r.record(r.ended(&o))
	return nil
}

// commit writes a success inside the step's own transaction. The run learns of
// it only afterwards; if the commit fails, o becomes a clean failure.
func (s *Session) commit(ctx context.Context, o *Outcome) (bool, error) {
	r := s.run
	e := r.ended(o)
	r.pending = append(r.pending, e)
	w := journal.Write{Ref: s.Ref, Lease: s.lease, Pos: s.pos, Tx: o.Tx}
	err := s.write(ctx, &w)
	s.poked = s.poked || w.Seen > s.seen
	if failed, ok := errors.AsType[*journal.CommitError](err); ok {
		r.pending = r.pending[:len(r.pending)-1]
		*o = Outcome{Task: o.Task, Ending: history.Failure, Err: r.encodeError(failed)}
		if failed.Lost {
			o.Ending = history.Died
		}
		return false, nil
	}
	if err == nil {
		err = r.apply(&e)
		r.runCode()
	}
	return true, err
}

// SaveProgress takes the progress of a running attempt. The next Turn commits it and checks the inbox.
func (s *Session) SaveProgress(t *Task, progress []byte) (err error) {
	defer s.guard(&err)
	t.sent.Store(true)
	if op := s.attemptOf(t); op != nil && t.Role == history.Do && !t.overtaken(op) && !bytes.Equal(progress, op.Step.Progress) {
		s.run.now = max(s.run.now, s.env.Journal.Now())
		s.run.append(history.Event{Kind: history.Progressed, Op: t.Op, Content: history.Content{Value: progress}})
	}
	s.Poke()
	return nil
}

// Interruption returns why a running attempt should give up, or nil.
func (s *Session) Interruption(t *Task) error {
	op := s.attemptOf(t)
	if op == nil || t.overtaken(op) {
		return context.Canceled
	}
	// A repeat must report what became of the attempt in doubt, so it may not give up.
	if t.Role != history.Do || op.Step.Doubt && !op.Step.Safety.Has(history.NoUndo) {
		return nil
	}
	return value.Builtin.Decode("", s.run.interruption(op))
}

// overtaken reports whether another worker has made a later attempt while this one ran.
func (t *Task) overtaken(op *history.Op) bool { return op.Step.Tries[t.Role].Count != t.Attempt }

// attemptOf returns the operation that still waits for an attempt, or nil.
func (s *Session) attemptOf(t *Task) *history.Op {
	if r := s.run; s.held && r.Outcome == "" && t.Op < len(r.Ops) && r.slot(r.Ops[t.Op]).task == t {
		return r.Ops[t.Op]
	}
	return nil
}
