package check

import (
	"fmt"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/gotypes"
	"github.com/sagagen/sagagen/generator/internal/model"
)

// storedTypes refuses types whose values encoding/json would not bring back the same.
type storedTypes struct {
	*pass
	seen     [2]typeutil.Map // named types that need no second look, by addressability
	reported map[token.Pos]bool
	secrets  *secretTags
}

// place is a position within a stored value.
type place struct {
	owner string    // what stores the value
	path  string    // from the value's type down to here
	pos   token.Pos // the innermost declaration that the user can edit
	field bool      // whether pos is a struct field, which a tag could leave out
	// remedy replaces the usual fixes, which would be edits to someone else's type.
	remedy string
	// encoding/json cannot take the address of a map's value, so it misses pointer methods there.
	unaddressable bool
}

func (at place) in(step string) place {
	at.path += step
	return at
}

func (s *storedTypes) declarations() {
	function := func(f *model.Func, params []*types.Var) {
		for _, v := range params {
			s.direct(v.Pos(), v.Type(), f.String())
		}
		if f.Out != nil {
			s.direct(f.Syntax.Type.Results.List[0].Type.Pos(), f.Out, f.String())
		}
	}
	for _, w := range s.pkg.Workflows {
		function(&w.Func, w.Params)
	}
	for _, step := range s.pkg.Steps {
		function(&step.Func, step.Params)
		if step.Compensation != nil {
			function(&step.Compensation.Func, nil)
		}
	}
	declared := func(d *model.Decl) { s.direct(d.Object.Pos(), d.Object.Type(), d.String()) }
	for _, signal := range s.pkg.Signals {
		if declared(&signal.Decl); signal.Reply != nil {
			s.check(signal.Pos, signal.Reply, "the reply to "+signal.String())
		}
	}
	for _, state := range s.pkg.States {
		declared(&state.Decl)
	}
	for _, event := range s.pkg.Events {
		declared(&event.Decl)
	}
	for _, progress := range s.pkg.Progresses {
		declared(&progress.Decl)
	}
	for _, e := range s.pkg.Errors {
		if e.Type != nil {
			s.check(e.Object.Pos(), e.Type, "error "+e.Object.Name())
		}
	}
}

// direct checks a type whose values pass through generated code, which boxes a protobuf message.
func (s *storedTypes) direct(pos token.Pos, t types.Type, owner string) {
	at := place{owner: owner, path: s.pkg.TypeString(t), pos: pos}
	switch message := messageLike(t); {
	case model.IsMessage(t):
	case message != nil && message == types.Unalias(t):
		s.refuse(at, "is a protobuf message, which must not be copied", "use a pointer: *"+s.pkg.TypeString(message))
	default:
		s.check(pos, t, owner)
	}
}

// messageLike returns the struct of a protobuf message, if t is that struct or a pointer to it.
func messageLike(t types.Type) types.Type {
	if t = types.Unalias(gotypes.Deref(t)); model.IsMessage(types.NewPointer(t)) {
		return t
	}
	return nil
}

func (s *storedTypes) check(pos token.Pos, t types.Type, owner string) {
	s.secrets.walk(t, tagged, nil)
	s.value(t, place{owner: owner, path: s.pkg.TypeString(gotypes.Deref(t)), pos: pos})
}

// checkError reports whether an error type that workflow code depends on can be stored.
func (s *storedTypes) checkError(e *model.Error, w *model.Workflow) bool {
	at := place{owner: w.String(), path: s.pkg.TypeString(e.Type), pos: e.Pos}
	if !s.editable(e.Object) {
		at.remedy = "look at this error in the step, and return a //saga:error or //saga:rejection of your own"
	}
	s.secrets.walk(e.Type, tagged, nil)
	return s.value(e.Type, at)
}

// refuse reports one fault for each place that the user can edit, and returns false.
func (s *storedTypes) refuse(at place, why, fix string) bool {
	if !s.reported[at.pos] {
		s.reported[at.pos] = true
		switch {
		case at.field:
			fix += `, or leave the field out with the tag json:"-"`
		case at.remedy != "":
			fix = at.remedy
		}
		s.report.Add(at.pos, fmt.Sprintf("cannot store %s for %s: it %s", at.path, at.owner, why), fix)
	}
	return false
}

func (s *storedTypes) editable(object types.Object) bool { return s.packages[object.Pkg()] != nil }

// value reports whether t can be stored.
func (s *storedTypes) value(t types.Type, at place) bool {
	if _, ok := types.Unalias(t).(*types.TypeParam); ok {
		return true
	}
	named, isNamed := types.Unalias(t).(*types.Named)
	if !isNamed {
		return s.unseen(t, at)
	}
	seen := &s.seen[0]
	if at.unaddressable {
		seen = &s.seen[1]
	}
	if seen.Set(named, true) != nil {
		return true
	}
	ok := s.unseen(t, at)
	// A fault that was reported where the type is used must be reported at its next use too.
	if !ok && s.reported[at.pos] {
		seen.Delete(named)
	}
	return ok
}

