package flow

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
)

// histories lists the sequences of at most n steps that can follow a node.
func histories(first *Node, n int) map[string]bool {
	type state struct {
		node    *Node
		history string
	}
	found, seen := map[string]bool{}, map[state]bool{}
	var visit func(state)
	visit = func(s state) {
		if seen[s] || len(s.history) > n {
			return
		}
		seen[s], found[s.history] = true, true
		for _, e := range s.node.Next {
			if it := s.node.Item; it != nil && it.Kind == Step {
				visit(state{e.To, s.history + it.Name})
			} else {
				visit(state{e.To, s.history})
			}
		}
	}
	visit(state{first, ""})
	return found
}

// Random graphs have loops with several ways in and out, which only gotos can write.
func TestAnOutlineAllowsExactlyWhatItsGraphDoes(t *testing.T) {
	t.Parallel()
	gotos := 0
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 0))
		nodes := []*Node{{Item: &Item{Kind: Return}}, {Item: &Item{Kind: Fail}}}
		for range 2 + r.IntN(12) {
			nodes = append(nodes, &Node{})
		}
		for i, n := range nodes[2:] {
			ways := 1 + r.IntN(3)
			if r.IntN(2) == 0 {
				n.Item, ways = &Item{Kind: Step, Name: fmt.Sprintf("%c", 'a'+i)}, 1
			}
			for range ways {
				n.link(nodes[r.IntN(len(nodes))], "")
			}
		}
		want := histories(nodes[2], 5)
		items := outline(nodes[2])
		if got := histories(Compile(items), 5); !maps.Equal(got, want) {
			t.Fatalf("seed %d: the outline allows %v, want %v", seed, got, want)
		}
		written := map[string]bool{}
		for it := range All(items) {
			if it.Kind == Goto {
				gotos++
			}
			if it.Kind == Step && written[it.Name] {
				t.Fatalf("seed %d: step %s is written twice", seed, it.Name)
			}
			written[it.Name] = true
		}
	}
	if gotos == 0 {
		t.Error("no graph needed a goto")
	}
}
