package dashboard

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/sagagen/runtime/engine"
)

// randomRun has operations nested and overlapped at random.
func randomRun(r *rand.Rand, n int) (run *engine.Run, leaves, owed int) {
	run = &engine.Run{Status: engine.Running}
	scopes, filled := []int{0}, map[int]bool{}
	kinds := []string{"step", "step", "step", "sleep", "scope", "branch", "branch"}
	states := []string{"done", "owed", "owed", "undone", "undoing", "failed", "running", "in_doubt"}[:1+r.IntN(8)]
	reach := 1 + r.IntN(n)
	for i := 1; i <= n; i++ {
		op := engine.Operation{Op: i, Kind: kinds[r.IntN(len(kinds))], State: "done", CalledAt: time.Unix(int64(i), 0),
			Scope: scopes[len(scopes)-1-r.IntN(min(reach, len(scopes)))]}
		if r.IntN(10) > 0 {
			op.SettledAt = op.CalledAt.Add(time.Duration(r.IntN(20)) * time.Second)
		}
		switch filled[op.Scope] = true; op.Kind {
		case "step":
			op.State, op.Pivot = states[r.IntN(len(states))], r.IntN(20) == 0
		case "scope", "branch":
			scopes = append(scopes, i)
		}
		run.Operations = append(run.Operations, op)
	}
	for _, op := range run.Operations {
		if !filled[op.Op] {
			leaves++
		}
		if op.State == "owed" || op.State == "undoing" {
			owed++
		}
	}
	return run, leaves, owed
}

func TestAnyRunIsDrawnSmallWithNothingOverlappingOrUncounted(t *testing.T) {
	t.Parallel()
	leading := func(text string) int {
		n, err := strconv.Atoi(strings.ReplaceAll(strings.Fields(text)[0], ",", ""))
		if err != nil {
			return 1
		}
		return n
	}
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 0))
		run, leaves, owed := randomRun(r, 1+r.IntN([]int{10, 60, 500, 10_000}[seed%4]))
		d := draw(run)
		for i, a := range d.Nodes {
			leaves -= leading(a.Name + " step")
			if strings.HasSuffix(a.Undo.Text, "owed") || a.Undo.Text == "undoing" {
				owed -= leading(a.Undo.Text)
			}
			if a.X < 0 || a.X+a.Width > d.Width || a.Y <= d.Start.Y || a.Y+a.Height > d.End.Y {
				t.Fatalf("seed %d: %+v is outside the diagram", seed, a)
			}
			for _, b := range d.Nodes[:i] {
				if a.X < b.X+b.Width && b.X < a.X+a.Width && a.Y < b.Y+b.Height && b.Y < a.Y+a.Height {
					t.Fatalf("seed %d: %+v overlaps %+v", seed, a, b)
				}
			}
		}
		if leaves != 0 || owed != 0 || len(d.Nodes) > 100 {
			t.Fatalf("seed %d: %d nodes leave out %d operations and %d undos", seed, len(d.Nodes), leaves, owed)
		}
	}
}

func TestAFoldNeverHidesTheOneStepThatWentWrong(t *testing.T) {
	t.Parallel()
	run := &engine.Run{Status: engine.NeedsReview}
	for i := 1; i <= 10_000; i++ {
		run.Operations = append(run.Operations, engine.Operation{Op: i, Kind: "step", Name: "Step" + strconv.Itoa(i), State: "owed"})
	}
	run.Operations[4320].State = "undoing"
	var names []string
	for _, n := range draw(run).Nodes {
		names = append(names, n.Name)
	}
	if got, want := strings.Join(names, " "), "Step1 Step2 Step3 Step4 4,316 more Step4321 5,676 more Step9998 Step9999 Step10000"; got != want {
		t.Errorf("the diagram has %s, want %s", got, want)
	}
}
