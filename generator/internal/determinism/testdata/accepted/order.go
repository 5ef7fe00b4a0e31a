package accepted

import (
	"log"
	"maps"
	"math/big"
	"slices"
	"sort"
	"time"

	"example.com/libs/decimal"
	"example.com/shop/lib"
	"example.com/shop/steps"
	"github.com/sagagen/sagagen/runtime/saga"
)

type cart struct {
	Items       map[string]int
	Lines       map[string]*struct{ N int }
	Amounts     map[string]decimal.Decimal
	Names       []string
	Total, Rate int
}

//saga:workflow
func Order(ctx saga.Context, c cart) (int, error) {
	m := c.Items
	for _, k := range slices.Sorted(maps.Keys(m)) {
		if _, err := steps.ChargeStep(ctx, m[k]); err != nil {
			return 0, err
		}
	}
	for range m {
		if err := steps.SendStep(ctx); err != nil {
			return 0, err
		}
	}
	keys := make([]string, 0, len(m))
	for k, v := range m {
		if v > 0 {
			keys = append(keys, k)
		}
	}
	for k := range c.Lines {
		keys = append(keys, k)
	}
	if len(keys) == 0 {
		return 0, nil
	}
	sort.Strings(keys)
	values, i := make([]int, len(m)), 0
	for _, v := range m {
		values[i] = v
		i++
	}
	sort.Sort(sort.Reverse(sort.IntSlice(values)))
	for k := range m {
		c.Names = append(c.Names, k)
	}
	sort.Slice(c.Names, func(i, j int) bool { return c.Names[i] < c.Names[j] })
	collected := slices.Collect(maps.Keys(m))
	slices.Sort(collected)
	helped := lib.Keys(m)
	lib.Order(helped)

	var n, most, least int
	var wait time.Duration
	exact := new(big.Int)
	copied, seen, counts := map[string]int{}, map[int]struct{}{}, map[int]int{}
	for k, v := range m {
		line := v * c.Rate
		if line == 0 {
			continue
		}
		c.Total += line
		n = n + 1
		wait += time.Duration(v)
		exact.Add(exact, big.NewInt(int64(v)))
		least = min(least, v)
		if v > most {
			most = v
		}
		copied["x"+k] = copied["x"+k] + v
		seen[v] = struct{}{}
		counts[v]++
		log.Print(k)
	}
	sum := decimal.Zero
	for _, d := range c.Amounts {
		sum = sum.Add(d)
	}
	for _, l := range c.Lines {
		l.N *= 2
	}
	for k, v := range copied {
		switch {
		case v == 0:
			delete(copied, k)
		default:
			copied[k] = v / 2
		}
	}
	found := false
	for _, v := range m {
		if v == 7 {
			found = true
			break
		}
	}
	for v := range maps.Values(m) {
		if v < 0 || found {
			return 0, ErrEmpty
		}
		n += v
	}
	maps.Insert(copied, maps.All(m))
	maps.Copy(copied, maps.Clone(m))
	_ = slices.Max(slices.Collect(maps.Values(m)))
	return n, nil
}
