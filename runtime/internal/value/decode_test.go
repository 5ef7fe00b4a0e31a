package value_test

import (
	"encoding/json"
	"math/big"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/value"
)

type Embedded struct{ Depth int8 }

type awkward struct {
	*Embedded
	Text    string
	Quoted  int64   `json:",string"`
	Cased   string  `json:"text"`
	Float   float32 `json:"a-b,omitempty"`
	Bytes   []byte
	Array   [2]byte
	Empty   []int
	Keys    map[netip.Addr]*uint64
	Ints    map[int16]bool
	Big     *big.Int
	At      time.Time
	Span    time.Duration
	Raw     json.RawMessage
	Skipped int `json:"-"`
}

func FuzzDecodeAgreesWithEncodingJSON(f *testing.F) {
	f.Add("a\x00<é😀\u2028\"", int64(1<<53+1), float32(0.1), []byte{0, 255})
	f.Add("", int64(-1<<63), float32(0), []byte(nil))
	f.Fuzz(func(t *testing.T, text string, n int64, x float32, b []byte) {
		full := awkward{&Embedded{int8(n)}, text, n, text + "!", x, b, [2]byte{1, byte(n)}, []int{},
			map[netip.Addr]*uint64{netip.IPv6Loopback(): new(uint64(n)), netip.IPv4Unspecified(): nil}, map[int16]bool{int16(n): true},
			big.NewInt(n), time.Unix(n%1e9, 1).In(time.FixedZone("", 19800)), time.Duration(n), json.RawMessage(`[1.50]`), 0}
		for _, v := range []any{&full, &awkward{}, &struct{ N []json.Number }{[]json.Number{"1.50", "1e400"}}} {
			data, err := value.Encode(v)
			if err != nil {
				continue // It is refused, not altered.
			}
			got, want := reflect.New(reflect.TypeOf(v).Elem()).Interface(), reflect.New(reflect.TypeOf(v).Elem()).Interface()
			if err := value.Decode(data, got); err != nil || json.Unmarshal(data, want) != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s decodes as %+v, want %+v: %v", data, got, want, err)
			}
		}
	})
}
