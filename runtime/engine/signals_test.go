package engine_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

var signalRaces = flag.Int("signal-races", 1000, "how many signals race with a run that is being parked; raise -patience with it")

// echo returns the first signal that it gets.
var echo = returning(func(ctx saga.Context) (string, error) { return await(ctx, saga.Forever) })

// collect returns the signals that are there, without waiting for more.
var collect = returning(func(ctx saga.Context) (string, error) {
	var got []string
	for timeout := time.Duration(0); ; timeout -= time.Second {
		v, err := await(ctx, timeout)
		if errors.Is(err, saga.ErrTimeout) {
			return strings.Join(got, " "), nil
		}
		got = append(got, v)
	}
})

func TestSignalsAreKeptInOrderFromTheStartAndAKeyDropsARepeat(t *testing.T) {
	w := newWorld(t)
	r := w.client().start()
	r.send("1", engine.SignalKey("k"))
	r.send("repeat", engine.SignalKey("k"))
	r.send("2")
	r.send("2")
	w.must(r.Send(w.ctx, "Other", new("unread"), []engine.Option{engine.SignalKey("k")}))
	r.send("3", engine.SignalKey("l"))
	equal(w, "the number of unread signals", len(r.describe().Unread), 5)
	w.worker(collect)
	r.returns("1 2 2 3")
	unread := r.describe().Unread
	equal(w, "what is unread", fmt.Sprintf("%d %s %s", len(unread), unread[0].Name, unread[0].Value), `1 Other "unread"`)

	// A sender that retries learns that its signal arrived.
	r.send("1", engine.SignalKey("k"))
	w.is(r.trySend("new"), engine.ErrTooLate)
}

func TestASignalToARunThatIsUndoingIsTooLate(t *testing.T) {
	w := newWorld(t)
	x, g := w.slowToUndo("x")
	r := w.worker(sequence("x", "refuse"), x).start()
	g.reached()
	w.is(r.trySend(""), engine.ErrTooLate)
}

func TestAWaitTimesOutAndLeavesALaterSignalForTheNext(t *testing.T) {
	w := newWorld(t)
	r := w.worker(returning(func(ctx saga.Context) (string, error) {
		if _, err := await(ctx, 80*time.Millisecond); !errors.Is(err, saga.ErrTimeout) {
			return "", errGiveUp
		}
		_ = do(ctx, "a")
		return await(ctx, time.Hour)
	})).start()
	w.awaitEffect("a")
	r.send("late")
	r.returns("late")
}

func TestWhetherASignalWasInTimeDoesNotDependOnWhenAWorkerLooks(t *testing.T) {
	w := newWorld(t)
	main := workflow{Name: "main", Run: func(ctx saga.Context, in string) (string, error) {
		timeout, _ := time.ParseDuration(in)
		return await(ctx, timeout)
	}}
	old := w.worker(main)
	late, early := old.startAs("late", "10ms"), old.startAs("early", "1s")
	for _, r := range []*run{late, early} {
		r.until("the wait", func(d engine.Run) bool { return len(d.Operations) > 0 })
	}
	old.stop()
	earlyErr := early.trySend("in time")
	sent, due := w.now(), early.describe().Operations[0].Due
	w.eventually("both waits to be over", func() bool { return w.now().After(due) })
	_ = late.trySend("late") // The first worker may have ended it already.
	w.worker(main)
	late.compensates(saga.ErrTimeout)
	if sent.Before(due) { // Unless the machine stalled for a second.
		w.must(earlyErr)
		early.returns("in time")
	}
}

