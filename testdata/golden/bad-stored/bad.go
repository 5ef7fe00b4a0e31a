package bad

import (
	"context"
	"fmt"
	"math/big"
	"net/url"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/sagagen/sagagen/runtime/saga"
)

type Trip struct {
	Legs []Leg
}

type Leg struct {
	Stops map[string]*Stop
}

type Stop struct {
	secret  string
	Extra   any
	Cause   error
	Done    chan int
	Notify  func()
	Phase   complex128
	ByPoint map[[2]int]string
	Totals  map[string]big.Int
	Lock    *sync.Mutex
	Other   *sync.Mutex
	Link    url.URL
}

type Audit struct{ ID string }

type hidden struct{ N int }

type Clash struct {
	Audit
	ID    string
	Name  string `json:"Title"`
	Title string
	*hidden
	*Clash
}

type Stamped struct {
	time.Time
	By string
}

type Optional struct{ *time.Time }

type Date struct{ time.Time }

func (Date) MarshalJSON() ([]byte, error) { return nil, nil }

type WriteOnly int

func (WriteOnly) MarshalText() ([]byte, error) { return nil, nil }

type ReadOnly int

func (*ReadOnly) UnmarshalJSON([]byte) error { return nil }

type Moment time.Time

//saga:step readonly
func Plan(ctx context.Context, trip Trip, clash Clash) (Stamped, error) { return Stamped{}, nil }

//saga:step readonly
func Encode(ctx context.Context, o Optional, d Date, w WriteOnly, r ReadOnly, m Moment) error {
	return nil
}

//saga:step
func Misplaced(ctx context.Context, id string, tx pgx.Tx, again context.Context) error { return nil }

//saga:compensate Misplaced
func Undo(context.Context) (any, error) { return nil, nil }

//saga:signal Flow
type Approval struct{ by string }

//saga:state Flow
type Progress map[string]any

//saga:workflow
func Flow(ctx saga.Context, in []fmt.Stringer) error {
	saga.Record(ctx, func() any { return 1 })
	return nil
}

type Level int

func (Level) MarshalText() ([]byte, error) { return nil, nil }

type Price struct{ Cents int }

func (Price) MarshalJSON() ([]byte, error) { return nil, nil }
func (Price) UnmarshalJSON([]byte) error   { return nil }

//saga:step readonly
func Count(ctx context.Context, byLevel map[Level]int, price Price) error { return nil }

type Token struct{ value string }

type Ticket struct{ row int }

func once[T any](ctx saga.Context, v T) []T { return saga.Record(ctx, func() []T { return []T{v} }) }

type memo[T any] struct{}

func (memo[T]) get(ctx saga.Context, v T) []T { return once(ctx, v) }

//saga:workflow
func Generic(ctx saga.Context) error {
	once(ctx, Token{})
	memo[Ticket]{}.get(ctx, Ticket{})
	return nil
}
