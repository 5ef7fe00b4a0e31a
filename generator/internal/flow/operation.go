package flow

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"math"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

var plainOperations = map[string]Kind{"Sleep": Sleep, "Now": Now, "Commit": Commit, "Escalate": Escalate}

var generatedOperations = map[string]Kind{
	"Call": Step, "Child": Child, "Continue": Continue, "Await": Await, "AwaitAsk": Await, "Signal": Send, "Emit": Emit,
}

// operation interprets a call into the runtime.
func (b *builder) operation(c *call, t *target) {
	it := &Item{Pos: b.position(c)}
	name := t.fn.Name()
	switch {
	case t.fn.Pkg().Path() == contract.BindPath:
		b.generated(c, name)
	case name == "Since" || name == "Patched":
		b.guard(c, name == "Patched")
		return
	case name == "Detached":
		b.yield(c, fixed(value{targets: []*target{b.intern(targetID{of: name}, target{detached: true})}}))
		return
	case name == "Go":
		future := b.intern(targetID{frame: b.frame, pos: c.site}, target{future: true})
		if !b.probing {
			b.futures = union(b.futures, []*target{future})
		}
		it.Kind = Go
		b.nest(c, &Node{Item: it, futures: []*target{future}})
		b.yield(c, fixed(value{truth: yes, targets: []*target{future}}))
		return
	case name == "Scope":
		it.Kind = Scope
		b.nest(c, &Node{Item: it})
	case name == "Get":
		b.wait(it, Get, t.receiver)
	case name == "Cancel":
		b.wait(it, Cancel, t.receiver)
	case name == "First":
		futures := argument(c, 1)
		if c.sig != nil {
			futures = b.load(elementKey(c.sig.Params().At(1).Type()), futures)
		}
		b.wait(it, First, b.joined(futures).targets)
	case name == "Record":
		if it.Kind = Record; c.results.Len() > 0 {
			it.Result = b.frame.concrete(c.results.At(0).Type())
		}
		b.emit(&Node{Item: it})
		b.library(c, t.fn) // its function may assign to variables
	case plainOperations[name] != "":
		it.Kind = plainOperations[name]
		b.emit(&Node{Item: it})
	}
	b.yield(c)
}

// generated interprets the one call in a generated wrapper, which has the
// stored name as a literal.
func (b *builder) generated(c *call, function string) {
	kind := generatedOperations[function]
	if kind == "" || c.expr == nil {
		return
	}
	if file := b.frame.pkg.Generated; file == nil || !gotypes.Within(c.site, file) {
		b.emit(&Node{Item: &Item{Kind: Opaque, Pos: b.position(c)}}) // its name need not be anything's
		return
	}
	it := &Item{Kind: kind, Pos: b.frame.called}
	if path := b.frame.pkg.Types.Path(); path != b.root.Path() && (kind == Step || kind == Child) {
		it.Package = path
	}
	it.Name = strings.Join(contract.StoredNames(b.frame.pkg.Info, c.expr), ".")
	if kind != Child {
		b.emit(&Node{Item: it})
		return
	}
	var attached []path
	b.paths, attached = b.choose(func(e env) value {
		options := c.args[len(c.args)-1](e)
		return value{truth: truthOf(slices.ContainsFunc(options.targets, func(t *target) bool { return t.detached }))}
	}, "")
	detached := *it
	detached.Kind = Detach
	b.emit(&Node{Item: &detached})
	b.paths, attached = attached, b.paths
	b.emit(&Node{Item: it})
	b.paths = slices.Concat(b.paths, attached)
}

func (b *builder) guard(c *call, patched bool) {
	b.touches++
	it := b.guards[c.site]
	if it == nil {
		if it = (&Item{Kind: Since, Pos: b.position(c)}); patched {
			it.Kind = Patched
		}
		if c.expr != nil && len(c.expr.Args) == 2 {
			if v := b.frame.pkg.Info.Types[c.expr.Args[1]].Value; v != nil {
				n, _ := constant.Int64Val(constant.ToInt(v))
				it.N = int(min(max(n, 0), math.MaxInt32))
			}
		}
		b.guards[c.site] = it
	}
	answer := fixed(value{formula: &formula{guard: it}})
	if patched { // asking records a marker, even if the answer is used later
		then, otherwise := b.choose(answer, "")
		b.paths = nil
		for i := range then {
			b.paths = append(b.paths, merge(then[i], otherwise[i]))
		}
	}
	b.yield(c, answer)
}

func (b *builder) isSince(e *ast.CallExpr) bool {
	fn := typeutil.StaticCallee(b.frame.pkg.Info, e)
	return fn != nil && fn.FullName() == contract.SagaPath+".Since"
}

func (b *builder) wait(it *Item, kind Kind, targets []*target) {
	futures := slices.DeleteFunc(slices.Clone(targets), func(t *target) bool { return !t.future })
	if len(futures) == 0 {
		futures = b.futures
	}
	it.Kind = kind
	b.emit(&Node{Item: it, futures: futures})
}

// emit adds an operation. All paths meet there, so each call in the code is one
// node however many ways lead to it.
func (b *builder) emit(n *Node) {
	if len(b.paths) == 0 {
		return
	}
	b.touches++
	p := merge(b.paths...)
	p.at.link(n, "")
	b.paths = []path{path{n, p.env}.fork("")}
}

// nest adds a Scope or a Go, whose body is the call's second argument.
func (b *builder) nest(c *call, n *Node) {
	fn := b.joined(argument(c, 1))
	b.emit(n)
	after := b.paths[0]
	inner := &call{site: c.site - 1, parallel: n.Item.Kind == Go, results: types.NewTuple(types.NewParam(0, nil, "", gotypes.Error))}
	if c.sig != nil {
		inner.sig = c.sig.Params().At(1).Type().Underlying().(*types.Signature)
		inner.results = inner.sig.Results()
	}
	n.body = &Node{}
	b.paths = []path{{n.body, after.env}}
	b.body(inner, fn)
	// The body may stop at any point, and a branch may not have begun.
	for _, p := range b.paths {
		after.env = after.env.join(p.env)
	}
	b.paths = []path{after}
}

// body interprets a workflow, a scope or a branch to its ends.
func (b *builder) body(c *call, fn value) {
	b.invoke(c, fixed(fn))
	for _, p := range b.paths {
		end := Return
		if p.env[key{frame: b.frame, pos: c.site, slot: c.results.Len()}].truth == yes {
			end = Fail
		}
		p.at.link(&Node{Item: &Item{Kind: end}}, "")
	}
}

// position is where the user's code makes a call.
func (b *builder) position(c *call) token.Pos {
	if c.expr == nil {
		return c.site
	}
	return c.expr.Pos()
}

// concrete replaces a type parameter by the type that the callers gave it.
func (f *frame) concrete(t types.Type) types.Type {
	for ; f != nil && f.caller != nil && f.caller.pkg != nil; f = f.caller {
		param, ok := t.(*types.TypeParam)
		if !ok {
			break
		}
		if i := param.Index(); i >= f.sig.TypeParams().Len() || f.sig.TypeParams().At(i) != param {
			continue
		}
		for id, instance := range f.caller.pkg.Info.Instances {
			if id.Name == f.decl.(*ast.FuncDecl).Name.Name && f.called <= id.Pos() && id.Pos() < f.opened {
				t = instance.TypeArgs.At(param.Index())
			}
		}
	}
	return t
}
