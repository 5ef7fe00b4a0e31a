package memory

import (
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/queue"
)

// Admit lets the queued runs begin that their limits and keys allow, by sending
// each the given mail. It returns those runs, and when time alone may admit more.
func (j *Journal) Admit(mail []byte) (admitted []journal.Key, next history.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	now, next := j.Now(), history.Never
	var due []queue.Ticket
	running, held := map[string]int{}, map[string]bool{}
	for _, r := range j.live {
		switch t := r.ticket; {
		case t == nil:
		case r.admitted:
			running[t.Queue]++
			held[t.Key] = true
		case t.Due <= now:
			due = append(due, *t)
		default:
			next = min(next, t.Due)
		}
	}
	if len(due) == 0 {
		return nil, next
	}
	room := map[string]int{}
	for name, q := range j.queues {
		var more history.Time
		room[name], more = q.Room(running[name], now)
		next = min(next, more)
	}
	admit, _ := queue.Choose(due, room, held)
	for _, t := range admit {
		r := j.uids[t.UID]
		r.admitted, admitted, next = true, append(admitted, r.Key), now
		j.queues[t.Queue].Count(1, now)
		j.deliver(r, mail)
	}
	return admitted, next
}
