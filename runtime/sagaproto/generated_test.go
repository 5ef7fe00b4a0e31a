package sagaproto_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sagagen/sagagen/runtime/saga"
	"github.com/sagagen/sagagen/runtime/sagatest"
	"github.com/sagagen/sagagen/testdata/golden/protobuf"
)

// Stamp turns each Struct that it is given into a Timestamp, by way of a step's
// progress. It publishes that, replies with it, and undoes it to a number.
func TestMessagesPassThroughGeneratedCodeUnchanged(t *testing.T) {
	t.Parallel()
	ctx, env := t.Context(), sagatest.New(t)
	seconds := func(n int) *structpb.Struct { return must(structpb.NewStruct(map[string]any{"seconds": n})) }
	if err := errors.Join(protobuf.RegisterSagas(env), protobuf.PublishStamped(ctx, env, "event-1", seconds(60))); err != nil {
		t.Fatal(err)
	}
	run := protobuf.GetStamp(env, "event-1")
	if reply, err := run.AskAmend(ctx, seconds(90)); err != nil || !proto.Equal(reply.Value, &timestamppb.Timestamp{Seconds: 60, Nanos: 5}) {
		t.Errorf("the reply is %v, %v; want the event's time", reply.Value, err)
	}
	env.Advance(time.Minute)
	if seen, err := run.ReadSeen(ctx); err != nil || !proto.Equal(seen, &timestamppb.Timestamp{Seconds: 90, Nanos: 5}) {
		t.Errorf("the state is %v, %v; want the signal's time", seen, err)
	}
	if err := run.Cancel(ctx, "enough"); err != nil {
		t.Fatal(err)
	}
	if _, err := run.Result(ctx); !errors.Is(err, saga.ErrCanceled) {
		t.Fatal(err)
	}
	var undone []string
	for _, call := range env.Calls(protobuf.Erase) {
		undone = append(undone, string(call.Result))
	}
	if !slices.Equal(undone, []string{"90", "60"}) {
		t.Errorf("the compensations gave %v, want 90 and 60", undone)
	}
}
