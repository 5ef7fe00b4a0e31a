package determinism

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/tools/go/ast/edge"

	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// change is what one use of a variable does to it.
type change uint8

const (
	unchanged change = iota
	inPlace          // writes the variable's own storage
	through          // writes what it points to, which its copies share
)

// change climbs from a use of a variable to the statement or call that decides what happens to it.
func (c *checker) change(cur cursor) change {
	storage := inPlace // what the expression so far stands for
	address := false   // or is the address of
	pointedTo := func(changed bool) change {
		switch {
		case !changed:
			return unchanged
		case address:
			return storage
		}
		return through
	}
	for ; ; cur = cur.Parent() {
		parent := cur.Parent().Node()
		switch kind, i := cur.ParentEdge(); kind {
		case edge.ParenExpr_X, edge.SelectorExpr_Sel, edge.TypeAssertExpr_X:
		case edge.StarExpr_X:
			storage, address = pointedTo(true), false
		case edge.IndexExpr_X:
			if !is[*types.Array](c.typeOf(cur)) {
				storage, address = pointedTo(true), false
			}
		case edge.SliceExpr_X:
			address = address || is[*types.Array](c.typeOf(cur))
		case edge.UnaryExpr_X:
			if address = parent.(*ast.UnaryExpr).Op == token.AND; !address {
				return unchanged
			}
		case edge.SelectorExpr_X:
			sel := c.info.Selections[parent.(*ast.SelectorExpr)]
			if sel == nil {
				return unchanged
			}
			if fn, ok := sel.Obj().(*types.Func); ok {
				address = address || is[*types.Pointer](fn.Signature().Recv().Type()) && !is[*types.Pointer](sel.Recv()) && !sel.Indirect()
				return pointedTo(c.argumentRole(cur)&mutated != 0)
			}
			if sel.Indirect() {
				storage, address = pointedTo(true), false
			}
		case edge.AssignStmt_Lhs, edge.IncDecStmt_X, edge.RangeStmt_Key, edge.RangeStmt_Value:
			return storage
		case edge.AssignStmt_Rhs, edge.ValueSpec_Values:
			return pointedTo(c.changesThrough(c.local(assignee(cur)), parent.End()))
		case edge.RangeStmt_X:
			loop := parent.(*ast.RangeStmt)
			return pointedTo(c.changesThrough(c.local(loop.Value), loop.Body.Pos()))
		case edge.CallExpr_Args:
			call := parent.(*ast.CallExpr)
			if c.isConversion(call) || isFunc(c.callee(call), "sort", "Reverse") {
				continue
			}
			if name := c.builtin(call); name != "" {
				return pointedTo(i == 0 && matches("delete clear copy", name))
			}
			fn := c.callee(call)
			if address && (fn == nil || !c.isUser(fn) && !onlyReads(fn)) && is[*types.Pointer](c.typeOf(cur)) {
				return storage
			}
			// A writer that is known only as an interface is most likely the console.
			console := isFunc(fn, "fmt", "Fprint*") && types.IsInterface(c.typeOf(cur))
			return pointedTo(c.argumentRole(cur)&mutated != 0 && !console)
		default:
			return unchanged
		}
	}
}

// changesThrough reports whether v, which may be nil, is used to change what it points to at pos.
func (c *checker) changesThrough(v *types.Var, pos token.Pos) bool {
	if v == nil || is[*types.Basic](v.Type()) {
		return false
	}
	for _, use := range c.usesAfter(v, pos) {
		if ch := c.change(use); ch != unchanged {
			return ch == through
		}
	}
	return false
}

func (s *scanner) packageVariable(cur cursor, v *types.Var) {
	name := spell(cur.Node().(ast.Expr))
	if !s.isUser(v) {
		if f := externalFault(v); f != (fault{}) {
			s.refuse(cur, f, name)
		}
		return
	}
	w := write{site: s.site(cur.Node().Pos()), Var: refOf(v), By: s.ref}
	switch {
	case !w.pos.IsValid() || s.change(cur) == unchanged:
		s.add(cur, item{Kind: readItem, To: w.Var})
		s.writesByCallers(cur, w)
	case s.isIgnored(w.pos):
	case s.atSetup(cur):
		s.setup(cur, w)
	default:
		s.own.Writes = append(s.own.Writes, w)
		s.refuse(cur, writesVariable, name)
	}
}

// writesByCallers notes the writes that this package makes through an accessor, which returns the variable at cur.
func (c *checker) writesByCallers(cur cursor, w write) {
	if cur = c.withFields(cur); cur.ParentEdgeKind() == edge.UnaryExpr_X {
		cur = cur.Parent()
	}
	if !returnsFromDeclaration(cur) {
		return
	}
	accessor, _ := function(cur)
	for _, use := range c.uses[c.info.Defs[accessor.Node().(*ast.FuncDecl).Name]] {
		fun := reference(use)
		if fun.ParentEdgeKind() == edge.CallExpr_Fun && c.change(fun.Parent()) == through && !c.atSetup(use) && !c.isIgnored(use.Node().Pos()) {
			c.own.Writes = append(c.own.Writes, write{c.site(use.Node().Pos()), w.Var, c.owner(use)})
		}
	}
}

// setup notes that w, and all the code that led to it, gave a variable its first value.
func (c *checker) setup(cur cursor, w write) {
	if slices.Contains(c.own.Setups, w) {
		return
	}
	c.own.Setups = append(c.own.Setups, w)
	for decl := range cur.Enclosing((*ast.FuncDecl)(nil)) {
		for _, use := range c.uses[c.info.Defs[decl.Node().(*ast.FuncDecl).Name]] {
			w.By = c.owner(use)
			c.setup(use, w)
		}
	}
}

