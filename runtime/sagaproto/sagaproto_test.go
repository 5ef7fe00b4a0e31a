package sagaproto_test

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/typepb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sagagen/sagagen/runtime/sagaproto"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// roundTrip calls the methods itself, because encoding/json would compact their output.
func roundTrip[T proto.Message](t *testing.T, m T, want string) {
	t.Helper()
	data, err := sagaproto.Of(m).MarshalJSON()
	if err != nil || string(data) != want {
		t.Fatalf("%T is stored as %s, %v; want %s", m, data, err, want)
	}
	var back sagaproto.Message[T]
	if err := json.Unmarshal(data, &back); err != nil || !proto.Equal(back.Value, m) {
		t.Errorf("%s came back as %v, %v; want %v", data, back.Value, err, m)
	}
}

func TestMessagesComeBackTheSameFromFixedBytes(t *testing.T) {
	t.Parallel()
	roundTrip(t, timestamppb.New(time.Unix(1, 5)), `"1970-01-01T00:00:01.000000005Z"`)
	roundTrip(t, must(structpb.NewStruct(map[string]any{"b": []any{1, nil}, "a": "x  y", "c": true})), `{"a":"x  y","b":[1,null],"c":true}`)
	roundTrip(t, structpb.NewNullValue(), `null`)
	roundTrip(t, wrapperspb.Int64(math.MaxInt64), `"9223372036854775807"`)
	roundTrip(t, wrapperspb.Double(math.NaN()), `"NaN"`)
	roundTrip(t, must(anypb.New(wrapperspb.Bool(true))), `{"@type":"type.googleapis.com/google.protobuf.BoolValue","value":true}`)
	roundTrip(t, &typepb.Field{Kind: typepb.Field_TYPE_BOOL, Cardinality: 99, TypeUrl: "u"}, `{"kind":8,"cardinality":99,"type_url":"u"}`)
	roundTrip(t, &typepb.Field{}, `{}`)
	roundTrip(t, (*typepb.Field)(nil), `null`)
}

func TestWhatWouldBeLostIsRefused(t *testing.T) {
	t.Parallel()
	newer := &typepb.Field{}
	newer.ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 900, protowire.VarintType), 1))
	for _, c := range []struct {
		value any
		want  string
	}{
		{sagaproto.Of(newer), "(google.protobuf.Field) has fields that this build does not know"},
		{sagaproto.Of(&typepb.Type{Fields: []*typepb.Field{{}, newer}}), ".fields[1] has fields"},
		{sagaproto.Of(must(anypb.New(newer))), "has fields"},
		{sagaproto.Of(&anypb.Any{TypeUrl: "example.com/Unlinked", Value: []byte{8, 1}}), "Unlinked"},
		{sagaproto.Of(wrapperspb.String("\xff")), "UTF-8"},
		{sagaproto.Of(structpb.NewNumberValue(math.Inf(1))), "Inf"},
		{sagaproto.Of(&timestamppb.Timestamp{Nanos: -1}), "out of range"},
		{sagaproto.Message[*structpb.Value]{}, "null value"},
		{sagaproto.Of[proto.Message](wrapperspb.Bool(true)), "is an interface"},
	} {
		if data, err := json.Marshal(c.value); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%T is stored as %s, %v; want an error with %q", c.value, data, err, c.want)
		}
	}
}

func TestFieldsOfANewerBuildAreDropped(t *testing.T) {
	t.Parallel()
	shared := &typepb.Field{Number: 7}
	m := sagaproto.Of(shared)
	if err := json.Unmarshal([]byte(`{"name":"a","added":{"x":1}}`), &m); err != nil || !proto.Equal(m.Value, &typepb.Field{Name: "a"}) {
		t.Errorf("got %v, %v; want only the name", m.Value, err)
	}
	if shared.GetNumber() != 7 {
		t.Error("decoding changed the message that was held before")
	}
	if err := json.Unmarshal([]byte(`{"name":3}`), &m); err == nil {
		t.Error("a number was read as a string")
	}
}

func ExampleMessage() {
	type Shipment struct {
		ID  string
		Due sagaproto.Message[*timestamppb.Timestamp]
	}
	data, _ := json.Marshal(Shipment{"s-1", sagaproto.Of(&timestamppb.Timestamp{Seconds: 86400})})
	fmt.Println(string(data))
	// Output: {"ID":"s-1","Due":"1970-01-02T00:00:00Z"}
}