func (s *storedTypes) unseen(t types.Type, at place) bool {
	switch {
	case gotypes.IsNamed(t, "context", "Context") || gotypes.IsNamed(t, contract.SagaPath, "Context"):
		return s.refuse(at, "is a context", "take the context only as the first parameter")
	case model.TxOf(t) != model.NoTx:
		return s.refuse(at, "is a transaction", "only a step or a compensation takes one, right after its context")
	case gotypes.IsError(t) && types.IsInterface(t):
		return s.refuse(at, "is an error value, whose type would be lost", "store its text or a code")
	case types.IsInterface(t):
		return s.refuse(at, "is an interface, so its value would come back as another type", "use a concrete type or json.RawMessage")
	case messageLike(t) != nil:
		return s.refuseMessage(t, at)
	case model.Boxed(t) != nil && !model.IsMessage(model.Boxed(t)) && !generic(t):
		return s.refuse(at, "holds "+s.pkg.TypeString(model.Boxed(t))+", so there is no telling which message to read back", "name one generated message type, or *anypb.Any")
	}
	if decided, ok := s.marshalers(t, at); decided {
		return ok
	}
	switch u := t.Underlying().(type) {
	case *types.Basic:
		if u.Info()&types.IsComplex != 0 || u.Kind() == types.UnsafePointer {
			return s.refuse(at, "has type "+u.String()+", which JSON cannot hold", "use another type")
		}
	case *types.Chan:
		return s.refuse(at, "is a channel", "pass plain data, and use a signal for what arrives later")
	case *types.Signature:
		return s.refuse(at, "is a function", "pass plain data, and keep behaviour on the step's receiver")
	case *types.Pointer:
		at.unaddressable = false
		return s.value(u.Elem(), at)
	case *types.Slice:
		at.unaddressable = false
		return s.value(u.Elem(), at.in("[i]"))
	case *types.Array:
		return s.value(u.Elem(), at.in("[i]"))
	case *types.Map:
		if !isKey(u.Key()) {
			return s.refuse(at, "has keys of type "+s.pkg.TypeString(u.Key())+", which JSON cannot hold", "use keys that are plain strings or integers, or have both MarshalText and UnmarshalText")
		}
		at.unaddressable = true
		return s.value(u.Elem(), at.in("[key]"))
	case *types.Struct:
		return s.fields(u, at, map[string]string{}, map[*types.Struct]bool{})
	}
	return true
}

func (s *storedTypes) refuseMessage(t types.Type, at place) bool {
	return s.refuse(at, "is a protobuf message, which encoding/json does not keep", fmt.Sprintf("use sagaproto.Message[*%s]", s.pkg.TypeString(messageLike(t))))
}

// isKey reports whether encoding/json reads a map's key back as it wrote it.
func isKey(t types.Type) bool {
	marshal := gotypes.CodecOf(t, "MarshalText")
	writes, reads := marshal.Found && !marshal.NeedsAddress, gotypes.CodecOf(t, "UnmarshalText").Found
	switch basic, ok := t.Underlying().(*types.Basic); {
	case generic(t), ok && (basic.Info()&types.IsString != 0 || basic.Kind() == types.Invalid):
		return true
	case ok && basic.Info()&types.IsInteger != 0:
		return writes == reads
	}
	return writes && reads && !gotypes.IsPointer(t) && !types.IsInterface(t)
}

// fields checks a struct, and those embedded in it. names holds the path of the field that has each JSON name.
func (s *storedTypes) fields(t *types.Struct, parent place, names map[string]string, embedding map[*types.Struct]bool) bool {
	embedding[t] = true
	defer delete(embedding, t)
	ok := true
	for i := range t.NumFields() {
		field := t.Field(i)
		if leftOut(t, i) {
			continue
		}
		at := parent.in("." + field.Name())
		if s.editable(field) {
			at.pos, at.field = field.Pos(), true
		}
		name, _, _ := gotypes.JSONTag(t.Tag(i))
		ok = s.field(field, name, at, names, embedding) && ok
		if !ok && !s.editable(field) {
			break
		}
	}
	return ok
}

func (s *storedTypes) field(field *types.Var, name string, at place, names map[string]string, embedding map[*types.Struct]bool) bool {
	inner, isStruct := gotypes.Deref(field.Type()).Underlying().(*types.Struct)
	pointer := gotypes.IsPointer(field.Type())
	switch embedded := field.Embedded() && isStruct; {
	case embedded && messageLike(field.Type()) != nil:
		return s.refuseMessage(field.Type(), at)
	case gotypes.IsNamed(field.Type(), contract.ProtobufPrefix+"internal/impl", "MessageState"):
		return s.refuse(at, "is part of a protobuf message, in a type that lacks the message's methods", "declare the type as an alias of a pointer: type Name = *pb.Message")
	case !field.Exported() && !s.editable(field) && (!embedded || pointer):
		return s.refuse(at, "is unexported, so it would be lost", "use a type of your own that holds what you need")
	case !field.Exported() && !embedded:
		return s.refuse(at, "is unexported, so it would be lost", "export it, or give its struct MarshalJSON and UnmarshalJSON")
	case !field.Exported() && pointer:
		return s.refuse(at, "is an embedded pointer to an unexported struct, which JSON cannot fill in", "embed the struct itself, or export it")
	case embedded && name == "" && embedding[inner]:
		return s.refuse(at, "embeds the struct it is in, so it would be lost", "give the field a name")
	case embedded && name == "":
		at.unaddressable = at.unaddressable && !pointer
		return s.fields(inner, at, names, embedding)
	case name == "":
		name = field.Name()
	}
	if other, taken := names[name]; taken {
		return s.refuse(at, fmt.Sprintf("has the same JSON name as %s, %q, so at least one would be lost", other, name), "give one of them another name in a json tag")
	}
	names[name] = at.path
	return s.value(field.Type(), at)
}

// leftOut reports whether a field is meant not to be stored, or has nothing to store.
func leftOut(t *types.Struct, i int) bool {
	field := t.Field(i)
	_, _, tagged := gotypes.JSONTag(t.Tag(i))
	return tagged || field.Name() == "_" || !field.Exported() && empty(field.Type())
}

func empty(t types.Type) bool {
	switch t := t.Underlying().(type) {
	case *types.Struct:
		return t.NumFields() == 0
	case *types.Array:
		return t.Len() == 0
	}
	return false
}
