package refused

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"example.com/shop/lib"
	"example.com/shop/steps"
	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:workflow
func Order(ctx saga.Context, m map[string]int) (string, error) {
	for _, v := range m { // want iterates in map order: Order → range m
		_, _ = steps.ChargeStep(ctx, v)
	}
	charge := func(v int) error { _, err := steps.ChargeStep(ctx, v); return err }
	for _, v := range m { // want map order
		if charge(v) != nil {
			return "", nil
		}
	}
	var text, last, best string
	var float float64
	var n, most int
	for k := range m { // want map order
		text += k
	}
	for _, v := range m { // want map order
		float += float64(v)
	}
	for k := range m { // want map order
		last = k
	}
	for last = range m { // want map order
	}
	for k, v := range m { // want map order
		if v > most {
			most, best = v, k
		}
	}
	for _, v := range m { // want map order
		n = n*31 + v
	}
	for _, v := range m { // want map order
		n += v
		n *= 2
	}
	for _, v := range m { // want map order
		n += v
		break
	}
	for _, v := range m { // want map order
		if n < 10 {
			n += v
		}
	}
	index, inverse := map[string]int{}, map[int]string{}
	for k := range m { // want map order
		index[k] = len(index)
	}
	for k, v := range m { // want map order
		inverse[v] = k
	}
	for k, v := range m { // want map order
		if v < 0 {
			return "", fmt.Errorf("bad %s", k)
		}
	}
	for _, v := range m { // want map order
		if v < 0 {
			return "low", nil
		} else if v > 9 {
			return "high", nil
		}
	}
	for k, v := range m { // want map order
		m[k+"+"] = v
	}
	var b strings.Builder
	for k := range m { // want map order
		b.WriteString(k)
	}
	for k := range m { // want map order
		fmt.Fprint(&b, k)
	}
	var keys []string
	for k := range m { // want map order
		keys = append(keys, k)
	}
	text = keys[0]
	sort.Strings(keys)
	for k := range maps.Keys(m) { // want Order → maps.Keys
		text += k
	}
	_ = slices.Collect(maps.Values(m))[0] // want Order → maps.Values
	text = lib.Keys(m)[0]                 // want Order → lib.Keys → range m (lib/lib.go:24)
	return text + last + best, nil
}
