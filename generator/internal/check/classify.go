package check

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/gotypes"
	"github.com/sagagen/sagagen/generator/internal/model"
)

// classified refuses an error that a step makes itself without saying whether
// its effect happened. At run time such an error would leave the step in doubt.
func (p *pass) classified(s *model.Step) {
	d := s.Directive
	if d.CleanErrors || d.ReadOnly || d.NoUndo || s.Settles || s.Tx != model.NoTx || s.Syntax.Body == nil {
		return
	}
	results := s.Object.Type().(*types.Signature).Results()
	result := results.At(results.Len() - 1)
	t := &tracer{pass: p, info: p.pkg.Info, locals: &locals{info: p.pkg.Info, body: s.Syntax.Body}, visiting: map[ast.Expr]bool{}}
	if t.classifiesOnExit(s.Syntax.Body, result) {
		return
	}
	for _, ret := range returns(s.Syntax.Body) {
		var origins []ast.Expr
		if len(ret.Results) == 0 {
			origins = t.variable(result, ret.Pos())
		} else {
			origins = t.origins(ret.Results[len(ret.Results)-1])
		}
		for _, origin := range origins {
			p.report.Add(origin.Pos(), fmt.Sprintf("%v returns %s without saying whether its effect happened", s, t.describe(origin)), t.fix(origin))
		}
	}
}

// returns lists a function's own return statements, without those of the function literals in it.
func returns(body *ast.BlockStmt) []*ast.ReturnStmt {
	if body == nil {
		return nil
	}
	var list []*ast.ReturnStmt
	ast.Inspect(body, func(n ast.Node) bool {
		if ret, ok := n.(*ast.ReturnStmt); ok {
			list = append(list, ret)
		}
		_, literal := n.(*ast.FuncLit)
		return !literal
	})
	return list
}

// tracer follows an error back to where it was made. It stays inside the step:
// what a called function returns is that function's error, not the step's.
type tracer struct {
	*pass
	info     *types.Info
	locals   *locals // nil in the initializer of a package variable
	visiting map[ast.Expr]bool
}

// origins returns the expressions that may give e an unclassified error of the step's own making.
func (t *tracer) origins(e ast.Expr) []ast.Expr {
	e = ast.Unparen(e)
	if t.visiting[e] || t.isRejectionType(t.info.TypeOf(e)) {
		return nil
	}
	t.visiting[e] = true
	defer delete(t.visiting, e)

	switch object := gotypes.ObjectOf(t.info, e); {
	case isSentinel(object):
		if t.unclassifiedSentinel(object) {
			return []ast.Expr{e}
		}
		return nil
	case object != nil:
		if v, ok := object.(*types.Var); ok && !v.IsField() && t.locals != nil {
			return t.variable(v, e.Pos())
		}
		return nil
	}
	switch x := e.(type) {
	case *ast.UnaryExpr:
		if x.Op == token.AND {
			return t.origins(x.X)
		}
	case *ast.CompositeLit:
		return t.wrapping(e, t.unwrapped(x))
	case *ast.CallExpr:
		return t.call(x)
	}
	return nil
}

func (t *tracer) variable(v *types.Var, at token.Pos) []ast.Expr {
	var origins []ast.Expr
	for _, value := range t.locals.values(v, at) {
		origins = append(origins, t.origins(value)...)
	}
	slices.SortFunc(origins, func(a, b ast.Expr) int { return cmp.Compare(a.Pos(), b.Pos()) })
	return slices.Compact(origins)
}

func (t *tracer) call(call *ast.CallExpr) []ast.Expr {
	switch callee := typeutil.Callee(t.info, call); {
	case gotypes.Is(callee, "errors", "New"):
		return []ast.Expr{call}
	case gotypes.Is(callee, "errors", "Join"):
		return t.wrapping(call, call.Args)
	case gotypes.Is(callee, "fmt", "Errorf") && len(call.Args) > 0:
		return t.wrapping(call, t.wrappedByErrorf(call))
	case t.info.Types[call.Fun].IsType() && len(call.Args) == 1:
		if types.IsInterface(t.info.TypeOf(call)) {
			return t.origins(call.Args[0])
		}
		return []ast.Expr{call}
	case callee == types.Universe.Lookup("new"):
		return []ast.Expr{call}
	case t.locals == nil && !isClassifier(callee):
		return t.constructed(call, callee)
	}
	return nil
}

// constructed judges a call that makes a sentinel. No request has been sent by
// then, so the error cannot be a provider's: it is classified or it is not.
func (t *tracer) constructed(call *ast.CallExpr, callee types.Object) []ast.Expr {
	if bodies := t.code[callee]; len(bodies) == 1 {
		inner := &tracer{pass: t.pass, info: bodies[0].pkg.Info, visiting: t.visiting}
		body, _ := bodies[0].node.(*ast.BlockStmt)
		for _, ret := range returns(body) {
			if len(ret.Results) == 1 && len(inner.origins(ret.Results[0])) > 0 {
				return []ast.Expr{call}
			}
		}
		return nil
	}
	return t.wrapping(call, t.errorsAmong(call.Args))
}

