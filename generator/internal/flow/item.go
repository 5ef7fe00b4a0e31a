// Package flow finds the durable operations that a workflow can perform, in
// their control structure, for the lock and for drawings.
//
// It interprets the workflow's typed syntax abstractly, entering helpers,
// methods, closures and function values, and keeps just enough about values
// (nil or not, true or false, which function) to see that a helper's early
// return is its caller's early return too. That gives a graph, from which an
// outline is rebuilt. The outline therefore shows what can happen, not how the
// code is divided. The package imports no other stage.
package flow

import (
	"go/token"
	"go/types"
	"iter"
)

// Kind says what an [Item] is. The words are stored in saga.lock.
type Kind string

// Operations, which replay compares with the history.
const (
	Step     Kind = "step"
	Await    Kind = "await"
	Send     Kind = "send" // Name is the workflow, a dot and the signal
	Emit     Kind = "emit"
	Child    Kind = "child"
	Detach   Kind = "detached-child"
	Continue Kind = "continue-as"
	Sleep    Kind = "sleep"
	Now      Kind = "now"
	Record   Kind = "record"
	Commit   Kind = "commit"
	Escalate Kind = "escalate"
	Scope    Kind = "scope" // has a body
	Go       Kind = "go"    // has a body; N numbers its future
	Get      Kind = "get"
	Cancel   Kind = "cancel"
	First    Kind = "first"
	Recurse  Kind = "recurse" // a call of a function that is already running
	Opaque   Kind = "opaque"  // a function value that takes a saga.Context and could not be followed
)

// Control structure.
const (
	Either  Kind = "either"  // one of its arms
	Since   Kind = "since"   // arm 0 if saga.Since(N), else arm 1
	Patched Kind = "patched" // arm 0 if saga.Patched(N), else arm 1
	Repeat  Kind = "repeat"  // its body, zero or more times
	Loop    Kind = "loop"    // its body, until it jumps out
	Break   Kind = "break"
	Next    Kind = "next" // the innermost loop's next round
	Goto    Kind = "goto"
	Label   Kind = "label"
	Return  Kind = "return"
	Fail    Kind = "fail" // a return with an error
)

// Jumps reports whether control never passes to the item after one of kind k.
func (k Kind) Jumps() bool { return k == Break || k == Next || k == Goto || k == Return || k == Fail }

// Guards reports whether k tests the run's version.
func (k Kind) Guards() bool { return k == Since || k == Patched }

// Item is one entry of an outline. A workflow or a body may also stop with an
// error after any item, which outlines leave out.
type Item struct {
	Kind    Kind
	Name    string // the stored name of a step, signal, event or workflow
	Package string // the import path of a step or child of another package
	N       int    // a guard's version, a future's number or a label's
	Futures []int  // what a Get, Cancel or First may wait for
	Arms    []Arm

	// These are set only in an outline that was extracted from code.
	Pos    token.Pos
	Result types.Type // of a Record
}

// Arm is a branch or a body.
type Arm struct {
	When  string // the condition, for people; may be empty
	Items []*Item
}

// StoredName is the name that a history holds for the item.
func (it *Item) StoredName() string {
	if it.Package == "" {
		return it.Name
	}
	return it.Package + "." + it.Name
}

// All yields every item of an outline, in reading order.
func All(items []*Item) iter.Seq[*Item] {
	return func(yield func(*Item) bool) { walk(items, yield) }
}

func walk(items []*Item, yield func(*Item) bool) bool {
	for _, it := range items {
		if !yield(it) {
			return false
		}
		for _, arm := range it.Arms {
			if !walk(arm.Items, yield) {
				return false
			}
		}
	}
	return true
}
