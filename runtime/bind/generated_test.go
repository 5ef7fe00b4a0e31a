package bind_test

import (
	"errors"
	"testing"

	"github.com/sagagen/sagagen/runtime/sagatest"
	"github.com/sagagen/sagagen/testdata/golden/messages"
)

func TestGeneratedAskKeepsAnUnmarkedRefusalAndGeneratedSignalArrives(t *testing.T) {
	t.Parallel()
	ctx, env := t.Context(), sagatest.New(t)
	if err := messages.RegisterSagas(env); err != nil {
		t.Fatal(err)
	}
	audit, err := messages.StartAudit(ctx, env, "audit-1")
	if err != nil {
		t.Fatal(err)
	}
	run, err := messages.StartBookTrip(ctx, env, "trip-1")
	if err != nil {
		t.Fatal(err)
	}
	_, err = run.AskChange(ctx, messages.Change{Seats: 10, Over: messages.Overbooked{Seats: 1}})
	if over, ok := errors.AsType[messages.Overbooked](err); !ok || over.Seats != 1 {
		t.Errorf("the refusal is %#v, want Overbooked with its field", err)
	}
	if seats, err := audit.Result(ctx); seats != 10 || err != nil {
		t.Errorf("the other run was told of %d seats, %v; want 10", seats, err)
	}
}
