package check

import (
	"fmt"
	"go/types"
	"strings"

	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// preferred picks as encoding/json does: the JSON method, or else the text one.
func preferred(json, text gotypes.Codec) gotypes.Codec {
	if json.Found {
		return json
	}
	return text
}

// marshalers judges a type that encodes itself. It decides nothing for one that does not.
func (s *storedTypes) marshalers(t types.Type, at place) (decided, ok bool) {
	if _, pointer := t.Underlying().(*types.Pointer); pointer {
		return false, false
	}
	toJSON, fromJSON := gotypes.CodecOf(t, "MarshalJSON"), gotypes.CodecOf(t, "UnmarshalJSON")
	toText, fromText := gotypes.CodecOf(t, "MarshalText"), gotypes.CodecOf(t, "UnmarshalText")
	to, from := preferred(toJSON, toText), preferred(fromJSON, fromText)
	if !to.Found && !from.Found {
		return false, false
	}
	paired := toJSON.Found && fromJSON.Found || toText.Found && fromText.Found
	subject := "has"
	if name := s.pkg.TypeString(t); name != at.path {
		subject = "is of type " + name + ", which has"
	}
	switch {
	case !paired:
		have := preferred(to, from)
		return true, s.refuse(at, fmt.Sprintf("%s %s but no %s", subject, have.Name, counterpart(have.Name)), "give the type both methods or neither")
	case to.Embedded != from.Embedded:
		return true, s.refuse(at, fmt.Sprintf("%s %s and %s from different types, through embedding", subject, to.Name, from.Name), "give the type both methods of its own")
	case to.Embedded >= 0:
		return true, s.promoted(t.Underlying().(*types.Struct), to, at)
	case !from.NeedsAddress && !empty(t):
		return true, s.refuse(at, fmt.Sprintf("%s %s on its value, so what it reads would be lost", subject, from.Name), "give the method a pointer receiver")
	case to.NeedsAddress && at.unaddressable:
		return true, s.refuse(at, fmt.Sprintf("%s %s only on its pointer, and JSON does not call that in a map", subject, to.Name), "make the map's values pointers")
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
func (s *storedTypes) promoted(t *types.Struct, to gotypes.Codec, parent place) bool {
	embedded := t.Field(to.Embedded)
	at := parent.in("." + embedded.Name())
	at.field = false // no tag stops a method from being promoted
	if s.editable(embedded) {
		at.pos = embedded.Pos()
	}
	const fix = "give the field a name, or give its struct MarshalJSON and UnmarshalJSON of its own"
	for i := range t.NumFields() {
		if i != to.Embedded && !leftOut(t, i) && !empty(t.Field(i).Type()) {
			return s.refuse(at, fmt.Sprintf("is embedded, so its %s would write the whole struct and lose %s", to.Name, t.Field(i).Name()), fix)
		}
	}
	if gotypes.IsPointer(embedded.Type()) {
		return s.refuse(at, fmt.Sprintf("is an embedded pointer, so its %s would be called on nil", counterpart(to.Name)), fix)
	}
	return s.value(embedded.Type(), at)
}
