package history

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// filled returns an event with every field set, so that one which the format forgets is noticed.
func filled() (e Event) {
	n := 0
	var fill func(v reflect.Value)
	fill = func(v reflect.Value) {
		switch n++; {
		case v.CanInt():
			v.SetInt(int64(n))
		case v.CanUint():
			v.SetUint(uint64(n%200 + 1))
		case v.Kind() == reflect.Bool:
			v.SetBool(true)
		case v.Kind() == reflect.String:
			v.SetString(strings.Repeat("\x00\xff", n))
		case v.Kind() == reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem())
		case v.Kind() == reflect.Struct:
			for _, field := range v.Fields() {
				fill(field)
			}
		default:
			if v.Kind() == reflect.Slice {
				v.Set(reflect.MakeSlice(v.Type(), 2, 2))
			}
			for i := range v.Len() {
				fill(v.Index(i))
			}
		}
	}
	fill(reflect.ValueOf(&e).Elem())
	return e
}

func encode(t testing.TB, events ...Event) []byte {
	t.Helper()
	row, err := Format{}.Encode(events)
	if err != nil {
		t.Fatal(err)
	}
	return row
}

func TestEveryFieldAndTimeSurvivesTheFormat(t *testing.T) {
	t.Parallel()
	const now = 1_800_000_000_000_000
	events := []Event{filled(), {At: now, Due: now}, {At: now, Due: Never}, {At: now - 1, Due: 1}, {}, {Safety: Safety{Order: -1}}}
	if got, err := (Format{}).Decode(nil, encode(t, events...)); !reflect.DeepEqual(got, events) {
		t.Errorf("decoded %+v, %v; want %+v", got, err, events)
	}
}

func TestACutOrUnknownRowIsRefused(t *testing.T) {
	t.Parallel()
	row := encode(t, filled())
	bad := [][]byte{nil, {formatVersion + 1, 0}, {formatVersion, 0, 0, 0, 0x80}, []byte("\x01\x03zip")}
	for n := 3; n < len(row); n++ {
		bad = append(bad, row[:n])
	}
	for _, row := range bad {
		if _, err := (Format{}).Decode(nil, row); err == nil {
			t.Fatalf("%q was accepted", row)
		}
	}
}

// story is a run whose one step is in doubt.
var story = []Event{{Kind: Started}, {Kind: Began, Target: 1}, {Kind: Called, Call: CallStep, Name: "pay"},
	{Kind: Attempted, Op: 1, Safety: Safety{Traits: HasUndo}}, {Kind: AttemptEnded, Op: 1, Ending: Doubt}}

func TestAnIllegalTransitionIsRefused(t *testing.T) {
	t.Parallel()
	if s, err := Fold("w", UID{}, story); err != nil || !s.Ops[1].Step.Doubt {
		t.Fatalf("the story does not end in doubt: %v", err)
	}
	for name, more := range map[string][]Event{
		"an unknown kind":         {{Kind: 200}},
		"an unknown operation":    {{Kind: Settled, Op: 2}},
		"an end with no attempt":  {{Kind: AttemptEnded, Op: 1}},
		"two attempts at once":    {{Kind: Attempted, Op: 1}, {Kind: Attempted, Op: 1}},
		"an attempt once settled": {{Kind: Settled, Op: 1}, {Kind: Attempted, Op: 1}},
		"a call after the return": {{Kind: Returned}, {Kind: Called, Call: CallNow}},
		"an event after the end":  {{Kind: Ended, Name: string(Terminated)}, {Kind: Expired}},
	} {
		if _, err := Fold("w", UID{}, slices.Concat(story, more)); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

// Whatever decodes must fold without a panic, and keep its meaning when it is written again.
func FuzzRow(f *testing.F) {
	f.Add(encode(f, filled()))
	f.Add(encode(f, story...))
	f.Fuzz(func(t *testing.T, row []byte) {
		events, err := Format{}.Decode(nil, row)
		if err != nil {
			return
		}
		once := encode(t, events...)
		if again, err := (Format{}).Decode(nil, once); err != nil || !slices.Equal(encode(t, again...), once) {
			t.Errorf("%+v became %+v: %v", events, again, err)
		}
		_, _ = Fold("w", UID{}, Current(events))
	})
}

func TestAValueThatIsInARowTwiceIsStoredOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pick := func() []byte { return bytes.Repeat([]byte{'a' + byte(random.IntN(6))}, minShared-1+random.IntN(2)) }
	for range 500 {
		events := make([]Event, 1+random.IntN(8))
		for i := range events {
			events[i].Content = Content{Value: pick(), Args: [][]byte{pick(), pick()}, Owed: []Debt{{Value: pick()}}}
		}
		if got, err := (Format{}).Decode(nil, encode(t, events...), encode(t, events...)); err != nil || !reflect.DeepEqual(got, slices.Concat(events, events)) {
			t.Fatalf("got %+v, %v, want twice %+v", got, err, events)
		}
	}
	a, b := strings.Repeat("a", 32), strings.Repeat("b", 32)
	row := encode(t, Event{Content: Content{Value: []byte(a), Args: [][]byte{[]byte(b), []byte(a), []byte(b)}}})
	if want := "\x01\x00\x00\x00\x01\x03\x00\x00@" + a + "\x06@" + b + "\x03\x01"; string(row) != want {
		t.Errorf("got %q, want %q", row, want)
	}
	row[len(row)-1] = 5 // The third latest of two.
	if _, err := (Format{}).Decode(nil, row); err == nil {
		t.Error("a repeat of nothing was read")
	}
}
