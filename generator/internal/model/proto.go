package model

import (
	"go/types"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// IsMessage reports whether t is a pointer to a generated protobuf message,
// which is stored inside a sagaproto.Message. A struct that embeds one is not a message.
func IsMessage(t types.Type) bool {
	if !gotypes.IsPointer(t) || gotypes.IsNamed(gotypes.Deref(t), contract.ProtobufPrefix+"types/dynamicpb", "Message") {
		return false
	}
	object, index, _ := types.LookupFieldOrMethod(t, false, nil, "ProtoReflect")
	f, ok := object.(*types.Func)
	if !ok || len(index) > 1 {
		return false
	}
	results := f.Signature().Results()
	return results.Len() == 1 && gotypes.IsNamed(results.At(0).Type(), contract.ProtoreflectPath, "Message")
}

// Boxed returns T if t is sagaproto.Message[T], and otherwise nil.
func Boxed(t types.Type) types.Type {
	if !gotypes.IsNamed(t, contract.ProtoPath, "Message") {
		return nil
	}
	return types.Unalias(t).(*types.Named).TypeArgs().At(0)
}
