// Package lock keeps saga.lock: what stored runs of a package's workflows may
// hold, and whether new code can still replay and undo them. It does no I/O.
package lock

import (
	"go/token"

	"github.com/sagagen/sagagen/generator/internal/flow"
)

// Lock is the content of a saga.lock. Its maps are keyed by stored name. Only
// a lock that was built from code has positions.
type Lock struct {
	workflows map[string]*workflow
	steps     map[string]*signature
	children  map[string]*signature
	events    map[string]stored
	errors    map[string]stored
	structs   map[string]*structure
	enums     map[string]enum
}

func newLock() *Lock {
	return &Lock{map[string]*workflow{}, map[string]*signature{}, map[string]*signature{}, map[string]stored{}, map[string]stored{}, map[string]*structure{}, map[string]enum{}}
}

// signature is what a call of a step or a workflow stores.
type signature struct {
	args                []argument
	result, progress    shape
	compensation, probe string
	undoneByWorkflow    bool
	pos                 token.Pos
}

// argument is stored by its place. Among several, its name shows whether it has kept that.
type argument struct {
	shape shape
	name  string
}

type workflow struct {
	signature
	version, oldest          int
	signals, replies, states map[string]stored
	outline                  []*flow.Item
	records                  map[*flow.Item]shape
}

func newWorkflow() *workflow {
	return &workflow{signals: map[string]stored{}, replies: map[string]stored{}, states: map[string]stored{}, records: map[*flow.Item]shape{}}
}

// stored is a signal, a state, an event, an error or a field.
type stored struct {
	shape shape
	pos   token.Pos
}

// structure is a struct type, by the JSON names of its fields.
type structure struct {
	fields map[string]stored
	pos    token.Pos
}

// declared gives a workflow's named types by the word for them.
func (w *workflow) declared() map[string]map[string]stored {
	return map[string]map[string]stored{"signal": w.signals, "reply": w.replies, "state": w.states}
}

// callee returns the table that describes what an item calls, or nil.
func (l *Lock) callee(kind flow.Kind) map[string]*signature {
	switch kind {
	case flow.Step:
		return l.steps
	case flow.Child, flow.Detach:
		return l.children
	}
	return nil
}
