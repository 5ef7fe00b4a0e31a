package lock

import (
	"cmp"
	"fmt"
	"go/token"
	"go/types"
	"reflect"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/generator/internal/gotypes"
	"github.com/sagagen/sagagen/generator/internal/model"
)

// shape describes a type's JSON, in Go's notation. It is built from *, [], [n]
// and map[k], around a leaf or the name of a structure. The empty shape means
// that nothing is stored.
type shape string

// Leaves other than Go's basic types.
const (
	customPrefix = "custom:" // then the import path and name of a type with its own marshaler, and [the,shapes] that a generic one holds
	quotedPrefix = "quoted:" // then a basic type, for the string option
	bytesShape   = "bytes"
	anyShape     = "any"
	selfShape    = "self" // a slice or map that is its own element
)

// split returns a shape's outermost constructor and what it applies to, or "" and the shape.
func (s shape) split() (outer string, inner shape) {
	n := 0
	switch text := string(s); {
	case strings.HasPrefix(text, "*"):
		n = 1
	case strings.HasPrefix(text, "["), strings.HasPrefix(text, "map["):
		open := strings.Index(text, "[") + 1
		n = min(open+len(beforeAny(text[open:], "]"))+1, len(text))
	}
	return string(s[:n]), s[n:]
}

// beforeAny returns text up to the first of the characters that is outside all brackets.
func beforeAny(text, chars string) string {
	depth := 0
	for i, r := range text {
		switch {
		case depth == 0 && strings.ContainsRune(chars, r):
			return text[:i]
		case r == '[':
			depth++
		case r == ']':
			depth--
		}
	}
	return text
}

// held parts a custom leaf into its type's name and the shapes that it holds. Any other shape holds none.
func (s shape) held() (name shape, held []shape) {
	before, rest, ok := strings.Cut(string(s), "[")
	if !ok || !strings.HasPrefix(before, customPrefix) {
		return s, nil
	}
	for rest != "" {
		arg := beforeAny(rest, ",]")
		held, rest = append(held, shape(arg)), rest[min(len(arg)+1, len(rest)):]
	}
	return shape(before), held
}

// core returns the leaf or structure inside all constructors.
func (s shape) core() string {
	for outer := "*"; outer != ""; {
		outer, s = s.split()
	}
	return string(s)
}

func isLeaf(name string) bool {
	return name == bytesShape || name == selfShape || strings.Contains(name, ":") || types.Universe.Lookup(name) != nil
}

// shaper turns types into shapes, and adds the structures that they name to a lock.
type shaper struct {
	lock   *Lock
	home   string
	isUser func(path string) bool
	names  map[string]shape      // by type
	seen   map[*types.Named]bool // searched for constants
	within []types.Type
}

// shape describes t. An anonymous struct in it is named after hint.
func (s *shaper) shape(t types.Type, hint string) shape {
	if t == nil {
		return ""
	}
	if message := model.Boxed(t); message != nil {
		t = message // whose json tags are the field names that protobuf stores
	}
	t = types.Unalias(t)
	if named, ok := t.(*types.Named); ok && !types.IsInterface(t) && (gotypes.Marshals(t) || named.String() == "encoding/json.Number") {
		return s.custom(named, hint)
	}
	if u, ok := t.Underlying().(*types.Struct); ok {
		return s.structure(t, u, hint)
	}
	if slices.Contains(s.within, t) {
		return selfShape
	}
	s.within = append(s.within, t)
	defer func() { s.within = s.within[:len(s.within)-1] }()
	switch u := t.Underlying().(type) {
	case *types.Basic:
		if u.Info()&types.IsConstType != 0 {
			s.enum(t)
			return shape(types.Typ[u.Kind()].Name()) // byte is uint8
		}
	case *types.Pointer:
		return "*" + s.shape(u.Elem(), hint)
	case *types.Array:
		return shape(fmt.Sprintf("[%d]", u.Len())) + s.shape(u.Elem(), hint)
	case *types.Map:
		return "map[" + s.shape(u.Key(), hint) + "]" + s.shape(u.Elem(), hint)
	case *types.Slice:
		if elem := s.shape(u.Elem(), hint); elem != "uint8" {
			return "[]" + elem
		}
		return bytesShape
	}
	return anyShape
}

// custom describes a type with its own marshaler. A generic one, such as
// Optional[T], is taken to write the JSON of each type argument that it holds.
func (s *shaper) custom(t *types.Named, hint string) shape {
	name := customPrefix + t.Obj().Pkg().Path() + "." + t.Obj().Name()
	var held []string
	inside := gotypes.TypeParams(t.Origin().Underlying())
	for i := range t.TypeArgs().Len() {
		if slices.Contains(inside, t.TypeParams().At(i)) {
			held = append(held, string(s.shape(t.TypeArgs().At(i), hint)))
		}
	}
	if len(held) > 0 {
		name += "[" + strings.Join(held, ",") + "]"
	}
	return shape(name)
}

