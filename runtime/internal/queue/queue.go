// Package queue decides which waiting runs may begin. Storage keeps the tickets
// and lets one round of admissions run at a time; the rules are here. It imports only history.
package queue

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/history"
)

// Queue is a queue's limits, and the admissions that still count against its rate.
// The queue with no name has no limits, and holds runs that only have a key.
type Queue struct {
	Name        string
	Concurrency int // Zero is no limit, as for Rate.
	Rate        int
	Per         time.Duration
	Recent      []Admission // Oldest first.
}

// Admission is some runs that were admitted at or just before a time. Its JSON is stored.
type Admission struct {
	At   history.Time `json:"at"`
	Runs int          `json:"runs"`
}

// Ticket is a run's place in a queue.
type Ticket struct {
	UID      history.UID
	Queue    string
	Key      string // Only one run with this key is admitted at a time, in all queues.
	Priority int
	Due      history.Time
}

// Batch is the most runs that one round admits from a queue.
const Batch = 512

// Room returns how many runs may be admitted now, and when the rate next allows more.
func (q *Queue) Room(running int, now history.Time) (room int, more history.Time) {
	room, more = Batch, history.Never
	if q.Concurrency > 0 {
		room = min(room, q.Concurrency-running)
	}
	if q.Rate > 0 {
		q.Recent = slices.DeleteFunc(q.Recent, func(a Admission) bool { return a.At.Add(q.Per) <= now })
		left := q.Rate
		for _, a := range q.Recent {
			left -= a.Runs
		}
		if room = min(room, left); left <= 0 {
			more = q.Recent[0].At.Add(q.Per)
		}
	}
	return max(room, 0), more
}

// Count notes admissions. Those within a hundredth of the period share the latest
// time, which bounds the record and errs on the side of the limit.
func (q *Queue) Count(runs int, now history.Time) {
	if q.Rate == 0 || runs == 0 {
		return
	}
	slice := history.Time(max(q.Per.Microseconds()/100, 1))
	if n := len(q.Recent); n > 0 && q.Recent[n-1].At/slice == now/slice {
		q.Recent[n-1] = Admission{max(now, q.Recent[n-1].At), q.Recent[n-1].Runs + runs}
	} else {
		q.Recent = append(q.Recent, Admission{now, runs})
	}
}

// Order sorts tickets: the highest priority first, then the longest due.
func Order(a, b Ticket) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Due, b.Due), bytes.Compare(a.UID[:], b.UID[:]))
}

// Choose takes due tickets, the room in each queue, and the keys that admitted runs hold.
// It returns those to admit, and those that must wait for their key. It changes all three arguments.
func Choose(due []Ticket, room map[string]int, held map[string]bool) (admit, block []Ticket) {
	slices.SortFunc(due, Order)
	for _, t := range due {
		switch {
		case t.Key != "" && held[t.Key]:
			block = append(block, t)
		case room[t.Queue] > 0:
			room[t.Queue]--
			held[t.Key] = true
			admit = append(admit, t)
		}
	}
	return admit, block
}
