package value

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A value with fields tagged saga:"secret" is stored as a zero byte, the JSON
// list of those fields' names, a newline, and then its own JSON. So a program
// that lacks the type can hide them, wherever the value has been copied to.

const secretKey = "!secret"

// Hidden is what [Show] puts in the place of a secret.
const Hidden = `"[secret]"`

var headers sync.Map // By type.

func secretsOf(t reflect.Type) []byte {
	header, ok := headers.Load(t)
	if !ok {
		header, _ = headers.LoadOrStore(t, secretHeader(shape(t, nil)))
	}
	return header.([]byte)
}

func secretHeader(shape any) []byte {
	names := secretNames(shape, nil)
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	list, _ := json.Marshal(slices.Compact(names)) // Strings always encode.
	return slices.Concat([]byte{0}, list, []byte{'\n'})
}

func secretNames(shape any, names []string) []string {
	switch s := shape.(type) {
	case []any:
		for _, elem := range s {
			names = secretNames(elem, names)
		}
	case map[string]any:
		for name, field := range s {
			if inner, ok := field.(map[string]any); ok && inner[secretKey] != nil {
				names = append(names, name)
			}
			names = secretNames(field, names)
		}
	}
	return names
}

func withSecrets(header, data []byte) []byte {
	if header == nil {
		return data
	}
	return slices.Concat(header, data)
}

func splitSecrets(stored []byte) (names, data []byte) {
	if len(stored) == 0 || stored[0] != 0 {
		return nil, stored
	}
	names, data, _ = bytes.Cut(stored[1:], []byte{'\n'})
	return names, data
}

// HasSecrets reports whether [Show] may hide part of a stored value.
func HasSecrets(stored []byte) bool { return len(stored) > 0 && stored[0] == 0 }

// Show returns a stored value's JSON for people. Every field that has the name
// of a secret one is hidden, at any depth; the rest is kept byte for byte.
func Show(stored []byte) json.RawMessage {
	list, data := splitSecrets(stored)
	if list == nil {
		return data
	}
	var names []string
	if json.Unmarshal(list, &names) != nil {
		return json.RawMessage(Hidden)
	}
	var shown []byte
	for from, i := 0, 0; ; {
		start := bytes.IndexByte(data[i:], '"')
		if start < 0 {
			return append(shown, data[from:]...)
		}
		start += i
		for i = start + 1; i < len(data) && data[i] != '"'; i++ {
			if data[i] == '\\' {
				i++
			}
		}
		i = min(i+1, len(data))
		var key string
		if i == len(data) || data[i] != ':' || json.Unmarshal(data[start:i], &key) != nil ||
			!slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, key) }) {
			continue
		}
		var secret json.RawMessage
		if json.NewDecoder(bytes.NewReader(data[i+1:])).Decode(&secret) != nil {
			return json.RawMessage(Hidden)
		}
		shown = append(append(shown, data[from:i+1]...), Hidden...)
		i += 1 + len(secret)
		from = i
	}
}
