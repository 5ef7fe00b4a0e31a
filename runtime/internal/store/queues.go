package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/queue"
	"github.com/sagagen/sagagen/runtime/internal/store/db"
)

func filter(requests []*request, keep func(*request) bool) (kept []*request) {
	for _, r := range requests {
		if keep(r) {
			kept = append(kept, r)
		}
	}
	return kept
}

func hasTicket(r *request) bool { return r.start.Ticket != nil }
func isQueued(r *request) bool  { return r.write.Summary.Flags&journal.Queued != 0 }

func ticketUUID(t queue.Ticket) pgtype.UUID { return uuid(t.UID) }
func ticketKey(t queue.Ticket) string       { return t.Key }

func (s *Store) addTickets(requests []*request) call {
	tickets := column(requests, func(r *request) queue.Ticket { return *r.start.Ticket })
	p := db.AddTicketsParams{Now: stamp(s.Now()), Uid: column(tickets, ticketUUID), Key: column(tickets, ticketKey),
		Due:      column(tickets, func(t queue.Ticket) pgtype.Timestamptz { return stamp(t.Due) }),
		Priority: column(tickets, func(t queue.Ticket) int32 { return int32(t.Priority) }),
		Queue:    column(tickets, func(t queue.Ticket) string { return t.Queue })}
	return query(nil, (*db.Queries).AddTickets, p)
}

func endTickets(requests []*request) call {
	return query(nil, (*db.Queries).EndTickets, column(requests, writeUUID))
}

// maxRipened is the most delayed tickets of a shard that one round puts in line.
const maxRipened = 10_000

// round is one turn at admitting runs. It holds the lock on all queues, so limits hold across workers.
type round struct {
	*Store
	ctx    context.Context
	tx     pgx.Tx
	queues []queue.Queue
	next   history.Time

	// A shard that is down may hold any key, so runs with keys wait for it. Its
	// admitted runs still count, as the last round that reached it left them.
	up      []*shard
	keyed   bool
	running map[string]map[int]int // By queue and shard,
	stored  map[string]string      // and as the table has them.

	woken map[*shard][]*request
}

// Admit lets the queued runs begin that their limits and keys allow, by sending
// each the given mail. It returns when another round is worth making unasked.
func (s *Store) Admit(ctx context.Context, mail []byte) (history.Time, error) {
	p := &round{Store: s, ctx: ctx, next: history.Never, woken: map[*shard][]*request{}, stored: map[string]string{}}
	p.up = slices.DeleteFunc(slices.Clone(s.shards), (*shard).down)
	p.keyed = len(p.up) == len(s.shards)
	err := s.transact(ctx, func(tx pgx.Tx) error {
		p.tx = tx
		return p.run(mail)
	})
	if err != nil {
		return history.Never, err
	}
	for sh, requests := range p.woken {
		for _, r := range requests {
			if r.leased {
				s.hintMail(r.uid)
			} else {
				s.hintDue(sh, r.workflow, 0)
			}
		}
	}
	return p.next, nil
}

func (p *round) on(sh *shard, calls ...call) error {
	return p.watch(p.ctx, sh.reaches, func(ctx context.Context) error { return p.send(ctx, p.tx, sh.schema, "0", calls...) })
}

func listQueues(queues *[]queue.Queue, running map[string]string) call {
	return func(ctx context.Context, q *db.Queries) error {
		rows, err := q.Queues(ctx)
		*queues = []queue.Queue{{}}
		for _, r := range rows {
			l := queue.Queue{Name: r.Name, Concurrency: int(r.Concurrency), Rate: int(r.Rate), Per: time.Duration(r.PerMicros) * time.Microsecond}
			err = errors.Join(err, json.Unmarshal([]byte(r.Recent), &l.Recent))
			if *queues = append(*queues, l); running != nil {
				running[r.Name] = r.Running
			}
		}
		return err
	}
}

