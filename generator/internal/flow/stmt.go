package flow

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"

	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// jump is a path that has left by break, continue, goto, fallthrough or return,
// and waits for the statement that it goes to.
type jump struct {
	path
	by    token.Token
	label string
}

func (b *builder) leave(by token.Token, label string) {
	for _, p := range b.paths {
		b.frame.jumps = append(b.frame.jumps, jump{p, by, label})
	}
	b.paths = nil
}

// arrive resumes the jumps with one of the labels that were made since mark.
func (b *builder) arrive(mark int, by token.Token, labels ...string) {
	waiting := b.frame.jumps[:mark:mark]
	for _, j := range b.frame.jumps[mark:] {
		if j.by == by && slices.Contains(labels, j.label) {
			b.paths = append(slices.Clip(b.paths), j.path)
		} else {
			waiting = append(waiting, j)
		}
	}
	b.frame.jumps = waiting
}

func (b *builder) block(list []ast.Stmt) { b.rest(list, len(b.frame.jumps)) }

// rest interprets the end of a block that began at mark.
func (b *builder) rest(list []ast.Stmt, mark int) {
	for i, s := range list {
		labelled, ok := s.(*ast.LabeledStmt)
		if !ok {
			b.stmt(s, "")
			continue
		}
		// A goto may come back here, so the rest of the block is a loop.
		name := labelled.Label.Name
		b.arrive(mark, token.GOTO, name)
		round := func() []path {
			b.stmt(labelled.Stmt, name)
			b.rest(list[i+1:], mark)
			out := b.paths
			b.paths = nil
			b.arrive(mark, token.GOTO, name)
			return out
		}
		if b.frame.goesBackTo(labelled) && len(b.paths) > 0 {
			b.cycle(round)
		} else {
			b.paths = round()
		}
		return
	}
}

func (f *frame) goesBackTo(s *ast.LabeledStmt) bool {
	for n := range ast.Preorder(f.body) {
		if n, ok := n.(*ast.BranchStmt); ok && n.Tok == token.GOTO && n.Label.Name == s.Label.Name && n.Pos() > s.Pos() {
			return true
		}
	}
	return false
}

// cycle interprets a loop. round returns the paths that leave it, and leaves in
// b.paths those that go round again.
func (b *builder) cycle(round func() []path) {
	if len(b.paths) == 0 {
		return
	}
	head, jumps := merge(b.paths...), slices.Clone(b.frame.jumps)
	for {
		head.at.Next, b.frame.jumps = nil, slices.Clone(jumps)
		b.paths = []path{head.fork("")}
		out, known := round(), head.env
		for _, p := range b.paths {
			p.at.link(head.at, "")
			known = known.join(p.env)
		}
		if b.paths = out; maps.EqualFunc(known, head.env, value.equal) {
			return
		}
		head.env = known // a round changed what was assumed: assume less and redo it
	}
}

// anyTimes interprets code that runs zero or more times.
func (b *builder) anyTimes(when string, body func()) {
	b.cycle(func() (out []path) {
		b.paths, out = b.choose(anything, when)
		body()
		return out
	})
}

