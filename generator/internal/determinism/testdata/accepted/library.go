package accepted

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math/big"
	"math/rand"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"
	"time"

	"example.com/libs/decimal"
	"example.com/libs/pay"
	"example.com/libs/uuid"
	"example.com/shop/lib"
	"github.com/sagagen/sagagen/runtime/saga"
)

type settings struct {
	Retries int
	Tags    []string
}

func (s *settings) retries() int     { return s.Retries }
func (s *settings) setRetries(n int) { s.Retries = n }
func (s settings) tagged(tag string) settings {
	s.Tags = slices.Clone(s.Tags)
	s.Tags[0] = tag
	return s
}

var (
	ErrEmpty = errors.New("empty")
	sku      = regexp.MustCompile(`^\d+$`)
	lazy     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`a`) })
	prices   = map[string]int{"a": 1}
	names    = map[int]string{}
	handlers = map[string]func() int{}
	tiers    = []int{3, 1}
	hundred  = big.NewInt(100)
	minimum  big.Int
	defaults           = settings{Tags: []string{"a"}}
	escape             = strings.NewReplacer("a", "b")
	console  io.Writer = os.Stderr
	home     string
	tuned    int
	hits     int
)

func init() {
	home = os.Getenv("HOME")
	for k, v := range prices {
		names[v] = k
	}
	register("one", func() int { return 1 })
	sort.Ints(tiers)
}

func register(name string, f func() int) { handlers[name] = f }

func Tune(n int) {
	tuned = n //saga:ignore set once, before the worker starts
	hits++
}

type clock interface{ Now() time.Time }
type fixed struct{ t time.Time }
type wall struct{}
type noisy struct{}

func (f fixed) Now() time.Time { return f.t }
func (wall) Now() time.Time    { return time.Now() }
func (noisy) String() string   { return os.Getenv("A") }
func Unreached() clock         { return wall{} }

//saga:workflow
func Library(ctx saga.Context, s string, t time.Time) error {
	var b strings.Builder
	fmt.Fprintf(&b, "%v %d", prices, tiers[0])
	fmt.Println(s)
	fmt.Fprintln(os.Stderr, s)
	fmt.Fprintln(console, s)
	os.Stdout.WriteString(s)
	log.Print(s)
	escape.WriteString(new(bytes.Buffer), strconv.Itoa(handlers["one"]()))
	_ = sku.MatchString(s) && lazy().MatchString(names[1])
	new(big.Int).Mul(hundred, &minimum).Cmp(hundred)
	_ = hundred.String()
	_ = t.Add(time.Hour).Sub(saga.Now(ctx)).Round(time.Second)
	_ = time.Unix(1, 0).UTC().Format(time.RFC3339)
	_ = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC).After(t)
	_ = rand.New(rand.NewSource(7)).Intn(6)
	sum := sha256.Sum256([]byte(s))
	base64.StdEncoding.DecodeString(string(sum[:]))
	json.Marshal(&defaults)
	net.ParseIP(filepath.Join(s, "a")).IsLoopback()
	id, _ := uuid.Parse(s)
	_ = uuid.NewSHA1(uuid.Nil, id[:]).String()
	d, err := decimal.NewFromString(s)
	_ = d.Add(decimal.Zero)
	pay.ValidIBAN(s)

	mine := defaults
	mine.setRetries(defaults.retries() + tuned)
	mine.Retries++
	defaults.tagged("b")
	own := tiers
	own = slices.Clone(own)
	slices.Sort(own)
	_ = saga.Record(ctx, func() int { return hits })

	var c clock = fixed{t}
	c.Now()
	_ = noisy{}
	lib.Traced()
	lib.Quote() //saga:ignore silences all that the line calls
	if errors.Is(err, os.ErrNotExist) || os.IsTimeout(err) || errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: %s", ErrEmpty, s)
	}
	return nil
}

func current() settings { return defaults }

//saga:workflow
func Accessor(ctx saga.Context) (int, error) {
	s := current()
	s.setRetries(1)
	return s.retries(), nil
}