func ticketCounts(state string, queues []queue.Queue, most func(queue.Queue) int32) db.CountTicketsParams {
	return db.CountTicketsParams{State: state, Queue: column(queues, func(q queue.Queue) string { return q.Name }), Most: column(queues, most)}
}

func (p *round) run(mail []byte) error {
	if err := p.on(p.home, query(nil, (*db.Queries).LockQueues, p.Schema), listQueues(&p.queues, p.stored)); err != nil {
		return err
	}
	freed, err := p.count()
	if err != nil {
		return err
	}

	now, room := p.Now(), map[string]int{}
	scan := db.DueTicketsParams{Now: stamp(now), Keyed: p.keyed}
	for i := range p.queues {
		q := &p.queues[i]
		var more history.Time
		room[q.Name], more = q.Room(p.admitted(q), now)
		if p.next = min(p.next, more); room[q.Name] > 0 {
			// A few more than there is room for, since some may wait for their keys.
			scan.Queue, scan.Most = append(scan.Queue, q.Name), append(scan.Most, int32(room[q.Name]+32))
		}
	}
	var due []queue.Ticket
	home := map[history.UID]*shard{}
	for _, sh := range p.up {
		var rows []db.DueTicketsRow
		if err := p.on(sh, query(nil, (*db.Queries).UnblockTickets, named(freed)), query(&rows, (*db.Queries).DueTickets, scan)); err != nil {
			return err
		}
		for _, t := range rows {
			due = append(due, queue.Ticket{UID: t.Uid.Bytes, Queue: t.Queue, Key: t.Key, Priority: int(t.Priority), Due: timeOf(t.Due, 0)})
			home[t.Uid.Bytes] = sh
		}
	}
	held := map[string]bool{}
	if keys := named(column(due, ticketKey)); len(keys) > 0 {
		for _, sh := range p.up {
			var rows []string
			if err := p.on(sh, query(&rows, (*db.Queries).HeldKeys, keys)); err != nil {
				return err
			}
			for _, key := range rows {
				held[key] = true
			}
		}
	}
	admit, block := queue.Choose(due, room, held)
	if len(admit) >= queue.Batch || len(block) > 0 {
		p.next = now // There may be more behind them.
	}
	return p.apply(admit, block, home, mail)
}

// count removes the tickets of ended runs, puts delayed ones in line once they are due,
// counts the admitted ones, and returns the keys that were freed.
func (p *round) count() (freed []string, err error) {
	p.running = map[string]map[int]int{}
	for _, q := range p.queues {
		counts := map[int]int{}
		if err := json.Unmarshal([]byte(cmp.Or(p.stored[q.Name], "{}")), &counts); err != nil {
			return nil, err
		}
		p.running[q.Name] = counts
	}
	for _, sh := range p.up {
		var rows []db.CountTicketsRow
		var keys []string
		var ripe []pgtype.UUID
		if err := p.on(sh, query(&keys, (*db.Queries).DeleteEndedTickets, p.keyed),
			query(&ripe, (*db.Queries).RipenTickets, db.RipenTicketsParams{Now: stamp(p.Now()), Most: maxRipened}),
			query(&rows, (*db.Queries).CountTickets, ticketCounts("admitted", p.queues, func(q queue.Queue) int32 { return int32(q.Concurrency) }))); err != nil {
			return nil, err
		}
		if freed = append(freed, keys...); len(ripe) == maxRipened {
			p.next = p.Now()
		}
		for _, r := range rows {
			p.running[r.Queue][sh.index] = int(r.Tickets)
		}
	}
	return freed, nil
}

// admitted returns at most how many runs of a queue are admitted. A shard that has never been counted may fill it.
func (p *round) admitted(q *queue.Queue) (runs int) {
	for i := range p.shards {
		n, known := p.running[q.Name][i]
		if !known {
			n = q.Concurrency
		}
		runs += n
	}
	return runs
}

