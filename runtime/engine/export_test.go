package engine

import "time"

// SetPatience shortens how long an attempt may ignore its ended context.
func (c *Config) SetPatience(d time.Duration) { c.patience = d }

// SetMaxEvents lowers the limit on a history's length.
func (c *Config) SetMaxEvents(n int) { c.maxEvents = n }

// SetMaxBytes lowers the limit on the values that a worker holds.
func (c *Config) SetMaxBytes(n int64) { c.maxBytes = n }