// owner returns the node that holds the code at cur.
func (c *checker) owner(cur cursor) ref {
	for ; cur.Parent().Parent().ParentEdgeKind() != edge.File_Decls; cur = cur.Parent() {
	}
	switch d := cur.Parent().Parent().Node().(type) {
	case *ast.FuncDecl:
		if gotypes.IsInit(d) {
			return ref{c.pkg.Path(), "init#" + strconv.Itoa(int(cur.Index()))}
		}
		return refOf(c.info.Defs[d.Name])
	default:
		spec := cur.Parent().Node().(*ast.ValueSpec)
		return ref{c.pkg.Path(), spec.Names[cur.ParentEdgeIndex()].Name}
	}
}

// scanInit makes a node of each statement, so that a variable answers only for those that made its value.
func (c *checker) scanInit(body cursor) {
	made := map[*types.Var][]ref{} // the statements so far that gave each local variable a value
	for stmt := range body.Children() {
		r := c.owner(stmt)
		n := &node{Items: c.scan(r, stmt)}
		c.own.Nodes[r.Name] = n
		seen := map[ref]bool{r: true}
		for id := range stmt.Preorder((*ast.Ident)(nil)) {
			v := c.local(id.Node())
			if v == nil {
				continue
			}
			for _, earlier := range made[v] {
				if !seen[earlier] {
					seen[earlier] = true
					n.Items = append(n.Items, item{Kind: callItem, To: earlier})
				}
			}
			if v.Pos() == id.Node().Pos() || c.change(id) != unchanged {
				made[v] = append(made[v], r)
			}
		}
	}
}

// atSetup reports whether the code at cur runs only while the program initialises.
func (c *checker) atSetup(cur cursor) bool {
	for f := range cur.Enclosing((*ast.FuncLit)(nil), (*ast.FuncDecl)(nil)) {
		d, ok := f.Node().(*ast.FuncDecl)
		if ok {
			fn, _ := c.info.Defs[d.Name].(*types.Func)
			return gotypes.IsInit(d) || c.isSetupOnly(fn)
		}
		if !isCalledNow(f.UnparenEnclosing()) {
			return false
		}
	}
	return true
}

func isCalledNow(cur cursor) bool {
	return cur.ParentEdgeKind() == edge.CallExpr_Fun && cur.Parent().ParentEdgeKind() != edge.GoStmt_Call
}

// isSetupOnly reports whether every call of fn is known, and is made while the program initialises.
func (c *checker) isSetupOnly(fn *types.Func) bool {
	only, ok := c.setupOnly[fn]
	if ok || fn == nil || fn.Exported() || fn.Signature().Recv() != nil || len(c.uses[fn]) == 0 {
		return only
	}
	c.setupOnly[fn] = false
	c.setupOnly[fn] = !slices.ContainsFunc(c.uses[fn], func(use cursor) bool {
		return !isCalledNow(instantiated(use)) || !c.atSetup(use)
	})
	return c.setupOnly[fn]
}

// indexVariables gathers who writes each variable, from every package in sight.
func (c *checker) indexVariables() {
	c.writes, c.setups = map[ref]write{}, map[ref][]ref{}
	for _, path := range slices.Sorted(maps.Keys(c.graphs)) {
		for _, w := range slices.Backward(c.graphs[path].Writes) {
			c.writes[w.Var] = w
		}
		for _, w := range c.graphs[path].Setups {
			c.setups[w.Var] = append(c.setups[w.Var], w.By)
		}
	}
}

// checkLateWrites refuses writes that the workflows of a package below could not know of: this
// package's, and those of two imports that first meet here.
func (c *checker) checkLateWrites(imports []*Summary) {
	paths := slices.Sorted(maps.Keys(c.graphs))
	readers := map[ref][]string{}
	for _, path := range paths {
		for _, r := range c.graphs[path].Reads {
			if path != c.pkg.Path() {
				readers[r.Var] = append(readers[r.Var], path)
			}
		}
	}
	for _, writer := range paths {
		g := c.graphs[writer]
		for i, w := range slices.Concat(g.Writes, g.Setups) {
			for _, reader := range readers[w.Var] {
				met := slices.ContainsFunc(imports, func(s *Summary) bool { return s.graphs[reader] != nil && s.graphs[writer] != nil })
				if met || i >= len(g.Writes) && !c.varies(w.By) {
					continue
				}
				reads := c.graphs[reader].Reads
				r := reads[slices.IndexFunc(reads, func(r read) bool { return r.Var == w.Var })]
				f := c.readsWritten(w)
				pos := w.pos
				if writer != c.pkg.Path() {
					pos = c.importOf(writer, imports)
				}
				if !pos.IsValid() {
					continue // the writer is not below this package
				}
				message := fmt.Sprintf("workflow %s %s: %s", c.label(ref{reader, r.Workflow}), f.Does, r.Chain)
				c.report(reportKey{writer, w.At, f.Does}, Diagnostic{pos, message, f.Fix})
			}
		}
	}
}

func (c *checker) readsWritten(w write) fault {
	return fault{
		Does: fmt.Sprintf("reads a package variable that %s writes (%s)", c.label(w.By), c.where(w.By.Pkg, w.site)),
		Fix:  fixVariable,
	}
}

// importOf returns the position of an import that brings in the package at path.
func (c *checker) importOf(path string, imports []*Summary) token.Pos {
	for cur := range c.root.Preorder((*ast.ImportSpec)(nil)) {
		imported, _ := strconv.Unquote(cur.Node().(*ast.ImportSpec).Path.Value)
		if slices.ContainsFunc(imports, func(s *Summary) bool { return s.path == imported && s.graphs[path] != nil }) {
			return cur.Node().Pos()
		}
	}
	return token.NoPos
}