func (b *builder) stmt(s ast.Stmt, label string) {
	if b.work++; b.work > MaxWork {
		b.paths = nil
	}
	if s == nil || len(b.paths) == 0 {
		return
	}
	mark, declares := len(b.frame.jumps), false
	switch s := s.(type) {
	case *ast.ExprStmt:
		b.evalAll(s.X)
	case *ast.GoStmt:
		b.evalAll(s.Call)
	case *ast.DeferStmt:
		b.deferCall(s)
	case *ast.IncDecStmt:
		b.assign([]ast.Expr{s.X}, []operand{anything})
	case *ast.AssignStmt:
		values := b.evalAll(s.Rhs...)
		if declares = s.Tok == token.DEFINE; !declares && s.Tok != token.ASSIGN {
			values = []operand{anything}
		}
		b.assign(s.Lhs, values)
	case *ast.DeclStmt:
		declares = true
		b.declare(s.Decl.(*ast.GenDecl))
	case *ast.ReturnStmt:
		b.set(b.frame.results(), b.evalAll(s.Results...))
		b.leave(token.RETURN, "")
	case *ast.BranchStmt:
		if label = ""; s.Label != nil {
			label = s.Label.Name
		}
		b.leave(s.Tok, label)
	case *ast.BlockStmt:
		b.block(s.List)
	case *ast.LabeledStmt:
		b.block([]ast.Stmt{s})
	case *ast.IfStmt:
		b.stmt(s.Init, "")
		var otherwise []path
		b.paths, otherwise = b.test(s.Cond)
		b.stmt(s.Body, "")
		then := b.paths
		b.paths = otherwise
		b.stmt(s.Else, "")
		b.paths = slices.Concat(then, b.paths)
	case *ast.ForStmt:
		b.stmt(s.Init, "")
		b.cycle(func() (out []path) {
			if s.Cond != nil {
				b.paths, out = b.test(s.Cond)
			}
			b.stmt(s.Body, "")
			b.arrive(mark, token.CONTINUE, "", label)
			b.stmt(s.Post, "")
			return out
		})
		b.arrive(mark, token.BREAK, "", label)
	case *ast.RangeStmt:
		b.rangeOver(s, func() {
			b.stmt(s.Body, "")
			b.arrive(mark, token.CONTINUE, "", label)
		})
		b.arrive(mark, token.BREAK, "", label)
	case *ast.SwitchStmt:
		b.valueSwitch(s)
		b.arrive(mark, token.BREAK, "", label)
	case *ast.TypeSwitchStmt:
		b.typeSwitch(s)
		b.arrive(mark, token.BREAK, "", label)
	case *ast.SelectStmt: // allowed only by //saga:ignore
		var out []path
		for _, clause := range s.Body.List {
			var rest []path
			b.paths, rest = b.choose(anything, "")
			b.block(clause.(*ast.CommClause).Body)
			out, b.paths = append(out, b.paths...), rest
		}
		b.paths = out
		b.arrive(mark, token.BREAK, "", label)
	}
	b.tidy(func(k key, v value) bool {
		// A closure may outlive the block of a variable that it calls.
		return k.frame == b.frame && gotypes.Within(k.pos, s) &&
			(k.slot > 0 || k.slot == 0 && !declares && len(v.targets) == 0)
	})
}

func (b *builder) declare(decl *ast.GenDecl) {
	for _, spec := range decl.Specs {
		if spec, ok := spec.(*ast.ValueSpec); ok && decl.Tok == token.VAR {
			var names []ast.Expr
			values := b.evalAll(spec.Values...)
			for _, name := range spec.Names {
				if names = append(names, name); len(spec.Values) == 0 {
					values = append(values, fixed(zero(b.typeOf(name))))
				}
			}
			b.assign(names, values)
		}
	}
}

func (b *builder) assign(to []ast.Expr, values []operand) {
	keys := make([]key, len(to))
	for i, e := range to {
		switch e := ast.Unparen(e).(type) {
		case *ast.Ident:
			if v, ok := b.frame.pkg.Info.ObjectOf(e).(*types.Var); ok && v.Kind() == types.PackageVar {
				b.store(globalKey(v), values[i])
				continue
			}
			keys[i] = b.variable(e)
			if b.frame.pkg.Info.Defs[e] != nil {
				delete(b.shared, keys[i]) // it is a new variable
			} else if b.shared[keys[i]] || b.frame.outsideBranch(keys[i].frame) {
				b.untrack(keys[i]) // the branch runs at some other time
			}
		case *ast.SelectorExpr:
			b.eval(e.X)
			if v, ok := b.frame.pkg.Info.Uses[e.Sel].(*types.Var); ok && v.IsField() {
				b.store(fieldKey(assignedField, v), values[i])
			} else if ok {
				b.store(globalKey(v), values[i])
			}
		case *ast.IndexExpr:
			b.evalAll(e.X, e.Index)
			b.store(elementKey(b.typeOf(e.X)), values[i])
		case *ast.StarExpr:
			b.store(elementKey(b.typeOf(e.X)), values[i])
		}
	}
	b.set(keys, values)
}

// maxTables bounds the tables of functions that one loop goes through apart.
const maxTables = 8

