package sagaproto_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sagagen/sagagen/runtime/saga"
	"github.com/sagagen/sagagen/runtime/sagaproto"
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

// refused is a test that keeps what it is ended with.
type refused struct {
	testing.TB
	why string
}

func (r *refused) Fatalf(format string, args ...any) {
	r.why = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestAFakeWithBareMessagesIsRefusedWithAdviceThatWorks(t *testing.T) {
	t.Parallel()
	test := &refused{TB: t}
	env := sagatest.New(test)
	if err := protobuf.RegisterSagas(env); err != nil {
		t.Fatal(err)
	}
	var ended sync.WaitGroup
	ended.Go(func() { sagatest.Fake(env, protobuf.Write, protobuf.Write) })
	ended.Wait()
	if want := "sagaproto.Message[*structpb.Struct]: use FakeNamed"; !strings.Contains(test.why, want) {
		t.Errorf("Fake ended the test with %q, want %q", test.why, want)
	}

	sagatest.FakeNamed(env, "Write", func(_ context.Context, s sagaproto.Message[*structpb.Struct], _ protobuf.Nested) (sagaproto.Message[*timestamppb.Timestamp], error) {
		return sagaproto.Of(&timestamppb.Timestamp{Seconds: int64(len(s.Value.GetFields()))}), nil
	})
	run := must(protobuf.StartStamp(t.Context(), env, "stamp", must(structpb.NewStruct(map[string]any{"a": 1, "b": 2}))))
	if seen, err := run.ReadSeen(t.Context()); err != nil || seen.GetSeconds() != 2 {
		t.Errorf("the state is %v, %v; want the fake's result", seen, err)
	}
}
