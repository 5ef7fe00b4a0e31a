package refused

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"github.com/sagagen/sagagen/runtime/saga"
)

type entry struct {
	Name  string
	Count int
}

//saga:workflow
func Ties(ctx saga.Context, m map[string]int) error {
	var keys []string
	for k := range m { // want leaves ties in map order: Ties → range m | compare the keys
		keys = append(keys, k)
	}
	sort.Slice(keys, func(i, j int) bool { return m[keys[i]] < m[keys[j]] })

	_ = slices.SortedFunc(maps.Keys(m), func(a, b string) int { return len(a) - len(b) }) // want leaves ties

	var named, positional []entry
	for k, v := range m { // want leaves ties
		named = append(named, entry{Name: k, Count: v})
	}
	slices.SortStableFunc(named, func(a, b entry) int { return cmp.Compare(a.Count, b.Count) })
	for k, v := range m { // want leaves ties
		positional = append(positional, entry{k, v})
	}
	sort.Slice(positional, func(i, j int) bool { return positional[i].Count > positional[j].Count })
	return nil
}
