package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/sagagen/sagagen/runtime/internal/store"
)

// Config is an engine's settings. The zero value is right for production.
type Config struct {
	// Schema holds the engine's tables. The default is "sagagen".
	Schema string

	// Shards is the number of schemas that runs are spread over. It is stored
	// when the schema is created. Zero means what the database has, or one.
	Shards int

	// Lease is how long a worker may be silent before others take over its runs. The default is 10s.
	Lease time.Duration

	// Poll is how often the engine looks for what no notification announced. The default is 1s.
	Poll time.Duration

	// PollOnly turns LISTEN and NOTIFY off.
	PollOnly bool

	// ListenURL is a direct connection on which to LISTEN, for a pool that goes through PgBouncer.
	ListenURL string

	// MaxRuns is how many runs a worker holds in memory. Waiting runs do not count. The default is 4096.
	// It also takes no more while the values of those it holds come to 256 MiB. Further starts wait as rows.
	MaxRuns int

	// Codec transforms what runs store, as [Encrypt] does. Every process on the database needs the same one.
	Codec Codec

	// Logger gets the engine's messages and those of saga.Logger. The default is slog.Default().
	Logger *slog.Logger

	// Hooks add middleware, request values and telemetry. The first one's middleware is outermost.
	Hooks []Hooks

	// OnAlert is called by Work, at least once, when a run of any workflow stops for
	// review, is stuck or gets a finding. Until it returns nil it is called again, with back-off.
	OnAlert func(context.Context, Alert) error

	// StuckAfter is how long a run may be overdue, or retry one step, before it counts as stuck. The default is 5m.
	StuckAfter time.Duration

	// Reconcile has Work reconcile runs periodically. It is off by default.
	Reconcile ReconcileConfig

	// Retention has Work delete runs that ended this long ago, which frees their ids. Zero keeps them for ever.
	Retention time.Duration

	patience  time.Duration
	maxEvents int
	maxBytes  int64
}

// ReconcileConfig sets up the job that calls [Engine.Reconcile] on the runs of the registered workflows.
type ReconcileConfig struct {
	// Every is the pause between passes over a workflow's runs. Zero turns the job off.
	Every time.Duration

	// Within is how long after its end a run is still reconciled. The default is 24h, or twice Every if that is longer.
	Within time.Duration

	// Rate is the most probes that a worker calls in a second. The default is 10.
	Rate float64
}

const (
	maxShards = 1024
	// Postgres cuts a name at 63 bytes, and a shard's has a suffix.
	maxSchema = 58
)

// resolve fills in the defaults, checks the bounds, and returns the store's part.
func (c *Config) resolve() (sc store.Config, err error) {
	c.Schema, c.Logger = cmp.Or(c.Schema, "sagagen"), cmp.Or(c.Logger, slog.Default())
	c.Lease, c.Poll, c.MaxRuns = cmp.Or(c.Lease, 10*time.Second), cmp.Or(c.Poll, time.Second), cmp.Or(c.MaxRuns, 4096)
	c.maxBytes = cmp.Or(c.maxBytes, 256<<20)
	need := func(ok bool, format string, args ...any) {
		if !ok {
			err = errors.Join(err, fmt.Errorf("Config."+format, args...))
		}
	}
	need(len(c.Schema) <= maxSchema && utf8.ValidString(c.Schema) && !strings.ContainsRune(c.Schema, 0),
		"Schema is %q, and must be text of at most %d bytes", c.Schema, maxSchema)
	need(c.Shards >= 0 && c.Shards <= maxShards, "Shards is %d, and must be from 0 to %d", c.Shards, maxShards)
	need(c.Lease >= 100*time.Millisecond, "Lease is %v, and must be at least 100ms", c.Lease)
	need(c.Poll >= time.Millisecond, "Poll is %v, and must be at least 1ms", c.Poll)
	need(c.MaxRuns > 0, "MaxRuns is %d, and must be at least 1", c.MaxRuns)
	r := &c.Reconcile
	need(r.Every > 0 || *r == ReconcileConfig{}, "Reconcile.Every is %v, and must be positive to turn the job on", r.Every)
	c.StuckAfter, r.Within, r.Rate = cmp.Or(c.StuckAfter, 5*time.Minute), cmp.Or(r.Within, max(24*time.Hour, 2*r.Every)), cmp.Or(r.Rate, 10)
	need(r.Within >= r.Every, "Reconcile.Within is %v, and must be at least Every, or runs would be missed", r.Within)
	need(r.Rate >= 0.001, "Reconcile.Rate is %v, and must be at least 0.001", r.Rate)
	need(c.StuckAfter > 0, "StuckAfter is %v, and must be positive", c.StuckAfter)
	need(c.Retention >= 0, "Retention is %v, and must not be negative", c.Retention)
	need(c.Codec == nil || c.Codec.Name() != "" && len(c.Codec.Name()) < 256, "Codec must have a name of 1 to 255 bytes")
	sc = store.Config{Schema: c.Schema, Shards: c.Shards, Poll: c.Poll, PollOnly: c.PollOnly, Logger: c.Logger}
	if c.ListenURL != "" {
		var bad error
		sc.Listen, bad = pgx.ParseConfig(c.ListenURL)
		need(bad == nil, "ListenURL: %w", bad)
	}
	return sc, err
}
