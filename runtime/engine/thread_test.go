package engine_test

import (
	"context"
	"runtime"
	"testing"

	"github.com/sagagen/sagagen/runtime/bind"
)

func TestAStepMayLeaveItsThreadLocked(t *testing.T) {
	w := newWorld(t)
	locks := bind.Step[string]{Name: "locks", ReadOnly: true, Do: func(context.Context, bind.Input) (string, error) {
		runtime.LockOSThread()
		return "", nil
	}}
	w.worker(flow(doing("locks", "a")), locks).start().completes()
	w.expect("a")
}
