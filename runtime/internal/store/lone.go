package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/runtime/internal/journal"
)

// A start or an end that is alone in its group has no other hints to gather with. Its hint
// follows the commit in the same round trip, which is that much less for another process to wait.

// loneHint returns the only hint that a group will need, or nothing if that is not known before its commit.
func (s *Store) loneHint(sh *shard, group []*request) string {
	if len(group) != 1 || s.PollOnly || s.Shards > 1 {
		return ""
	}
	switch r, w := group[0], &group[0].write; {
	case r.start != nil && r.start.Lease.Worker == 0 && r.start.Due == 0 && !r.start.Status.Finished():
		return dueHint(sh, r.start.Workflow)
	case !r.check && w.Summary != nil && w.Summary.Status.Finished() && w.Summary.Flags&journal.Queued == 0 && !w.Local:
		return outcomeHint(hash(w.Key))
	}
	return ""
}

// notifying commits each batch, and then sends a notification in a transaction of its own.
type notifying struct {
	batcher
	channel, payload string
}

func (n notifying) SendBatch(ctx context.Context, b *pgx.Batch) pgx.BatchResults {
	b.Queue("BEGIN") // It takes in the statements before it, and so no error of theirs leaves it open.
	b.Queue("COMMIT")
	b.Queue("SELECT pg_notify($1, $2)", n.channel, n.payload)
	return notified{n.batcher.SendBatch(ctx, b)}
}

type notified struct{ pgx.BatchResults }

// Close returns the error of the commit. A hint that is lost costs one poll.
func (r notified) Close() error {
	_, _ = r.Exec() // An error is repeated by every later read.
	_, err := r.Exec()
	_ = r.BatchResults.Close()
	return err
}
