package model

import (
	"go/token"
	"strings"
	"unicode"
	"unicode/utf8"
)

// StepName is the function through which workflows call a step.
func (d *Decl) StepName() string { return d.Stem + "Step" }

// RunName is the type of a workflow's handle.
func (d *Decl) RunName() string { return d.Stem + "Run" }

// ChildName is the function that runs a workflow as a child.
func (d *Decl) ChildName() string { return d.Stem + "Child" }

// StartName is the function that starts a run.
func (d *Decl) StartName() string { return d.verb("Start") }

// GetName is the function that gives a handle to a run.
func (d *Decl) GetName() string { return d.verb("Get") }

// ContinueName is the function that gives a run a fresh history.
func (d *Decl) ContinueName() string { return d.verb("Continue") }

// AwaitName is the function that waits for a signal.
func (d *Decl) AwaitName() string { return d.verb("Await") }

// SendName is the handle's method that sends a signal.
func (d *Decl) SendName() string { return d.verb("Send") }

// SetName is the function that publishes a state.
func (d *Decl) SetName() string { return d.verb("Set") }

// ReadName is the handle's method that reads a state.
func (d *Decl) ReadName() string { return d.verb("Read") }

// AskName is the handle's method that sends a signal and waits for its reply.
func (d *Decl) AskName() string { return d.verb("Ask") }

// WithName is the function that makes a start deliver a signal.
func (d *Decl) WithName() string { return d.verb("With") }

// SignalName is the function through which a workflow sends a signal to a run of another.
func (d *Decl) SignalName(workflow *Decl) string { return compound("Signal", workflow.Stem, d.Stem) }

// PublishName is the function through which a service publishes an event.
func (d *Decl) PublishName() string { return d.verb("Publish") }

// EmitName is the function through which a workflow publishes an event.
func (d *Decl) EmitName() string { return d.verb("Emit") }

// HeartbeatName is the function that saves a step's progress.
func (d *Decl) HeartbeatName() string { return d.verb("Heartbeat") }

// ResumeName is the function that reads a step's saved progress.
func (d *Decl) ResumeName() string { return d.verb("Resume") }

func (d *Decl) verb(verb string) string { return compound(verb, d.Stem) }

// compound puts a verb before the stems, and keeps the name unexported if one of them is.
func compound(verb string, stems ...string) string {
	var rest string
	for _, stem := range stems {
		if !token.IsExported(stem) {
			verb = strings.ToLower(verb)
		}
		first, size := utf8.DecodeRuneInString(stem)
		rest += string(unicode.ToUpper(first)) + stem[size:]
	}
	return verb + rest
}

func (d *Decl) workflowNames() []string {
	return []string{d.ChildName(), d.StartName(), d.GetName(), d.RunName(), d.ContinueName()}
}
