package model

import (
	"fmt"
	"go/ast"
	"go/token"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/annotations"
	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/diag"
	"github.com/sagagen/sagagen/generator/internal/load"
)

// Mark is a directive and the declaration it is attached to.
type Mark struct {
	directive *annotations.Directive
	pos       token.Pos
	name      *ast.Ident
	function  *ast.FuncDecl // nil for other declarations
	faulty    bool          // a problem in the directive has been reported
}

// Scan finds the package's directives, and reports those that are malformed or misplaced.
func Scan(p *load.Package, report *diag.List) []Mark {
	// In a downloaded module, what is not a valid directive is a comment that the user cannot reword.
	if !p.Local {
		report = &diag.List{Fset: p.Fset}
	}
	var marks []Mark
	for _, file := range p.Sources {
		marks = append(marks, scanFile(file, report)...)
	}
	marks = slices.DeleteFunc(marks, func(m Mark) bool { return m.faulty && !p.Local })
	for _, file := range p.Omitted {
		scanOmitted(p, file, marks, report)
	}
	return marks
}

// site is a top-level declaration that has a doc comment.
type site struct {
	token    token.Token
	names    []*ast.Ident
	function *ast.FuncDecl
}

func sites(file *ast.File) map[*ast.CommentGroup]*site {
	found := map[*ast.CommentGroup]*site{}
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			found[decl.Doc] = &site{token.FUNC, []*ast.Ident{decl.Name}, decl}
		case *ast.GenDecl:
			whole := &site{token: decl.Tok}
			for _, spec := range decl.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					found[spec.Doc] = &site{token: decl.Tok, names: []*ast.Ident{spec.Name}}
					whole.names = append(whole.names, spec.Name)
				case *ast.ValueSpec:
					found[spec.Doc] = &site{token: decl.Tok, names: spec.Names}
					whole.names = append(whole.names, spec.Names...)
				}
			}
			found[decl.Doc] = whole
		}
	}
	return found
}

func scanFile(file *ast.File, report *diag.List) []Mark {
	var marks []Mark
	docs := sites(file)
	for _, group := range file.Comments {
		first := len(marks)
		for _, comment := range group.List {
			d, problems := annotations.Parse(comment.Text)
			for _, p := range problems {
				report.Add(comment.Pos()+token.Pos(p.Offset), p.Message, p.Fix)
			}
			if d == nil || d.Kind == annotations.Ignore {
				continue
			}
			if message, fix := misplaced(d, docs[group], marks[first:]); message != "" {
				report.Add(comment.Pos(), message, fix)
				continue
			}
			marks = append(marks, Mark{d, comment.Pos(), docs[group].names[0], docs[group].function, len(problems) > 0})
		}
	}
	return marks
}

// misplaced says why d cannot go on s, which already has the earlier marks.
func misplaced(d *annotations.Directive, s *site, earlier []Mark) (message, fix string) {
	written := annotations.Prefix + string(d.Kind)
	tokens, want := home(d.Kind)
	switch {
	case s == nil || len(s.names) == 0:
		return written + " is not attached to a declaration", "put it on the line above " + want + " at the top level, with no blank line between"
	case !slices.Contains(tokens, s.token):
		return fmt.Sprintf("%s is on %s %s", written, s.token, s.names[0].Name), "put it on " + want
	case len(s.names) > 1:
		return fmt.Sprintf("%s is on a declaration of %d names", written, len(s.names)), "give each name a line and a directive of its own"
	case s.names[0].Name == "_":
		return written + " is on a declaration with no name", "name it, so that generated code can refer to it"
	}
	for _, m := range earlier {
		if !compatible(m.directive.Kind, d.Kind) {
			return fmt.Sprintf("%s is already marked %s%s", s.names[0].Name, annotations.Prefix, m.directive.Kind), "keep one directive"
		}
	}
	return "", ""
}

// home gives the declarations that a kind of directive belongs on.
func home(kind annotations.Kind) ([]token.Token, string) {
	switch kind {
	case annotations.Queue:
		return []token.Token{token.CONST}, "a constant of type engine.Queue"
	case annotations.Schedule, annotations.Subscribe:
		return []token.Token{token.FUNC}, "a workflow"
	case annotations.Signal, annotations.State, annotations.Event, annotations.Progress:
		return []token.Token{token.TYPE}, "a type"
	case annotations.Rejection, annotations.Error:
		return []token.Token{token.VAR, token.CONST, token.TYPE}, "an error variable or type"
	}
	return []token.Token{token.FUNC}, "a function"
}

// compatible reports whether one declaration may carry both. A function may
// undo or probe several steps, and be a step itself.
func compatible(a, b annotations.Kind) bool {
	if a == b {
		return a == annotations.Compensate || a == annotations.Probe
	}
	return !isError(a) || !isError(b)
}

func isError(kind annotations.Kind) bool {
	return kind == annotations.Rejection || kind == annotations.Error
}

// scanOmitted reports directives that would otherwise be dropped in silence.
// One whose twin is in this build is the same declaration for another platform.
func scanOmitted(p *load.Package, file *ast.File, built []Mark, report *diag.List) {
	test := strings.HasSuffix(p.Fset.File(file.Pos()).Name(), "_test.go")
	if !test && (p.Name != "" && file.Name.Name != p.Name || neverBuilt(file)) {
		return
	}
	for _, m := range scanFile(file, &diag.List{Fset: p.Fset}) {
		what := noun(m.directive.Kind) + " " + m.name.Name
		twin := func(b Mark) bool { return b.name.Name == m.name.Name && b.directive.Kind == m.directive.Kind }
		switch {
		case test:
			report.Add(m.pos, what+" is in a test file, which "+contract.GeneratedFile+" cannot refer to", "move it to an ordinary file, in a package of its own if only tests need it")
		case !slices.ContainsFunc(built, twin):
			report.Add(m.pos, what+" is in a file that this build leaves out, and "+contract.GeneratedFile+" serves every build", "move it to a file with no build constraint, or declare it for this build too, or pass --tags")
		}
	}
}

func neverBuilt(file *ast.File) bool {
	return slices.ContainsFunc(file.Comments, func(group *ast.CommentGroup) bool {
		return slices.ContainsFunc(group.List, func(c *ast.Comment) bool { return strings.TrimSpace(c.Text) == "//go:build ignore" })
	})
}
