package accepted

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"
	"sort"
	"strings"
	"time"

	"example.com/shop/steps"
	"github.com/sagagen/sagagen/runtime/saga"
)

type entry struct {
	Name  string
	Count int
}

func (e entry) before(f entry) bool { return e.Name < f.Name }

//saga:workflow
func BreaksTies(ctx saga.Context, m map[string]int, byName map[string]entry) error {
	_ = slices.SortedFunc(maps.Keys(m), func(a, b string) int { return cmp.Or(m[a]-m[b], strings.Compare(a, b)) })
	_ = slices.SortedFunc(maps.Values(byName), func(a, b entry) int { return cmp.Compare(a.Name, b.Name) })
	var all, more []entry
	for k, v := range m {
		all = append(all, entry{k, v})
		more = append(more, entry{Name: k})
	}
	slices.SortFunc(all, func(a, b entry) int { return cmp.Or(a.Count-b.Count, cmp.Compare(a.Name, b.Name)) })
	sort.Slice(more, func(i, j int) bool { return more[i].before(more[j]) })
	keys := slices.Sorted(maps.Keys(m))
	sort.SliceStable(keys, func(i, j int) bool { return m[keys[i]] < m[keys[j]] })
	return nil
}

func due(ms int64) time.Time { return time.UnixMilli(ms).Add(time.Hour) }

//saga:workflow
func Instants(ctx saga.Context, ms int64) (time.Time, error) {
	at := time.UnixMilli(ms)
	if log.Print(at); at.IsZero() || saga.Now(ctx).After(at) {
		return at.UTC(), nil
	}
	at = at.Add(time.Minute)
	moved := time.Unix(ms, 0)
	moved = moved.In(time.UTC)
	_ = moved.Format(time.Kitchen)
	return moved, saga.Sleep(ctx, due(ms).Sub(at))
}

type printer interface{ io.Writer }

//saga:workflow
func Handles(ctx saga.Context, items []int) (err error) {
	var out printer = os.Stdout
	fmt.Fprintln(out, "begun")
	for range 3 {
		if err = steps.SendStep(ctx); err == nil {
			break
		}
	}
	switch err := steps.SendStep(ctx); {
	case errors.Is(err, io.EOF):
	}
	var errs []error
	for _, item := range items {
		_, err := steps.ChargeStep(ctx, item)
		errs = append(errs, err)
	}
	failure := steps.SendStep(ctx)
	for _, err := range []error{failure} {
		errs = append(errs, err)
	}
	if err = steps.SendStep(ctx); len(errs) > 0 {
		return
	}
	return errors.Join(errs...)
}
