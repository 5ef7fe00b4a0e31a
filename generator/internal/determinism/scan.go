package determinism

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// scanDeclarations makes a node of every function, package variable and statement of init.
func (c *checker) scanDeclarations() {
	for file := range c.root.Children() {
		for decl := range file.Children() {
			switch d := decl.Node().(type) {
			case *ast.FuncDecl:
				c.scanFunc(decl, d)
			case *ast.GenDecl:
				if d.Tok == token.VAR {
					c.scanVariables(decl)
				}
			}
		}
	}
}

func (c *checker) scanFunc(decl cursor, d *ast.FuncDecl) {
	fn, ok := c.info.Defs[d.Name].(*types.Func)
	if !ok || d.Body == nil {
		return
	}
	body := decl.ChildAt(edge.FuncDecl_Body, -1)
	if gotypes.IsInit(d) {
		c.scanInit(body)
		return
	}
	n := c.node(refOf(fn))
	if n.Wraps != (operation{}) {
		return
	}
	for slot := range fn.Signature().Params().Len() + 1 {
		if r := c.slotRole(fn, slot); r != 0 {
			n.Params = append(n.Params, make([]role, slot-len(n.Params))...)
			n.Params = append(n.Params, r)
		}
	}
	// An effect is scanned for the variables that it writes. No workflow may reach the rest.
	if items := c.scan(refOf(fn), body); n.Effect == "" {
		n.Items = items
	}
}

func (c *checker) scanVariables(decl cursor) {
	for spec := range decl.Children() {
		s, ok := spec.Node().(*ast.ValueSpec)
		if !ok || len(s.Values) == 0 {
			continue
		}
		for i, name := range s.Names {
			r := ref{c.pkg.Path(), name.Name}
			value := spec.ChildAt(edge.ValueSpec_Values, min(i, len(s.Values)-1))
			if items := c.scan(r, value); len(items) > 0 {
				c.own.Nodes[r.Name] = &node{Items: items}
			}
		}
	}
}

// scanner collects the items of one node.
type scanner struct {
	*checker
	ref   ref
	items []item
}

func (c *checker) scan(r ref, code cursor) []item {
	s := &scanner{checker: c, ref: r}
	code.Inspect(nil, func(cur cursor) bool {
		if e, ok := cur.Node().(ast.Expr); ok {
			if tv := c.info.Types[e]; tv.Value != nil || tv.IsType() {
				return false
			}
			s.conversion(cur)
		}
		switch n := cur.Node().(type) {
		case *ast.Ident:
			s.name(cur, n)
		case *ast.CallExpr:
			s.call(cur, n)
		case *ast.RangeStmt:
			s.rangeStmt(cur, n)
		case *ast.GoStmt:
			s.refuse(cur, startsGoroutine, "go "+spell(n.Call.Fun))
		case *ast.SelectStmt:
			s.refuse(cur, usesSelect, "select")
		case *ast.CommClause:
			// The select is reported, so its cases need not be.
			for stmt := range cur.Children() {
				if stmt.ParentEdgeKind() == edge.CommClause_Body {
					s.items = append(s.items, c.scan(r, stmt)...)
				}
			}
			return false
		case *ast.SendStmt:
			s.refuse(cur, usesChannel, "send on "+spell(n.Chan))
		case *ast.UnaryExpr:
			if call, _ := n.X.(*ast.CallExpr); n.Op == token.ARROW && (call == nil || !isFunc(c.callee(call), "time", "After")) {
				s.refuse(cur, usesChannel, "<-"+spell(n.X))
			}
		}
		return true
	})
	return s.items
}

// add appends the item for the code at cur, unless its line is silenced.
func (s *scanner) add(cur cursor, it item) {
	pos := cur.Node().Pos()
	if sel, ok := cur.Node().(*ast.SelectorExpr); ok && s.lineOf(sel.Sel.Pos()) != s.lineOf(pos) {
		pos = sel.Sel.Pos()
	}
	if s.isIgnored(pos) {
		return
	}
	it.site = s.site(pos)
	it.Recorded = it.Recorded || s.inRecord(cur)
	it.Setup = s.atSetup(cur)
	// What ran while the program initialised is over before any workflow starts.
	if it.Setup && slices.Contains([]fault{startsGoroutine, usesChannel, usesSelect, usesLock}, it.Fault) {
		return
	}
	s.items = append(s.items, it)
}

func (s *scanner) refuse(cur cursor, f fault, what string) {
	s.add(cur, item{Kind: faultItem, Fault: f, What: what})
}

func (s *scanner) name(cur cursor, id *ast.Ident) {
	switch obj := s.info.Uses[id].(type) {
	case *types.Func:
		s.instantiation(cur, obj)
		s.function(instantiated(reference(cur)), obj.Origin())
	case *types.Var:
		switch {
		case obj.IsField():
		case gotypes.TopLevel(obj):
			s.packageVariable(reference(cur), obj)
		default:
			s.localVariable(cur, obj)
		}
	}
}

