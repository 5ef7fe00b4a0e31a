package determinism

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"strings"

	"github.com/sagagen/sagagen/annotations"
)

type workflow struct {
	ref    ref
	stored string
}

type line struct {
	file *token.File
	n    int
}

func (c *checker) lineOf(pos token.Pos) line {
	return line{c.fset.File(pos), c.fset.PositionFor(pos, false).Line}
}

func (c *checker) isIgnored(pos token.Pos) bool {
	return len(c.ignored) > 0 && c.ignored[c.lineOf(pos)]
}

// readIgnores finds the lines that //saga:ignore silences: its own if it follows code, or else the next.
func (c *checker) readIgnores() {
	for file := range c.root.Children() {
		var code map[line]bool
		for _, group := range file.Node().(*ast.File).Comments {
			for _, comment := range group.List {
				if !strings.HasPrefix(comment.Text, annotations.Prefix+string(annotations.Ignore)) {
					continue
				}
				d, problems := annotations.Parse(comment.Text)
				if d == nil || d.Kind != annotations.Ignore {
					continue
				}
				for _, p := range problems {
					c.diagnostics = append(c.diagnostics, Diagnostic{comment.Pos() + token.Pos(p.Offset), p.Message, p.Fix})
				}
				if len(problems) > 0 {
					continue
				}
				if code == nil {
					code = c.codeLines(file)
				}
				l := c.lineOf(comment.Pos())
				if !code[l] {
					l.n++
				}
				c.ignored[l] = true
			}
		}
	}
}

func (c *checker) codeLines(file cursor) map[line]bool {
	lines := map[line]bool{}
	for cur := range file.Preorder() {
		switch n := cur.Node().(type) {
		case *ast.Comment, *ast.CommentGroup:
		default:
			lines[c.lineOf(n.Pos())], lines[c.lineOf(n.End()-1)] = true, true
		}
	}
	return lines
}

// directives returns those of a doc comment. Their faults are the generator's to report.
func directives(doc *ast.CommentGroup) (ds []*annotations.Directive) {
	if doc == nil {
		return nil
	}
	for _, comment := range doc.List {
		if strings.HasPrefix(comment.Text, annotations.Prefix) {
			if d, _ := annotations.Parse(comment.Text); d != nil {
				ds = append(ds, d)
			}
		}
	}
	return ds
}

// readDirectives finds the workflows, the effects, the generated wrappers, and who may use each signal and state.
func (c *checker) readDirectives() {
	wrappers := map[operation]string{}
	steps := map[*node]string{}
	for file := range c.root.Children() {
		for _, decl := range file.Node().(*ast.File).Decls {
			switch decl := decl.(type) {
			case *ast.GenDecl:
				c.readTypeDirectives(decl)
			case *ast.FuncDecl:
				fn, ok := c.info.Defs[decl.Name].(*types.Func)
				if !ok {
					continue
				}
				n := &node{Wraps: c.wrapped(decl)}
				c.own.Nodes[refOf(fn).Name] = n
				wrappers[n.Wraps] = fn.Name()
				for _, d := range directives(decl.Doc) {
					switch stored := cmp.Or(d.Name, fn.Name()); d.Kind {
					case annotations.Workflow:
						c.workflows = append(c.workflows, workflow{refOf(fn), stored})
					case annotations.Step:
						n.Effect, steps[n] = "step", stored
					case annotations.Compensate:
						n.Effect, n.Instead = "compensation", "return an error, from the workflow or from a saga.Scope, and the engine runs it"
					case annotations.Probe:
						n.Effect, n.Instead = "probe", "the engine asks it when its step is in doubt; to look for yourself, add a readonly step"
					default:
					}
				}
			}
		}
	}
	for n, stored := range steps {
		n.Instead = fmt.Sprintf("call %s(ctx, …), which records it", cmp.Or(wrappers[operation{opStep, stored}], stored+"Step"))
	}
}

func (c *checker) readTypeDirectives(decl *ast.GenDecl) {
	kinds := map[annotations.Kind]string{annotations.Signal: opSignal, annotations.State: opState}
	for _, spec := range decl.Specs {
		if spec, ok := spec.(*ast.TypeSpec); ok {
			for _, d := range append(directives(decl.Doc), directives(spec.Doc)...) {
				if kind, ok := kinds[d.Kind]; ok {
					key := operation{kind, cmp.Or(d.Name, spec.Name.Name)}.key()
					c.own.Declared[key] = append(c.own.Declared[key], d.Targets...)
				}
			}
		}
	}
}

// wrapped returns the operation that decl is the generated wrapper of, if it is one.
func (c *checker) wrapped(decl *ast.FuncDecl) (op operation) {
	if decl.Body == nil || c.site(decl.Pos()).pos.IsValid() {
		return op
	}
	for n := range ast.Preorder(decl.Body) {
		call, ok := n.(*ast.CallExpr)
		if !ok {
			continue
		}
		if fn := c.callee(call); isFunc(fn, bindPath, "Call Child Continue Await SetState") {
			for _, arg := range call.Args {
				if v := c.info.Types[arg].Value; v != nil && v.Kind() == constant.String {
					return operation{fn.Name(), constant.StringVal(v)}
				}
			}
		}
	}
	return op
}