// named returns the keys that are not empty.
func named(keys []string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return key == "" })
}

func (p *round) apply(admit, block []queue.Ticket, home map[history.UID]*shard, mail []byte) error {
	counts := map[string]int{}
	for _, sh := range p.up {
		elsewhere := func(t queue.Ticket) bool { return home[t.UID] != sh }
		admit, block := slices.DeleteFunc(slices.Clone(admit), elsewhere), slices.DeleteFunc(slices.Clone(block), elsewhere)
		if len(admit)+len(block) == 0 {
			continue
		}
		requests := column(admit, func(t queue.Ticket) *request {
			return &request{mail: &journal.Mail{Ref: journal.Ref{UID: t.UID}, Key: "queue", Data: mail}}
		})
		if err := p.on(sh, sendMail(requests)); err != nil {
			return err
		}
		var told []pgtype.UUID
		for i, r := range requests {
			if !r.ok { // Its row is busy, or it has just ended.
				p.next = min(p.next, p.Now().Add(25*time.Millisecond))
				continue
			}
			told, p.woken[sh] = append(told, uuid(r.uid)), append(p.woken[sh], r)
			counts[admit[i].Queue]++
			p.running[admit[i].Queue][sh.index]++
		}
		err := p.on(sh, query(nil, (*db.Queries).MoveTickets, db.MoveTicketsParams{State: "admitted", Uid: told}),
			query(nil, (*db.Queries).MoveTickets, db.MoveTicketsParams{State: "blocked", Uid: column(block, ticketUUID)}))
		if err != nil {
			return err
		}
	}
	var calls []call
	for _, q := range p.queues {
		if running, _ := json.Marshal(p.running[q.Name]); p.Shards > 1 && q.Concurrency > 0 && string(running) != p.stored[q.Name] {
			calls = append(calls, query(nil, (*db.Queries).SetRunning, db.SetRunningParams{Name: q.Name, Running: string(running)}))
		}
		if now := p.Now(); q.Rate > 0 && counts[q.Name] > 0 {
			q.Count(counts[q.Name], now)
			_, more := q.Room(0, now)
			p.next = min(p.next, more)
			recent, _ := json.Marshal(q.Recent) // Numbers always encode.
			calls = append(calls, query(nil, (*db.Queries).SetRecent, db.SetRecentParams{Name: q.Name, Recent: string(recent)}))
		}
	}
	if len(calls) == 0 {
		return nil
	}
	return p.on(p.home, calls...)
}

// QueueCount is a queue with the number of runs in it, each counted up to a limit.
type QueueCount struct {
	queue.Queue
	Waiting, Running int
}

// Queues returns the declared queues, after the one with no name.
func (s *Store) Queues(ctx context.Context, most int) ([]QueueCount, error) {
	var queues []queue.Queue
	if err := s.read(ctx, s.home, listQueues(&queues, nil)); err != nil {
		return nil, err
	}
	waiting, running := map[string]int{}, map[string]int{}
	states := []string{"admitted", "delayed", "waiting", "blocked"}
	for _, sh := range s.shards {
		rows, calls := make([][]db.CountTicketsRow, len(states)), make([]call, len(states))
		for i, state := range states {
			calls[i] = query(&rows[i], (*db.Queries).CountTickets, ticketCounts(state, queues, func(queue.Queue) int32 { return int32(most) }))
		}
		if err := s.read(ctx, sh, calls...); err != nil {
			return nil, err
		}
		for _, r := range rows[0] {
			running[r.Queue] = min(running[r.Queue]+int(r.Tickets), most)
		}
		for _, r := range slices.Concat(rows[1:]...) {
			waiting[r.Queue] = min(waiting[r.Queue]+int(r.Tickets), most)
		}
	}
	return column(queues, func(q queue.Queue) QueueCount { return QueueCount{q, waiting[q.Name], running[q.Name]} }), nil
}