func (t *tracer) errorsAmong(list []ast.Expr) []ast.Expr {
	var errs []ast.Expr
	for _, e := range list {
		if pair, ok := e.(*ast.KeyValueExpr); ok {
			e = pair.Value
		}
		if gotypes.IsError(t.info.TypeOf(e)) {
			errs = append(errs, e)
		}
	}
	return errs
}

func isClassifier(callee types.Object) bool {
	return gotypes.Is(callee, contract.SagaPath, "Reject", "Retry", "RetryAfter", "Unknown")
}

// wrapping judges an error made around others. One classified or foreign cause is enough.
func (t *tracer) wrapping(e ast.Expr, causes []ast.Expr) []ast.Expr {
	if len(causes) == 0 {
		return []ast.Expr{e}
	}
	var origins []ast.Expr
	for _, cause := range causes {
		found := t.origins(cause)
		if len(found) == 0 {
			return nil
		}
		origins = append(origins, found...)
	}
	return origins
}

// wrappedByErrorf returns the operands of %w.
func (t *tracer) wrappedByErrorf(call *ast.CallExpr) []ast.Expr {
	operands, format := call.Args[1:], t.info.Types[call.Args[0]].Value
	if format == nil || format.Kind() != constant.String || call.Ellipsis.IsValid() {
		return call.Args // unknown, and so given the benefit of the doubt
	}
	var wrapped []ast.Expr
	text, next := constant.StringVal(format), 0
	for {
		var found bool
		if _, text, found = strings.Cut(text, "%"); !found {
			return wrapped
		}
		for text != "" && strings.ContainsRune("+-# .*[0123456789", rune(text[0])) {
			if text[0] == '*' {
				next++
			} else if index, rest, ok := strings.Cut(text[1:], "]"); ok && text[0] == '[' {
				n, _ := strconv.Atoi(index)
				next, text = n-1, rest
				continue
			}
			text = text[1:]
		}
		if text == "" {
			return wrapped
		}
		if text[0] == 'w' && next >= 0 && next < len(operands) {
			wrapped = append(wrapped, operands[next])
		}
		if text[0] != '%' {
			next++
		}
		text = text[1:]
	}
}

// unwrapped returns the errors in a literal whose type has an Unwrap method.
func (t *tracer) unwrapped(literal *ast.CompositeLit) []ast.Expr {
	typ := t.info.TypeOf(literal)
	if typ == nil {
		return nil
	}
	if method, _, _ := types.LookupFieldOrMethod(typ, true, nil, "Unwrap"); method == nil {
		return nil
	}
	return t.errorsAmong(literal.Elts)
}

func (t *tracer) isRejectionType(typ types.Type) bool {
	if typ == nil || types.IsInterface(typ) {
		return false
	}
	e := t.declared[typeKey(typ)]
	return e != nil && e.Rejection
}

// unclassifiedSentinel looks behind a sentinel, which may be a rejection under another name.
func (t *tracer) unclassifiedSentinel(object types.Object) bool {
	if e := t.declared[object]; e != nil && e.Rejection {
		return false
	}
	if _, isConst := object.(*types.Const); isConst || t.packages[object.Pkg()] == nil {
		return true
	}
	values := t.code[object]
	if len(values) != 1 {
		return false // a variable that holds one error after another is no sentinel
	}
	inner := &tracer{pass: t.pass, info: values[0].pkg.Info, visiting: t.visiting}
	return len(inner.origins(values[0].expr())) > 0
}

// classifiesOnExit reports whether a deferred call may classify the named result.
func (t *tracer) classifiesOnExit(body *ast.BlockStmt, result *types.Var) bool {
	for n := range ast.Preorder(body) {
		deferred, ok := n.(*ast.DeferStmt)
		if !ok {
			continue
		}
		for n := range ast.Preorder(deferred) {
			switch n := n.(type) {
			case *ast.UnaryExpr:
				if n.Op == token.AND && gotypes.ObjectOf(t.info, n.X) == result {
					return true
				}
			case *ast.CallExpr:
				if isClassifier(typeutil.Callee(t.info, n)) && len(n.Args) > 0 && gotypes.ObjectOf(t.info, n.Args[0]) == result {
					return true
				}
			}
		}
	}
	return false
}

func (t *tracer) describe(origin ast.Expr) string {
	if call, ok := origin.(*ast.CallExpr); ok {
		return types.ExprString(call.Fun) + "(…)"
	}
	return types.ExprString(origin)
}

func (t *tracer) fix(origin ast.Expr) string {
	const wrap = "wrap it in saga.Reject (a definite no), saga.Retry (nothing happened) or saga.Unknown (it may have)"
	switch x := origin.(type) {
	case *ast.CallExpr:
		if !t.info.Types[x.Fun].IsType() && len(t.errorsAmong(x.Args)) > 0 {
			return "keep its cause with %w, or " + wrap
		}
		return wrap
	case *ast.CompositeLit:
		return wrap + ",\nor mark its type //saga:rejection"
	}
	return wrap + ",\nor mark it //saga:rejection"
}
