// Package history defines the events of a run, their stored form, and the one
// fold that turns them into the run's state. Live execution, replay, operator
// actions and Describe all use that fold. The package does no I/O and imports
// nothing else of the runtime.
package history

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math"
	"time"
)

// Kind says what an event records. The numbers are stored.
type Kind uint8

// Rewound is never stored. [Current] gives it to the events that a retry took back.
const Rewound Kind = 0

// Events that frame a run.
const (
	Started Kind = 1 // Value: input. Link: parent. After continue-as-new also Owed, Due, Seq and Target, the generation.
	Began   Kind = 2 // First execution. Target: version. Due: deadline.
	Ended   Kind = 3 // Name: status. Err. Value, unless the root's Returned is in the same row.
)

// Events that workflow code causes. Replay must cause the same ones.
const (
	Called   Kind = 4 // Creates an operation of kind Call in scope Op.
	Returned Kind = 5 // The body of scope Op returned.
)

// Events that the executor decides. Replay only reads them.
const (
	Attempted    Kind = 6  // An attempt at Op in Role may begin, and ends by Due.
	AttemptEnded Kind = 7  // Due: when to try again.
	Settled      Kind = 8  // Op has its outcome.
	Published    Kind = 9  // State Name is now Value.
	Expired      Kind = 10 // The deadline passed.
	Reporting    Kind = 11 // The parent is to be told Flags. Target: the pivots below that operation are announced.
	Delivered    Kind = 12 // What Op had to send in Role has arrived.
	Halted       Kind = 13 // Workflow code cannot go on, for Reason.
	Stopped      Kind = 14 // Op needs review, for Reason. Value: the shape of its result.
	Acted        Kind = 15 // An operator did Name to Op. A retry after a pivot rewinds to event Target.
)

// More events that the executor decides.
const (
	Replied    Kind = 20 // The signal with key Name is answered by Value or Err.
	Progressed Kind = 21 // Step Op has got as far as Value.
	Delegated  Kind = 22 // Creates the child that undoes step Op.
	Sending    Kind = 23 // The delivery of Op may be made.
)

// Events that arrive by mail. Seq is the place in the run's inbox.
const (
	Signaled Kind = 16 // Text: its key, if it has one.
	Canceled Kind = 17
	Reported Kind = 18 // The child of Op tells its Flags, and with Final its outcome.
	Admitted Kind = 19 // The run's queue lets it begin.
	Pivoting Kind = 24 // Run Name, somewhere under the child in Link, tells the Flags of its pivot.
)

// Event is one fact of a history. Which fields matter depends on Kind.
type Event struct {
	Kind   Kind
	Call   Call
	Role   Role
	Ending Ending
	Reason Reason
	Flags  Flags
	At     Time
	Due    Time
	Op     int
	Target int
	Seq    int
	Name   string
	Actor  string
	Safety Safety
	Link   *Link
	Content
}

// Content is the part of an event that may hold users' data. Values are JSON.
type Content struct {
	Value  []byte
	Args   [][]byte
	Err    *Error
	Text   string
	Owed   []Debt
	Values []Pair
}

// Pair is a request value that travels with a run.
type Pair struct{ Key, Value string }

// Call is a kind of durable operation. The numbers are stored.
type Call uint8

// The operations of workflow code.
const (
	CallRoot     Call = 0
	CallStep     Call = 1
	CallSleep    Call = 2
	CallAwait    Call = 3
	CallChild    Call = 4
	CallScope    Call = 5
	CallGo       Call = 6
	CallCancel   Call = 7 // Target: the branch.
	CallCommit   Call = 8
	CallEscalate Call = 9
	CallNow      Call = 10
	CallRecord   Call = 11
	CallPatched  Call = 12 // Target: the version.
	CallSend     Call = 13 // Link: the run. Text: the signal.
	CallEmit     Call = 14
)

func (c Call) String() string {
	return name(c, "workflow", "step", "sleep", "signal", "child", "scope", "branch", "cancel",
		"commit", "escalate", "now", "record", "patched", "send", "emit")
}

// Role is what a task does for its operation. The numbers are stored.
type Role uint8

// The first three roles are attempts at user functions; the rest are deliveries.
const (
	Do     Role = 0
	Probe  Role = 1
	Undo   Role = 2
	Start  Role = 3 // Create the child.
	Cancel Role = 4 // Cancel the child.
	Report Role = 5 // Tell the parent.
	Send   Role = 6 // Signal another run, or publish an event.
)

func (r Role) String() string {
	return name(r, "step", "probe", "compensation", "start", "cancel", "report", "send")
}

// Ending is how an attempt ended. The numbers are stored.
type Ending uint8

// The endings of an attempt.
const (
	Success    Ending = 1
	Rejection  Ending = 2
	Failure    Ending = 3  // Nothing happened.
	Doubt      Ending = 4  // It may have happened.
	Died       Ending = 5  // Its worker died, or lost its lease or its transaction. It uses up no attempt.
	Aborted    Ending = 6  // It was recorded but never began.
	NotFound   Ending = 7  // The probe found nothing, but the request may still land.
	Absent     Ending = 8  // The probe found nothing, and nothing can land any more.
	Unstorable Ending = 9  // It succeeded with a result that cannot be stored.
	Unreadable Ending = 10 // Its recorded input does not decode, so it never began.
)

func (e Ending) String() string {
	return name(e, "running", "success", "rejection", "failure", "in_doubt", "worker_died", "not_begun",
		"not_found_yet", "not_found", "unstorable", "unreadable")
}

// Reason is why a run stopped for review. The numbers are stored.
type Reason uint8

