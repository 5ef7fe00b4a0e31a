package value

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

type order struct {
	Note  string `json:"note"`
	Cents int64
	Rates map[string][]float64
	At    time.Time
	Next  *order
}

func FuzzAValueIsKeptExactlyOrRefused(f *testing.F) {
	f.Add("\x00🚀\ufffd\\ufffd", "k", int64(1<<53+1), 0.1)
	f.Add("\xff", "", int64(0), 0.0)
	f.Add("", "\xff", int64(0), 0.0)
	f.Add("", "", int64(0), math.NaN())
	f.Fuzz(func(t *testing.T, note, key string, cents int64, rate float64) {
		want := order{Note: note, Cents: cents, Rates: map[string][]float64{key: {rate}}}
		data, err := Encode(&want)
		if !utf8.ValidString(note) || !utf8.ValidString(key) || math.IsNaN(rate) || math.IsInf(rate, 0) {
			if err == nil || !strings.Contains(err.Error(), "order.") {
				t.Fatalf("%+v gave %s, %v; want an error that names the field", want, data, err)
			}
			return
		}
		var got order
		err = errors.Join(err, Decode(data, &got), fitsShape(Shape(reflect.TypeFor[order]()), data))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%+v became %+v: %v", want, got, err)
		}
	})
}

func TestAValueThatRefersToItselfIsRefused(t *testing.T) {
	t.Parallel()
	var loop order
	loop.Next = &loop
	if _, err := Encode(&loop); err == nil || !strings.Contains(err.Error(), "refers to itself") {
		t.Errorf("the error is %v", err)
	}
}

func TestAShapeRefusesWhatItsTypeRefuses(t *testing.T) {
	t.Parallel()
	typ := reflect.TypeFor[order]()
	for _, data := range []string{``, `null`, `[]`, `{} {}`, `{"Cent": 1}`, `{"Cents": 1.5}`, `{"At": "noon"}`, `{"Rates": {"k": 1}}`, "{\"note\": \"\xff\"}"} {
		if Check(typ, []byte(data)) == nil || fitsShape(Shape(typ), []byte(data)) == nil {
			t.Errorf("%q was accepted", data)
		}
	}
}

type limitError struct{ Over float64 }

func (limitError) Error() string { return "over the limit" }

func TestKnownErrorsKeepTheirIdentityAndOthersTheirText(t *testing.T) {
	t.Parallel()
	mine, theirs := errors.New("full"), errors.New("full")
	table := Builtin.With(Sentinel("a.io/x", "ErrFull", &mine), Sentinel("a.io/y", "ErrFull", &theirs), Type[limitError]("a.io/x", "limitError"))
	stored := func(err error) error { return table.Decode("a.io/x", table.Encode("a.io/x", err)) }

	for _, err := range []error{nil, mine, theirs, ErrTimeout, limitError{2}} {
		if got := stored(err); got != err { //nolint:errorlint // A bare error must stay bare.
			t.Errorf("%#v became %#v", err, got)
		}
	}
	both := stored(stored(fmt.Errorf("%w and %w", theirs, limitError{2})))
	if limit, _ := errors.AsType[limitError](both); limit.Over != 2 || !errors.Is(both, theirs) || errors.Is(both, mine) {
		t.Errorf("a wrapped error became %#v", both)
	}
	if text := stored(limitError{math.NaN()}).Error(); !strings.Contains(text, "cannot be stored") {
		t.Errorf("an error that lost its fields says %q", text)
	}
	if text := stored(errors.New(strings.Repeat("€", maxText))).Error(); len(text) > maxText+20 || !utf8.ValidString(text) {
		t.Errorf("a long text was cut badly, to %d bytes", len(text))
	}
}

func fitsShape(shape, data []byte) error {
	_, err := FromJSON(shape, data)
	return err
}

type overError[T any] struct{ Over T }

func (overError[T]) Error() string { return "over the limit" }

func TestAGenericErrorKeepsItsIdentityInAnotherPackage(t *testing.T) {
	known := Errors{Type[overError[time.Month]]("shop/pay", "overError[time.Month]")}
	stored := Absolute("shop/pay", known.Encode("shop/pay", overError[time.Month]{time.May}))
	if got, ok := errors.AsType[overError[time.Month]](known.Decode("shop/orders", stored)); !ok || got.Over != time.May {
		t.Errorf("got %v, %v from %+v", got.Over, ok, stored)
	}
}
