package memory

import (
	"context"
	"maps"
	"slices"

	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/queue"
)

// Declare implements [journal.Catalog].
func (j *Journal) Declare(_ context.Context, entries []journal.Entry, queues []queue.Queue) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, e := range entries {
		have := j.entries[e.Workflow]
		if e.Version > have.Version || e.Version == have.Version && (e.Event != "" || have.Event == "") {
			j.entries[e.Workflow] = e
		}
	}
	for _, q := range queues {
		if have := j.queues[q.Name]; have != nil {
			q.Recent = have.Recent
		}
		j.queues[q.Name] = &q
	}
	return nil
}

// Entries implements [journal.Catalog].
func (j *Journal) Entries(_ context.Context, workflow, event string, _ journal.Tx) (entries []journal.Entry, _ error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(j.entries)) {
		if e := j.entries[name]; (workflow == "" || name == workflow) && (event == "" || e.Event == event) {
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// HasQueue implements [journal.Catalog].
func (j *Journal) HasQueue(_ context.Context, name string) (bool, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.queues[name] != nil, nil
}

// Retire implements [journal.Journal].
func (j *Journal) Retire(_ context.Context, ref journal.Ref, _ journal.Tx) (bool, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	r := j.get(ref)
	if r != nil && !r.Status.Finished() {
		return false, nil
	}
	if r != nil && r.Key == ref.Key {
		delete(j.runs, r.Key)
		r.ID = journal.RetiredID(ref, 0)
		j.runs[r.Key] = r
	}
	return true, nil
}

// Atomically implements [journal.Journal]. Nothing here fails halfway, so it needs no transaction.
func (j *Journal) Atomically(_ context.Context, f func(journal.Tx) error) error { return f(nil) }
