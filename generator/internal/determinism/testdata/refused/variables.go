package refused

import (
	"context"
	"encoding/json"
	"flag"
	"math/big"
	"math/rand"
	"os"

	"example.com/shop/lib"
	"github.com/sagagen/sagagen/runtime/saga"
)

type cache struct{ entries map[string]int }

func (c *cache) put(k string)     { c.entries[k]++ }
func (c *cache) get(k string) int { return c.entries[k] }

type store interface {
	put(string)
	get(string) int
}

var (
	limit, count, later int
	config, aliased     struct{ N int }
	table                     = map[string]int{}
	bumped                    = map[string]int{}
	shared                    = &cache{}
	behind              store = &cache{}
	total                     = new(big.Int)
	dice                      = rand.New(rand.NewSource(1))
	region                    = os.Getenv("REGION") // want Variables → region → os.Getenv
	zone                string
	verbose             bool
)

func init() {
	z := os.Getenv("ZONE") // want Variables → zone → init → os.Getenv
	zone = z
	flag.BoolVar(&verbose, "v", false, "") // want Variables → verbose → init → flag.BoolVar
	go func() { later++ }()
}

func SetLimit(n int) { limit = n }

//saga:step no-undo
func Reload(ctx context.Context) error {
	delete(table, "a")
	lib.Bump(bumped)
	shared.put("a")
	behind.put("a")
	total.Add(total, total)
	p := &aliased
	p.N++
	lib.Rate = 2
	return json.Unmarshal(nil, &config)
}

//saga:workflow
func Variables(ctx saga.Context) error {
	_ = limit           // want reads a package variable that SetLimit writes (variables.go:46): Variables → limit
	_ = table["a"]      // want that Reload writes
	_ = bumped["a"]     // want that Reload writes
	_ = shared.get("a") // want that Reload writes
	_ = behind.get("a") // want that Reload writes
	_ = total.Sign()    // want that Reload writes
	_ = aliased.N       // want that Reload writes
	_ = config.N        // want that Reload writes
	_ = lib.Rate        // want that Reload writes
	_ = later           // want that init writes
	count++             // want writes a package variable: Variables → count
	dice.Int()          // want writes a package variable
	lib.Fees["a"] = 1   // want writes a package variable: Variables → lib.Fees
	_, _, _ = region, zone, verbose
	_ = lib.Late + lib.Sibling + lib.FromFlag + lib.Fixed
	return nil
}

var single cache

func instance() *cache {
	return &single // want that Warm writes
}

func Warm() { instance().put("a") }

//saga:workflow
func Accessor(ctx saga.Context) (int, error) { return instance().get("a"), nil }
