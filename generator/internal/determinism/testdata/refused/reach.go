package refused

import (
	"encoding/json"
	"fmt"
	"math/rand"
	"os"
	"sort"
	"time"

	"example.com/shop/lib"
	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:workflow
func Reach(ctx saga.Context) error {
	helper(3)
	lib.Quote()   // want reads the clock: Reach → lib.Quote → deep.Stamp → time.Now (deep/deep.go:5)
	f := time.Now // want reads the clock
	f()
	func() { rand.Int() }() // want uses random numbers
	now()
	rules["a"]()
	m := meter{}.read
	m()
	lib.RealClock().Now() // want Reach → deep.Wall.Now → time.Now
	for _, p := range []pricer{&live{}} {
		p.price()
	}
	generic(viaParam{})
	_ = fmt.Sprint(struct{ L []label }{})
	json.Marshal(encoded{})
	sort.Sort(shuffled{})
	return failure{}
}

//saga:workflow
func SharesHelper(ctx saga.Context) error {
	helper(1)
	return nil
}

func helper(n int) {
	if n > 0 {
		helper(n - 1)
	}
	time.Now() // want Reach → helper → time.Now
}

var now = time.Now // want Reach → now → time.Now

var rules = map[string]func() int{"a": rand.Int} // want Reach → rules → rand.Int

type meter struct{}

func (meter) read() { os.Getpid() } // want Reach → meter.read → os.Getpid

type pricer interface{ price() int }
type live struct{}
type viaParam struct{}

func (*live) price() int    { return rand.Int() } // want Reach → live.price → rand.Int
func (viaParam) price() int { return rand.Int() } // want viaParam.price → rand.Int
func generic[T pricer](v T) { v.price() }

type label int
type failure struct{}
type encoded struct{}
type shuffled []int

func (label) String() string                 { return os.Getenv("LANG") }   // want Reach → label.String
func (failure) Error() string                { return time.Now().String() } // want Reach → failure.Error
func (encoded) MarshalJSON() ([]byte, error) { return os.ReadFile("a") }    // want Reach → encoded.MarshalJSON
func (shuffled) Len() int                    { return 0 }
func (shuffled) Swap(i, j int)               {}
func (shuffled) Less(i, j int) bool          { return rand.Int() > 0 } // want Reach → shuffled.Less

type boxed struct{}
type box[T pricer] struct{ v T }

func (boxed) price() int   { return rand.Int() } // want Generic → box.open → boxed.price → rand.Int
func (b box[T]) open() int { return b.v.price() }

var source lib.Clock = stopwatch{}

type stopwatch struct{}

func (stopwatch) Now() time.Time { return time.Now() } // want Generic → stopwatch.Now → time.Now

//saga:workflow
func Generic(ctx saga.Context) error {
	box[boxed]{}.open()
	source.Now()
	return nil
}