func (s *shaper) structure(t types.Type, u *types.Struct, name string) shape {
	id := types.TypeString(t, nil)
	st := &structure{fields: map[string]stored{}}
	if named, ok := t.(*types.Named); ok {
		id += fmt.Sprint(named.Obj().Pos()) // local types may share a name
		name, st.pos = types.TypeString(t, s.qualifier), s.position(named.Obj())
	}
	if known, ok := s.names[id]; ok {
		return known
	}
	name = strings.Map(func(r rune) rune {
		if strings.ContainsRune(" :*\"`\\", r) {
			return -1
		}
		return r
	}, name)
	if outer, _ := shape(name).split(); outer != "" || name == "" {
		name = "struct"
	}
	for stem, n := name, 2; s.lock.structs[name] != nil || isLeaf(name); n++ {
		name = fmt.Sprint(stem, "~", n)
	}
	s.names[id], s.lock.structs[name] = shape(name), st
	within := s.within
	s.within = nil
	s.addFields(st, name, u)
	s.within = within
	return shape(name)
}

func (s *shaper) qualifier(p *types.Package) string {
	if p.Path() == s.home {
		return ""
	}
	return p.Name()
}

// position is where the user declares an object, or nowhere if a library does.
func (s *shaper) position(obj types.Object) token.Pos {
	if obj.Pkg() == nil || !s.isUser(obj.Pkg().Path()) {
		return token.NoPos
	}
	return obj.Pos()
}

// addFields goes breadth first, because a field hides deeper embedded ones of its name.
func (s *shaper) addFields(st *structure, owner string, u *types.Struct) {
	queue := []*types.Struct{u}
	for next := 0; next < len(queue); next++ {
		for i := range queue[next].NumFields() {
			field, tag := queue[next].Field(i), queue[next].Tag(i)
			name, options, leftOut := gotypes.JSONTag(tag)
			t := gotypes.Deref(field.Type())
			embedded, isStruct := t.Underlying().(*types.Struct)
			switch isStruct = isStruct && field.Embedded(); {
			case leftOut || !field.Exported() && !isStruct:
			case reflect.StructTag(tag).Get("protobuf_oneof") != "":
				s.addOneof(st, owner, field)
			case isStruct && name == "":
				if !slices.Contains(queue, embedded) {
					queue = append(queue, embedded)
				}
			case st.fields[cmp.Or(name, field.Name())].shape == "":
				sh := s.shape(field.Type(), owner+"."+field.Name())
				if _, basic := t.Underlying().(*types.Basic); basic && !gotypes.Marshals(t) && slices.Contains(options, "string") {
					sh = shape(strings.Replace(string(sh), sh.core(), quotedPrefix+sh.core(), 1))
				}
				st.fields[cmp.Or(name, field.Name())] = stored{sh, s.position(field)}
			}
		}
	}
}

// addOneof adds the choices of a protobuf oneof, which are stored as fields of its
// message. Each is a struct of one field, in the message's package.
func (s *shaper) addOneof(st *structure, owner string, oneof *types.Var) {
	iface, ok := oneof.Type().Underlying().(*types.Interface)
	if !ok {
		return
	}
	scope := oneof.Pkg().Scope()
	for _, name := range scope.Names() {
		t := scope.Lookup(name).Type()
		choice, ok := t.Underlying().(*types.Struct)
		if !ok || choice.NumFields() != 1 || !types.Implements(types.NewPointer(t), iface) {
			continue
		}
		for option := range strings.SplitSeq(reflect.StructTag(choice.Tag(0)).Get("protobuf"), ",") {
			if name, ok := strings.CutPrefix(option, "name="); ok {
				field := choice.Field(0)
				st.fields[name] = stored{s.shape(field.Type(), owner+"."+field.Name()), s.position(field)}
			}
		}
	}
}

// widths gives the bits that each integer type needs, as signed. int is as wide
// as int64 on the machines that run workers.
var widths = map[shape]int{
	"int8": 8, "uint8": 9, "int16": 16, "uint16": 17, "int32": 32, "uint32": 33,
	"int": 64, "int64": 64, "uint": 65, "uint64": 65, "uintptr": 65,
}

// widens reports whether every integer of one shape is one of the other.
func widens(from, to shape) bool {
	return widths[from] > 0 && widths[from] <= widths[to] && (from[0] == 'u' || to[0] == 'i')
}