// rangeOver keeps apart the paths that hold different tables, as when a guard has added to one.
func (b *builder) rangeOver(s *ast.RangeStmt, body func()) {
	x := b.eval(s.X)
	table := b.load(elementKey(b.typeOf(s.X)), x)
	var groups [][]path
	for _, p := range b.paths {
		if i := slices.IndexFunc(groups, func(g []path) bool { return slices.Equal(table(g[0].env).targets, table(p.env).targets) }); i >= 0 {
			groups[i] = append(groups[i], p)
		} else {
			groups = append(groups, []path{p})
		}
	}
	if len(groups) < 2 || len(groups) > maxTables || slices.ContainsFunc(b.paths, func(p path) bool { return !table(p.env).exact }) {
		b.rounds(s, x, body)
		return
	}
	var out []path
	for _, b.paths = range groups {
		if len(table(b.paths[0].env).targets) > 0 {
			b.rounds(s, x, body)
		}
		out = append(out, b.paths...)
	}
	b.paths = out
}

func (b *builder) rounds(s *ast.RangeStmt, x operand, body func()) {
	t := b.typeOf(s.X)
	over, element := b.joined(b.load(elementKey(t), x)), b.joined(b.elements(t, x))
	round := func(v value) {
		b.assign([]ast.Expr{s.Key, s.Value}, []operand{anything, fixed(v)})
		body()
	}
	when := "each of " + describe(s.X)
	sig, iterator := t.Underlying().(*types.Signature)
	switch {
	case over.exact && len(over.targets) > 0: // a table of functions, whose order matters
		for _, t := range over.targets {
			round(value{targets: []*target{t}})
		}
	case iterator: // its own operations may come before any round
		b.anyTimes(when, func() {
			var rest []path
			b.paths, rest = b.choose(anything, "")
			b.invoke(&call{site: s.Range, sig: sig, results: sig.Results()}, fixed(over))
			b.paths, rest = rest, b.paths
			b.assign([]ast.Expr{s.Key, s.Value}, []operand{fixed(element), fixed(element)})
			body()
			b.paths = slices.Concat(rest, b.paths)
		})
	default:
		b.anyTimes(when, func() { round(element) })
	}
}

func (b *builder) valueSwitch(s *ast.SwitchStmt) {
	b.stmt(s.Init, "")
	if s.Tag == nil {
		b.clauses(s.Body, b.test)
		return
	}
	tag := b.eval(s.Tag)
	b.clauses(s.Body, func(e ast.Expr) (then, otherwise []path) {
		return b.choose(b.equals(s.Tag, tag, e, b.eval(e)), cmp.Or(b.onSentinel(e), describe(s.Tag)+" == "+describe(e)))
	})
}

func (b *builder) typeSwitch(s *ast.TypeSwitchStmt) {
	b.stmt(s.Init, "")
	var subject ast.Expr
	var name key
	switch assign := s.Assign.(type) {
	case *ast.ExprStmt:
		subject = assign.X
	case *ast.AssignStmt:
		subject, name = assign.Rhs[0], key{frame: b.frame, pos: assign.Lhs[0].Pos()}
	}
	subject = ast.Unparen(subject).(*ast.TypeAssertExpr).X
	x := b.eval(subject)
	b.splitError(subject)
	b.set([]key{name}, []operand{x})
	b.clauses(s.Body, func(e ast.Expr) (then, otherwise []path) {
		when := describe(subject) + " is " + describe(e)
		if b.frame.pkg.Info.Types[e].IsNil() {
			return b.choose(not(x), when)
		}
		return b.choose(falseIfNil(x), when)
	})
}

func (b *builder) clauses(body *ast.BlockStmt, test func(ast.Expr) (then, otherwise []path)) {
	entries := make([][]path, len(body.List))
	for i, clause := range body.List {
		for _, e := range clause.(*ast.CaseClause).List {
			var then []path
			then, b.paths = test(e)
			entries[i] = append(entries[i], then...)
		}
	}
	unmatched, mark := b.paths, len(b.frame.jumps)
	var out []path
	for i, clause := range body.List {
		clause := clause.(*ast.CaseClause)
		if b.paths = entries[i]; clause.List == nil {
			b.paths, unmatched = unmatched, nil
		}
		b.arrive(mark, token.FALLTHROUGH, "")
		b.block(clause.Body)
		out = append(out, b.paths...)
	}
	b.paths = append(out, unmatched...)
}
