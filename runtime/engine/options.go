package engine

import (
	"database/sql"
	"errors"
	"maps"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

// Option is an option of a start, a signal or an event.
type Option func(*client.Options)

// InTx makes a start, a signal or an event part of the caller's transaction, which must be
// on the engine's database. Nothing happens unless it commits. A signalled run
// makes no progress while the transaction is open.
func InTx(tx pgx.Tx) Option {
	return func(o *client.Options) {
		if o.Tx = tx; tx == nil {
			o.Err = errors.New("InTx was given no transaction")
		}
	}
}

// InSQLTx is [InTx] for database/sql, with any Postgres driver.
func InSQLTx(tx *sql.Tx) Option {
	return func(o *client.Options) {
		if o.Tx = tx; tx == nil {
			o.Err = errors.New("InSQLTx was given no transaction")
		}
	}
}

// SignalKey drops the signal if the run was sent one of its type with the same key before.
func SignalKey(key string) Option { return func(o *client.Options) { o.Key = &key } }

// Labels attaches names and values to a new run, by which operators can find it.
func Labels(labels map[string]string) Option {
	return func(o *client.Options) {
		if o.Labels == nil {
			o.Labels = map[string]string{}
		}
		maps.Copy(o.Labels, labels)
	}
}

// Queue is the name of a queue. Declare it as a constant with //saga:queue.
type Queue string

// InQueue has the run wait until the queue's limits let it begin. It counts against
// the queue's concurrency until it has finished, also while it waits or needs review.
func InQueue(q Queue) Option {
	return func(o *client.Options) {
		o.Queue, o.Err = string(q), errors.Join(o.Err, journal.CheckText("the queue's name", string(q)))
	}
}

// Priority orders the runs that wait for a queue or an [Exclusive] key: higher first, then oldest. The default is 0.
func Priority(n int) Option { return func(o *client.Options) { o.Priority = n } }

// Exclusive has the run wait until no unfinished run with the same key, of any workflow, has begun.
func Exclusive(key string) Option { return func(o *client.Options) { o.Exclusive = &key } }

// StartAt has the run begin no earlier than t. Its deadline counts from then.
func StartAt(t time.Time) Option { return func(o *client.Options) { o.At = t } }

// Delay is [StartAt], d from now by the database's clock.
func Delay(d time.Duration) Option { return func(o *client.Options) { o.Delay = d } }

// Restart starts a new run, with fresh keys, if the run that has the id has finished.
// The finished one is kept, under its id followed by "~" and a suffix.
func Restart() Option { return func(o *client.Options) { o.Restart = true } }