// function handles a mention of fn. Taking a function as a value counts as calling it.
func (s *scanner) function(cur cursor, fn *types.Func) {
	var it item
	value := cur
	if cur.ParentEdgeKind() == edge.CallExpr_Fun {
		value = cur.Parent().UnparenEnclosing()
		it.Tail = returnsFromDeclaration(value) && len(value.Parent().Node().(*ast.ReturnStmt).Results) == 1
	} else if s.funcRole(cur)&branch != 0 && s.slotRole(fn, 0)&holdsContext != 0 {
		s.refuse(cur, wrongBranch, spell(cur.Node().(ast.Expr)))
	}
	if is[*types.Signature](s.typeOf(value)) {
		it.Recorded = s.funcRole(value)&recorded != 0
	}
	if gotypes.IsAbstract(fn) {
		s.invocation(cur, fn, it)
	}
	switch {
	case fn.Pkg() == nil:
	case !s.isUser(fn):
		s.external(cur, value, fn, it)
	case !gotypes.IsAbstract(fn):
		it.Kind, it.To = callItem, refOf(fn)
		switch r := fn.Signature().Results(); {
		case value == cur || r.Len() == 0:
		case is[*types.Slice](r.At(0).Type()) || is[*types.Signature](r.At(0).Type()):
			it.Fate = s.fate(value, nil)
		case gotypes.IsNamed(r.At(0).Type(), "time", "Time"):
			it.Fate = s.zoneFate(value)
		}
		s.add(cur, it)
	}
}

// external handles a mention of a function whose source is not read. The value is its call, or the mention itself.
func (s *scanner) external(cur, value cursor, fn *types.Func, it item) {
	it.What = externalName(fn)
	if isDurable(fn) {
		it.Kind = durableItem
		s.add(cur, it)
		return
	}
	for _, name := range callbacks(fn) {
		s.add(cur, item{Kind: invokeItem, Methods: []method{{Name: name}}})
	}
	it.Kind, it.Fault = faultItem, externalFault(fn)
	switch {
	case it.Fault == usesMapOrder && value != cur:
		it.Fate = s.fate(value, nil)
		it.Fault = mapOrderFault(it.Fate)
	case isFunc(fn, "time", "Unix UnixMilli UnixMicro"):
		if it.Fault = takesZone; value != cur {
			it.Fate = s.zoneFate(value)
		}
	case isFunc(fn, "os", "File.Write*") && s.isConsole(cur.Node()):
		return
	}
	if it.Fault != (fault{}) && it.Fate != harmless {
		s.add(cur, it)
	}
}

// isConsole reports whether n is os.Stdout or os.Stderr, or a method of one.
func (c *checker) isConsole(n ast.Node) bool {
	sel, ok := n.(*ast.SelectorExpr)
	return ok && (gotypes.Is(c.info.Uses[sel.Sel], "os", "Stdout", "Stderr") || c.isConsole(sel.X))
}

func (s *scanner) call(cur cursor, call *ast.CallExpr) {
	switch name := s.builtin(call); name {
	case "":
		s.dropped(cur.UnparenEnclosing(), call)
	case "make", "close", "len", "cap":
		if is[*types.Chan](s.info.TypeOf(call.Args[0])) {
			s.refuse(cur, usesChannel, name+"("+spell(call.Args[0])+")")
		}
	}
}

func (s *scanner) rangeStmt(cur cursor, n *ast.RangeStmt) {
	switch core(s.info.TypeOf(n.X)).(type) {
	case *types.Chan:
		s.refuse(cur, usesChannel, "range "+spell(n.X))
	case *types.Map:
		if fate := s.loopFate(cur); fate != harmless {
			s.add(cur, item{Kind: faultItem, Fault: mapOrderFault(fate), What: "range " + spell(n.X), Fate: fate})
		}
	}
}

// localVariable refuses what a function value may not do with a variable from outside it.
func (s *scanner) localVariable(cur cursor, v *types.Var) {
	for lit := range s.functionsAround(cur) {
		if gotypes.Within(v.Pos(), lit.Node()) {
			return
		}
		r, path := s.funcRole(lit), s.withFields(cur).Node().(ast.Expr)
		if r&branch != 0 && s.yieldsContext(cur) {
			s.refuse(cur, wrongBranch, spell(path))
			return
		}
		if r&recorded != 0 && s.change(cur) != unchanged && s.isReadOutside(v, lit) {
			s.refuse(cur, leaksFromRecord, spell(path))
			return
		}
		if r&shuffled != 0 && s.isEffect(cur, lit) {
			s.refuse(cur, usesMapOrder, "a function called for each entry uses "+spell(path))
			return
		}
	}
}

// isReadOutside reports whether code that a replay runs can see v, which the function value lit changes.
func (c *checker) isReadOutside(v *types.Var, lit cursor) bool {
	return v.Kind() != types.LocalVar || slices.ContainsFunc(c.usesAfter(v, lit.Node().End()), func(use cursor) bool { return !c.inRecord(use) })
}
