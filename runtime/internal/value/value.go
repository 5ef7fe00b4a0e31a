// Package value turns Go values and errors into what a history stores, and back.
// A value is kept exactly or refused. The package imports only history.
package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"unicode/utf8"

	jsonnext "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// maxSize is the limit on one encoded value.
const maxSize = 16 << 20

// Encode returns the JSON of what v points to. A nil v is no bytes.
func Encode(v any) ([]byte, error) {
	if v == nil {
		return nil, nil
	}
	if raw, ok := v.(Stored); ok {
		return raw, nil
	}
	data, err := json.Marshal(v)
	if _, bad := errors.AsType[*json.UnsupportedValueError](err); bad || !exact(data) {
		if path, problem := findFault(reflect.ValueOf(v), 0); problem != "" {
			return nil, fmt.Errorf("%s%s %s", reflect.TypeOf(v).Elem(), path, problem)
		}
	}
	if err != nil {
		return nil, err
	}
	if len(data) > maxSize {
		return nil, fmt.Errorf("%s takes %d bytes as JSON, and the limit is %d: store it elsewhere and pass a reference",
			reflect.TypeOf(v).Elem(), len(data), maxSize)
	}
	return withSecrets(secretsOf(reflect.TypeOf(v)), data), nil
}

// Stored is a value that is encoded already.
type Stored []byte

// exact reports whether data surely holds no replaced byte. encoding/json writes
// this escape for invalid UTF-8, and writes a real U+FFFD unescaped.
func exact(data []byte) bool { return !bytes.Contains(data, []byte(`\ufffd`)) }

// asWritten is the rules of encoding/json, without the first pass that it makes only to report errors early.
var asWritten = jsonnext.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

// Decode fills what v points to. No bytes leave it zero.
func Decode(data []byte, v any) error {
	if len(data) == 0 {
		return nil
	}
	_, data = splitSecrets(data)
	// The Go team's next implementation of encoding/json decodes three times as
	// fast. What it refuses, such as a json.Number, goes to the one that wrote it.
	if jsonnext.Unmarshal(data, v, asWritten) == nil {
		return nil
	}
	reflect.ValueOf(v).Elem().SetZero()
	return json.Unmarshal(data, v)
}

// Equal reports whether two stored values are the same JSON, whatever the order of their fields.
func Equal(a, b []byte) bool {
	var values [2]any
	for i, stored := range [][]byte{a, b} {
		_, data := splitSecrets(stored)
		d := json.NewDecoder(bytes.NewReader(data))
		d.UseNumber()
		if d.Decode(&values[i]) != nil {
			return bytes.Equal(a, b)
		}
	}
	return reflect.DeepEqual(values[0], values[1])
}

// maxDepth bounds the search in a value that refers to itself.
const maxDepth = 200

// findFault returns the path to the first part of v that JSON cannot hold.
func findFault(v reflect.Value, depth int) (path, problem string) {
	if depth > maxDepth {
		return "", "is nested too deeply, or refers to itself"
	}
	switch v.Kind() {
	case reflect.String:
		if !utf8.ValidString(v.String()) {
			return "", "is not valid UTF-8: use []byte"
		}
	case reflect.Float32, reflect.Float64:
		if f := v.Float(); math.IsNaN(f) || math.IsInf(f, 0) {
			return "", fmt.Sprintf("is %v, which JSON cannot hold", f)
		}
	case reflect.Pointer, reflect.Interface:
		return findFault(v.Elem(), depth+1)
	case reflect.Struct:
		// The unexported fields of a type with a marshaler of its own are stored too.
		own := reflect.PointerTo(v.Type()).Implements(jsonMarshaler) || reflect.PointerTo(v.Type()).Implements(textMarshaler)
		for f, field := range v.Fields() {
			if f.Tag.Get("json") == "-" || !f.IsExported() && !f.Anonymous && !own {
				continue
			}
			if path, problem := findFault(field, depth+1); problem != "" {
				return "." + f.Name + path, problem
			}
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			if path, problem := findFault(v.Index(i), depth+1); problem != "" {
				return fmt.Sprintf("[%d]%s", i, path), problem
			}
		}
	case reflect.Map:
		for key, elem := range v.Seq2() {
			if _, problem := findFault(key, depth+1); problem != "" {
				return "", "has a key that " + problem
			}
			if path, problem := findFault(elem, depth+1); problem != "" {
				return fmt.Sprintf("[%#v]%s", key, path), problem
			}
		}
	}
	return "", ""
}
