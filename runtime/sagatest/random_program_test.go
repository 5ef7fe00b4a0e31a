package sagatest

import (
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/sagagen/sagagen/runtime/bind"
	"github.com/sagagen/sagagen/runtime/saga"
)

// statement is a piece of a random workflow.
type statement struct {
	Verb    string
	Step    string        `json:",omitempty"`
	Wait    time.Duration `json:",omitempty"`
	Pick    int           `json:",omitempty"` // A future, or a workflow.
	Shield  bool          `json:",omitempty"`
	Swallow bool          `json:",omitempty"` // Go on after an error.
	Body    []statement   `json:",omitempty"`
}

func (s statement) String() string {
	text := strings.TrimSpace(s.Verb + " " + s.Step)
	for _, part := range []struct {
		set  bool
		text any
	}{{s.Wait != 0, s.Wait}, {s.Pick != 0, s.Pick}, {s.Shield, "shielded"}, {s.Swallow, "swallowed"}, {s.Body != nil, s.Body}} {
		if part.set {
			text += fmt.Sprint(" ", part.text)
		}
	}
	return "(" + text + ")"
}

var waits = []time.Duration{0, time.Millisecond, 3 * time.Second, time.Minute, 2 * time.Hour}

func block(depth int, top bool) *rapid.Generator[[]statement] {
	verbs := []string{"step", "step", "step", "step", "step", "fail", "sleep", "await", "get", "first", "cancel", "commit", "record", "escalate"}
	if depth > 0 {
		verbs = slices.Insert(verbs, 3, "go", "go", "go", "scope", "child", "child", "detach")
		if top {
			verbs = append(verbs, "continue")
		}
	}
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) statement {
		s := statement{Verb: rapid.SampledFrom(verbs).Draw(t, "verb")}
		s.Shield, s.Swallow = rapid.IntRange(0, 9).Draw(t, "shield") == 7, rapid.IntRange(0, 2).Draw(t, "swallow") > 0
		switch s.Verb {
		case "step":
			s.Step = rapid.SampledFrom(kinds).Draw(t, "kind").name
		case "sleep", "await":
			s.Wait = rapid.SampledFrom(waits).Draw(t, "wait")
		case "get", "cancel":
			s.Pick = rapid.IntRange(0, 2).Draw(t, "future")
		case "go", "scope":
			s.Body = block(depth-1, false).Draw(t, "body")
		case "child", "detach":
			s.Pick = rapid.IntRange(0, len(flavours)-1).Draw(t, "workflow")
			fallthrough
		case "continue":
			s.Body = block(depth-1, true).Draw(t, "body")
		}
		return s
	}), 1+depth*2/3+depth/3, 3+depth)
}

// fanOuts are programs with a pivot before or among branches, which they then await.
var fanOuts = rapid.Custom(func(t *rapid.T) []statement {
	body := []statement{{Verb: "step", Step: "pivot"}}
	if rapid.Bool().Draw(t, "beside") {
		body = []statement{{Verb: "go", Body: body}}
	}
	for _, b := range rapid.SliceOfN(block(1, false), 2, 3).Draw(t, "bodies") {
		body = append(body, statement{Verb: "go", Body: b[:min(len(b), rapid.IntRange(1, 2).Draw(t, "length"))]})
	}
	for i := range body {
		body = append(body, statement{Verb: "get", Pick: i})
	}
	return body
})

// flavours are the workflows. All of them interpret their input, under different options.
var flavours = []bind.Workflow[program, []string]{
	{Name: "Plain"},
	{Name: "Hurried", Deadline: time.Hour},
	{Name: "Parallel", ParallelCompensation: true},
	{Name: "Dogged", ContinueOnUndoError: true, Deadline: 30 * time.Second},
}

type program struct {
	Body []statement
	Held []string // From before a continue-as-new.
}

var (
	errGaveUp     = errors.New("gave up")
	randomPackage = &bind.Package{Path: "random", Errors: []bind.Error{bind.Sentinel("random", "errGaveUp", &errGaveUp)}}
)

// execution is one pass of workflow code over a program, live or replayed. It
// works out for itself which effects should stand, by the documented rules.
type execution struct {
	ledger   *ledger
	workflow string
	digest   uint64   // Of all that any branch has seen, in order.
	seen     []string // The keys of all effects that it has learnt of.
}

