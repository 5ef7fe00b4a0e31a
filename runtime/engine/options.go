package engine

import (
	"errors"
	"maps"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/runtime/internal/client"
)

// Option is an option of a start or a signal.
type Option func(*client.Options)

// InTx makes a start or a signal part of the caller's transaction, which must be
// on the engine's database. Nothing happens unless it commits. A signalled run
// makes no progress while the transaction is open.
func InTx(tx pgx.Tx) Option {
	return func(o *client.Options) {
		if o.Tx = tx; tx == nil {
			o.Err = errors.New("InTx was given no transaction")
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
