package lock

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Damage is why a saga.lock cannot be read.
type Damage struct {
	Line         int
	Message, Fix string
}

func damaged(line int, format string, args ...any) *Damage {
	return &Damage{line, "saga.lock is damaged: " + fmt.Sprintf(format, args...),
		"restore it from version control and run go generate; it is all that protects the runs already stored"}
}

// line is a line of a lock, with those indented below it.
type line struct {
	number, indent int
	words          []string
	below          []*line
}

// maxDepth bounds the indentation, and with it the parser's recursion.
const maxDepth = 1000

// readLines returns the lines that are not indented, without blanks and comments.
func readLines(text []byte) ([]*line, *Damage) {
	all := strings.Split(string(bytes.TrimPrefix(text, []byte("\ufeff"))), "\n")
	for i, s := range all {
		for _, marker := range []string{"<<<<<<<", "|||||||", "=======", ">>>>>>>"} {
			if strings.HasPrefix(s, marker) {
				return nil, &Damage{i + 1, "saga.lock has a merge conflict",
					"take the side that is deployed (git checkout --ours or --theirs), then run go generate to check the merged code against it"}
			}
		}
	}
	open := []*line{{indent: -1}}
	for i, s := range all {
		rest := strings.TrimLeft(s, " \t")
		l := &line{number: i + 1, indent: len(s) - len(rest)}
		if rest = strings.TrimSpace(rest); rest == "" || rest[0] == '#' {
			continue
		}
		var ok bool
		if l.words, ok = splitWords(rest); !ok {
			return nil, damaged(l.number, "this line is not text, or has a broken quotation")
		}
		for open[len(open)-1].indent >= l.indent {
			open = open[:len(open)-1]
		}
		parent := open[len(open)-1]
		if len(open) > maxDepth || len(parent.below) > 0 && parent.below[0].indent != l.indent {
			return nil, damaged(l.number, "this line is wrongly indented")
		}
		parent.below, open = append(parent.below, l), append(open, l)
	}
	return open[0].below, nil
}

func splitWords(s string) (words []string, ok bool) {
	for s != "" {
		word := s
		if end := strings.IndexFunc(s, unicode.IsSpace); end >= 0 {
			word = s[:end]
		}
		length := len(word)
		if s[0] == '"' {
			quoted, err := strconv.QuotedPrefix(s)
			if err != nil {
				return nil, false
			}
			word, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
			length = len(quoted)
		} else if strings.ContainsFunc(word, unicode.IsControl) {
			return nil, false
		}
		if word == "" || !utf8.ValidString(word) {
			return nil, false
		}
		words, s = append(words, word), strings.TrimSpace(s[length:])
	}
	return words, true
}
