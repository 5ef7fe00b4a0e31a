package journal

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sagagen/sagagen/runtime/internal/queue"
)

// Directory is the rest of what a client needs of storage.
type Directory interface {
	// Declare records what a worker's code has, for programs that lack the code.
	// An entry replaces one of the same or a lower version, but at the same
	// version does not end a subscription, so that an old build's restart loses no event.
	Declare(ctx context.Context, entries []Entry, queues []queue.Queue) error

	// Entries returns what has been declared: of one workflow, of the subscribers to one event, or with neither, all.
	Entries(ctx context.Context, workflow, event string, in Tx) ([]Entry, error)

	// HasQueue reports whether a queue has been declared.
	HasQueue(ctx context.Context, name string) (bool, error)

	// Retire frees the key of a finished run by giving the run another id. It reports false if the run is live.
	Retire(ctx context.Context, run Ref, in Tx) (bool, error)

	// AwaitReply is Await, and also returns once the run has a reply at or after a position.
	AwaitReply(ctx context.Context, key Key, pos int) (Row, error)

	// Atomically runs f in a transaction.
	Atomically(ctx context.Context, f func(Tx) error) error
}

// Entry describes a workflow. Its JSON is stored.
type Entry struct {
	Workflow string                     `json:"workflow"`
	Version  int                        `json:"version"`
	Event    string                     `json:"event,omitempty"`
	Queue    string                     `json:"queue,omitempty"`
	Input    json.RawMessage            `json:"input"` // A shape, as are the signals'.
	Signals  map[string]json.RawMessage `json:"signals,omitempty"`
	Codec    string                     `json:"codec,omitempty"` // That its workers write with.
	Steps    []string                   `json:"steps,omitempty"`
}

// RetiredID returns the n-th id that a run may take when it gives up its own.
func RetiredID(run Ref, n int) string {
	return fmt.Sprintf("%s~%x.%d", strings.ToValidUTF8(run.ID[:min(len(run.ID), MaxText-64)], ""), run.UID[:], n)
}
