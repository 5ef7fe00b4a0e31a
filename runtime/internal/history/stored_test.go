package history

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

// What these tests expect is in users' databases. They may gain cases, and none may change.

func TestStoredNumbersAndWordsNeverChange(t *testing.T) {
	t.Parallel()
	const upTo10 = "1 2 3 4 5 6 7 8 9 10"
	const bits = "1 2 4 8 16 32 64 128 256"
	for _, c := range []struct {
		values any
		want   string
	}{
		{[]Kind{Rewound, Started, Began, Ended, Called, Returned, Attempted, AttemptEnded, Settled, Published, Expired, Reporting, Delivered,
			Halted, Stopped, Acted, Signaled, Canceled, Reported, Admitted, Replied, Progressed, Delegated, Sending, Pivoting},
			"0 " + upTo10 + " 11 12 13 14 15 16 17 18 19 20 21 22 23 24"},
		{[]Call{CallRoot, CallStep, CallSleep, CallAwait, CallChild, CallScope, CallGo, CallCancel, CallCommit, CallEscalate, CallNow,
			CallRecord, CallPatched, CallSend, CallEmit}, "0 " + upTo10 + " 11 12 13 14"},
		{[]Role{Do, Probe, Undo, Start, Cancel, Report, Send}, "0 1 2 3 4 5 6"},
		{[]Ending{Success, Rejection, Failure, Doubt, Died, Aborted, NotFound, Absent, Unstorable, Unreadable}, upTo10},
		{[]Reason{InDoubt, UndoFailed, Pivoted, Escalated, Panicked, Diverged, TooLong, Deaths, Hung, BadValue, StepPanicked}, upTo10 + " 11"},
		{[]Flags{Shielded, Detached, Continued, ParallelUndo, ContinueUndo, Panic, PivotOpen, PivotDone, InReview, Final, Refused, Delayed,
			Queued, Undoes, Lasting}, bits + " 512 1024 2048 4096 8192 16384"},
		{[]Traits{Idempotent, ReadOnly, Transactional, Pivot, NoUndo, CleanErrors, HasProbe, HasUndo, UndoBefore}, bits},
		{[]Action{Retry, Confirm, Deny, Skip, Unwind, Terminate}, "retry confirm deny skip unwind terminate"},
		{[]Status{Pending, Running, Waiting, Compensating, NeedsReview, Completed, Compensated, Terminated},
			"pending running waiting compensating needs_review completed compensated terminated"},
	} {
		var got []string
		for _, v := range reflect.ValueOf(c.values).Seq2() {
			if v.CanUint() {
				got = append(got, fmt.Sprint(v.Uint()))
			} else {
				got = append(got, v.String())
			}
		}
		if got := strings.Join(got, " "); got != c.want {
			t.Errorf("%T is %s, want %s", c.values, got, c.want)
		}
	}
}

func TestARowOfTheFirstFormatIsStillRead(t *testing.T) {
	t.Parallel()
	// The first event has every field, each with a value of its own. The second repeats the fourth latest value.
	long := func(s string) []byte { return []byte(strings.Repeat(s, 32)) }
	want := []Event{{
		Kind: 1, Call: 2, Role: 3, Ending: 4, Reason: 5, Flags: 6, At: 7, Due: 9, Op: 10, Target: 11, Seq: 12, Name: "name", Actor: "actor",
		Safety: Safety{Traits: 13, Order: -14, Settle: 15, KeyLife: 16},
		Link:   &Link{Workflow: "workflow", ID: "id", UID: UID([]byte("the linked run..")), Op: 17},
		Content: Content{
			Value: long("v"), Args: [][]byte{long("a"), []byte("short"), long("b")}, Text: "text", Values: []Pair{{Key: "key", Value: "value"}},
			Err: &Error{Text: "error", Marks: []Mark{{Name: "mark", Value: []byte("fields")}}, Exact: true},
			Owed: []Debt{{Workflow: "home", Name: "step", Key: UID([]byte("the step's key..")), Safety: Safety{Traits: 18},
				Args: [][]byte{[]byte("argument")}, Value: long("r")}},
		},
	}, {Kind: 19, At: 6, Due: Never, Content: Content{Value: long("v")}}}
	v, a, b, r := string(long("v")), string(long("a")), string(long("b")), string(long("r"))
	row := "\x01\x00\xf7\xff\x01\x02\x0e\n\x14\x04\x06\b\n\f\x16\x18\bname\nactor\x0f\x00\x00\x1a\x1b\x1e " +
		"\x0f\x00\x00\x10workflow\x04idthe linked run..\"" +
		"?\x00\x00@" + v + "\x06@" + a + "\nshort@" + b + "\a\x00\x00\nerror\x02\x03\x00\x00\bmark\ffields\btext" +
		"\x02?\x00\x00\bhome\bstepthe step's key..\x01\x00\x00$\x02\x10argument@" + r + "\x02\x03\x00\x00\x06key\nvalue" +
		"\v\x00\x01&\x01\x01\x00\x00\a"
	if got, err := (Format{}).Decode(nil, []byte(row)); !reflect.DeepEqual(got, want) {
		t.Errorf("decoded %+v, %v; want %+v", got, err, want)
	}
}
