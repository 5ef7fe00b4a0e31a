package determinism

import (
	"encoding/json"
	"fmt"
	"go/token"
	"go/types"
	"iter"
)

// summaryVersion changes with the encoded form of a Summary.
const summaryVersion = 1

// Summary is what the packages that import a package need to know of it. It covers the user's
// packages below it too, because go vet hands on the facts of direct imports only.
type Summary struct {
	path   string
	graphs map[string]*graph
}

// Exposed yields the import path and name of each exported variable that the package's workflows read.
// Any package may write one, so a verdict is complete only when Check has seen their summaries too.
func (s *Summary) Exposed() iter.Seq2[string, string] {
	return func(yield func(path, name string) bool) {
		for _, r := range s.graphs[s.path].Reads {
			if !yield(r.Var.Pkg, r.Var.Name) {
				return
			}
		}
	}
}

type encodedSummary struct {
	Version int
	Path    string
	Graphs  map[string]*graph
}

// MarshalBinary encodes s. Equal summaries give equal bytes, as the build cache expects.
func (s *Summary) MarshalBinary() ([]byte, error) {
	return json.Marshal(encodedSummary{summaryVersion, s.path, s.graphs})
}

// UnmarshalBinary decodes what MarshalBinary returned.
func (s *Summary) UnmarshalBinary(data []byte) error {
	var e encodedSummary
	if err := json.Unmarshal(data, &e); err != nil {
		return fmt.Errorf("decode a determinism summary: %w", err)
	}
	if e.Version != summaryVersion {
		return fmt.Errorf("determinism summary has version %d, but this build reads version %d", e.Version, summaryVersion)
	}
	s.path, s.graphs = e.Path, e.Graphs
	return nil
}

// graph describes one package.
type graph struct {
	Name     string
	Nodes    map[string]*node
	Declared map[string][]string `json:",omitempty"` // the workflows of each signal and state, by operation
	Writes   []write             `json:",omitempty"`
	Setups   []write             `json:",omitempty"` // writes made while the program initialises
	Reads    []read              `json:",omitempty"`
}

// ref names a node: "F", "T.M", "variable", or "init#n" for a statement of an init function.
type ref struct{ Pkg, Name string }

func refOf(obj types.Object) ref {
	name := obj.Name()
	if fn, ok := obj.(*types.Func); ok {
		if recv := receiverName(fn); recv != "" {
			name = recv + "." + name
		}
	}
	return ref{obj.Pkg().Path(), name}
}

// node is a function, a package variable's initialiser or a statement of an init function.
type node struct {
	Items   []item    `json:",omitempty"`
	Params  []role    `json:",omitempty"` // by slot
	Wraps   operation `json:",omitzero"`  // what a generated wrapper does
	Effect  string    `json:",omitempty"` // "step", "compensation" or "probe"
	Instead string    `json:",omitempty"` // what to do in place of calling the effect
}

// operation is a call of the bind package, with the stored name that it is given.
type operation struct{ Kind, Name string }

// The kinds of operation are the names of their functions in the bind package.
const (
	opStep      = "Call"
	opChild     = "Child"
	opContinue  = "Continue"
	opSignal    = "Await"
	opState     = "SetState"
	opPublish   = "Publish"
	opHeartbeat = "Heartbeat"
	opResume    = "Progress"
)

func (o operation) key() string { return o.Kind + " " + o.Name }

type itemKind uint8

const (
	callItem    itemKind = iota // calls the function To, or takes it as a value
	readItem                    // reads the package variable To
	faultItem                   // does what Fault says
	durableItem                 // calls What, a durable function of the saga package
	convertItem                 // puts a value that has Methods into an interface
	invokeItem                  // calls Methods[0] on an interface that has all of Methods
)

// item is one thing that a node does.
type item struct {
	site
	Kind    itemKind
	To      ref      `json:",omitzero"`
	Fault   fault    `json:",omitzero"`
	What    string   `json:",omitempty"` // the last link of the call chain
	Methods []method `json:",omitempty"`

	Recorded bool `json:",omitempty"` // it runs inside saga.Record
	Setup    bool `json:",omitempty"` // it runs while the program initialises
	Tail     bool `json:",omitempty"` // it is the whole of a return statement of the declared function
	Fate     fate `json:",omitempty"` // what becomes of the order or the zone of its result
}

// site is a place in the source. Its position does not outlive the Check that made it.
type site struct {
	At  string `json:",omitempty"` // file:line
	pos token.Pos
}

// method is a method of a user's type, or of an interface, which has no To.
type method struct {
	Name string
	To   ref `json:",omitzero"`
}

// write is a change that the node By makes to a package variable.
type write struct {
	site
	Var, By ref
}

// read is a workflow's use of an exported package variable, which a package above may still write.
type read struct {
	Var             ref
	Workflow, Chain string
}