func (l *ledger) interpreter(workflow string) func(saga.Context, program) ([]string, error) {
	return func(ctx saga.Context, p program) ([]string, error) {
		x := &execution{ledger: l, workflow: workflow, seen: slices.Clone(p.Held)}
		return x.block(ctx, p.Body, p.Held)
	}
}

func (x *execution) see(things ...any) {
	h := fnv.New64a()
	fmt.Fprint(h, x.digest, things)
	x.digest = h.Sum64()
}

// recorded compares a digest that went through the history with the one that this pass had there.
func (x *execution) recorded(got, want uint64) {
	if got != want {
		x.ledger.fault("workflow %s saw other things on replay than it did live", x.workflow)
	}
}

// frame is a scope as it runs.
type frame struct {
	held     []string
	branches []*fork
}

type fork struct {
	future    *saga.Future[[]string]
	held      []string // Once it has returned without an error.
	cancelled bool
}

func (f *frame) standing() []string {
	held := slices.Clone(f.held)
	for _, b := range f.branches {
		if !b.cancelled {
			held = append(held, b.held...)
		}
	}
	return held
}

// block returns the keys of the effects that it leaves standing.
func (x *execution) block(ctx saga.Context, body []statement, held []string) ([]string, error) {
	f := &frame{held: slices.Clone(held)}
	for _, s := range body {
		if s.Verb == "continue" {
			return bind.Continue[[]string](ctx, x.workflow, &program{s.Body, f.standing()})
		}
		in := ctx
		if s.Shield {
			in = saga.Shield(ctx)
		}
		keys, err := x.statement(in, s, f)
		text, _, _ := strings.Cut(fmt.Sprint(err), "\n") // A stack would keep a case from repeating.
		x.see(s.Verb, keys, text, errors.Is(err, saga.ErrCanceled), errors.Is(err, errGaveUp))
		if err == nil {
			f.held, x.seen = append(f.held, keys...), append(x.seen, keys...)
		} else if !s.Swallow {
			return nil, err
		}
	}
	return f.standing(), nil
}

func (x *execution) statement(ctx saga.Context, s statement, f *frame) (held []string, err error) {
	digest := x.digest
	switch s.Verb {
	case "step":
		r, err := bind.Call[receipt](ctx, randomPackage, s.Step, &digest)
		if err == nil {
			x.recorded(r.Digest, digest)
		}
		return []string{r.Key}, err
	case "fail":
		return nil, errGaveUp
	case "sleep":
		return nil, saga.Sleep(ctx, s.Wait)
	case "await":
		n, err := bind.Await[int](ctx, "Nudge", s.Wait)
		x.see(n)
		return nil, err
	case "record":
		x.recorded(saga.Record(ctx, func() uint64 { return digest }), digest)
		x.see(saga.Now(ctx))
	case "commit":
		saga.Commit(ctx)
		x.ledger.excuse(x.seen...)
	case "escalate":
		return nil, saga.Escalate(ctx, "may I?")
	case "scope":
		err := saga.Scope(ctx, func(ctx saga.Context) (err error) {
			held, err = x.block(ctx, s.Body, nil)
			return err
		})
		return held, err
	case "go":
		b := &fork{}
		b.future = saga.Go(ctx, func(ctx saga.Context) (_ []string, err error) {
			b.held, err = x.block(ctx, s.Body, nil)
			return b.held, err
		})
		f.branches = append(f.branches, b)
	case "child":
		return bind.Child[[]string](ctx, randomPackage, flavours[s.Pick].Name, &program{Body: s.Body}, nil)
	case "detach":
		return bind.Child[[]string](ctx, randomPackage, flavours[s.Pick].Name, &program{Body: s.Body}, []saga.ChildOption{saga.Detached()})
	default:
		return nil, x.join(ctx, s, f.branches)
	}
	return nil, nil
}

func (x *execution) join(ctx saga.Context, s statement, branches []*fork) error {
	if len(branches) == 0 {
		return nil
	}
	switch b := branches[s.Pick%len(branches)]; s.Verb {
	case "get":
		keys, err := b.future.Get(ctx)
		x.see(keys)
		return err
	case "cancel":
		b.cancelled = true
		return b.future.Cancel(ctx)
	}
	var futures []*saga.Future[[]string]
	for _, b := range branches {
		futures = append(futures, b.future)
	}
	first, err := saga.First(ctx, futures...)
	x.see(first)
	return err
}
