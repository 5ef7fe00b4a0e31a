package lock

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/sagagen/sagagen/generator/internal/flow"
)

const (
	formatVersion = 1
	header        = "# Written by sagagen: what stored runs of this package's workflows may hold.\n# Commit it and review its changes. Do not edit it.\n"
)

// Format returns the text of saga.lock. Entries are sorted and blank lines part
// them, so that edits to different workflows merge.
func (l *Lock) Format() []byte {
	p := &printer{}
	p.WriteString(header)
	p.line(0, "format", strconv.Itoa(formatVersion))
	for _, name := range sorted(l.workflows) {
		w := l.workflows[name]
		p.entry("workflow", name, fmt.Sprint("version=", w.version), fmt.Sprint("oldest=", w.oldest))
		p.signature(&w.signature)
		declared := w.declared()
		for _, kind := range sorted(declared) {
			for _, name := range sorted(declared[kind]) {
				p.line(1, kind, name, string(declared[kind][name].shape))
			}
		}
		p.line(1, "flow")
		p.items(2, w, w.outline)
	}
	for _, name := range sorted(l.children) {
		p.entry("child", name)
		p.signature(l.children[name])
	}
	for _, name := range sorted(l.steps) {
		p.entry("step", name)
		p.signature(l.steps[name])
	}
	for _, name := range sorted(l.events) {
		p.entry("event", name)
		p.optional("value", string(l.events[name].shape))
	}
	for _, name := range sorted(l.errors) {
		p.entry("error", name)
		p.optional("value", string(l.errors[name].shape))
	}
	for _, name := range sorted(l.structs) {
		p.entry("type", name)
		fields := l.structs[name].fields
		for _, name := range sorted(fields) {
			p.line(1, name, string(fields[name].shape))
		}
	}
	for _, name := range sorted(l.enums) {
		p.entry("constants", name)
		for _, constant := range sorted(l.enums[name]) {
			p.line(1, constant, l.enums[name][constant].text)
		}
	}
	p.entry("end") // shows that the file was not cut short
	return p.Bytes()
}

type printer struct{ bytes.Buffer }

func (p *printer) entry(words ...string) {
	p.WriteByte('\n')
	p.line(0, words...)
}

func (p *printer) line(depth int, words ...string) {
	p.WriteString(strings.Repeat("  ", depth))
	for i, word := range words {
		odd := func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) || r == '"' }
		if word == "" || strings.ContainsFunc(word, odd) || strings.ContainsRune("#<=>|", rune(word[0])) {
			word = strconv.Quote(word)
		}
		if i > 0 {
			p.WriteByte(' ')
		}
		p.WriteString(word)
	}
	p.WriteByte('\n')
}

func (p *printer) optional(word, value string) {
	if value != "" {
		p.line(1, word, value)
	}
}

func (p *printer) signature(s *signature) {
	for _, arg := range s.args {
		if arg.name == "" {
			p.line(1, "takes", string(arg.shape))
		} else {
			p.line(1, "takes", arg.name, string(arg.shape))
		}
	}
	p.optional("returns", string(s.result))
	p.optional("progress", string(s.progress))
	if s.undoneByWorkflow {
		p.line(1, "compensation-workflow", s.compensation)
	} else {
		p.optional("compensation", s.compensation)
	}
	p.optional("probe", s.probe)
}

func (p *printer) items(depth int, w *workflow, items []*flow.Item) {
	for _, it := range items {
		arm := func(i int, words ...string) {
			p.line(depth, words...)
			p.items(depth+1, w, it.Arms[i].Items)
		}
		words := []string{string(it.Kind)}
		switch {
		case named[it.Kind]:
			words = append(words, it.StoredName())
		case numbered[it.Kind]:
			words = append(words, strconv.Itoa(it.N))
		case it.Kind == flow.Record:
			words = append(words, string(w.records[it]))
		}
		for _, future := range it.Futures {
			words = append(words, strconv.Itoa(future))
		}
		switch {
		case it.Kind == flow.Either:
			p.choice(it, arm)
		case it.Kind.Guards() && len(it.Arms[0].Items) == 0 && len(it.Arms[1].Items) > 0:
			arm(1, append([]string{"unless"}, words...)...)
		case it.Kind.Guards():
			if arm(0, append([]string{"if"}, words...)...); len(it.Arms[1].Items) > 0 {
				arm(1, "else")
			}
		case len(it.Arms) > 0:
			arm(0, words...)
		default:
			p.line(depth, words...)
		}
	}
}

// choice writes the arms that do something. "maybe" says that another does nothing.
func (p *printer) choice(it *flow.Item, arm func(int, ...string)) {
	word := "either"
	var busy []int
	for i, a := range it.Arms {
		if len(a.Items) == 0 {
			word = "maybe"
		} else {
			busy = append(busy, i)
		}
	}
	for _, i := range busy {
		arm(i, word)
		word = "or"
	}
}

// The kinds that a name or a number follows.
var (
	named    = map[flow.Kind]bool{flow.Step: true, flow.Await: true, flow.Send: true, flow.Emit: true, flow.Child: true, flow.Detach: true, flow.Continue: true}
	numbered = map[flow.Kind]bool{flow.Since: true, flow.Patched: true, flow.Go: true, flow.Goto: true, flow.Label: true}
)
