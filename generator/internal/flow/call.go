package flow

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// call is one call being interpreted. Its results go in the caller's frame.
type call struct {
	site     token.Pos
	expr     *ast.CallExpr    // nil if the runtime or a library makes the call
	sig      *types.Signature // nil if unknown
	results  *types.Tuple
	args     []operand // a variadic tail is one list
	parallel bool      // the callee is the body of a saga.Go
}

func (b *builder) resultKeys(c *call) []key {
	keys := make([]key, c.results.Len())
	for i := range keys {
		keys[i] = key{frame: b.frame, pos: c.site, slot: i + 1}
	}
	return keys
}

// yield gives a call its results. Those left out are unknown.
func (b *builder) yield(c *call, results ...operand) {
	for len(results) < c.results.Len() {
		results = append(results, anything)
	}
	b.set(b.resultKeys(c), results)
}

func (b *builder) call(e *ast.CallExpr) []operand {
	tv := b.frame.pkg.Info.Types[e.Fun]
	if tv.IsType() {
		return b.evalAll(e.Args...)
	}
	if tv.IsBuiltin() {
		return []operand{b.builtin(e)}
	}
	c, callee := b.prepare(e)
	if c == nil {
		return nil
	}
	b.invoke(c, callee)
	var results []operand
	for _, k := range b.resultKeys(c) {
		results = append(results, slot(k))
	}
	return results
}

// prepare evaluates what a call calls, and its arguments. The call is nil if it is not of a function.
func (b *builder) prepare(e *ast.CallExpr) (*call, operand) {
	callee, args := b.eval(e.Fun), b.evalAll(e.Args...)
	sig, ok := b.typeOf(e.Fun).Underlying().(*types.Signature)
	if !ok {
		return nil, nil
	}
	for _, arg := range e.Args {
		b.splitError(arg)
	}
	if n := sig.Params().Len() - 1; sig.Variadic() && !e.Ellipsis.IsValid() && len(args) >= n {
		args = append(args[:n:n], list(true, args[n:]))
	}
	return &call{site: e.Rparen, expr: e, sig: sig, results: sig.Results(), args: args}, callee
}

func (b *builder) builtin(e *ast.CallExpr) operand {
	args := b.evalAll(e.Args...)
	switch describe(e.Fun) {
	case "panic":
		b.paths = nil
	case "new":
		return fixed(value{truth: yes})
	case "make":
		return fixed(value{exact: len(e.Args) == 3 && describe(e.Args[1]) == "0"})
	case "copy":
		b.store(elementKey(b.typeOf(e.Args[0])), args[1])
	case "append":
		added := list(true, args[1:])
		if e.Ellipsis.IsValid() {
			added = args[1]
		}
		return func(e env) value {
			v, w := args[0](e), added(e)
			if v.exact && w.exact {
				return value{targets: slices.Concat(v.targets, w.targets), exact: true}
			}
			return value{targets: union(v.targets, w.targets)}
		}
	}
	return anything
}

// invoke calls each function that callee may be, on the paths where it may.
func (b *builder) invoke(c *call, callee operand) {
	var order []*target
	var out []path
	entries := map[*target][]path{}
	for _, p := range b.paths {
		targets := b.resolve(c, callee(p.env).targets)
		if len(targets) == 0 {
			targets = []*target{nil}
		}
		for _, t := range targets {
			if entries[t] == nil {
				order = append(order, t)
			}
			entries[t] = append(entries[t], p.fork(""))
		}
	}
	for _, t := range order {
		b.paths = entries[t]
		b.callTarget(c, t)
		out = append(out, b.paths...)
	}
	b.paths = out
}

// resolve keeps the targets that fit the call, and replaces an interface's
// method by the methods that it may run.
func (b *builder) resolve(c *call, targets []*target) (found []*target) {
	for _, t := range targets {
		switch {
		case t.lit != nil:
			if c.sig == nil || sameArity(c.sig, t.frame.pkg.Info.TypeOf(t.lit).(*types.Signature)) {
				found = append(found, t)
			}
		case t.fn == nil:
		case c.sig != nil && c.sig.Results().Len() != t.fn.Signature().Results().Len():
		case !gotypes.IsAbstract(t.fn):
			found = append(found, t)
		default:
			for _, m := range b.dispatch(t) {
				bound := b.intern(targetID{of: [2]any{t, m}}, target{fn: m.Origin()})
				bound.receiver = t.receiver
				found = append(found, bound)
			}
		}
	}
	return found
}

