package flow

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// Package is a type-checked package of the user's, generated file included.
type Package struct {
	Types     *types.Package
	Files     []*ast.File
	Generated *ast.File // one of Files, or nil
	Info      *types.Info
}

// Program is the code that workflows are followed into.
type Program struct {
	source    func(path string) *Package
	packages  map[string]*index
	operators map[*types.TypeName]bool
}

// NewProgram takes a function that returns the package with an import path, or
// nil if it is not the user's.
func NewProgram(source func(path string) *Package) *Program {
	return &Program{source: source, packages: map[string]*index{}, operators: map[*types.TypeName]bool{}}
}

// index finds a package's declarations by name.
type index struct {
	*Package
	funcs  map[string]*ast.FuncDecl // by full name
	values map[string]ast.Expr      // the initial values of variables
	inits  []*ast.FuncDecl
}

func (p *Program) index(pkg *types.Package) *index {
	if pkg == nil {
		return nil
	}
	x, ok := p.packages[pkg.Path()]
	if !ok {
		if src := p.source(pkg.Path()); src != nil && pkg.Path() != contract.SagaPath && pkg.Path() != contract.BindPath {
			x = newIndex(src)
		}
		p.packages[pkg.Path()] = x
	}
	return x
}

func newIndex(src *Package) *index {
	x := &index{Package: src, funcs: map[string]*ast.FuncDecl{}, values: map[string]ast.Expr{}}
	for _, file := range src.Files {
		for _, decl := range file.Decls {
			switch decl := decl.(type) {
			case *ast.FuncDecl:
				fn, ok := src.Info.Defs[decl.Name].(*types.Func)
				switch {
				case !ok || decl.Body == nil:
				case gotypes.IsInit(decl):
					x.inits = append(x.inits, decl)
				default:
					x.funcs[fn.FullName()] = decl
				}
			case *ast.GenDecl:
				for _, spec := range decl.Specs {
					if spec, ok := spec.(*ast.ValueSpec); ok && len(spec.Values) == len(spec.Names) {
						for i, name := range spec.Names {
							x.values[name.Name] = spec.Values[i]
						}
					}
				}
			}
		}
	}
	return x
}

// implementations lists the methods of the user's types, in root and what it
// imports, that a call of the interface's method could run.
func (p *Program) implementations(root *types.Package, iface *types.Interface, method *types.Func) []*types.Func {
	var found []*types.Func
	queue := []*types.Package{root}
	for i := 0; i < len(queue); i++ {
		x := p.index(queue[i])
		if x == nil {
			continue
		}
		for _, imported := range x.Types.Imports() {
			if !slices.Contains(queue, imported) {
				queue = append(queue, imported)
			}
		}
		for _, name := range x.Types.Scope().Names() {
			t, ok := x.Types.Scope().Lookup(name).(*types.TypeName)
			if !ok || t.IsAlias() || types.IsInterface(t.Type()) {
				continue
			}
			// Methods are matched by name, which also serves generic types.
			lacks := func(m *types.Func) bool { return methodOf(t.Type(), m) == nil }
			if m := methodOf(t.Type(), method); m != nil && !gotypes.IsAbstract(m) && !slices.Contains(found, m) && !slices.ContainsFunc(slices.Collect(iface.Methods()), lacks) {
				found = append(found, m)
			}
		}
	}
	return found
}

func methodOf(t types.Type, like *types.Func) *types.Func {
	obj, _, _ := types.LookupFieldOrMethod(t, true, like.Pkg(), like.Name())
	if m, ok := obj.(*types.Func); ok && sameArity(m.Signature(), like.Signature()) {
		return m
	}
	return nil
}

// mayOperate reports whether a method of t could get a saga.Context, from a
// parameter or from a field.
func (p *Program) mayOperate(t *types.Named) bool {
	answer, ok := p.operators[t.Obj()]
	if ok || p.index(t.Obj().Pkg()) == nil {
		return answer
	}
	for m := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		answer = answer || contract.TakesContext(m.Obj().(*types.Func).Signature())
	}
	if s, ok := t.Underlying().(*types.Struct); ok {
		for field := range s.Fields() {
			answer = answer || contract.IsContext(field.Type())
		}
	}
	p.operators[t.Obj()] = answer
	return answer
}

func sameArity(a, b *types.Signature) bool {
	return a.Params().Len() == b.Params().Len() && a.Results().Len() == b.Results().Len()
}

// isErrorType reports whether t is the interface error itself.
func isErrorType(t types.Type) bool { return t != nil && types.Identical(t, gotypes.Error) }

// Flow is what a workflow can do.
type Flow struct {
	Outline []*Item
	// Guards holds every call of Since and Patched, even one that guards no
	// operation. N is zero if the version is not a positive constant.
	Guards []*Item
	// TooLarge is set, and Outline empty, if following the code took more than
	// MaxWork statements.
	TooLarge bool
}

// MaxWork bounds the statements interpreted for one workflow. A helper's count
// once for each place that calls it.
const MaxWork = 200_000

// Extract follows a workflow of one of the program's packages.
func (p *Program) Extract(workflow *types.Func) *Flow {
	b := &builder{
		program: p, root: workflow.Pkg(),
		frames: map[frameID]*frame{}, targets: map[targetID]*target{}, heap: map[heapKey][]*target{},
		untracked: map[key]bool{}, guards: map[token.Pos]*Item{}, initialised: map[*index]bool{},
		globals: map[string]value{}, read: map[any]bool{}, methods: map[*types.Func][]*types.Func{},
	}
	var first *Node
	top := &frame{}
	// A value stored late may be read early, in a loop, so go round until
	// nothing new is stored.
	for b.learned = true; b.learned && b.work <= MaxWork; {
		b.learned, b.summaries, b.operates = false, map[summaryID]*summary{}, map[*target]bool{}
		first, b.shared = &Node{}, map[key]bool{}
		b.paths, b.frame = []path{{at: first}}, top
		b.body(&call{site: workflow.Pos(), results: workflow.Signature().Results()}, value{targets: []*target{b.function(workflow)}})
	}
	f := &Flow{TooLarge: b.work > MaxWork}
	for _, guard := range b.guards {
		f.Guards = append(f.Guards, guard)
	}
	slices.SortFunc(f.Guards, func(a, b *Item) int { return int(a.Pos - b.Pos) })
	if !f.TooLarge {
		f.Outline = outline(first)
	}
	return f
}

// builder interprets one workflow. Interpreting a piece of code moves paths
// from its beginning to its end, and grows the graph behind them.
type builder struct {
	program *Program
	root    *types.Package
	paths   []path
	frame   *frame
	work    int
	shared  map[key]bool // the variables that a branch started so far reads from outside itself

	frames  map[frameID]*frame
	targets map[targetID]*target
	guards  map[token.Pos]*Item
	futures []*target
	methods map[*types.Func][]*types.Func

	// What holds everywhere, whatever the order of statements.
	heap        map[heapKey][]*target
	untracked   map[key]bool // variables that may change out of sight
	globals     map[string]value
	initialised map[*index]bool
	read        map[any]bool // the keys and heap keys that have been read
	learned     bool         // something was read before all was known about it

	summaries map[summaryID]*summary
	operates  map[*target]bool
	probing   bool // working out a summary, so nothing is stored
	touches   int  // counts whatever makes a function more than a summary
}
