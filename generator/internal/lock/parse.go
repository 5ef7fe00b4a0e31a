package lock

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sagagen/sagagen/generator/internal/flow"
)

// Parse reads a saga.lock. It accepts only one that is whole: every step and
// type that it mentions is described, and every jump lands.
func Parse(text []byte) (*Lock, *Damage) {
	lines, damage := readLines(text)
	if damage != nil {
		return nil, damage
	}
	if len(lines) == 0 || lines[0].words[0] != "format" {
		return nil, damaged(1, "it does not begin with its format")
	}
	p := &parser{lock: newLock()}
	if n := p.number(lines[0], p.leaf(lines[0], 2)[1]); n > formatVersion {
		return nil, &Damage{lines[0].number, fmt.Sprintf("saga.lock has format %d, and this sagagen reads format %d", n, formatVersion), "upgrade sagagen"}
	}
	last := lines[len(lines)-1]
	if last.words[0] != "end" {
		return nil, damaged(last.number, `it does not finish with "end"`)
	}
	p.leaf(last, 1)
	for _, l := range lines[1 : len(lines)-1] {
		p.entry(l)
	}
	for _, check := range p.later {
		check()
	}
	if p.damage != nil {
		return nil, p.damage
	}
	return p.lock, nil
}

// parser carries on after a fault, and keeps the first.
type parser struct {
	lock   *Lock
	damage *Damage
	later  []func() // checks of references, which may point forwards
}

func (p *parser) fail(l *line, format string, args ...any) {
	if p.damage == nil {
		p.damage = damaged(l.number, format, args...)
	}
}

func (p *parser) unexpected(l *line) { p.fail(l, "unexpected %.60q", strings.Join(l.words, " ")) }

// words returns exactly n words.
func (p *parser) words(l *line, n int) []string {
	if len(l.words) != n {
		p.unexpected(l)
		return make([]string, n)
	}
	return l.words
}

// leaf is words for a line that has nothing below it.
func (p *parser) leaf(l *line, n int) []string {
	if len(l.below) > 0 {
		p.unexpected(l.below[0])
	}
	return p.words(l, n)
}

func (p *parser) number(l *line, word string) int {
	n, err := strconv.Atoi(word)
	if err != nil || n < 1 {
		p.fail(l, "%.60q is not a positive number", word)
	}
	return n
}

func (p *parser) shape(l *line, word string) shape {
	p.later = append(p.later, func() {
		if core := shape(word).core(); !isLeaf(core) && p.lock.structs[core] == nil {
			p.fail(l, "type %.60q is not described", core)
		}
	})
	return shape(word)
}

func add[V any](p *parser, l *line, m map[string]V, name string, v V) {
	if _, ok := m[name]; ok {
		p.fail(l, "%.60q is described twice", name)
	}
	m[name] = v
}

func (p *parser) entry(l *line) {
	switch l.words[0] {
	case "workflow":
		p.workflow(l)
	case "step", "child":
		s := &signature{}
		add(p, l, p.lock.callee(flow.Kind(l.words[0])), p.words(l, 2)[1], s)
		for _, l := range l.below {
			p.signature(l, s)
		}
	case "error", "event":
		var e stored
		for i, l := range l.below {
			if e.shape = p.shape(l, p.leaf(l, 2)[1]); i > 0 || l.words[0] != "value" {
				p.unexpected(l)
			}
		}
		table := p.lock.errors
		if l.words[0] == "event" {
			table = p.lock.events
		}
		add(p, l, table, p.words(l, 2)[1], e)
	case "type":
		s := &structure{fields: map[string]stored{}}
		add(p, l, p.lock.structs, p.words(l, 2)[1], s)
		for _, l := range l.below {
			add(p, l, s.fields, l.words[0], stored{shape: p.shape(l, p.leaf(l, 2)[1])})
		}
	case "constants":
		e := enum{}
		add(p, l, p.lock.enums, p.words(l, 2)[1], e)
		for _, l := range l.below {
			add(p, l, e, l.words[0], literal{text: p.leaf(l, 2)[1]})
		}
	default:
		p.unexpected(l)
	}
}

func (p *parser) signature(l *line, s *signature) {
	if l.words[0] == "takes" && len(l.words) == 3 {
		s.args = append(s.args, argument{p.shape(l, p.leaf(l, 3)[2]), l.words[1]})
		return
	}
	switch word, value := l.words[0], p.leaf(l, 2)[1]; {
	case word == "takes":
		s.args = append(s.args, argument{shape: p.shape(l, value)})
	case word == "returns" && s.result == "":
		s.result = p.shape(l, value)
	case word == "progress" && s.progress == "":
		s.progress = p.shape(l, value)
	case (word == "compensation" || word == "compensation-workflow") && s.compensation == "":
		s.compensation, s.undoneByWorkflow = value, word != "compensation"
	case word == "probe" && s.probe == "":
		s.probe = value
	default:
		p.unexpected(l)
	}
}

