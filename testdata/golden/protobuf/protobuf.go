// Package protobuf stores protobuf messages in every place that takes one.
package protobuf

import (
	"context"
	"errors"

	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/typepb"

	"github.com/sagagen/sagagen/runtime/saga"
	"github.com/sagagen/sagagen/runtime/sagaproto"
)

type Nested struct {
	At   sagaproto.Message[*timestamppb.Timestamp]
	Rows []sagaproto.Message[*structpb.Struct] `saga:"secret"`
}

//saga:signal Stamp reply=sagaproto.Message[*timestamppb.Timestamp]
type Amend = *structpb.Struct

//saga:signal Stamp
type Nudge = *typepb.Option

//saga:state Stamp
type Seen = *timestamppb.Timestamp

//saga:event
type Stamped = *structpb.Struct

//saga:progress Write
type Cursor = *timestamppb.Timestamp

//saga:step
func Write(ctx context.Context, out *structpb.Struct, n Nested) (*timestamppb.Timestamp, error) {
	if at, ok := ResumeCursor(ctx); ok {
		return at, nil
	}
	at := &timestamppb.Timestamp{Seconds: int64(out.GetFields()["seconds"].GetNumberValue()), Nanos: 5}
	return nil, saga.Retry(errors.Join(errors.New("interrupted"), HeartbeatCursor(ctx, at)))
}

//saga:probe Write
func Find(ctx context.Context, s *structpb.Struct, n Nested) (*timestamppb.Timestamp, bool, error) {
	return nil, false, nil
}

//saga:compensate Write
func Erase(ctx context.Context, at *timestamppb.Timestamp) (*structpb.Value, error) {
	return structpb.NewNumberValue(float64(at.GetSeconds())), nil
}

//saga:workflow
//saga:subscribe
func Stamp(ctx saga.Context, s Stamped) (*timestamppb.Timestamp, error) {
	at, err := WriteStep(ctx, s, Nested{})
	if err != nil {
		return nil, err
	}
	SetSeen(ctx, at)
	next, reply, err := AwaitAmend(ctx, saga.Forever)
	if err != nil {
		return nil, err
	}
	reply.Send(ctx, sagaproto.Of(at))
	return ContinueStamp(ctx, next)
}
