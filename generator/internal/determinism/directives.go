package determinism

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"github.com/sagagen/sagagen/annotations"
	"github.com/sagagen/sagagen/generator/internal/contract"
)

type workflow struct {
	ref    ref
	stored string
	stem   string // from as=, by which directives may name it too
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

func (c *checker) readIgnores() {
	faulty := func(pos token.Pos, p annotations.Problem) {
		c.diagnostics = append(c.diagnostics, Diagnostic{pos, p.Message, p.Fix})
	}
	for file := range c.root.Children() {
		for n := range annotations.IgnoredLines(c.fset, file.Node().(*ast.File), faulty) {
			c.ignored[line{c.fset.File(file.Node().Pos()), n}] = true
		}
	}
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
				isWorkflow := false
				for _, d := range directives(decl.Doc) {
					switch stored := cmp.Or(d.Name, fn.Name()); d.Kind {
					case annotations.Workflow:
						c.workflows, isWorkflow = append(c.workflows, workflow{refOf(fn), stored, d.As}), true
					case annotations.Step:
						n.Effect, steps[n] = "step", stored
					case annotations.Compensate:
						n.Effect, n.Instead = "compensation", "return an error, from the workflow or from a saga.Scope, and the engine runs it"
					case annotations.Probe:
						n.Effect, n.Instead = "probe", "the engine asks it when its step is in doubt; to look for yourself, add a readonly step"
					default:
					}
				}
				if isWorkflow { // even one that compensates a step is workflow code
					n.Effect = ""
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
		fn := c.callee(call)
		if !isFunc(fn, contract.BindPath, "Call Child Continue Await AwaitAsk SetState Signal Emit Publish Heartbeat Progress") {
			continue
		}
		if op.Kind = fn.Name(); op.Kind == "AwaitAsk" {
			op.Kind = opSignal
		}
		if names := contract.StoredNames(c.info, call); len(names) > 0 {
			op.Name = names[len(names)-1]
		}
		return op
	}
	return op
}
