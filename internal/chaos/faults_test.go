//go:build linux

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/sagagen/sagagen/internal/chaos/ledger"
	"github.com/sagagen/sagagen/internal/chaos/workload"
	"github.com/sagagen/sagagen/internal/faultproxy"
)

// fault is one way to break a node.
type fault struct {
	name     string
	onCaller bool
	// at is the request to the ledger in the middle of which a worker is struck.
	// A Look is most often made inside a step's transaction.
	at ledger.Op
	// strike breaks the node at once, and returns what mends it.
	strike func(n *node, lasts time.Duration) (mend func())
}

// deck is dealt whole, in a seeded order, before it is shuffled again.
var deck = []fault{
	{"SIGKILL of a worker", false, ledger.Do, kill},
	{"SIGKILL of a worker", false, ledger.Undo, kill},
	{"SIGKILL of a caller", true, 0, kill},
	{"SIGSTOP of a worker", false, ledger.Do, freeze},
	{"SIGSTOP of a worker", false, ledger.Look, freeze},
	{"SIGTERM of a worker", false, ledger.Do, stop},
	{"Postgres crash", false, ledger.Do, crash},
	{"connections of a worker cut at commits", false, ledger.Look, cut},
	{"connections of a caller cut at commits", true, 0, cut},
	{"connections of a worker hang, then deliver", false, ledger.Look, hang},
	{"connections of a worker hang, then close", false, ledger.Do, partition},
	{"connections of a caller hang, then deliver", true, 0, hang},
}

func (n *node) respawn() {
	if err := n.spawn(); err != nil {
		n.round.violate(unclean, "starting the %s: %v", n.Name, err)
	}
	// Until it answers, it may not yet be listening for SIGTERM.
	n.round.until(func() bool { return n.current().ask(n.round.ctx, Request{Verb: ping}).Fate == done })
}

func kill(n *node, _ time.Duration) func() {
	n.current().kill()
	return n.respawn
}

func stop(n *node, _ time.Duration) func() {
	n.current().terminate()
	return func() {
		n.current().stop()
		n.respawn()
	}
}

// outlast waits until the other workers have taken over from a silent one, and then for d more.
func (n *node) outlast(d time.Duration) {
	r, giveUp := n.round, time.Now().Add(8*lease)
	r.sleep(lease)
	r.until(func() bool {
		ctx, cancel := context.WithDeadline(r.ctx, giveUp)
		defer cancel()
		var listed bool
		err := r.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM sagagen.workers WHERE name LIKE $1)`, fmt.Sprint("%:", n.current().cmd.Process.Pid)).Scan(&listed)
		return err == nil && !listed || time.Now().After(giveUp)
	})
	r.sleep(lease/4 + d)
}

func freeze(n *node, lasts time.Duration) func() {
	n.current().signal(syscall.SIGSTOP)
	return func() {
		n.outlast(lasts)
		n.current().signal(syscall.SIGCONT)
	}
}

func crash(n *node, lasts time.Duration) func() {
	r := n.round
	r.database.Lock()
	if err := r.server.Crash(); err != nil {
		r.violate(unclean, "crashing Postgres: %v", err)
	}
	return func() {
		defer r.database.Unlock()
		r.sleep(lasts)
		if err := r.server.Restart(context.Background()); err != nil {
			r.violate(unclean, "restarting Postgres: %v", err)
		}
	}
}

func hang(n *node, lasts time.Duration) func() {
	n.proxy.Hang()
	return func() {
		n.outlast(lasts)
		n.proxy.Resume()
	}
}

func partition(n *node, lasts time.Duration) func() {
	n.proxy.Hang()
	return func() {
		n.outlast(lasts)
		n.proxy.Down()
		n.proxy.Resume()
	}
}

// cut aims at the commits of transactions, at group commits, which hold names from the plans, and at anything else.
func cut(n *node, _ time.Duration) func() {
	cuts := map[<-chan struct{}]string{}
	for _, match := range []faultproxy.Match{faultproxy.Containing("commit\x00"), faultproxy.Containing(workload.Prefix), nil} {
		for range 2 {
			cuts[n.proxy.CutAfter(match)] = "connections cut after a request was served"
			cuts[n.proxy.CutBefore(match)] = "connections cut before a request arrived"
		}
	}
	return func() {
		defer n.proxy.Resume()
		ctx, cancel := context.WithTimeout(n.round.ctx, lease)
		defer cancel()
		var waiting sync.WaitGroup
		for sprung, figure := range cuts {
			waiting.Go(func() {
				select {
				case <-sprung:
					n.round.count(figure, 1)
				case <-ctx.Done():
				}
			})
		}
		waiting.Wait()
	}
}

// overlap is how many faults may be under way at once, each on its own node.
const overlap = 3

// storm deals the faults.
type storm struct {
	*round
	dice    *rand.Rand
	hand    []fault
	busy    []*node
	mended  chan *node
	mending sync.WaitGroup
}

func (r *round) newStorm() *storm {
	return &storm{round: r, dice: rand.New(rand.NewPCG(r.seed, ^uint64(0))), mended: make(chan *node, len(r.nodes))}
}

// aim readies the next fault. The channel is closed once it has struck.
func (s *storm) aim() <-chan struct{} {
	if len(s.hand) == 0 {
		s.hand = slices.Clone(deck)
		s.dice.Shuffle(len(s.hand), func(i, j int) { s.hand[i], s.hand[j] = s.hand[j], s.hand[i] })
	}
	f := s.hand[0]
	s.hand = s.hand[1:]
	lasts, skip := time.Duration(s.dice.Int64N(int64(3*lease/2))), s.dice.IntN(3)
	gather := time.Duration(s.dice.IntN(6)) * 40 * time.Millisecond
	n := s.victim(f)
	s.target.Store(n)

	struck, mend := make(chan struct{}), func() {}
	strike := sync.OnceFunc(func() {
		s.target.Store(nil)
		mend = f.strike(n, lasts)
		s.count("fault: "+f.name, 1)
		close(struck)
	})
	// A worker that makes no such request is struck all the same.
	wait := lease
	if f.onCaller {
		wait = time.Duration(skip) * 5 * time.Millisecond
	} else {
		s.ledger.Set(ledger.Trap{Process: n.Name, Op: f.at, Skip: skip, Gather: gather, Strike: strike})
	}
	time.AfterFunc(wait, strike)
	s.mending.Go(func() {
		<-struck
		mend()
		s.mended <- n
	})
	return struck
}

// victim waits for a node that the fault can strike. It spares one worker, to take over.
func (s *storm) victim(f fault) *node {
	for first := s.dice.IntN(len(s.nodes)); ; {
		free := slices.DeleteFunc(slices.Clone(s.nodes), func(n *node) bool { return n.Works == f.onCaller || slices.Contains(s.busy, n) })
		if len(s.mended) == 0 && len(s.busy) < overlap && (len(free) > 1 || len(free) == 1 && f.onCaller) {
			s.busy = append(s.busy, free[first%len(free)])
			return free[first%len(free)]
		}
		mended := <-s.mended
		s.busy = slices.DeleteFunc(s.busy, func(n *node) bool { return n == mended })
	}
}

func (s *storm) wait() { s.mending.Wait() }
