package dashboard

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sagagen/sagagen/runtime/engine"
)

// choice is something that may be done to a run now: a button, and the form that it leads to.
type choice struct {
	Verb   string // A kind of action, cancel or signal.
	Op     int
	Signal string

	Label, Title, Effect string
	Danger               bool
	Link                 string
	Chosen               bool

	ValueLabel, Shape string // Set if it takes JSON.
	Value, Reason     string // What was typed.
	Key               string // Makes a signal safe to submit twice.
}

func actionTitle(verb string) string {
	switch verb {
	case "cancel":
		return "Cancel the run"
	case "signal":
		return "Send"
	}
	return sentence(verb)
}

// offer adds the choices that fit the run, and opens the form of the one that the request names.
func (d *dashboard) offer(r *http.Request, v *runView) error {
	run := v.Run
	for _, op := range run.Operations {
		offered := func(c *choice) bool { return c.Signal == op.Name }
		if op.Kind == "signal" && op.State == "waiting" && !run.Status.Finished() && !slices.ContainsFunc(v.Choices, offered) {
			v.Choices = append(v.Choices, &choice{Verb: "signal", Signal: op.Name, Label: "Send " + op.Name, Title: "Send " + op.Name,
				Effect: "The workflow is waiting for this signal, and goes on with its value.", ValueLabel: "The value, as JSON", Key: rand.Text()})
		}
	}
	if slices.Contains([]engine.Status{engine.Pending, engine.Running, engine.Waiting}, run.Status) && !run.Pivoted && !run.Canceled {
		v.Choices = append(v.Choices, &choice{Verb: "cancel", Label: "Cancel", Title: "Cancel this run",
			Effect: "Running attempts finish, and waits and further steps return an error. If the workflow returns it, what is owed is undone."})
	}
	if slices.Contains(run.Actions, engine.Terminate) {
		v.Choices = append(v.Choices, &choice{Verb: "terminate", Label: "Terminate", Title: "Terminate this run", Danger: true,
			Effect: "The run ends where it is, for good. Nothing is undone, and " + plural(len(run.Owed), "undo") + " will be left owed."})
	}
	all := slices.Clone(v.Choices)
	for i := range v.Stops.Items {
		stop := &v.Stops.Items[i]
		for _, kind := range stop.Actions {
			if kind != engine.Terminate {
				stop.Choices = append(stop.Choices, stopChoice(run, stop.Stop, kind))
			}
		}
		all = append(all, stop.Choices...)
	}
	for _, c := range all {
		op := strconv.Itoa(c.Op)
		c.Link = runLink(run.Workflow, run.ID, "do", c.Verb, "op", op, "signal", c.Signal) + "#form"
		if c.Chosen = c.Verb == r.FormValue("do") && op == r.FormValue("op") && c.Signal == r.FormValue("signal"); c.Chosen {
			v.Form = c
		}
	}
	if v.Form == nil {
		return nil
	}
	return d.fill(r, run, v.Form)
}

func stopChoice(run *engine.Run, stop engine.Stop, kind engine.ActionKind) *choice {
	c := &choice{Verb: string(kind), Op: stop.Op}
	say := func(label, title, effect string) { c.Label, c.Title, c.Effect = label, title, effect }
	op := operationOf(run, stop)
	undoing, escalated := op != nil && op.State == "undoing", stop.Reason == "escalated"
	switch {
	case kind == engine.Retry:
		say("Retry", "Try again", "The run goes on from where it stopped, with fresh attempts and the code that is deployed now.")
	case kind == engine.Skip:
		say("Skip this undo", "Leave "+stop.Name+" standing", "Its effect is never undone. The remaining compensations run.")
		c.Danger = true
	case kind == engine.Unwind:
		say("Unwind", "Undo what is owed", "The workflow is abandoned and "+plural(len(run.Owed), "compensation")+" will run. A pivot that succeeded stays as it is.")
		c.Danger = true
	case kind == engine.Confirm && escalated:
		say("Confirm", "Answer yes", "The workflow goes on.")
	case kind == engine.Deny && escalated:
		say("Deny", "Answer no", "The workflow gets an error that carries your reason.")
	case kind == engine.Confirm && undoing:
		say("Confirm it is undone", "Confirm that "+stop.Name+" is undone", "The compensation is recorded as done, and is not called again.")
	case kind == engine.Deny && undoing:
		say("Deny: it still stands", "Say that "+stop.Name+" still stands", "The compensation is tried again.")
	case kind == engine.Confirm:
		say("Confirm it happened", "Confirm that "+stop.Name+" happened", "The step is recorded as a success and is not called again. The workflow goes on with this result.")
		if string(stop.Shape) != "{}" {
			c.ValueLabel, c.Shape = "The step’s result, as JSON", string(stop.Shape)
		}
	default:
		say("Deny it happened", "Say that "+stop.Name+" did not happen", "The step may then be tried again. If it did happen, or its request may still land, that doubles its effect.")
	}
	return c
}

// fill gives a form what was typed into it before it was refused, or else its blanks.
func (d *dashboard) fill(r *http.Request, run *engine.Run, form *choice) error {
	if form.Signal != "" {
		workflows, err := d.eng.Workflows(r.Context())
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(workflows, func(w engine.Workflow) bool { return w.Name == run.Workflow }); i >= 0 {
			form.Shape = string(workflows[i].Signals[form.Signal])
		}
	}
	form.Value = blanks(form.Shape)
	if r.Method == http.MethodPost {
		form.Value, form.Reason = r.PostForm.Get("value"), r.PostForm.Get("reason")
		if form.Key != "" && r.PostForm.Get("key") != "" {
			form.Key = r.PostForm.Get("key")
		}
	}
	return nil
}

// blanks returns an object's names with no values. It is not JSON until it is filled in, so it cannot be submitted unread.
func blanks(shape string) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(shape), &fields) != nil || fields["*"] != nil {
		return ""
	}
	if len(fields) == 0 {
		return "{}"
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		lines = append(lines, "  "+strconv.Quote(name)+": ")
	}
	return "{\n" + strings.Join(lines, ",\n") + "\n}"
}

// runCommand reads a form of the run's page.
func runCommand(r *http.Request) (command, string, error) {
	form := r.PostForm
	run := engine.Link{Workflow: r.URL.Query().Get("workflow"), ID: r.URL.Query().Get("id")}
	// Without a fragment of its own, a redirect would keep the form's.
	next, value := runLink(run.Workflow, run.ID)+"#", json.RawMessage(strings.TrimSpace(form.Get("value")))
	switch {
	case form.Has("finding"):
		return findingCommand(r)
	case form.Get("do") == "signal":
		return signalRun{run, form.Get("signal"), value, form.Get("key")}, next, nil
	case form.Get("do") == "cancel":
		return cancelRun{run, form.Get("reason")}, next, nil
	}
	op, err := count(form, "op")
	if err != nil {
		return nil, "", err
	}
	revision, err := count(form, "revision")
	return actOnRun{run, engine.ActionKind(form.Get("do")), form.Get("reason"), value, op, revision}, next, err
}
