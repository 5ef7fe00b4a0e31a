package bind_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/saga"
)

type card struct {
	Holder string
	Number string `json:"pan" saga:"secret"`
	Spare  []card `json:",omitempty"`
}

// echo passes a card through a step, a state and a signal, and fails with the signal's holder.
func (s *system) echo() []bind.Definition {
	return []bind.Definition{
		bind.Step[card]{Name: "Echo", ReadOnly: true, Do: func(_ context.Context, in bind.Input) (card, error) { return bind.Arg[card](in, 0), nil }},
		bind.Workflow[card, card]{Name: "Pay", Signals: []bind.SignalType{bind.SignalOf[card]("Card")},
			Run: func(ctx saga.Context, c card) (card, error) {
				c, err := bind.Call[card](ctx, s.pkg, "Echo", &c)
				if err != nil {
					return c, err
				}
				bind.SetState(ctx, "Card", &c)
				other, err := bind.Await[card](ctx, "Card", saga.Forever)
				if other.Holder == "4111 fails" {
					err = fmt.Errorf("card %s", other.Holder)
				}
				return card{Holder: c.Holder, Number: c.Spare[0].Number + other.Number}, err
			}},
	}
}

func TestSecretFieldsReachCodeButNotOperators(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.worker(s.echo()...)
	eng := s.caller()
	run := s.start(eng, "Pay", "id", &card{Holder: `"pan":`, Number: "4111-1", Spare: []card{{Number: `4111"2`}}})
	s.untilStatus(run, engine.Waiting)
	s.must(eng.Signal(s.ctx, "Pay", "id", "Card", json.RawMessage(`{ "PAN" : "4111-3" }`)))
	if got := result[card](s, run); got.Number != `4111"24111-3` {
		t.Errorf("the code got %+v", got)
	}
	d := s.untilStatus(run, engine.Completed)
	d.Operations[0].Key = ""
	shown, err := json.Marshal(d)
	s.must(err)
	if bytes.Contains(shown, []byte("4111-")) || bytes.Contains(shown, []byte(`4111\"`)) ||
		string(d.Input) != `{"Holder":"\"pan\":","pan":"[secret]","Spare":[{"Holder":"","pan":"[secret]"}]}` {
		t.Errorf("Describe shows %s", shown)
	}
}

func TestEncryptionHidesAllThatIsStoredAndKeysRotate(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.config.Shards = 1
	old, fresh := bytes.Repeat([]byte{1}, 32), bytes.Repeat([]byte{2}, 32)
	use := func(keys ...[]byte) {
		var err error
		s.config.Codec, err = engine.Encrypt(keys...)
		s.must(err)
	}
	use(old)
	first := s.worker(s.echo()...)
	s.untilStatus(s.start(first, "Pay", "id", &card{Holder: "4111 holder", Spare: []card{{}}}), engine.Waiting)
	first.Close()

	use(fresh, old)
	run := bind.Get(s.worker(s.echo()...), s.pkg, "Pay", "id")
	s.must(run.Send(s.ctx, "Card", &card{Holder: "4111 fails"}, nil))
	if _, err := bind.Wait[card](s.ctx, run); err == nil || err.Error() != "card 4111 fails" {
		t.Errorf("got %v", err)
	}
	var rows, readable int
	s.must(s.pool.QueryRow(s.ctx, fmt.Sprintf(`SELECT count(*), count(*) FILTER (WHERE position('4111 ' IN data) > 0)
		FROM (SELECT data FROM %[1]s.history UNION ALL SELECT data FROM %[1]s.inbox) d`, s.config.Schema)).Scan(&rows, &readable))
	if rows < 4 || readable > 0 {
		t.Errorf("%d of %d rows are readable", readable, rows)
	}

	refused := func(want string) {
		t.Helper()
		if _, err := s.caller().Describe(s.ctx, "Pay", "id"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	use(fresh)
	refused("not among those given")
	s.config.Codec = nil
	if _, err := engine.Open(s.ctx, s.pool, s.config); err == nil || !strings.Contains(err.Error(), `codec "aes1"`) {
		t.Errorf("an engine that would write in clear gave %v", err)
	}
	use(fresh)
	s.config.Codec = renamed{s.config.Codec}
	if _, err := engine.Open(s.ctx, s.pool, s.config); err == nil || !strings.Contains(err.Error(), `writes with "other"`) {
		t.Errorf("an engine with another codec gave %v", err)
	}
	_, err := s.pool.Exec(s.ctx, "UPDATE "+s.config.Schema+".history SET data = set_byte(data, 40, get_byte(data, 40) # 1)")
	s.must(err)
	use(fresh, old)
	refused("authentication failed")
}

type renamed struct{ engine.Codec }

func (renamed) Name() string { return "other" }

func TestATerminatedScheduleStartsAgainWithoutItsFirstKey(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	schedule := bind.Workflow[bind.None, bind.None]{Name: "Tick", Schedule: &bind.Schedule{Cron: "@yearly"},
		Run: func(saga.Context, bind.None) (bind.None, error) { return bind.None{}, nil }}
	for key := range byte(2) {
		var err error
		s.config.Codec, err = engine.Encrypt(bytes.Repeat([]byte{key}, 32))
		s.must(err)
		eng := s.worker(schedule)
		s.until("the schedule is planned", func() bool {
			got, _ := eng.Schedules(s.ctx)
			return len(got) == 1 && !got[0].Next.IsZero()
		})
		s.must(eng.Act(s.ctx, "Tick.schedule", "schedule", engine.Action{Kind: engine.Terminate, Actor: "test", Reason: "retired"}))
		eng.Close()
	}
}
