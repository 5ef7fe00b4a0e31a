package value

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

var (
	jsonMarshaler = reflect.TypeFor[json.Marshaler]()
	textMarshaler = reflect.TypeFor[encoding.TextMarshaler]()
)

// leaves are the types that a shape names.
var leaves = func() map[string]reflect.Type {
	m := map[string]reflect.Type{
		"any": reflect.TypeFor[any](), "bytes": reflect.TypeFor[[]byte](), "time": reflect.TypeFor[time.Time](),
	}
	for _, v := range []any{false, "", 0, int8(0), int16(0), int32(0), int64(0),
		uint(0), uint8(0), uint16(0), uint32(0), uint64(0), float32(0), 0.0} {
		m[reflect.TypeOf(v).Name()] = reflect.TypeOf(v)
	}
	return m
}()

// Shape describes the JSON of t, so that a program without t can check a value.
// A shape is JSON itself: a type's name, a list of one shape, or an object of
// shapes, in which the key "*" stands for any key and "!secret" marks a secret field.
func Shape(t reflect.Type) []byte {
	data, _ := json.Marshal(shape(t, nil)) // Strings, slices and maps always encode.
	return data
}

func shape(t reflect.Type, within []reflect.Type) any {
	switch p := reflect.PointerTo(t); {
	case t == leaves["time"]:
		return "time"
	case t.Kind() == reflect.Pointer:
		return shape(t.Elem(), within)
	case p.Implements(jsonMarshaler), slices.Contains(within, t), t == reflect.TypeFor[json.Number]():
		return "any"
	case p.Implements(textMarshaler):
		return "string"
	}
	within = append(within, t)
	switch t.Kind() {
	case reflect.Slice, reflect.Array:
		if t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 {
			return "bytes"
		}
		return []any{shape(t.Elem(), within)}
	case reflect.Map:
		return map[string]any{"*": shape(t.Elem(), within)}
	case reflect.Struct:
		return structShape(t, within)
	}
	if leaves[t.Kind().String()] == nil {
		return "any"
	}
	return t.Kind().String()
}

func structShape(t reflect.Type, within []reflect.Type) map[string]any {
	own, promoted := map[string]any{}, map[string]any{}
	for f := range t.Fields() {
		tag := f.Tag.Get("json")
		if tag == "-" || !f.IsExported() && !f.Anonymous {
			continue
		}
		name, options, _ := strings.Cut(tag, ",")
		s := shape(f.Type, within)
		if inner, ok := s.(map[string]any); ok && f.Anonymous && name == "" && f.Type.Kind() != reflect.Map {
			maps.Copy(promoted, inner)
			continue
		}
		if slices.Contains(strings.Split(options, ","), "string") {
			s = "string"
		}
		if f.Tag.Get("saga") == "secret" {
			s = map[string]any{secretKey: s}
		}
		if name == "" {
			name = f.Name
		}
		own[name] = s
	}
	maps.Copy(promoted, own)
	return promoted
}

// FromJSON returns the stored form of JSON that a person or another program wrote for a value of the given shape.
func FromJSON(shape, data []byte) (Stored, error) {
	if len(data) == 0 && string(shape) == "{}" {
		return nil, nil
	}
	var s any
	if err := json.Unmarshal(shape, &s); err != nil {
		return nil, fmt.Errorf("the stored shape is damaged: %w", err)
	}
	if err := Check(typeOf(s), data); err != nil {
		return nil, err
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, data) // It was just checked.
	return withSecrets(secretHeader(s), compact.Bytes()), nil
}

func typeOf(shape any) reflect.Type {
	switch s := shape.(type) {
	case string:
		if t := leaves[s]; t != nil {
			return t
		}
	case []any:
		if len(s) == 1 {
			return reflect.SliceOf(typeOf(s[0]))
		}
	case map[string]any:
		if inner, ok := s[secretKey]; ok {
			return typeOf(inner)
		}
		if elem, ok := s["*"]; ok && len(s) == 1 {
			return reflect.MapOf(leaves["string"], typeOf(elem))
		}
		var fields []reflect.StructField
		for _, name := range slices.Sorted(maps.Keys(s)) {
			fields = append(fields, reflect.StructField{Name: fmt.Sprint("F", len(fields)), Type: typeOf(s[name]),
				Tag: reflect.StructTag(fmt.Sprintf("json:%q", name+","))})
		}
		return reflect.StructOf(fields)
	}
	return leaves["any"]
}

// Check reports why data, which a person or another program wrote, is not a
// value of type t. It refuses unknown fields, since a misspelt one would be lost.
func Check(t reflect.Type, data []byte) error {
	switch {
	case len(data) > maxSize:
		return fmt.Errorf("it takes %d bytes, and the limit is %d", len(data), maxSize)
	case !utf8.Valid(data):
		return errors.New("it is not valid UTF-8")
	case string(bytes.TrimSpace(data)) == "null" && !slices.Contains(nullable, t.Kind()):
		return errors.New("it is null")
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	if err := d.Decode(reflect.New(t).Interface()); err != nil {
		return err
	}
	if _, err := d.Token(); !errors.Is(err, io.EOF) {
		return errors.New("more follows the JSON value")
	}
	return nil
}

var nullable = []reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface}
