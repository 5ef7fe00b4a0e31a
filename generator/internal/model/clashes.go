package model

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/annotations"
	"github.com/sagagen/sagagen/generator/internal/contract"
)

// predeclared lists the names of Go's own that generated code cannot do without.
var predeclared = []string{"bool", "error", "nil", "string", "true"}

// claimNames reports clashes, and drops the declarations whose generated names are taken.
func (b *builder) claimNames(marked bool) {
	if !marked {
		return
	}
	n := namer{builder: b, taken: b.userNames(), owners: map[string]*Decl{}}
	for _, name := range slices.Concat([]string{contract.PackageName, contract.RegisterName}, predeclared) {
		if pos, ok := n.taken[name]; ok {
			b.report.Add(pos, fmt.Sprintf("%s is declared here, but generated code needs that name", name), "rename it")
		}
	}
	b.Names[contract.PackageName], b.Names[contract.RegisterName] = true, true

	// Events are delivered by stored name alone, whatever their packages.
	users := b.Closure()
	for _, path := range slices.Sorted(maps.Keys(users)) {
		for _, e := range users[path].Events {
			if path != b.Path {
				n.owners[storedKey("event", e.Name)] = &e.Decl
			}
		}
	}

	b.Steps = slices.DeleteFunc(b.Steps, func(s *Step) bool {
		n.store(&s.Decl, "step")
		return !n.claim(&s.Decl, Wrapper{Step: s}, s.StepName())
	})
	b.Workflows = slices.DeleteFunc(b.Workflows, func(w *Workflow) bool {
		n.store(&w.Decl, "workflow")
		for _, s := range w.Signals {
			n.store(&s.Decl, "signal of "+w.Name)
		}
		for _, s := range w.States {
			n.store(&s.Decl, "state of "+w.Name)
		}
		return !n.claim(&w.Decl, Wrapper{Child: w}, w.workflowNames()...)
	})
	b.Signals = slices.DeleteFunc(b.Signals, func(s *Signal) bool {
		names := []string{s.AwaitName(), s.WithName()}
		for _, w := range s.Workflows {
			names = append(names, s.SignalName(&w.Decl))
		}
		return !n.claim(&s.Decl, Wrapper{}, names...)
	})
	b.Events = slices.DeleteFunc(b.Events, func(e *Event) bool {
		n.store(&e.Decl, "event")
		return !n.claim(&e.Decl, Wrapper{}, e.PublishName(), e.EmitName())
	})
	b.Progresses = slices.DeleteFunc(b.Progresses, func(p *Progress) bool {
		if !n.claim(&p.Decl, Wrapper{Progress: p}, p.HeartbeatName()) || !n.claim(&p.Decl, Wrapper{Progress: p}, p.ResumeName()) {
			b.withhold(p.HeartbeatName(), p.ResumeName())
			return true
		}
		return false
	})
	for _, q := range b.Queues {
		n.store(&q.Decl, "queue")
	}
	b.States = slices.DeleteFunc(b.States, func(s *State) bool { return !n.claim(&s.Decl, Wrapper{}, s.SetName()) })

	b.refuseHandleMethods()

	first := map[string]*Error{}
	for _, e := range b.Errors {
		if other := first[e.Name]; other != nil {
			b.report.Add(e.Pos, fmt.Sprintf("errors %s and %s are both stored as %q", other.Object.Name(), e.Object.Name(), e.Name), "give one of them another name=")
		}
		first[e.Name] = e
	}
	if len(b.Withheld) > 0 {
		b.withhold(contract.PackageName, contract.RegisterName)
	}
}

// refuseHandleMethods reports a method that the user adds to a handle under a name that it already has.
func (b *builder) refuseHandleMethods() {
	members := map[string][]string{}
	for _, w := range b.Workflows {
		names := []string{"run", "ID", "Result", "Cancel", "Describe"}
		for _, s := range w.Signals {
			if names = append(names, s.SendName()); s.Reply != nil {
				names = append(names, s.AskName())
			}
		}
		for _, s := range w.States {
			names = append(names, s.ReadName())
		}
		members[w.RunName()] = names
	}
	for _, file := range b.Sources {
		for _, decl := range file.Decls {
			f, ok := decl.(*ast.FuncDecl)
			if !ok || f.Recv.NumFields() == 0 {
				continue
			}
			if handle := strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*"); slices.Contains(members[handle], f.Name.Name) {
				b.report.Add(f.Name.Pos(), fmt.Sprintf("%s.%s is declared here, but generated code needs that name", handle, f.Name.Name), "rename it")
			}
		}
	}
}

// userNames gives the position of each name that the user's files declare or import.
func (b *builder) userNames() map[string]token.Pos {
	names := map[string]token.Pos{}
	note := func(scope *types.Scope) {
		for _, name := range scope.Names() {
			object := scope.Lookup(name)
			if scope == b.Types.Scope() && filepath.Base(b.Fset.File(object.Pos()).Name()) == contract.GeneratedFile {
				continue
			}
			if _, imported := object.(*types.PkgName); imported || scope == b.Types.Scope() {
				names[name] = object.Pos()
			}
		}
	}
	note(b.Types.Scope())
	for file := range b.Types.Scope().Children() {
		if b.Generated == nil || !file.Contains(b.Generated.Package) {
			note(file)
		}
	}
	return names
}

type namer struct {
	*builder
	taken  map[string]token.Pos
	owners map[string]*Decl // by generated name, and by stored name within its space
}

// claim reserves generated names for d. The first one is the function that wrapper describes.
func (n *namer) claim(d *Decl, wrapper Wrapper, names ...string) bool {
	for _, name := range names {
		var clash string
		if other := n.owners[name]; other != nil {
			clash = fmt.Sprintf("and so does %v at %s", other, n.Where(other.Pos))
		} else if pos, ok := n.taken[name]; ok {
			clash = "which is already declared at " + n.Where(pos)
		} else {
			continue
		}
		n.report.Add(d.Pos, fmt.Sprintf("%v generates %s, %s", d, name, clash), "add as=OtherName to the directive, or rename one of them")
		n.withhold(names...)
		return false
	}
	for _, name := range names {
		n.owners[name], n.Names[name] = d, true
	}
	if object := n.Types.Scope().Lookup(names[0]); object != nil {
		n.Wrappers[object] = wrapper
	}
	return true
}

// store reserves d's stored name among the things of its kind.
func (n *namer) store(d *Decl, space string) {
	key := storedKey(space, d.Name)
	if other := n.owners[key]; other != nil {
		fix := "give one of them another name="
		if d.Directive.Kind == annotations.Queue {
			fix = "give one of them another value"
		}
		n.report.Add(d.Pos, fmt.Sprintf("%v is stored as %q, and so is %v at %s", d, d.Name, other, n.Where(other.Pos)), fix)
		return
	}
	n.owners[key] = d
}

func storedKey(space, name string) string { return space + "\x00" + name }
