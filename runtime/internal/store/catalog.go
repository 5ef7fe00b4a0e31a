package store

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/queue"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

// Declare implements [journal.Catalog].
func (s *Store) Declare(ctx context.Context, entries []journal.Entry, queues []queue.Queue) error {
	var calls []call
	for _, e := range entries {
		entry, _ := json.Marshal(e) // It holds only strings, numbers and JSON.
		calls = append(calls, query(nil, (*db.Queries).DeclareWorkflow,
			db.DeclareWorkflowParams{Name: e.Workflow, Version: int32(e.Version), Event: e.Event, Entry: string(entry)}))
	}
	slices.SortFunc(queues, func(a, b queue.Queue) int { return strings.Compare(a.Name, b.Name) }) // Starters lock in one order.
	for _, l := range queues {
		calls = append(calls, query(nil, (*db.Queries).DeclareQueue,
			db.DeclareQueueParams{Name: l.Name, Concurrency: int32(l.Concurrency), Rate: int32(l.Rate), PerMicros: l.Per.Microseconds()}))
	}
	return s.read(ctx, s.home, calls...)
}

// Forget removes what was declared of a workflow, and reports whether there was anything.
func (s *Store) Forget(ctx context.Context, workflow string) (bool, error) {
	var names []string
	err := s.read(ctx, s.home, query(&names, (*db.Queries).ForgetWorkflow, workflow))
	return len(names) > 0, err
}

// Entries implements [journal.Catalog].
func (s *Store) Entries(ctx context.Context, workflow, event string, in journal.Tx) ([]journal.Entry, error) {
	var rows []string
	err := s.readIn(ctx, s.home, in, query(&rows, (*db.Queries).Workflows, db.WorkflowsParams{Name: workflow, Event: event}))
	entries := make([]journal.Entry, len(rows))
	for i, row := range rows {
		err = errors.Join(err, json.Unmarshal([]byte(row), &entries[i]))
	}
	return entries, err
}

// HasQueue implements [journal.Catalog].
func (s *Store) HasQueue(ctx context.Context, name string) (bool, error) {
	var queues []queue.Queue
	err := s.read(ctx, s.home, listQueues(&queues, nil))
	return slices.ContainsFunc(queues, func(q queue.Queue) bool { return q.Name == name }), err
}

// Retire implements [journal.Journal].
func (s *Store) Retire(ctx context.Context, run journal.Ref, in journal.Tx) (bool, error) {
	sh, retired := s.shard(run.Key), run.Key
	// The new id must choose the shard that the run is in.
	for n := 0; n == 0 || s.shard(retired) != sh; n++ {
		retired.ID = journal.RetiredID(run, n)
	}
	var live []bool
	err := s.readIn(ctx, sh, in, query(&live, (*db.Queries).RetireRun,
		db.RetireRunParams{NewID: retired.ID, ID: run.ID, Workflow: run.Workflow, Uid: uuid(run.UID)}))
	return err == nil && !live[0], err
}

// Atomically implements [journal.Journal].
func (s *Store) Atomically(ctx context.Context, f func(journal.Tx) error) error {
	return s.transact(ctx, func(tx pgx.Tx) error { return f(tx) })
}
