package store

import (
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
)

// The conversions between Go values and the columns of the queries.

func column[S, T any](rows []S, get func(S) T) []T {
	values := make([]T, len(rows))
	for i, r := range rows {
		values[i] = get(r)
	}
	return values
}

func ordinals(n int) []int32 {
	values := make([]int32, n)
	for i := range values {
		values[i] = int32(i)
	}
	return values
}

func uuid(u history.UID) pgtype.UUID { return pgtype.UUID{Bytes: u, Valid: u != history.UID{}} }

// stamp converts a time. Never is null.
func stamp(t history.Time) pgtype.Timestamptz {
	return pgtype.Timestamptz{Time: time.UnixMicro(int64(t)), Valid: t != history.Never}
}

// timeOf converts a timestamp, or gives null in its place.
func timeOf(t pgtype.Timestamptz, null history.Time) history.Time {
	if !t.Valid {
		return null
	}
	return history.TimeOf(t.Time)
}

func interval(d time.Duration) pgtype.Interval {
	return pgtype.Interval{Microseconds: d.Microseconds(), Valid: true}
}

// uuidBound is an end of a range, for which zero is a value like any other.
func uuidBound(u history.UID) pgtype.UUID { return pgtype.UUID{Bytes: u, Valid: true} }

func runRef(workflow, id string, uid pgtype.UUID) journal.Ref {
	return journal.Ref{Key: journal.Key{Workflow: workflow, ID: id}, UID: uid.Bytes}
}

func millis(d time.Duration) string { return strconv.FormatInt(min(d.Milliseconds(), 1<<31-1), 10) }

func summaryOf(status string, version, replays, needs int32, flags int16, base int32) journal.Summary {
	return journal.Summary{Status: history.Status(status), Version: int(version), Replays: int(replays), Needs: int(needs), Flags: journal.Flags(flags), Base: int(base)}
}
