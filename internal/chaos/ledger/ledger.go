// Package ledger is the outside world of the chaos suite: an unreliable provider
// that writes down every request that reaches it, and never drops a repeat.
package ledger

import (
	"hash/fnv"
	"io"
	"math/rand/v2"
	"net/rpc"
	"slices"
	"sync"
	"time"
)

// Op is what a request asks for.
type Op uint8

// The requests. Only Do and Undo leave an entry.
const (
	Look Op = iota
	Do
	Find
	Undo
)

// Request is one call of the provider.
type Request struct {
	Op     Op
	Item   string // What the workload's plan calls the effect.
	Key    string // The step's key.
	Serial int    // For Undo, the entry to undo, if the caller knows it.
	Refuse bool   // The answer to this Do is no.

	// NotAfter is when the provider drops the request unread. It makes a step's
	// settle= true however slow the machine is.
	NotAfter time.Time
}

// Status is how a request went, as far as its caller can tell.
type Status uint8

// The statuses. After NoAnswer the effect may have happened, or may yet.
const (
	OK Status = iota
	Refused
	Busy
	NoAnswer
)

// Reply answers a request.
type Reply struct {
	Status Status
	Serial int // Of the first effect with the request's key, or zero.
}

// Entry is an effect or an undo that happened.
type Entry struct {
	Serial int // Counts all entries in the order they were made, from 1.
	Key    string
	Undo   bool
	Of     int // For an undo, its request's Serial.
}

// Ledger holds the entries. Its methods are safe for concurrent use.
type Ledger struct {
	seed uint64

	mu     sync.Mutex
	serial int
	items  map[string]*item
	traps  map[string]*Trap // By process.
}

type item struct {
	entries []Entry
	asked   [Undo + 1]bool
}

// New returns an empty ledger. The seed chooses the requests that go badly.
func New(seed uint64) *Ledger {
	return &Ledger{seed: seed, items: map[string]*item{}, traps: map[string]*Trap{}}
}

// Serve answers the [Client] of a named process until the connection ends.
func (l *Ledger) Serve(process string, conn io.ReadWriteCloser) error {
	server := rpc.NewServer()
	if err := server.RegisterName("Ledger", desk{l, process}); err != nil {
		return err
	}
	server.ServeConn(conn)
	return nil
}

type desk struct {
	*Ledger
	process string
}

// Call is the one remote procedure.
func (d desk) Call(r Request, reply *Reply) error {
	*reply = d.answer(r)
	d.pass(d.process, r.Op)
	return nil
}

// answer may go badly for an item's first request of each kind, so that retries get through.
func (l *Ledger) answer(r Request) Reply {
	if !l.first(r) || r.Op == Look {
		return l.apply(r)
	}
	h := fnv.New64a()
	h.Write([]byte(r.Item))
	dice := rand.New(rand.NewPCG(l.seed+uint64(r.Op), h.Sum64()))
	switch n := dice.IntN(100); {
	case n < 2:
		return Reply{Status: Busy}
	case n < 3: // The request is lost,
		return Reply{Status: NoAnswer}
	case n < 4: // or lands after its caller has given up,
		time.AfterFunc(time.Duration(dice.Int64N(int64(landing))), func() { l.apply(r) })
		return Reply{Status: NoAnswer}
	case n < 6: // or its reply is lost.
		l.apply(r)
		return Reply{Status: NoAnswer}
	case n < 30: // A slow reply gives faults time to fall between an effect and its record.
		defer time.Sleep(time.Duration(dice.Int64N(int64(30 * time.Millisecond))))
	}
	return l.apply(r)
}

func (l *Ledger) first(r Request) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	it := l.items[r.Item]
	if it == nil {
		it = &item{}
		l.items[r.Item] = it
	}
	asked := it.asked[r.Op]
	it.asked[r.Op] = true
	return !asked
}

func (l *Ledger) apply(r Request) Reply {
	l.mu.Lock()
	defer l.mu.Unlock()
	it := l.items[r.Item]
	switch {
	case time.Now().After(r.NotAfter):
		return Reply{Status: Busy}
	case r.Refuse:
		return Reply{Status: Refused}
	case r.Op == Do || r.Op == Undo:
		l.serial++
		it.entries = append(it.entries, Entry{Serial: l.serial, Key: r.Key, Undo: r.Op == Undo, Of: r.Serial})
	}
	return Reply{Serial: First(it.entries, r.Key)}
}

// First returns the serial of the first effect with a key, or zero.
func First(entries []Entry, key string) int {
	for _, e := range entries {
		if e.Key == key && !e.Undo {
			return e.Serial
		}
	}
	return 0
}

// Entries returns what has happened to an item, in order.
func (l *Ledger) Entries(name string) []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	if it := l.items[name]; it != nil {
		return slices.Clone(it.entries)
	}
	return nil
}

// Len returns the number of entries.
func (l *Ledger) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.serial
}
