package lock

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sagagen/sagagen/generator/internal/flow"
)

func golden(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("../../../testdata/golden/lock_outline/saga.lock")
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func withFlow(lines string) string {
	return "format 1\nworkflow W version=2 oldest=1\n flow\n  " + strings.ReplaceAll(lines, "\n", "\n  ") + "\nend\n"
}

func TestOrdinaryVariantsOfALockReadTheSame(t *testing.T) {
	t.Parallel()
	want := golden(t)
	for name, text := range map[string]string{
		"as written":        want,
		"CRLF and a BOM":    "\ufeff" + strings.ReplaceAll(want, "\n", "\r\n"),
		"tabs":              strings.ReplaceAll(want, "  ", "\t"),
		"trailing spaces":   strings.ReplaceAll(want, "\n", "  \n"),
		"no final new line": strings.TrimSpace(want),
	} {
		l, damage := Parse([]byte(text))
		if damage != nil {
			t.Errorf("%s: %v", name, damage)
		} else if got := string(l.Format()); got != want {
			t.Errorf("%s reads as\n%s", name, got)
		}
	}
}

func TestALockThatIsCutShortIsDamaged(t *testing.T) {
	t.Parallel()
	text := strings.TrimSpace(golden(t))
	for n := range len(text) {
		if _, damage := Parse([]byte(text[:n])); damage == nil {
			t.Errorf("accepted the first %d bytes", n)
		}
	}
}

var damagedLocks = map[string]string{
	"format 1\n<<<<<<< ours\nend\n":                         "line 2: saga.lock has a merge conflict",
	"format 2\nanything\n":                                  "line 1: saga.lock has format 2",
	"format 1\nstep A\nstep A\nend\n":                       `line 3: saga.lock is damaged: "A" is described twice`,
	"format 1\nstep A\n  takes []Trip\nend\n":               `type "Trip" is not described`,
	"format 1\nstep \"A\nend\n":                             "broken quotation",
	"format 1\nstep \x00\nend\n":                            "not text",
	"format 1\nstep A\n    takes int\n  returns int\nend\n": "line 4: saga.lock is damaged: this line is wrongly indented",
	"format 1\nworkflow W version=1 oldest=2\n flow\nend\n": "oldest is above version",
	"format 1\nworkflow W version=1 oldest=1\nend\n":        "does not finish with its flow",
	withFlow("step A"):                                      "names a step or child that is not described",
	withFlow("get 1"):                                       "names a branch",
	withFlow("label 1\nscope\n goto 1"):                     "names a label",
	withFlow("loop\n scope\n  break"):                       `unexpected "break"`,
	withFlow("sleep\nelse\n now"):                           `unexpected "else"`,
	withFlow("if since 3\n now"):                            `unexpected "if since 3"`,
	withFlow("now\n sleep"):                                 `unexpected "sleep"`,
}

func TestDamageIsNamed(t *testing.T) {
	t.Parallel()
	for text, want := range damagedLocks {
		if _, damage := Parse([]byte(text)); damage == nil || !strings.Contains(fmt.Sprintf("line %d: %s", damage.Line, damage.Message), want) {
			t.Errorf("%q gave %v, want %q", text, damage, want)
		}
	}
}

func TestManyPatchesDoNotMultiplyTheStates(t *testing.T) {
	t.Parallel()
	var outline []*flow.Item
	for n := 2; n < 42; n++ {
		outline = append(outline, &flow.Item{Kind: flow.Patched, N: n, Arms: []flow.Arm{{Items: []*flow.Item{{Kind: flow.Now}}}, {}}}, &flow.Item{Kind: flow.Sleep})
	}
	a, moves := newAutomaton(outline, run{1, 50}), 0
	if d := differ(a, a, func(_, _ *move) { moves++ }); d != nil || moves > 200 {
		t.Errorf("got difference %v after %d moves", d, moves)
	}
}

// Whatever Parse accepts can be written, read again and compared.
func FuzzParse(f *testing.F) {
	f.Add(golden(f))
	f.Add(withFlow("label 1\neither\n goto 1\nor\n unless patched 2\n  return\nrepeat\n next\ngo 1\n loop\nget 1"))
	f.Add("format 1\ntype \"#\"\n \"<<<<<<<\" map[string]*#\nend")
	for text := range damagedLocks {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		l, damage := Parse([]byte(text))
		if damage != nil {
			if damage.Line < 1 || damage.Line > strings.Count(text, "\n")+1 || damage.Fix == "" {
				t.Fatalf("unhelpful: %+v", damage)
			}
			return
		}
		again, damage := Parse(l.Format())
		if damage != nil {
			t.Fatalf("%v in\n%s", damage, l.Format())
		}
		if !bytes.Equal(again.Format(), l.Format()) {
			t.Fatalf("read\n%s\nas\n%s", l.Format(), again.Format())
		}
		for name, w := range l.workflows {
			r := run{w.oldest, w.version}
			if d := differ(newAutomaton(w.outline, r), newAutomaton(again.workflows[name].outline, r), func(_, _ *move) {}); d != nil && !d.tooLarge {
				t.Fatalf("%s differs from itself: %+v", name, d)
			}
		}
	})
}
