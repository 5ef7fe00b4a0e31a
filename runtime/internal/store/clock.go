package store

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
)

var epoch = time.Now()

func monotonic() int64 { return time.Since(epoch).Microseconds() }

// clock is database time, carried forward on this process's monotonic clock.
// Every pipeline corrects it. It trails the database by less than a round trip.
type clock struct{ offset, observed atomic.Int64 }

// Now estimates the database's time.
func (c *clock) Now() history.Time { return history.Time(monotonic() + c.offset.Load()) }

// observe takes a reading that the database made between two monotonic times.
func (c *clock) observe(reading time.Time, sent, received int64) {
	c.observed.Store(received)
	least, most := reading.UnixMicro()-received, reading.UnixMicro()-sent
	if offset := c.offset.Load(); offset < least {
		c.offset.CompareAndSwap(offset, least)
	} else if offset > most {
		c.offset.CompareAndSwap(offset, most)
	}
}

// syncClock reads the time on two connections. Behind a pooler that mixes up prepared
// statements the second one fails, so that is found at the start and not under load.
func (s *Store) syncClock(ctx context.Context) error {
	if err := s.read(ctx, s.home); err != nil {
		return err
	}
	return explain(s.send(ctx, s.writes, s.home.schema, "0"))
}
