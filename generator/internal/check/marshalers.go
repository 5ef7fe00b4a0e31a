package check

import (
	"fmt"
	"go/types"
	"strings"

	"github.com/sagagen/sagagen/generator/internal/model"
)

// codecMethod is one of the four methods through which a type encodes itself.
type codecMethod struct {
	name         string
	found        bool
	needsAddress bool
	embedded     int // the field that it is promoted from, or -1 when it is the type's own
}

var (
	bytesVar     = types.NewParam(0, nil, "", types.NewSlice(types.Typ[types.Byte]))
	errorVar     = types.NewParam(0, nil, "", types.Universe.Lookup("error").Type())
	marshaling   = types.NewSignatureType(nil, nil, nil, nil, types.NewTuple(bytesVar, errorVar), false)
	unmarshaling = types.NewSignatureType(nil, nil, nil, types.NewTuple(bytesVar), types.NewTuple(errorVar), false)
)

func method(t types.Type, name string) codecMethod {
	m := codecMethod{name: name, embedded: -1}
	want := marshaling
	if strings.HasPrefix(name, "Unmarshal") {
		want = unmarshaling
	}
	object, index, _ := types.LookupFieldOrMethod(t, true, nil, name)
	if f, ok := object.(*types.Func); !ok || !types.Identical(f.Type(), want) {
		return m
	}
	onValue, _, _ := types.LookupFieldOrMethod(t, false, nil, name)
	m.found, m.needsAddress = true, onValue == nil
	if len(index) > 1 {
		m.embedded = index[0]
	}
	return m
}

// preferred picks as encoding/json does: the JSON method, or else the text one.
func preferred(json, text codecMethod) codecMethod {
	if json.found {
		return json
	}
	return text
}

// marshalers judges a type that encodes itself. It decides nothing for one that does not.
func (s *storedTypes) marshalers(t types.Type, at place) (decided, ok bool) {
	if _, pointer := t.Underlying().(*types.Pointer); pointer {
		return false, false
	}
	toJSON, fromJSON := method(t, "MarshalJSON"), method(t, "UnmarshalJSON")
	toText, fromText := method(t, "MarshalText"), method(t, "UnmarshalText")
	to, from := preferred(toJSON, toText), preferred(fromJSON, fromText)
	if !to.found && !from.found {
		return false, false
	}
	paired := toJSON.found && fromJSON.found || toText.found && fromText.found
	subject := "has"
	if name := s.pkg.TypeString(t); name != at.path {
		subject = "is of type " + name + ", which has"
	}
	switch {
	case !paired:
		have := preferred(to, from)
		return true, s.refuse(at, fmt.Sprintf("%s %s but no %s", subject, have.name, counterpart(have.name)), "give the type both methods or neither")
	case to.embedded != from.embedded:
		return true, s.refuse(at, fmt.Sprintf("%s %s and %s from different types, through embedding", subject, to.name, from.name), "give the type both methods of its own")
	case to.embedded >= 0:
		return true, s.promoted(t.Underlying().(*types.Struct), to, at)
	case to.needsAddress && at.unaddressable:
		return true, s.refuse(at, fmt.Sprintf("%s %s only on its pointer, and JSON does not call that in a map", subject, to.name), "make the map's values pointers")
	}
	return true, true
}

func counterpart(name string) string {
	if format, ok := strings.CutPrefix(name, "Marshal"); ok {
		return "Unmarshal" + format
	}
	return "Marshal" + strings.TrimPrefix(name, "Unmarshal")
}

// promoted judges a struct that inherits its marshaler, which then writes that one field and no other.
func (s *storedTypes) promoted(t *types.Struct, to codecMethod, parent place) bool {
	embedded := t.Field(to.embedded)
	at := parent.in("." + embedded.Name())
	at.field = false // no tag stops a method from being promoted
	if s.editable(embedded) {
		at.pos = embedded.Pos()
	}
	const fix = "give the field a name, or give its struct MarshalJSON and UnmarshalJSON of its own"
	for i := range t.NumFields() {
		if i != to.embedded && !leftOut(t, i) && !empty(t.Field(i).Type()) {
			return s.refuse(at, fmt.Sprintf("is embedded, so its %s would write the whole struct and lose %s", to.name, t.Field(i).Name()), fix)
		}
	}
	if model.Deref(embedded.Type()) != embedded.Type() {
		return s.refuse(at, fmt.Sprintf("is an embedded pointer, so its %s would be called on nil", counterpart(to.name)), fix)
	}
	return s.value(embedded.Type(), at)
}
