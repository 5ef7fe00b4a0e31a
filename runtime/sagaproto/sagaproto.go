// Package sagaproto lets protobuf messages be stored in a history.
//
// Generated code uses it for a message that is itself an argument, a result, an
// input, a signal, a state, an event or a progress. Write [Message] yourself for
// one that is inside another type. No other package of sagagen imports protobuf.
package sagaproto

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Message stores a pointer to a generated message as protobuf's JSON, with the
// field names of the .proto file. A nil pointer is stored as null.
type Message[T proto.Message] struct{ Value T }

// Of returns the Message that holds m.
func Of[T proto.Message](m T) Message[T] { return Message[T]{m} }

var (
	// Enums are numbers because a build that does not know a name would read it as zero.
	writer = protojson.MarshalOptions{AllowPartial: true, UseProtoNames: true, UseEnumNumbers: true}
	reader = protojson.UnmarshalOptions{AllowPartial: true, DiscardUnknown: true}
)

const null = "null"

// MarshalJSON gives the same bytes for equal messages. It refuses a message that
// would not come back the same, such as one with unknown fields.
func (m Message[T]) MarshalJSON() ([]byte, error) {
	kind, err := messageType[T]()
	if err != nil {
		return nil, err
	}
	if !m.Value.ProtoReflect().IsValid() {
		if holdsNull(kind) {
			return nil, fmt.Errorf("a nil %T would come back as a null value: use structpb.NewNullValue, or tag its field omitzero", m.Value)
		}
		return []byte(null), nil
	}
	data, err := writer.Marshal(m.Value)
	if err != nil {
		return nil, err
	}
	if err := protorange.Range(m.Value.ProtoReflect(), refuseUnknown); err != nil {
		return nil, err
	}
	// protojson varies its spacing from one build to the next.
	var compact bytes.Buffer
	err = json.Compact(&compact, data)
	return compact.Bytes(), err
}

func refuseUnknown(at protopath.Values) error {
	if last := len(at.Path) - 1; at.Path[last].Kind() == protopath.UnknownAccessStep {
		return fmt.Errorf("%v has fields that this build does not know, which would be lost: update its .proto file, or read it with DiscardUnknown", at.Path[:last])
	}
	return nil
}

// UnmarshalJSON drops fields that this build does not know, so that it can read what a newer one stored.
func (m *Message[T]) UnmarshalJSON(data []byte) error {
	kind, err := messageType[T]()
	if err != nil {
		return err
	}
	if string(bytes.TrimSpace(data)) == null && !holdsNull(kind) {
		*m = Message[T]{}
		return nil
	}
	fresh := kind.New().Interface()
	if err := reader.Unmarshal(data, fresh); err != nil {
		return err
	}
	m.Value = fresh.(T)
	return nil
}

func messageType[T proto.Message]() (protoreflect.MessageType, error) {
	var zero T
	if any(zero) == nil {
		return nil, fmt.Errorf("%v is an interface, so there is no telling which message to read back", reflect.TypeFor[T]())
	}
	return zero.ProtoReflect().Type(), nil
}

// holdsNull reports whether null is the JSON of one of the type's values.
func holdsNull(t protoreflect.MessageType) bool {
	return t.Descriptor().FullName() == "google.protobuf.Value"
}
