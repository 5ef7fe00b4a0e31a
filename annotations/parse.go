package annotations

import (
	"fmt"
	"go/token"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Parse reads one comment, with its leading // or /*. An ordinary comment gives
// neither a directive nor problems. A faulty directive whose kind can be told
// is returned with its problems, holding whatever was valid, so that callers
// can carry on without reporting the same fault twice.
func Parse(comment string) (*Directive, []Problem) {
	m := opening.FindStringSubmatch(comment)
	if m == nil {
		return nil, nil
	}
	lead, name, meant := m[1], m[2], strings.HasPrefix(comment, Prefix)
	rest := strings.TrimRightFunc(comment[len(m[0]):], unicode.IsSpace)
	if strings.HasPrefix(lead, "/*") {
		rest = strings.TrimSuffix(rest, "*/")
	}
	i := slices.IndexFunc(forms, func(f form) bool { return strings.EqualFold(string(f.kind), name) })
	if i < 0 {
		if !meant {
			return nil, nil
		}
		var kinds []string
		for _, f := range forms {
			kinds = append(kinds, string(f.kind))
		}
		return nil, []Problem{{0, "unknown directive " + show(Prefix+name), suggest(name, kinds, "the directives are ")}}
	}

	p := parser{form: forms[i], d: &Directive{Kind: forms[i].kind}, at: map[string]int{}}
	p.arguments(rest, len(m[0]))
	if want := Prefix + string(p.kind); m[0] != want {
		// A sentence that happens to begin "saga: step" is not a near miss.
		sentence := !strings.HasSuffix(lead, ":")
		if !meant && (p.strays > 1 || sentence && (p.strays > 0 || p.kind == Ignore || p.many && len(p.d.Targets) > 2)) {
			return nil, nil
		}
		p.problems = slices.Insert(p.problems, 0, Problem{0, show(m[0]) + " is an ordinary comment, not a directive", "write " + want + ", in lower case and with no space"})
	}
	return p.d, p.problems
}

// Mentioned reports whether a source file may hold a directive or a near miss.
// It is much cheaper than parsing the file.
func Mentioned(source []byte) bool { return mention.Match(source) }

// leadPattern matches [Prefix], and anything that was probably meant as it.
const leadPattern = `/[/*]+(?:[ \t]*(?:go:|[@+])?(?i:s[ag]{2,3}[es]?|sagagen)[ \t]*:[ \t]*|saga[ ._;-])`

var (
	mention = regexp.MustCompile(leadPattern)
	opening = regexp.MustCompile(`^(` + leadPattern + `)([^\s\pZ*]*)`)
)

type parser struct {
	form
	d        *Directive
	at       map[string]int
	problems []Problem
	strays   int // words that are neither a target nor an option
}

func (p *parser) fail(offset int, fix, format string, args ...any) {
	p.problems = append(p.problems, Problem{offset, fmt.Sprintf(format, args...), fix})
}

func (p *parser) arguments(text string, base int) {
	if p.kind == Ignore {
		if p.d.Reason = strings.TrimSpace(text); p.d.Reason == "" {
			p.fail(0, "say why the line is safe: //saga:ignore the value is only logged", "//saga:ignore has no reason")
		}
		return
	}
	for _, w := range split(text, base) {
		i := slices.IndexFunc(p.options, func(o option) bool { return o.key == w.key })
		switch {
		// The first word is the target even when it is spelled like an option: a step may be called before.
		case p.target != "" && !w.pair && (len(p.d.Targets) == 0 && !p.optional || p.many && i < 0):
			p.addTarget(w)
		case i >= 0:
			p.setOption(p.options[i], w)
		case !w.pair && p.d.Has("cron") && p.d.Schedule.Cron == "": // the rest of a schedule that lacks its quotes
		default:
			p.unknown(w)
		}
	}
	for _, o := range p.options {
		if o.required && !p.d.Has(o.key) && p.strays == 0 {
			p.fail(0, fmt.Sprintf("for example, %s=%s", o.key, o.example), "%s%s needs %s=", Prefix, p.kind, o.key)
		}
	}
	if p.target != "" && !p.optional && len(p.d.Targets) == 0 {
		p.fail(0, fmt.Sprintf("write %s%s and then the %s's Go name", Prefix, p.kind, p.target), "%s%s names no %s", Prefix, p.kind, p.target)
	}
	p.problems = append(p.problems, conflicts(p.d, p.at)...)
}

func (p *parser) addTarget(w word) {
	receiver, name, qualified := strings.Cut(w.key, ".")
	switch {
	case !token.IsIdentifier(receiver) || qualified && !token.IsIdentifier(name):
		p.fail(w.offset, "use the "+p.target+"'s Go name", "%s is not the name of a %s", show(w.key), p.target)
	case slices.Contains(p.d.Targets, w.key):
		p.fail(w.offset, "remove one", "%s %s is named twice", p.target, w.key)
		return
	}
	p.d.Targets = append(p.d.Targets, w.key)
}

func (p *parser) setOption(o option, w word) {
	if p.d.Has(o.key) {
		p.fail(w.offset, "remove one", "option %s is given twice", o.key)
		return
	}
	p.d.Given = append(p.d.Given, o.key)
	p.at[o.key] = w.offset
	example := fmt.Sprintf("for example, %s=%s", o.key, o.example)
	value, err := w.value, error(nil)
	if strings.HasPrefix(value, `"`) {
		value, err = strconv.Unquote(value)
	}
	switch {
	case !w.pair && o.flag != nil:
		o.flag(p.d)
	case o.value == nil:
		p.fail(w.offset, "write "+o.key+" alone, or leave it out", "option %s takes no value", o.key)
	case err != nil:
		p.fail(w.offset, "write it as a Go string, with both quotes", "the value of %s is badly quoted", o.key)
	case value == "":
		p.fail(w.offset, example, "option %s needs a value", o.key)
	default:
		if err := o.value(p.d, value); err != nil {
			p.fail(w.offset, example, "%s %v", show(o.key+"="+value), err)
		}
	}
}

func (p *parser) unknown(w word) {
	p.strays++
	var keys []string
	for _, o := range p.options {
		keys = append(keys, o.key)
	}
	fix := "remove it: this directive has no options"
	if len(keys) > 0 {
		fix = suggest(w.key, keys, "its options are ")
	}
	p.fail(w.offset, fix, "%s%s has no option %s", Prefix, p.kind, show(w.key))
}

// word is a bare word, or a key=value pair whose value may be quoted.
type word struct {
	offset     int
	key, value string
	pair       bool
}

// Words are separated by spaces or commas. A value after "= " is taken only when
// it is not itself the key of a pair, which split checks.
var wordPattern = regexp.MustCompile(`^[\s\pZ,]*([^\s\pZ,=]*)(?:[ \t]*(=)([ \t]*)("(?:[^"\\]|\\.)*"|[^\s\pZ,]*))?`)

// split cuts text, which begins at offset base, into words. A second // starts a remark.
func split(text string, base int) []word {
	var words []word
	for {
		m := wordPattern.FindStringSubmatchIndex(text)
		w := word{offset: base + m[2], key: text[m[2]:m[3]], pair: m[4] >= 0}
		if w.key == "" && !w.pair || strings.HasPrefix(w.key, "//") {
			return words
		}
		end := m[1]
		if w.pair {
			w.value = text[m[8]:m[9]]
			if spaced := m[7] > m[6]; spaced && !strings.HasPrefix(w.value, `"`) && strings.Contains(w.value, "=") {
				w.value, end = "", m[5]
			}
		}
		words = append(words, w)
		text, base = text[end:], base+end
	}
}

// show quotes the user's text for a message, cut to a readable length.
func show(s string) string {
	const limit = 60
	if r := []rune(s); len(r) > limit {
		s = string(r[:limit]) + "…"
	}
	return strconv.Quote(s)
}