// Each sender fires its next signal as soon as the workflow has taken the last,
// so that it lands just before, during or just after the write that parks the run.
func TestNoSignalIsLostToARunThatIsBeingParked(t *testing.T) {
	w := newWorld(t)
	const senders, rounds = 10, 10 // A short history is parked at once.
	var taken sync.Map
	main := flow(func(ctx saga.Context) error {
		for i := range rounds {
			if v, err := await(ctx, saga.Forever); err != nil || v != strconv.Itoa(i) {
				return fmt.Errorf("signal %d was %q: %w", i, v, err)
			}
			saga.Record(ctx, func() bool {
				c, _ := taken.Load(saga.RunID(ctx))
				c.(chan struct{}) <- struct{}{}
				return true
			})
		}
		return nil
	})
	nodes := []*node{w.worker(main), w.worker(main), w.client()}
	race := func(n *node, id string, random *rand.Rand) error {
		c := make(chan struct{}, rounds)
		taken.Store(id, c)
		r, err := n.tryStart(id, "")
		for i := 0; i < rounds && err == nil; i++ {
			time.Sleep(time.Duration(random.IntN(2)*random.IntN(1000)) * time.Microsecond)
			err = r.trySend(strconv.Itoa(i))
			select {
			case <-c:
			case <-w.ctx.Done():
				return fmt.Errorf("signal %d was not taken before -patience ran out: %s", i, r.dump())
			}
		}
		if err == nil {
			_, err = r.result()
		}
		return err
	}
	w.together(senders, func(s int) (err error) {
		random := rand.New(rand.NewPCG(1, uint64(s)))
		for i := 0; i < *signalRaces/senders/rounds && err == nil; i++ {
			err = race(nodes[s%len(nodes)], fmt.Sprint(s, "-", i), random)
		}
		return err
	})
}

// together calls f on n goroutines at once, and fails the test if any call fails.
func (w *world) together(n int, f func(i int) error) {
	w.t.Helper()
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = f(i) })
	}
	wg.Wait()
	w.must(errors.Join(errs...))
}

func TestEveryAcknowledgedSignalIsTakenOrStaysVisible(t *testing.T) {
	w := newWorld(t)
	const wanted = 20
	r := w.worker(flow(func(ctx saga.Context) (err error) {
		for range wanted {
			err = errors.Join(err, do(ctx, "wait"))
		}
		return err
	})).start()
	senders := []*run{r, w.client().get("main", "r")}
	w.together(6, func(i int) error {
		for {
			switch err := senders[i%2].trySend(""); {
			case errors.Is(err, engine.ErrTooLate):
				return nil
			case err != nil:
				return err
			}
			w.note("acknowledged")
		}
	})
	r.completes()
	equal(w, "the signals taken and unread", wanted+len(r.describe().Unread), len(w.entries()))
}

func TestNotificationsAloneWakeRunsAndCallersInOtherProcesses(t *testing.T) {
	w := newWorld(t)
	w.cfg.Poll = time.Hour
	w.worker(sequence("a", "wait", "child", "b"), named("child", func(ctx saga.Context) error { return saga.Sleep(ctx, 100*time.Millisecond) }))
	r := w.client().start()
	r.waits()
	r.send("")
	r.completes()
}

func TestPollingAloneDoesEverything(t *testing.T) {
	w := newWorld(t)
	w.cfg.PollOnly, w.cfg.Poll = true, 20*time.Millisecond
	x, g := w.gated("x")
	n := w.mortal(flow(func(ctx saga.Context) error {
		_ = do(ctx, "wait", "child")
		busy := branch(ctx, "x")
		_ = do(ctx, "wait", "b") // This wait is in memory, since an attempt is running.
		_, err := busy.Get(ctx)
		return err
	}), named("child", func(ctx saga.Context) error { return saga.Sleep(ctx, 100*time.Millisecond) }), x)
	notified := n.proxy.CutBefore(func(request []byte) bool {
		return strings.Contains(string(request), "pg_notify") || strings.Contains(string(request), "LISTEN")
	})
	r := w.client().start()
	r.waits()
	r.send("")
	g.reached()
	r.send("")
	w.awaitEffect("b")
	g.open()
	r.completes()
	select {
	case <-notified:
		t.Error("the worker used LISTEN or NOTIFY")
	default:
	}
}

func TestStateIsReadableFromAnyProcessDuringAndAfterTheRun(t *testing.T) {
	w := newWorld(t)
	r := w.client().start()
	progress := func() string {
		v, err := bind.ReadState[string](w.ctx, r.Run, "Progress")
		w.must(err)
		return v
	}
	equal(w, "the state before it is set", progress(), "")
	w.worker(flow(func(ctx saga.Context) error {
		bind.SetState(ctx, "Progress", new("begun"))
		bind.SetState(ctx, "Progress", new("waiting"))
		defer bind.SetState(ctx, "Progress", new("over"))
		return do(ctx, "wait", "refuse")
	}))
	r.waits()
	equal(w, "the state during the wait", progress(), "waiting")
	r.send("")
	r.compensates(errSoldOut)
	equal(w, "the last state", progress(), "over")
}
