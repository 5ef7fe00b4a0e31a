package gotypes

import (
	"go/types"
	"reflect"
	"strings"
	"unicode"
)

// JSONTag reads a field's tag as encoding/json does. name is "" when the tag has none that it accepts.
func JSONTag(tag string) (name string, options []string, leftOut bool) {
	value := reflect.StructTag(tag).Get("json")
	words := strings.Split(value, ",")
	if !strings.ContainsFunc(words[0], func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && (r < ' ' || r > '~' || strings.ContainsRune("\"'\\`", r))
	}) {
		name = words[0]
	}
	return name, words[1:], value == "-"
}

// Codec is one of the four methods through which a type encodes itself.
type Codec struct {
	Name         string
	Found        bool
	NeedsAddress bool
	Embedded     int // the field that it is promoted from, or -1 when it is the type's own
}

var (
	bytesVar     = types.NewParam(0, nil, "", types.NewSlice(types.Typ[types.Byte]))
	errorVar     = types.NewParam(0, nil, "", Error)
	marshaling   = types.NewSignatureType(nil, nil, nil, nil, types.NewTuple(bytesVar, errorVar), false)
	unmarshaling = types.NewSignatureType(nil, nil, nil, types.NewTuple(bytesVar), types.NewTuple(errorVar), false)
)

// CodecOf looks for MarshalJSON, MarshalText, UnmarshalJSON or UnmarshalText, on t or its pointer.
func CodecOf(t types.Type, name string) Codec {
	m := Codec{Name: name, Embedded: -1}
	want := marshaling
	if strings.HasPrefix(name, "Unmarshal") {
		want = unmarshaling
	}
	object, index, _ := types.LookupFieldOrMethod(t, true, nil, name)
	if f, ok := object.(*types.Func); !ok || !types.Identical(f.Type(), want) {
		return m
	}
	onValue, _, _ := types.LookupFieldOrMethod(t, false, nil, name)
	m.Found, m.NeedsAddress = true, onValue == nil
	if len(index) > 1 {
		m.Embedded = index[0]
	}
	return m
}

// Marshals reports whether encoding/json leaves the writing of t to a method.
func Marshals(t types.Type) bool {
	return CodecOf(t, "MarshalJSON").Found || CodecOf(t, "MarshalText").Found
}
