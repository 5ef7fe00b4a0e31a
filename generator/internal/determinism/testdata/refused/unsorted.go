package refused

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"maps"
	"mime"
	"mime/multipart"
	"slices"
	"sort"

	"example.com/shop/lib"
	"example.com/shop/steps"
	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:workflow
func StillUnsorted(ctx saga.Context, m map[string]int) (text string, err error) {
	searched := slices.Collect(maps.Keys(m)) // want map order
	if slices.Contains(searched, "a") {
		text = searched[0]
	}
	copied := slices.Collect(maps.Keys(m)) // want map order
	text = slices.Sorted(slices.Values(copied))[0] + copied[0]
	ranged := slices.Collect(maps.Keys(m)) // want map order
	for _, k := range ranged {
		m[k]++
	}
	text = ranged[0]
	sometimes := slices.Collect(maps.Keys(m)) // want map order
	if text == "" {
		sort.Strings(sometimes)
	}
	text = sometimes[0]
	oneWay := slices.Collect(maps.Keys(m)) // want map order
	switch text {
	case "a":
	default:
		sort.Strings(oneWay)
	}
	text = oneWay[0]
	var late []string
	for range 2 {
		text = fmt.Sprint(late)
		for k := range m { // want map order
			late = append(late, k)
		}
	}
	sort.Strings(late)
	return text, nil
}

type stock map[string]int

func (s stock) All() iter.Seq[string] {
	return func(yield func(string) bool) {
		for k := range s { // want Callbacks → stock.All → range s
			if !yield(k) {
				return
			}
		}
	}
}

func (s stock) Each(yield func(string) bool) {
	for k := range maps.Keys(s) { // want Callbacks → stock.Each → maps.Keys
		if !yield(k) {
			return
		}
	}
}

func (s stock) take(want map[string]int) bool {
	for k, n := range want { // want Callbacks → stock.take → range want
		if s[k] < n {
			return false
		}
		s[k] -= n
	}
	return true
}

type counter struct{ n int }

func (c *counter) next() int { c.n++; return c.n }

//saga:workflow
func Callbacks(ctx saga.Context, m map[string]int) (text string, err error) {
	for k := range stock(m).All() {
		text += k
	}
	for k := range stock(m).Each {
		text += k
	}
	stock(m).take(m)
	lib.Any(m, func(int) bool { return steps.SendStep(ctx) != nil }) // want map order
	maps.DeleteFunc(m, func(k string, _ int) bool {
		text += k // want map order
		return true
	})
	slices.ContainsFunc(slices.Collect(maps.Keys(m)), func(k string) bool { text += k; return true }) // want map order
	n, ranks := 0, map[string]int{}
	next, sofar := func() int { n++; return 0 }, 0
	for k := range m { // want map order
		ranks[k] = next()
	}
	full := func() bool { return sofar > 9 }
	for _, v := range m { // want map order
		if !full() {
			sofar += v
		}
	}
	var w io.Writer = new(bytes.Buffer)
	for k := range m { // want map order
		_, _ = io.WriteString(w, k)
	}
	out := json.NewEncoder(w)
	for k := range m { // want map order
		if out.Encode(k) != nil {
			continue
		}
	}
	seen := map[int]bool{}
	for k, v := range m { // want map order
		if seen[v] = true; k == "" {
			delete(seen, v+1)
		}
	}
	c := new(counter)
	saga.Record(ctx, c.next)      // want changes an outer variable inside saga.Record
	multipart.NewWriter(w)        // want random numbers
	mime.TypeByExtension(".json") // want uses files
	return fmt.Sprint(text, c.n), nil
}
