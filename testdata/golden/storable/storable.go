// Package storable has types that must not be refused.
package storable

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math/big"
	"net/netip"
	"time"
)

type Money struct{ cents int64 }

func (m Money) MarshalText() ([]byte, error)     { return fmt.Append(nil, m.cents), nil }
func (m *Money) UnmarshalText(text []byte) error { return json.Unmarshal(text, &m.cents) }

type Stamped struct {
	time.Time
	By string
}

func (s Stamped) MarshalJSON() ([]byte, error)  { return json.Marshal([]any{s.Time, s.By}) }
func (s *Stamped) UnmarshalJSON(b []byte) error { return json.Unmarshal(b, &[]any{&s.Time, &s.By}) }

type (
	base struct{ ID string }
	Day  struct{ time.Time }
	Tree struct{ Children []*Tree }
	List []List
)

type Value struct {
	base
	*Tree
	Day      Day
	Stamped  Stamped
	Rates    map[Money]Money
	Totals   map[int]*big.Int
	Columns  map[netip.Addr][]big.Int
	Total    big.Int
	Raw      json.RawMessage
	Number   json.Number
	Nullable sql.Null[time.Time]
	List     List
	Dash     string   `json:"-,"`
	Other    string   `json:"id"`
	Done     chan int `json:"-"`
	cache    any      `json:"-"`
	_        int
	noCopy   struct{}
}

//saga:step readonly
func Echo(ctx context.Context, v Value) (*Value, error) { return &v, nil }
