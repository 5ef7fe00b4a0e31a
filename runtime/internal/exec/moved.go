package exec

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"reflect"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// Replay matches calls by their order and names, and lets their arguments differ, since a
// stored type may gain fields. Two calls of one step that change places would pass, and one
// effect would be doubled and the other lost. So a recorded call that the code makes with
// other arguments is remembered, and the run stops if the code then makes it somewhere else.

// request is a digest of what a call asks for.
type request [sha256.Size]byte

func requestOf(call history.Call, name, to string, args [][]byte) (r request) {
	h := sha256.New()
	fmt.Fprintf(h, "%d %q %q", call, name, to)
	for _, arg := range args {
		fmt.Fprintf(h, " %d:", len(arg))
		h.Write(arg)
	}
	h.Sum(r[:0])
	return r
}

// addressee returns the id of the run that a call signals, if it does.
func addressee(call history.Call, link *history.Link) string {
	if call != history.CallSend {
		return ""
	}
	return link.ID
}

// compareArgs takes the call that the code makes where the history has op.
func (c Context) compareArgs(e *history.Event, op *history.Op, args []any) {
	to := addressee(op.Call, op.Link)
	if sameArgs(e.Args, op.Args, args) && addressee(e.Call, e.Link) == to {
		return
	}
	c.refuseMoved(e)
	r := c.branch.run
	if r.displaced == nil {
		r.displaced = map[request]int{}
	}
	r.displaced[requestOf(op.Call, op.Name, to, op.Args)] = op.N
}

// sameArgs reports whether the stored forms of args are those that were recorded, or decode
// as they do. A marshaler may write one value in several ways, as one that ranges over a map does.
func sameArgs(stored, recorded [][]byte, args []any) bool {
	if len(stored) != len(recorded) {
		return false
	}
	for i, arg := range args {
		if bytes.Equal(stored[i], recorded[i]) {
			continue
		}
		t := reflect.TypeOf(arg)
		if t == nil || t.Kind() != reflect.Pointer {
			return false
		}
		a, b := reflect.New(t.Elem()).Interface(), reflect.New(t.Elem()).Interface()
		if value.Decode(stored[i], a) != nil || value.Decode(recorded[i], b) != nil || !reflect.DeepEqual(a, b) {
			return false
		}
	}
	return true
}

// refuseMoved halts code that makes a call which the history has in another place.
func (c Context) refuseMoved(e *history.Event) {
	displaced := c.branch.run.displaced
	if len(displaced) == 0 || len(e.Args) == 0 {
		return
	}
	if n, moved := displaced[requestOf(e.Call, e.Name, addressee(e.Call, e.Link), e.Args)]; moved {
		c.branch.halt(history.Diverged, "the code disagrees with the history: calls of %s have changed places. "+
			"It now makes operation %d with other arguments, and a later call with those that operation %[2]d had", describe(e), n)
	}
}
