package engine_test

import (
	"testing"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
)

func TestASignalAfterTheLastWaitStaysVisibleAndItsAskerIsTold(t *testing.T) {
	t.Parallel()
	for status, steps := range map[engine.Status][]string{engine.Completed: {"x"}, engine.Compensated: {"x", "refuse"}, engine.Terminated: {"x"}} {
		t.Run(string(status), func(t *testing.T) {
			w := newWorld(t)
			x, g := w.gated("x")
			r := w.worker(sequence(steps...), x).start()
			g.reached()
			asked := make(chan error, 1)
			go func() {
				_, err := bind.Ask[string](w.ctx, r.Run, "Go", new("late"), nil)
				asked <- err
			}()
			r.until("the signal", func(d engine.Run) bool { return len(d.Unread) == 1 })
			if status == engine.Terminated {
				r.act(engine.Terminate)
			}
			g.open()
			_, _ = r.ends(status)
			err := <-asked
			w.is(err, engine.ErrTooLate)
			w.says(err.Error(), "finished without replying")
			unread := r.describe().Unread
			equal(w, "the number of unread signals", len(unread), 1)
			equal(w, "the unread signal", string(unread[0].Value), `"late"`)
		})
	}
}

func TestARepeatOfTheSignalThatStartedARunIsNotShownAsUnread(t *testing.T) {
	w := newWorld(t)
	r := w.client().start(bind.WithSignal("Go", new("first"), "main"), engine.SignalKey("k"))
	r.send("first", engine.SignalKey("k"))
	equal(w, "the number of unread signals", len(r.describe().Unread), 1)
}

func TestARepeatOfTheSignalThatStartedARunSucceedsAfterItsEnd(t *testing.T) {
	w := newWorld(t)
	r := w.client().start(bind.WithSignal("Go", new("first"), "main"), engine.SignalKey("k"))
	r.act(engine.Terminate)
	r.send("first", engine.SignalKey("k"))
	_, err := bind.Ask[string](w.ctx, r.Run, "Go", new("other"), []engine.Option{engine.SignalKey("other")})
	w.is(err, engine.ErrTooLate)
}
