package lock

import (
	"cmp"
	"fmt"
	"go/types"
	"maps"
	"slices"

	"github.com/sagagen/sagagen/generator/internal/diag"
	"github.com/sagagen/sagagen/generator/internal/flow"
	"github.com/sagagen/sagagen/generator/internal/model"
)

// Build describes a well-typed package's code. It reports guards that make no
// sense, and then returns nil.
func Build(p *model.Package, report *diag.List) *Lock {
	l, before, users := newLock(), len(report.Items), p.Closure()
	s := &shaper{lock: l, home: p.Path, names: map[string]shape{}, seen: map[*types.Named]bool{},
		isUser: func(path string) bool { return users[path] != nil }}
	program := p.Program()
	// The order decides which of two types of one name gets a suffix, so it
	// must not follow the source.
	for _, w := range slices.SortedFunc(slices.Values(p.Workflows), func(a, b *model.Workflow) int { return cmp.Compare(a.Name, b.Name) }) {
		l.workflows[w.Name] = s.workflow(w, w.Flow(program, report), report)
	}
	for _, e := range slices.SortedFunc(slices.Values(p.Events), func(a, b *model.Event) int { return cmp.Compare(a.Name, b.Name) }) {
		l.events[e.Name] = stored{s.shape(e.Object.Type(), e.Name), e.Pos}
	}
	if len(p.Workflows) > 0 {
		errs := errorsOf(p)
		for _, name := range sorted(errs) {
			l.errors[name] = stored{s.shape(errs[name].Type, name), cmp.Or(s.position(errs[name].Object), errs[name].Pos)}
		}
	}
	if len(report.Items) > before {
		return nil
	}
	return l
}

func (s *shaper) workflow(m *model.Workflow, f *flow.Flow, report *diag.List) *workflow {
	w := newWorkflow()
	w.signature, w.outline = *s.signature(&m.Func), f.Outline
	w.version, w.oldest = max(m.Directive.Version, 1), max(m.Directive.Oldest, 1)
	for _, signal := range m.Signals {
		w.signals[signal.Name] = stored{s.shape(signal.Object.Type(), signal.Name), signal.Pos}
		if signal.Reply != nil {
			w.replies[signal.Name] = stored{s.shape(signal.Reply, signal.Name+".reply"), signal.Pos}
		}
	}
	for _, state := range m.States {
		w.states[state.Name] = stored{s.shape(state.Object.Type(), state.Name), state.Pos}
	}
	for _, guard := range f.Guards {
		call := map[flow.Kind]string{flow.Since: "saga.Since", flow.Patched: "saga.Patched"}[guard.Kind]
		if guard.N == 0 {
			report.Add(guard.Pos, "the version given to "+call+" must be a constant of at least 1",
				fmt.Sprintf("write the number here, as in %s(ctx, %d), so that saga.lock can tell what each version runs", call, max(w.version, 2)))
		} else if guard.N > w.version {
			report.Add(guard.Pos, fmt.Sprintf("%s(ctx, %d) asks for a version that %v has not reached: it has version=%d", call, guard.N, &m.Decl, w.version),
				fmt.Sprintf("write version=%d in its directive", guard.N))
		}
	}
	for it := range flow.All(f.Outline) {
		switch it.Kind {
		case flow.Record:
			w.records[it] = cmp.Or(s.shape(it.Result, m.Name+".record"), anyShape)
		case flow.Child, flow.Detach:
			s.lock.children[it.StoredName()] = s.signature(&m.Package.ChildOf(it).Func)
		case flow.Step:
			step := m.Package.StepOf(it)
			sig := s.signature(&step.Func)
			if step.Compensation != nil {
				sig.compensation, sig.undoneByWorkflow = step.Compensation.Name, step.Compensation.Workflow != nil
			}
			if step.Progress != nil {
				sig.progress = s.shape(step.Progress.Object.Type(), step.Progress.Name)
			}
			if step.Probe != nil {
				sig.probe = step.Probe.Name
			}
			s.lock.steps[it.StoredName()] = sig
		}
	}
	return w
}

func (s *shaper) signature(f *model.Func) *signature {
	sig := &signature{pos: f.Pos}
	for i, param := range f.Params {
		arg := argument{shape: s.shape(param.Type(), fmt.Sprint(f.Name, ".", i+1))}
		if len(f.Params) > 1 && param.Name() != "_" {
			arg.name = param.Name()
		}
		sig.args = append(sig.args, arg)
	}
	sig.result = s.shape(f.Out, f.Name+".result")
	return sig
}

// errorsOf gives, by stored name, the errors that keep their identity in p's workflows.
func errorsOf(p *model.Package) map[string]*model.Error {
	all, users := map[string]*model.Error{}, p.Closure()
	for _, path := range sorted(users) {
		for _, e := range slices.Concat(users[path].Errors, users[path].Foreign) {
			all[qualify(p, e.Object.Pkg(), e.Name)] = e
		}
	}
	return all
}

func qualify(home *model.Package, pkg *types.Package, name string) string {
	if pkg.Path() == home.Path {
		return name
	}
	return pkg.Path() + "." + name
}

func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
