package lib

import (
	"sort"
	"time"

	"example.com/shop/deep"
	"github.com/sagagen/sagagen/runtime/saga"
)

var (
	Rate, Late, Sibling, FromFlag, Fixed int
	Fees                                 = map[string]int{}
)

func Quote() int64 { return deep.Stamp() }

type Clock interface{ Now() time.Time }

func RealClock() Clock { return deep.Wall{} }

func Keys[M ~map[K]V, K comparable, V any](m M) []K {
	var keys []K
	for k := range m {
		keys = append(keys, k)
	}
	return keys
}

func Order(s []string)                           { sort.Strings(s) }
func Bump(m map[string]int)                      { m["n"]++ }
func Once[T any](ctx saga.Context, f func() T) T { return saga.Record(ctx, f) }

func Try(ctx saga.Context, f func(saga.Context) error) error {
	return saga.Scope(ctx, func(ctx saga.Context) error { return f(ctx) })
}

func Traced() {
	_ = time.Now() //saga:ignore only traced
}

func Any(m map[string]int, test func(int) bool) bool {
	for _, v := range m {
		if test(v) {
			return true
		}
	}
	return false
}

func Descending(s []int) { sort.Sort(sort.Reverse(sort.IntSlice(s))) }