// The reasons for review.
const (
	InDoubt      Reason = 1
	UndoFailed   Reason = 2
	Pivoted      Reason = 3
	Escalated    Reason = 4
	Panicked     Reason = 5
	Diverged     Reason = 6
	TooLong      Reason = 7
	Deaths       Reason = 8
	Hung         Reason = 9
	BadValue     Reason = 10
	StepPanicked Reason = 11
	ChildStopped Reason = 12 // Never stored: it lasts as long as the child's stop.
)

func (r Reason) String() string {
	return name(r, "", "in_doubt", "undo_failed", "after_pivot", "escalated", "panic", "diverged", "history_limit",
		"worker_deaths", "hung_attempt", "bad_value", "step_panic", "child_stopped")
}

func name[T ~uint8](v T, names ...string) string {
	if int(v) < len(names) {
		return names[v]
	}
	return "unknown"
}

// Flags are an event's yes-or-no fields. The bits are stored.
type Flags uint32

// The flags, with the events that carry them.
const (
	Shielded     Flags = 1 << 0  // Called
	Detached     Flags = 1 << 1  // Called
	Continued    Flags = 1 << 2  // Returned
	ParallelUndo Flags = 1 << 3  // Began
	ContinueUndo Flags = 1 << 4  // Began
	Panic        Flags = 1 << 5  // AttemptEnded
	PivotOpen    Flags = 1 << 6  // Reporting, Reported, Pivoting
	PivotDone    Flags = 1 << 7  // Reporting, Reported, Pivoting: since the last report. Started: ever.
	InReview     Flags = 1 << 8  // Reporting, Reported
	Final        Flags = 1 << 9  // Reporting, Reported
	Refused      Flags = 1 << 10 // Called: its values cannot be stored, and Text says why.
	Delayed      Flags = 1 << 11 // Started: the run may not begin before the event's time.
	Queued       Flags = 1 << 12 // Started: the run has a place in a queue.
	Undoes       Flags = 1 << 13 // The operation that Delegated creates, and each Started of its child.
	Lasting      Flags = 1 << 14 // Reporting, Reported, Started: the run has had an effect that nothing will undo.
)

// Has reports whether any of the given flags is set.
func (f Flags) Has(any Flags) bool { return f&any != 0 }

// Traits are the promises that a step's directive makes. The bits are stored.
type Traits uint32

// The traits of a step.
const (
	Idempotent Traits = 1 << iota
	ReadOnly
	Transactional
	Pivot
	NoUndo
	CleanErrors
	HasProbe
	HasUndo
	UndoBefore
)

// Safety is what recovery may assume about an attempt, whatever a later build says.
type Safety struct {
	Traits  Traits
	Order   int
	Settle  time.Duration
	KeyLife time.Duration // Zero: the provider never forgets a key.
}

// Has reports whether the step has any of the given traits.
func (s Safety) Has(any Traits) bool { return s.Traits&any != 0 }

// Error is an error as stored: its text, and the known errors in its tree.
type Error struct {
	Text  string
	Marks []Mark
	Exact bool // The error was the first mark itself, not a wrapper around it.
}

// Mark is a sentinel, or with Value an error type, by its stored name.
type Mark struct {
	Name  string
	Value []byte
}

// Debt is an owed compensation that passes to a parent or to the next history.
type Debt struct {
	Workflow string // Names are relative to this workflow's package.
	Name     string
	Key      UID
	Safety   Safety
	Args     [][]byte
	Value    []byte
}

// Link names another run. Op is the parent's operation, in a link between a parent and its child.
type Link struct {
	Workflow, ID string
	UID          UID
	Op           int
}

// UID identifies one run for ever, even when its id is used again. It begins
// with the time of its making, so that indexes on it grow at one end.
type UID [16]byte

// Derive returns an identifier that depends only on u and the numbers.
func (u UID) Derive(numbers ...int) UID {
	b := append(make([]byte, 0, 64), u[:]...)
	for _, n := range numbers {
		b = binary.BigEndian.AppendUint64(b, uint64(n))
	}
	sum := sha256.Sum256(b)
	d := UID(sum[:16])
	d[6], d[8] = d[6]&0x0f|0x40, d[8]&0x3f|0x80 // Some providers accept only version 4 UUIDs.
	return d
}

// At returns u with its leading bytes replaced by a time.
func (u UID) At(t Time) UID {
	var b [8]byte
	binary.BigEndian.PutUint64(b[:], uint64(t)<<8)
	copy(u[:7], b[:7])
	return u
}

// String formats u as a UUID.
func (u UID) String() string {
	h := hex.EncodeToString(u[:])
	return h[:8] + "-" + h[8:12] + "-" + h[12:16] + "-" + h[16:20] + "-" + h[20:]
}

// Time is database time in microseconds since 1970. Zero is no time.
type Time int64

// Never is later than every other time.
const Never Time = math.MaxInt64

// TimeOf converts t.
func TimeOf(t time.Time) Time { return Time(t.UnixMicro()) }

// Std converts t to UTC. No time and Never give the zero time.
func (t Time) Std() time.Time {
	if t == 0 || t == Never {
		return time.Time{}
	}
	return time.UnixMicro(int64(t)).UTC()
}

// Add returns t+d. The longest duration gives Never.
func (t Time) Add(d time.Duration) Time {
	if d == math.MaxInt64 || t == Never {
		return Never
	}
	return t + Time(d.Microseconds())
}

// Sub returns t-u, or the longest duration if that is too long.
func (t Time) Sub(u Time) time.Duration {
	if t-u >= math.MaxInt64/1000 {
		return math.MaxInt64
	}
	return time.Duration(t-u) * time.Microsecond
}
