package frozen

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/sagagen/sagagen/runtime/engine"
	shop "github.com/sagagen/sagagen/testdata/frozen/v1"
)

func TestTheFirstFormatsDatabaseShowsWhatItDidAndDropsRepeats(t *testing.T) {
	t.Parallel()
	ctx, once := t.Context(), engine.SignalKey("once")
	pool, cfg := thaw(t)
	eng := open(t, pool, cfg)

	_, err := shop.StartCheckout(ctx, eng, "pending", order(""))
	must(t, err)
	must(t, shop.PublishToured(ctx, eng, "published", shop.Toured{By: "a service"}))
	must(t, shop.GetCheckout(eng, "signalled").SendConfirmation(ctx, shop.Confirmation{}, once))
	_, err = shop.StartCheckout(ctx, eng, "compensated", order("wait"), shop.WithConfirmation(shop.Confirmation{}), once)
	must(t, err)
	if r, err := shop.GetCheckout(eng, "completed").AskConfirmation(ctx, shop.Confirmation{}, once); err != nil || r.Cents != cents {
		t.Errorf("the stored reply is %+v: %v", r, err)
	}

	fields := map[string]bool{}
	want := parse(t, read(t, "shown.jsonl"), func(field string) bool { fields[field] = true; return !slices.Contains(unstored, field) })
	// A release may show more than the first did.
	got := parse(t, show(t, eng), func(field string) bool { return fields[field] && !slices.Contains(unstored, field) })
	if len(got) != len(want) {
		t.Fatalf("%d things are shown, want %d", len(got), len(want))
	}
	for i := range want {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Errorf("line %d of shown.jsonl:\n got %v\nwant %v", i+1, got[i], want[i])
		}
	}
}

// unstored are the fields that follow from the time, or from a release's own rules and wording.
var unstored = []string{"unserved", "current", "actions", "text", "revision"}

// show returns all that operators see of a database, as lines of JSON.
func show(t *testing.T, eng *engine.Engine) []byte {
	var lines bytes.Buffer
	add := func(v any, err error) { must(t, errors.Join(err, json.NewEncoder(&lines).Encode(v))) }
	ctx := t.Context()
	add(eng.Workflows(ctx))
	add(eng.Queues(ctx))
	add(eng.Schedules(ctx))
	add(eng.Findings(ctx, engine.FindingFilter{Closed: true}))
	for run, err := range eng.Runs(ctx, engine.Filter{}) {
		add(run, err)
		add(eng.Describe(ctx, run.Workflow, run.ID))
	}
	return lines.Bytes()
}

// parse decodes lines of JSON, with only the fields to keep.
func parse(t *testing.T, lines []byte, keep func(field string) bool) (values []any) {
	d := json.NewDecoder(bytes.NewReader(lines))
	for d.UseNumber(); d.More(); {
		var v any
		must(t, d.Decode(&v))
		values = append(values, v)
	}
	prune(values, keep)
	return values
}

func prune(v any, keep func(field string) bool) {
	parts, _ := v.([]any)
	if object, ok := v.(map[string]any); ok {
		maps.DeleteFunc(object, func(field string, _ any) bool { return !keep(field) })
		parts = slices.Collect(maps.Values(object))
	}
	for _, part := range parts {
		prune(part, keep)
	}
}
