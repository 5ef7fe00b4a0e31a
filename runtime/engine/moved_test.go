package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/saga"
)

// set is stored as a list in no fixed order, as a marshaler that ranges over a map stores it.
type set map[string]bool

var setsStored atomic.Int32

func (s set) MarshalJSON() ([]byte, error) {
	list := slices.Sorted(maps.Keys(s))
	if setsStored.Add(1)%2 == 0 {
		slices.Reverse(list)
	}
	return json.Marshal(list)
}

func (s *set) UnmarshalJSON(data []byte) error {
	var list []string
	err := json.Unmarshal(data, &list)
	*s = set{}
	for _, member := range list {
		(*s)[member] = true
	}
	return err
}

func TestARepeatedCallHasNotMovedThoughItsMarshalerWritesItAnotherWay(t *testing.T) {
	w := newWorld(t)
	remind := bind.Step[bind.None]{Name: "remind", NoUndo: true, Do: func(context.Context, bind.Input) (bind.None, error) {
		w.note("remind")
		return bind.None{}, nil
	}}
	main := flow(func(ctx saga.Context) error {
		who := set{"ann": true, "bob": true}
		_, first := bind.Call[bind.None](ctx, pkg, "remind", &who)
		waited := do(ctx, "wait")
		_, second := bind.Call[bind.None](ctx, pkg, "remind", &who)
		return errors.Join(first, waited, second)
	})
	w.worker(main, remind).start().redeploy(main, remind).completes()
	w.expect("remind", "remind")
}
