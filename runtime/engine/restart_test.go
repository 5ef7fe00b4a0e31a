package engine_test

import (
	"testing"

	"github.com/sagagen/sagagen/internal/faultproxy"
	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
)

func TestACallWhoseReplyIsLostDoesNotReachTheNextRunWithTheID(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		starts bool
		call   func(*node) error
	}{
		"signal":       {false, func(n *node) error { return n.get("main", "r").trySend("marked") }},
		"keyed signal": {false, func(n *node) error { return n.get("main", "r").trySend("marked", engine.SignalKey("k")) }},
		"start with a signal": {true, func(n *node) error {
			_, err := n.tryStart("r", "", bind.WithSignal("Go", new("marked"), "main"))
			return err
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			n, caller := w.worker(sequence("wait", "a")), w.mortal(named("other", doing()))
			if !c.starts {
				n.start().waits()
			}
			cut, called := caller.proxy.CutAfter(faultproxy.Containing("marked")), make(chan error)
			go func() { called <- c.call(caller) }()
			w.await("the cut", cut)
			caller.proxy.Down()
			n.get("main", "r").completes()
			next := n.start(engine.Restart())
			caller.proxy.Resume()
			w.must(<-called)
			next.send("its own")
			next.completes()
			equal(w, "the signals left over", len(next.describe().Unread), 0)
		})
	}
}
