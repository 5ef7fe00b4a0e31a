package accepted

import (
	"fmt"
	"iter"
	"maps"
	"math/rand"
	"net/url"
	"os"
	"slices"
	"sort"
	"time"

	"example.com/shop/lib"
	"github.com/sagagen/sagagen/runtime/saga"
)

type nameSet map[string]struct{}

func (s nameSet) Add(name string) { s[name] = struct{}{} }

func (s nameSet) All() iter.Seq[string] {
	return func(yield func(string) bool) {
		for name := range s {
			if !yield(name) {
				return
			}
		}
	}
}

func (s nameSet) list() (names []string) {
	for name := range s {
		names = append(names, name)
	}
	return
}

func inOrder(names []string) []string {
	sort.Strings(names)
	return names
}

//saga:workflow
func SortedInTheEnd(ctx saga.Context, m map[string]int) (string, error) {
	searched := slices.Collect(maps.Keys(m))
	if slices.Contains(searched, "") {
		return "", nil
	}
	fmt.Println("found", searched)
	searched = slices.Sorted(slices.Values(searched))
	several := slices.Collect(maps.Keys(m))
	if len(several) > 1 {
		several = inOrder(several)
	}
	either, cases := slices.Collect(maps.Values(m)), slices.Collect(maps.Values(m))
	if len(m) == 1 {
		sort.Ints(either)
	} else if len(m) == 2 {
		slices.Sort(either)
	} else {
		lib.Descending(either)
	}
	switch len(m) {
	case 1:
		sort.Ints(cases)
	default:
		lib.Descending(cases)
	}
	var all, sofar []string
	for range 2 {
		_ = fmt.Sprint(sofar)
		for k := range m {
			all = append(all, k)
			sofar = append(sofar, k)
		}
		sort.Strings(sofar)
	}
	sort.Strings(all)
	var front, back []string
	for range 2 {
		back = front
		front = slices.AppendSeq(back, maps.Keys(m))
	}
	return fmt.Sprint(all, searched, several, either, cases), nil
}

//saga:workflow
func Entries(ctx saga.Context, due map[string]time.Time) (string, error) {
	names, query, days := nameSet{}, url.Values{}, map[string]int{}
	day := func(t time.Time) int { return t.Day() + len(due) }
	var last time.Time
	for name, t := range due {
		names.Add(t.Month().String())
		query.Set(name, t.String())
		days[name] = day(t)
		fmt.Fprintln(os.Stderr, name)
		if t.After(last) {
			last = t
		}
	}
	lib.Any(days, func(day int) bool { return day == last.Day() })
	dice := rand.New(rand.NewSource(1))
	return fmt.Sprint(slices.Sorted(names.All()), inOrder(names.list()), query.Encode(), saga.Record(ctx, dice.Int), saga.Record(ctx, dice.Int)), nil
}
