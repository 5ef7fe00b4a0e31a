// Package contract holds the names by which every stage knows the runtime and
// the generated files. It imports only gotypes.
package contract

import (
	"go/ast"
	"go/constant"
	"go/types"
	"slices"

	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// The files that sagagen writes in a package's directory.
const (
	GeneratedFile = "saga_gen.go"
	LockFile      = "saga.lock"
)

// The names that every generated package has.
const (
	PackageName  = "SagaPackage"
	RegisterName = "RegisterSagas"
)

// The runtime's import paths.
const (
	RuntimePrefix = "github.com/sagagen/sagagen/runtime/"
	SagaPath      = RuntimePrefix + "saga"
	EnginePath    = RuntimePrefix + "engine"
	BindPath      = RuntimePrefix + "bind"
	ProtoPath     = RuntimePrefix + "sagaproto"
)

// The import paths by which protobuf messages are known.
const (
	ProtobufPrefix   = "google.golang.org/protobuf/"
	ProtoreflectPath = ProtobufPrefix + "reflect/protoreflect"
)

// IsContext reports whether t is saga.Context, or a pointer to one.
func IsContext(t types.Type) bool { return gotypes.IsNamed(gotypes.Deref(t), SagaPath, "Context") }

// TakesContext reports whether a function has a saga.Context among its parameters.
func TakesContext(sig *types.Signature) bool {
	return slices.ContainsFunc(slices.Collect(sig.Params().Variables()), func(v *types.Var) bool { return IsContext(v.Type()) })
}

// StoredNames returns the names in a generated wrapper's call of package bind, which are its constant strings.
func StoredNames(info *types.Info, call *ast.CallExpr) (names []string) {
	for _, arg := range call.Args {
		if v := info.Types[arg].Value; v != nil && v.Kind() == constant.String {
			names = append(names, constant.StringVal(v))
		}
	}
	return names
}
