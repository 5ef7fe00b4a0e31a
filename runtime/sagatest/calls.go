package sagatest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/sagagen/sagagen/runtime/internal/exec"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Call is one call of a step, probe or compensation, or of its fake.
type Call struct {
	Workflow, ID string // Of the run.
	Name         string
	Role         string // step, probe or compensation.
	Attempt      int
	Key          string
	At           time.Time
	Args         []json.RawMessage // The step's, in its probe and compensation too.

	// What the function returned, whatever a fault made of that.
	Result json.RawMessage
	Err    error
}

// Calls are calls in the order in which they began.
type Calls []Call

// Names returns the name of each call.
func (calls Calls) Names() []string {
	names := make([]string, len(calls))
	for i, c := range calls {
		names[i] = c.Name
	}
	return names
}

// Calls returns the calls made so far: of the given functions, or else of all.
// An attempt that a fault kept from its function is not among them.
func (e *Env) Calls(fns ...any) Calls {
	e.t.Helper()
	var only []function
	for _, fn := range fns {
		only = append(only, e.find("Calls", fn))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	var calls Calls
	for _, l := range e.story {
		t := l.task
		if t == nil || len(only) > 0 && !slices.ContainsFunc(only, func(f function) bool { return f.step == t.Step && f.role == t.Role }) {
			continue
		}
		c := Call{Workflow: t.Run.Workflow, ID: t.Run.ID, Name: t.Func.Name, Role: t.Role.String(), Attempt: t.Attempt,
			Key: t.Key().String(), At: l.at.Std(), Result: slices.Clone(l.out), Err: l.err}
		for _, arg := range t.Input.Args {
			c.Args = append(c.Args, slices.Clone(arg))
		}
		calls = append(calls, c)
	}
	return calls
}

// line is one thing that happened: a call, or else what its text says.
type line struct {
	at   history.Time
	run  journal.Key
	text string

	task     *exec.Task
	returned bool
	out      []byte
	found    bool
	err      error
}

func (e *Env) add(l line) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	l.at = e.journal.Now()
	e.story = append(e.story, l)
	return len(e.story) - 1
}

func (e *Env) note(run journal.Key, text string) { e.add(line{run: run, text: text}) }

// narrate notes the event that the test has sent or an operator has written, and returns it.
func (e *Env) narrate(run journal.Key, row []byte) history.Event {
	events, err := e.client.Env().Format.Decode(nil, row)
	if err != nil || len(events) == 0 {
		return history.Event{}
	}
	switch ev := events[0]; ev.Kind {
	case history.Signaled:
		e.note(run, "signal "+ev.Name+" is sent")
	case history.Canceled:
		e.note(run, "a cancel is sent")
	case history.Acted:
		e.note(run, "an operator chooses "+ev.Name)
	}
	return events[0]
}

// record calls the user's function, and keeps the call.
func (a *attempt) record(ctx context.Context, in exec.Input) (any, bool, error) {
	e := a.env
	if e.builtIn(a.task.Run.Workflow) {
		return a.call(ctx, in)
	}
	i := e.add(line{run: a.task.Run.Key, task: a.task})
	out, found, err := a.call(ctx, in)
	var data []byte
	if found && err == nil {
		// The executor reports a result that cannot be stored. Encoding it now keeps it from changing.
		data, _ = value.Encode(out)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	l := &e.story[i]
	l.returned, l.out, l.found, l.err = true, data, found, err
	return out, found, err
}

// failedAlone reports whether the last call of a step's compensation gave an error of its own, with no fault after it.
func (e *Env) failedAlone(run journal.Key, op int, recorded string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, l := range slices.Backward(e.story) {
		if t := l.task; t != nil && t.Run.Key == run && t.Op == op && t.Role == history.Undo {
			return !l.returned || l.err != nil && !errors.Is(l.err, errInjected) && l.err.Error() == recorded
		}
	}
	return false
}

// tell returns the story so far. Of a long one it keeps both ends.
func (e *Env) tell() string {
	const ends = 40
	e.mu.Lock()
	defer e.mu.Unlock()
	several := slices.ContainsFunc(e.story, func(l line) bool { return l.run != e.story[0].run })
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for i, l := range e.story {
		if i >= ends && i < len(e.story)-ends {
			if i == ends {
				fmt.Fprintf(w, "\t…\t%d more\n", len(e.story)-2*ends)
			}
			continue
		}
		run := ""
		if several {
			run = l.run.Workflow + " " + brief(l.run.ID) + ": "
		}
		fmt.Fprintf(w, "\t%v\t%s%s\n", l.at.Sub(history.TimeOf(e.start)).Round(time.Millisecond), run, l)
	}
	_ = w.Flush() // A Builder takes everything.
	return b.String()
}

func (l line) String() string {
	t := l.task
	if t == nil {
		return l.text
	}
	var args []string
	for _, arg := range t.Input.Args {
		args = append(args, brief(string(arg)))
	}
	s := t.Role.String() + " " + t.Func.Name
	if t.Role == history.Do {
		s += "(" + strings.Join(args, ", ") + ")"
	} else if t.Role == history.Undo && len(t.Input.Result) > 0 {
		s += " of " + brief(string(t.Input.Result))
	}
	if t.Attempt > 1 {
		s += ", attempt " + strconv.Itoa(t.Attempt) + ","
	}
	switch {
	case !l.returned:
		return s + " does not return"
	case l.err != nil:
		return s + " fails: " + brief(l.err.Error())
	case !l.found:
		return s + " finds nothing"
	case len(l.out) > 0:
		return s + " returns " + brief(string(l.out))
	}
	return s + " succeeds"
}

// brief fits users' text on one line of a terminal.
func brief(s string) string {
	const most = 100
	runes := []rune(s[:min(len(s), 4*most+4)])
	if len(runes) > most {
		runes = append(runes[:most], '…')
	}
	for i, r := range runes {
		if !unicode.IsPrint(r) {
			runes[i] = ' '
		}
	}
	return string(runes)
}
