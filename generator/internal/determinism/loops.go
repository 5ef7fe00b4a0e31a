package determinism

import (
	"go/ast"
	"go/printer"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// loop decides whether the iterations of a range statement could run in any order with the same result.
//
// They can if each statement is of a kind that commutes, if every outer variable is changed in one
// way only, and if nothing reads what the loop changes, except at the iteration's own key.
type loop struct {
	*checker
	cur  cursor
	stmt *ast.RangeStmt
	key  *types.Var

	changed   []string          // the paths of the outer variables that the body changes
	ways      map[string]string // how each target is changed
	collected []collection
	exit      string // how the loop is left early
	shared    bool   // it changes something that the function's caller can see
}

// collection is a slice that gains an element in each iteration.
type collection struct {
	target ast.Expr
	key    *types.Var // the field of the element that is given the key, if any
}

func (l *loop) collect(target, element ast.Expr) {
	l.collected = append(l.collected, collection{target, l.keyField(element)})
}

// keyField returns the field that element, if it is a struct literal, sets to the key.
func (l *loop) keyField(element ast.Expr) *types.Var {
	if address, ok := element.(*ast.UnaryExpr); ok {
		element = address.X
	}
	literal, ok := element.(*ast.CompositeLit)
	fields, isStruct := core(l.info.TypeOf(element)).(*types.Struct)
	if !ok || !isStruct || l.key == nil {
		return nil
	}
	for i, value := range literal.Elts {
		field := fields.Field(i)
		if pair, ok := value.(*ast.KeyValueExpr); ok {
			field, _ = gotypes.ObjectOf(l.info, pair.Key).(*types.Var)
			value = pair.Value
		}
		if l.variable(value) == l.key {
			return field
		}
	}
	return nil
}

func (c *checker) loopFate(cur cursor) fate {
	stmt := cur.Node().(*ast.RangeStmt)
	l := &loop{checker: c, cur: cur, stmt: stmt, key: c.local(stmt.Key), ways: map[string]string{}}
	switch {
	case (stmt.Key == nil || isBlank(stmt.Key)) && (stmt.Value == nil || isBlank(stmt.Value)):
		return harmless
	case stmt.Tok == token.ASSIGN:
		return exposed
	case is[*types.Slice](c.info.TypeOf(stmt.X)):
		if l.key != nil {
			return exposed
		}
		l.key = c.local(stmt.Value)
	}
	body, result := cur.ChildAt(edge.RangeStmt_Body, -1), harmless
	for id := range body.Preorder((*ast.Ident)(nil)) {
		if !l.isOuter(id.Node()) {
			continue
		}
		if change := c.change(id); change != unchanged {
			l.changed = append(l.changed, l.path(id))
			l.shared = l.shared || change == through && l.variable(id.Node()).Kind() != types.LocalVar && !c.inWorkflow(cur)
		}
		result = min(result, c.yieldFate(id))
	}
	if !l.commutes(body) {
		return exposed
	}
	// After an early exit, what was done so far depends on the order, unless it is one constant.
	// A return leaves local variables behind.
	for target, way := range l.ways {
		constant := strings.HasPrefix(way, "=") && len(l.ways) == 1 && !strings.HasSuffix(target, "]")
		if l.exit != "" && !constant && (l.shared || !strings.HasPrefix(l.exit, "return ")) {
			return exposed
		}
	}
	for _, slice := range l.collected {
		result = min(result, c.fateOfTarget(slice.target, stmt.End(), slice.key))
	}
	return result
}

func (c *checker) inWorkflow(cur cursor) bool {
	return slices.ContainsFunc(c.workflows, func(w workflow) bool { return w.ref == c.owner(cur) })
}

func (l *loop) isOuter(n ast.Node) bool {
	v := l.variable(n)
	return v != nil && !gotypes.Within(v.Pos(), l.stmt)
}

func (l *loop) path(id cursor) string { return types.ExprString(l.withFields(id).Node().(ast.Expr)) }

// commutes judges a statement of the body, or an expression that is part of one.
func (l *loop) commutes(cur cursor) bool {
	switch n := cur.Node().(type) {
	case ast.Expr:
		return l.isPure(cur)
	case *ast.IfStmt:
		if l.isExtremum(cur, n) {
			return true
		}
	case *ast.AssignStmt:
		return l.assignment(cur, n)
	case *ast.IncDecStmt:
		target := cur.ChildAt(edge.IncDecStmt_X, -1)
		return l.isOwn(target) || l.accumulates(target, token.ADD)
	case *ast.ExprStmt:
		return l.callStatement(cur.ChildAt(edge.ExprStmt_X, -1))
	case *ast.BranchStmt:
		return l.staysInside(cur, n) || l.leaves(n.Tok.String())
	case *ast.ReturnStmt:
		how := "return"
		for result := range cur.Children() {
			if !l.isInvariant(result) {
				return false
			}
			how += " " + l.text(result)
		}
		return l.leaves(how)
	case *ast.DeferStmt, *ast.GoStmt, *ast.SendStmt, *ast.SelectStmt:
		return false
	}
	return l.all(cur, l.commutes)
}

func (l *loop) all(cur cursor, ok func(cursor) bool) bool {
	for child := range cur.Children() {
		if !ok(child) {
			return false
		}
	}
	return true
}

// text spells an expression in full, so that equal texts are equal expressions.
func (l *loop) text(cur cursor) string {
	var b strings.Builder
	_ = printer.Fprint(&b, l.fset, cur.Node()) // a Builder does not fail
	return b.String()
}

func (l *loop) leaves(how string) bool {
	before := l.exit
	l.exit = how
	return before == "" || before == how
}

// staysInside reports whether a break or continue goes on with this loop.
func (l *loop) staysInside(cur cursor, n *ast.BranchStmt) bool {
	if n.Label != nil {
		label := l.info.ObjectOf(n.Label).Pos()
		return gotypes.Within(label, l.stmt) || n.Tok == token.CONTINUE && label == l.cur.Parent().Node().Pos()
	}
	for target := range cur.Enclosing((*ast.ForStmt)(nil), (*ast.RangeStmt)(nil), (*ast.SwitchStmt)(nil), (*ast.TypeSwitchStmt)(nil)) {
		return n.Tok != token.BREAK || target != l.cur
	}
	return false
}

// isPure reports whether the expression at cur has the same value whatever iterations came before.
func (l *loop) isPure(cur cursor) bool {
	for sub := range cur.Preorder((*ast.Ident)(nil), (*ast.CallExpr)(nil)) {
		if call, ok := sub.Node().(*ast.CallExpr); ok {
			if l.isDurableCall(sub) || l.writesOut(call) && !l.actsAlone(sub) {
				return false
			}
		} else if l.isOuter(sub.Node()) && !l.isAtKey(sub) {
			if l.isChanged(sub) || is[*types.Signature](l.typeOf(sub)) && l.closureUses(sub, l.isState) {
				return false
			}
		}
	}
	return true
}

func (l *loop) isChanged(id cursor) bool {
	path := l.path(id)
	return slices.ContainsFunc(l.changed, func(p string) bool { return overlaps(p, path) })
}

// isState reports whether id is a variable from outside lit that lit or the loop changes.
func (l *loop) isState(id, lit cursor) bool {
	return !gotypes.Within(l.variable(id.Node()).Pos(), lit.Node()) && (l.change(id) != unchanged || l.isChanged(id))
}

// isInvariant reports whether the expression at cur has the same value in every iteration.
func (l *loop) isInvariant(cur cursor) bool {
	for id := range cur.Preorder((*ast.Ident)(nil)) {
		if l.variable(id.Node()) != nil && !l.isOuter(id.Node()) {
			return false
		}
	}
	return l.isPure(cur)
}

// isAtKey reports whether the variable at id is indexed by something that no other iteration shares.
func (l *loop) isAtKey(id cursor) bool {
	for cur := l.withFields(id); cur.ParentEdgeKind() == edge.IndexExpr_X; cur = l.withFields(cur.Parent()) {
		index := cur.Parent().ChildAt(edge.IndexExpr_Index, -1)
		if same(cur.Node().(ast.Expr), l.stmt.X) {
			// An entry that is added to the map under iteration may or may not be visited.
			return l.key != nil && l.variable(index.Node()) == l.key
		}
		if l.isKey(index) {
			return true
		}
	}
	return false
}

// isKey reports whether the expression at cur is the key, or is made from it one to one.
func (l *loop) isKey(cur cursor) bool {
	cur = cur.Unparen()
	switch n := cur.Node().(type) {
	case *ast.CallExpr:
		return len(n.Args) == 1 && (l.isConversion(n) || isFunc(l.callee(n), "strconv", "Itoa")) && l.isKey(cur.ChildAt(edge.CallExpr_Args, 0))
	case *ast.BinaryExpr:
		x, y := cur.ChildAt(edge.BinaryExpr_X, -1), cur.ChildAt(edge.BinaryExpr_Y, -1)
		return n.Op == token.ADD && (l.isKey(x) && l.isInvariant(y) || l.isInvariant(x) && l.isKey(y))
	}
	return l.key != nil && l.variable(cur.Node()) == l.key
}

// isOwn reports whether no other iteration touches target: it is the iteration's variable, or lies at its key.
func (l *loop) isOwn(target cursor) bool {
	for id := range target.Preorder((*ast.Ident)(nil)) {
		if l.variable(id.Node()) == nil {
			continue
		}
		if l.isOuter(id.Node()) {
			return l.isAtKey(id) && l.isPure(target) && l.changes(target, "key")
		}
		break
	}
	return l.isPure(target)
}

// changes notes the way in which target is changed, and reports whether it is the only one.
func (l *loop) changes(target cursor, way string) bool {
	return l.changesBy(target, l.text(target), way)
}

func (l *loop) changesBy(target cursor, name, way string) bool {
	if base, _, indexed := strings.Cut(name, "["); indexed {
		name = base + "[]"
	}
	before := l.ways[name]
	l.ways[name] = way
	for index := range target.Preorder((*ast.IndexExpr)(nil)) {
		if way != "append" && !l.isPure(index.ChildAt(edge.IndexExpr_Index, -1)) {
			return false
		}
	}
	return before == "" || before == way
}

// accumulates reports whether target is combined with values by an operator that is exact in any order.
func (l *loop) accumulates(target cursor, op token.Token) bool {
	basic, ok := core(l.typeOf(target)).(*types.Basic)
	if op == token.SUB {
		op = token.ADD
	}
	return ok && basic.Info()&(types.IsInteger|types.IsBoolean) != 0 && matches("+ * | & ^ || &&", op.String()) && l.changes(target, op.String())
}

func (l *loop) assignment(cur cursor, n *ast.AssignStmt) bool {
	own := l.all(cur, func(side cursor) bool { return side.ParentEdgeKind() == edge.AssignStmt_Rhs || l.isOwn(side) })
	if own || len(n.Lhs) > 1 {
		return own && l.all(cur, l.isPure)
	}
	target, value := cur.ChildAt(edge.AssignStmt_Lhs, 0), cur.ChildAt(edge.AssignStmt_Rhs, 0).Unparen()
	if n.Tok != token.ASSIGN {
		return l.accumulates(target, n.Tok-token.ADD_ASSIGN+token.ADD) && l.isPure(value)
	}
	if l.isInvariant(value) {
		return l.changes(target, "="+l.text(value))
	}
	if index, ok := n.Lhs[0].(*ast.IndexExpr); ok && l.isPure(value) {
		if is[*types.Map](l.info.TypeOf(index.X)) {
			// A table that is turned round while the program initialises is taken to be one to one.
			return l.atSetup(cur) && l.changes(target, "key")
		}
		l.collect(index.X, n.Rhs[0])
		return l.changes(target, "append")
	}
	return l.folds(target, value)
}

// folds reports whether value combines target with something else, as in total = total + n.
func (l *loop) folds(target, value cursor) bool {
	isTarget := func(cur cursor) bool { return l.text(cur) == l.text(target) }
	var operands []cursor
	var ok bool
	switch n := value.Node().(type) {
	case *ast.BinaryExpr:
		operands = slices.Collect(value.Children())
		ok = l.accumulates(target, n.Op) && (n.Op != token.SUB || isTarget(operands[0]))
	case *ast.CallExpr:
		operands = slices.Collect(value.Children())[1:]
		switch name := l.builtin(n); {
		case name == "append":
			l.collect(target.Node().(ast.Expr), n.Args[len(n.Args)-1])
			ok = l.changes(target, name)
		case name == "min", name == "max":
			ok = l.changes(target, name)
		case l.isExactSum(n):
			operands = append(operands, value.ChildAt(edge.CallExpr_Fun, -1).ChildAt(edge.SelectorExpr_X, -1))
			ok = l.changes(target, "+")
		}
	}
	return ok && slices.ContainsFunc(operands, isTarget) &&
		!slices.ContainsFunc(operands, func(cur cursor) bool { return !isTarget(cur) && !l.isPure(cur) })
}

// isExactSum reports whether call is the Add method of a number that does not round.
func (l *loop) isExactSum(call *ast.CallExpr) bool {
	fn := l.callee(call)
	if _, ok := call.Fun.(*ast.SelectorExpr); !ok || fn == nil || fn.Name() != "Add" {
		return false
	}
	return isFunc(fn, "math/big", "Int.Add Rat.Add") || isFunc(fn, "time", "Time.Add") || matches("Decimal Money Amount", receiverName(fn))
}

// isExtremum reports whether n is if v > best { best = v }, or one like it.
func (l *loop) isExtremum(cur cursor, n *ast.IfStmt) bool {
	larger, smaller := l.compared(n.Cond)
	if larger == nil || n.Init != nil || n.Else != nil || len(n.Body.List) != 1 {
		return false
	}
	set, ok := n.Body.List[0].(*ast.AssignStmt)
	if !ok || set.Tok != token.ASSIGN || len(set.Lhs) != 1 {
		return false
	}
	stmt, _ := cur.FindNode(set)
	target, value := stmt.ChildAt(edge.AssignStmt_Lhs, 0), stmt.ChildAt(edge.AssignStmt_Rhs, 0)
	switch {
	case same(set.Rhs[0], larger) && same(set.Lhs[0], smaller):
		return l.isPure(value) && l.changes(target, "max")
	case same(set.Rhs[0], smaller) && same(set.Lhs[0], larger):
		return l.isPure(value) && l.changes(target, "min")
	}
	return false
}

// compared returns the two sides of an inequality of numbers, strings or times, or nil.
func (l *loop) compared(cond ast.Expr) (larger, smaller ast.Expr) {
	op := ""
	switch n := cond.(type) {
	case *ast.BinaryExpr:
		larger, op, smaller = n.X, n.Op.String(), n.Y
	case *ast.CallExpr:
		if sel, ok := n.Fun.(*ast.SelectorExpr); ok && len(n.Args) == 1 && isFunc(l.callee(n), "time", "Time.*") {
			larger, op, smaller = sel.X, sel.Sel.Name, n.Args[0]
		}
	}
	switch {
	case matches("> >= After", op):
		return larger, smaller
	case matches("< <= Before", op):
		return smaller, larger
	}
	return nil, nil
}
