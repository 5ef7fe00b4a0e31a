package engine

import (
	"cmp"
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

	// Poll is how often the engine looks for what no notification announced. The default is 500ms.
	Poll time.Duration

	// PollOnly turns LISTEN and NOTIFY off.
	PollOnly bool

	// ListenURL is a direct connection on which to LISTEN, for a pool that goes through PgBouncer.
	ListenURL string

	// MaxRuns is how many runs a worker holds in memory. Waiting runs do not count. The default is 4096.
	MaxRuns int

	// Logger gets the engine's messages and those of saga.Logger. The default is slog.Default().
	Logger *slog.Logger

	patience  time.Duration
	maxEvents int
}

const (
	maxShards = 1024
	// Postgres cuts a name at 63 bytes, and a shard's has a suffix.
	maxSchema = 58
)

// resolve fills in the defaults, checks the bounds, and returns the store's part.
func (c *Config) resolve() (sc store.Config, err error) {
	c.Schema, c.Logger = cmp.Or(c.Schema, "sagagen"), cmp.Or(c.Logger, slog.Default())
	c.Lease, c.Poll, c.MaxRuns = cmp.Or(c.Lease, 10*time.Second), cmp.Or(c.Poll, 500*time.Millisecond), cmp.Or(c.MaxRuns, 4096)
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
	sc = store.Config{Schema: c.Schema, Shards: c.Shards, Poll: c.Poll, PollOnly: c.PollOnly, Logger: c.Logger}
	if c.ListenURL != "" {
		var bad error
		sc.Listen, bad = pgx.ParseConfig(c.ListenURL)
		need(bad == nil, "ListenURL: %w", bad)
	}
	return sc, err
}
