package bad

import (
	"context"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sagagen/sagagen/runtime/saga"
	"github.com/sagagen/sagagen/runtime/sagaproto"
)

type Nested struct {
	At      *timestamppb.Timestamp
	Rows    map[string]*structpb.Struct
	Any     sagaproto.Message[proto.Message]
	Dynamic sagaproto.Message[*dynamicpb.Message]
}

type Embeds struct{ *timestamppb.Timestamp }

//saga:step readonly
func Read(ctx context.Context, n Nested, e *Embeds, copied timestamppb.Timestamp, many ...*timestamppb.Timestamp) error {
	return nil
}

//saga:signal Stamp reply=*timestamppb.Timestamp
type Defined timestamppb.Timestamp

//saga:event
type Copied = timestamppb.Timestamp

//saga:workflow
func Stamp(ctx saga.Context) error {
	saga.Record(ctx, timestamppb.Now)
	return nil
}
