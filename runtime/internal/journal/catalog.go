package journal

import (
	"context"
	"encoding/json"

	"github.com/sagagen/sagagen/runtime/internal/queue"
)

// Catalog is what workers have declared.
type Catalog interface {
	// Declare records what a worker's code has, for programs that lack the code.
	// An entry replaces one of the same or a lower version, but at the same
	// version does not end a subscription, so that an old build's restart loses no event.
	Declare(ctx context.Context, entries []Entry, queues []queue.Queue) error

	// Entries returns what has been declared: of one workflow, of the subscribers to one event, or with neither, all.
	Entries(ctx context.Context, workflow, event string, in Tx) ([]Entry, error)

	// HasQueue reports whether a queue has been declared.
	HasQueue(ctx context.Context, name string) (bool, error)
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