func (p *parser) workflow(l *line) {
	w, words := newWorkflow(), p.words(l, 4)
	add(p, l, p.lock.workflows, words[1], w)
	w.version, w.oldest = p.number(l, strings.TrimPrefix(words[2], "version=")), p.number(l, strings.TrimPrefix(words[3], "oldest="))
	if w.oldest > w.version {
		p.fail(l, "oldest is above version")
	}
	if len(l.below) == 0 || l.below[len(l.below)-1].words[0] != "flow" {
		p.fail(l, "the workflow does not finish with its flow")
		return
	}
	last := len(l.below) - 1
	for _, l := range l.below[:last] {
		if table := w.declared()[l.words[0]]; table != nil {
			words := p.leaf(l, 3)
			add(p, l, table, words[1], stored{shape: p.shape(l, words[2])})
		} else {
			p.signature(l, &w.signature)
		}
	}
	p.words(l.below[last], 1)
	w.outline = (&flowParser{parser: p, workflow: w, futures: map[int]bool{}, labels: map[int]*line{}}).items(l.below[last].below, l, false)
}

type flowParser struct {
	*parser
	workflow *workflow
	futures  map[int]bool
	labels   map[int]*line // the workflow, scope or branch that each is in
}

var bare = []flow.Kind{flow.Sleep, flow.Now, flow.Commit, flow.Escalate, flow.Recurse, flow.Opaque, flow.Return, flow.Fail}

// items parses lines of the workflow, scope or branch that begins at body.
func (p *flowParser) items(lines []*line, body *line, inLoop bool) (items []*flow.Item) {
	previous := ""
	for _, l := range lines {
		word := l.words[0]
		it := &flow.Item{Kind: flow.Kind(word)}
		arm := func() flow.Arm { return flow.Arm{Items: p.items(l.below, body, inLoop)} }
		switch {
		case word == "or" && slices.Contains([]string{"either", "maybe", "or"}, previous), word == "else" && previous == "if":
			p.words(l, 1)
			if it = items[len(items)-1]; word == "else" {
				it.Arms = it.Arms[:1]
			} else if len(l.below) == 0 {
				p.unexpected(l)
			}
			it.Arms, previous = append(it.Arms, arm()), word
			continue
		case word == "either" || word == "maybe":
			if p.words(l, 1); len(l.below) == 0 {
				p.unexpected(l)
			}
			if it.Kind, it.Arms = flow.Either, []flow.Arm{arm()}; word == "maybe" {
				it.Arms = append(it.Arms, flow.Arm{})
			}
		case word == "if" || word == "unless":
			words := p.words(l, 3)
			it.Kind, it.N, it.Arms = flow.Kind(words[1]), p.number(l, words[2]), []flow.Arm{arm(), {}}
			if !it.Kind.Guards() || it.N > p.workflow.version {
				p.unexpected(l)
			}
			if word == "unless" {
				slices.Reverse(it.Arms)
			}
		case it.Kind == flow.Loop || it.Kind == flow.Repeat:
			p.words(l, 1)
			it.Arms = []flow.Arm{{Items: p.items(l.below, body, true)}}
		case it.Kind == flow.Scope || it.Kind == flow.Go:
			if it.Kind == flow.Scope {
				p.words(l, 1)
			} else {
				it.N = p.number(l, p.words(l, 2)[1])
				p.futures[it.N] = true
			}
			it.Arms = []flow.Arm{{Items: p.items(l.below, l, false)}}
		default:
			p.simple(l, it, body, inLoop)
		}
		items, previous = append(items, it), word
	}
	return items
}

// simple parses an item that has no lines below it.
func (p *flowParser) simple(l *line, it *flow.Item, body *line, inLoop bool) {
	require := func(holds func() bool, what string) {
		p.later = append(p.later, func() {
			if !holds() {
				p.fail(l, "%.60q names %s that is not described", strings.Join(l.words, " "), what)
			}
		})
	}
	switch kind := it.Kind; {
	case named[kind]:
		if it.Name = p.leaf(l, 2)[1]; p.lock.callee(kind) != nil {
			require(func() bool { return p.lock.callee(kind)[it.Name] != nil }, "a step or child")
		}
	case kind == flow.Record:
		p.workflow.records[it] = p.shape(l, p.leaf(l, 2)[1])
	case kind == flow.Get || kind == flow.Cancel || kind == flow.First:
		for _, word := range p.leaf(l, len(l.words))[1:] {
			n := p.number(l, word)
			it.Futures = append(it.Futures, n)
			require(func() bool { return p.futures[n] }, "a branch")
		}
	case kind == flow.Goto:
		it.N = p.number(l, p.leaf(l, 2)[1])
		require(func() bool { return p.labels[it.N] == body }, "a label")
	case kind == flow.Label:
		if it.N = p.number(l, p.leaf(l, 2)[1]); p.labels[it.N] != nil {
			p.unexpected(l)
		}
		p.labels[it.N] = body
	case slices.Contains(bare, kind), inLoop && (kind == flow.Break || kind == flow.Next):
		p.leaf(l, 1)
	default:
		p.unexpected(l)
	}
}