func (b *builder) dispatch(t *target) (methods []*types.Func) {
	for _, r := range t.receiver {
		if r.typ != nil {
			if m := methodOf(r.typ, t.fn); m != nil && !slices.Contains(methods, m) {
				methods = append(methods, m)
			}
		}
	}
	if len(methods) > 0 && !slices.ContainsFunc(methods, gotypes.IsAbstract) {
		return methods
	}
	if b.program.index(t.fn.Pkg()) == nil { // such as Error or String
		return nil
	}
	if _, ok := b.methods[t.fn]; !ok {
		b.methods[t.fn] = b.program.implementations(b.root, t.fn.Signature().Recv().Type().Underlying().(*types.Interface), t.fn)
	}
	return b.methods[t.fn]
}

func (b *builder) callTarget(c *call, t *target) {
	switch {
	case t == nil:
		if c.sig != nil && contract.TakesContext(c.sig) {
			b.emit(&Node{Item: &Item{Kind: Opaque, Pos: b.position(c)}})
		}
		b.yield(c)
	case t.lit != nil:
		b.inline(c, t, frame{pkg: t.frame.pkg, outer: t.frame, decl: t.lit, body: t.lit.Body, sig: t.frame.pkg.Info.TypeOf(t.lit).(*types.Signature)})
	case t.fn.Pkg().Path() == contract.SagaPath || t.fn.Pkg().Path() == contract.BindPath:
		b.operation(c, t)
	default:
		pkg := b.program.index(t.fn.Pkg())
		if pkg == nil || pkg.funcs[t.fn.FullName()] == nil {
			b.library(c, t.fn)
			return
		}
		decl := pkg.funcs[t.fn.FullName()]
		f := frame{pkg: pkg, decl: decl, body: decl.Body, sig: pkg.Info.Defs[decl.Name].(*types.Func).Signature()}
		if !b.summarise(c, t, f) {
			b.inline(c, t, f)
		}
	}
}

// library interprets a call of code that is not the user's.
func (b *builder) library(c *call, fn *types.Func) {
	for i, arg := range c.args {
		if c.sig == nil || i >= c.sig.Params().Len() {
			break
		}
		if sig, ok := c.sig.Params().At(i).Type().Underlying().(*types.Signature); ok {
			b.anyTimes("", func() { b.invoke(&call{site: c.site - 1, sig: sig, results: sig.Results()}, arg) })
		}
	}
	var errs []operand
	if c.expr != nil {
		for _, arg := range c.expr.Args {
			if k := b.variable(arg); k.frame != nil && isErrorType(b.typeOf(arg)) {
				errs = append(errs, b.eval(arg))
			}
		}
	}
	name := fn.Name()
	switch full := fn.FullName(); {
	case full == "errors.Is" || full == "errors.As":
		b.yield(c, falseIfNil(argument(c, 0)))
	case full == "errors.AsType":
		b.yield(c, anything, falseIfNil(argument(c, 0)))
	case c.results.Len() != 1:
		b.yield(c)
	case !isErrorType(c.results.At(0).Type()):
		b.yield(c, list(false, c.args)) // such as slices.Backward or slices.Clone
	case len(c.args) > 0 && (name == "New" || name == "Newf" || name == "Errorf" || name == "Error"):
		b.yield(c, fixed(value{truth: yes}))
	case name == "Join" || name == "Append" || name == "Combine" || strings.HasPrefix(name, "Wrap") || strings.HasPrefix(name, "With"):
		b.yield(c, func(e env) value {
			return value{truth: max(unknown, truthOf(slices.ContainsFunc(errs, func(x operand) bool { return x(e).truth == yes })))}
		})
	default:
		b.yield(c)
	}
}

func argument(c *call, i int) operand {
	if i < len(c.args) {
		return c.args[i]
	}
	return anything
}
