package dashboard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// link returns a page's address from pairs of names and values, less the empty
// ones. Every page is a sibling of every other, so it holds under any prefix.
func link(page string, pairs ...any) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if v := fmt.Sprint(pairs[i+1]); v != "" {
			query.Set(fmt.Sprint(pairs[i]), v)
		}
	}
	return withQuery(page, query)
}

func withQuery(page string, query url.Values) string {
	if len(query) == 0 {
		return "./" + page
	}
	return "./" + page + "?" + query.Encode()
}

func runLink(workflow, id string, pairs ...any) string {
	return link("run", append([]any{"workflow", workflow, "id", id}, pairs...)...)
}

// words turns a stored name such as needs_review into prose.
func words(name any) string { return strings.ReplaceAll(fmt.Sprint(name), "_", " ") }

// sentence begins a message with a capital.
func sentence(text string) string {
	r, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(r)) + text[size:]
}

// number writes an integer or an [engine.Count] in full, with its thousands apart.
func number(n any) string {
	s := fmt.Sprint(n)
	if _, counted := n.(fmt.Stringer); counted {
		return s
	}
	for i := len(s) - 3; i > 0 && s[i-1] != '-'; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

func plural(n any, noun string) string {
	if s := number(n); s != "1" {
		return s + " " + noun + "s"
	}
	return "1 " + noun
}

// span writes a duration to about three figures.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	two := func(large, small time.Duration, a, b string) string {
		if rest := d % large / small; rest > 0 {
			return fmt.Sprintf("%d%s %d%s", d/large, a, rest, b)
		}
		return fmt.Sprintf("%d%s", d/large, a)
	}
	switch d = max(d, 0); {
	case d < 10*time.Millisecond:
		return strconv.FormatFloat(float64(d/(100*time.Microsecond))/10, 'f', -1, 64) + "ms"
	case d < time.Second:
		return fmt.Sprintf("%dms", d/time.Millisecond)
	case d < time.Minute:
		return strconv.FormatFloat(float64(d/(100*time.Millisecond))/10, 'f', -1, 64) + "s"
	case d < time.Hour:
		return two(time.Minute, time.Second, "m", "s")
	case d < day:
		return two(time.Hour, time.Minute, "h", "m")
	}
	return two(day, time.Hour, "d", "h")
}

func relative(t time.Time) string {
	d := time.Since(t)
	if d.Abs() >= 10*time.Minute {
		d = d.Round(time.Minute)
	}
	switch d = d.Truncate(time.Second); {
	case d == 0:
		return "just now"
	case d < 0:
		return "in " + span(-d)
	}
	return span(d) + " ago"
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.000 UTC") }

// clip cuts text to at most n characters, and marks the cut.
func clip(n int, text string) string {
	count, cut := 0, 0
	for i := range text {
		if count++; count == n {
			cut = i
		} else if count > n {
			return text[:cut] + "…"
		}
	}
	return text
}

// some is the first of a list that may be too long to show.
type some[T any] struct {
	Items []T
	More  int
}

func first[T any](n int, all []T) some[T] {
	n = min(n, len(all))
	return some[T]{all[:n], len(all) - n}
}

// value is stored JSON, laid out for reading. It is never decoded into Go
// values, so numbers keep every digit and fields keep their order.
type value struct {
	Tokens []token
	Size   int
	Cut    bool
}

type token struct{ Class, Text string }

// maxShown is how many characters of one value a page shows.
const maxShown = 4000

func layOut(raw json.RawMessage) value {
	v := value{Size: len(raw)}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	type level struct {
		object bool
		seen   int
	}
	var levels []level
	room := maxShown
	add := func(class, text string) {
		if v.Cut {
			return
		}
		length := utf8.RuneCountInString(text)
		v.Tokens, v.Cut = append(v.Tokens, token{class, clip(room+1, text)}), length > room
		room -= length
	}
	for !v.Cut {
		t, err := decoder.Token()
		if err != nil {
			break
		}
		if t == json.Delim('}') || t == json.Delim(']') {
			closed := levels[len(levels)-1]
			if levels = levels[:len(levels)-1]; closed.seen > 0 {
				add("", "\n"+strings.Repeat("  ", len(levels)))
			}
			add("", fmt.Sprint(t))
			continue
		}
		class := "string"
		if len(levels) > 0 {
			in := &levels[len(levels)-1]
			if in.object && in.seen%2 == 1 {
				add("", ": ")
			} else {
				add("", strings.Repeat(",", min(in.seen, 1))+"\n"+strings.Repeat("  ", len(levels)))
				if in.object {
					class = "name"
				}
			}
			in.seen++
		}
		switch t := t.(type) {
		case json.Delim:
			add("", t.String())
			levels = append(levels, level{object: t == '{'})
		case string:
			// Quoting also makes visible the characters that would reorder or hide text.
			add(class, strconv.Quote(clip(maxShown, t)))
		case nil:
			add("literal", "null")
		default:
			add("literal", fmt.Sprint(t))
		}
	}
	return v
}
