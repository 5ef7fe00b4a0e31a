package generator_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// statement is part of a random workflow.
type statement struct {
	kind        string
	step        string
	then, other []statement
}

func randomBlock(r *rand.Rand, depth int, inLoop bool) (block []statement) {
	for range 1 + r.IntN(3) {
		s := statement{kind: "step", step: string("ABC"[r.IntN(3)])}
		kinds := []string{"step", "step", "if", "since", "patched", "for", "scope", "return"}
		if inLoop {
			kinds = append(kinds, "break", "continue")
		}
		if depth > 0 {
			s.kind = kinds[r.IntN(len(kinds))]
			s.then = randomBlock(r, depth-1, s.kind == "for" || inLoop && s.kind != "scope")
			if r.IntN(2) == 0 {
				s.other = randomBlock(r, depth-1, inLoop)
			}
		}
		block = append(block, s)
	}
	return block
}

// writer writes statements as Go: plainly, or with r in one of many ways that mean the same.
type writer struct {
	r       *rand.Rand
	helpers []string
	steps   int
	mutate  int // which step, counting from 1, to replace by D
}

func (w *writer) vary() bool { return w.r != nil && w.r.IntN(3) == 0 }

// block writes statements. jumps holds the code for each way of leaving them.
func (w *writer) block(block []statement, jumps map[string]string) string {
	if len(block) > 0 && w.vary() {
		// Move a prefix into a helper, which says how its caller should go on.
		n := 1 + w.r.IntN(len(block))
		inner, onward := map[string]string{"fail": `return goOn, fmt.Errorf("h: %w", err)`}, ""
		for _, jump := range []string{"return", "break", "continue"} {
			if jumps[jump] != "" {
				inner[jump] = "return " + jump + "Now, nil"
				onward += fmt.Sprintf(" else if how == %sNow { %s }", jump, jumps[jump])
			}
		}
		body := w.block(block[:n], inner)
		name := fmt.Sprint("h", len(w.helpers))
		w.helpers = append(w.helpers, fmt.Sprintf("func %s(ctx saga.Context, in In) (way, error) {\n%sreturn goOn, nil\n}\n", name, body))
		return fmt.Sprintf("if how, err := %s(ctx, in); err != nil { %s }%s\n", name, jumps["fail"], onward) + w.block(block[n:], jumps)
	}
	var code strings.Builder
	for _, s := range block {
		code.WriteString(w.statement(s, jumps) + "\n")
	}
	return code.String()
}

func (w *writer) statement(s statement, jumps map[string]string) string {
	switch s.kind {
	case "step":
		if w.steps++; w.steps == w.mutate {
			s.step = "D"
		}
		return fmt.Sprintf("if err := %sStep(ctx); err != nil { %s }", s.step, jumps["fail"])
	case "scope":
		body := w.block(s.then, map[string]string{"fail": "return err", "return": "return nil"})
		return fmt.Sprintf("if err := saga.Scope(ctx, func(ctx saga.Context) error {\n%sreturn nil\n}); err != nil { %s }", body, jumps["fail"])
	case "for":
		head := "range in.Legs"
		if w.vary() {
			head = "i := 0; i < len(in.Legs); i++"
		}
		return fmt.Sprintf("for %s {\n%s}", head, w.block(s.then, map[string]string{"fail": jumps["fail"], "return": jumps["return"], "break": "break", "continue": "continue"}))
	case "return", "break", "continue":
		return fmt.Sprintf("if in.Y { %s }", jumps[s.kind])
	}
	test := map[string]string{"if": "in.X", "since": "saga.Since(ctx, 2)", "patched": "saga.Patched(ctx, 3)"}[s.kind]
	then, other := w.block(s.then, jumps), w.block(s.other, jumps)
	if w.vary() {
		return fmt.Sprintf("if ok := %s; !ok {\n%s} else {\n%s}", test, other, then)
	}
	return fmt.Sprintf("if %s {\n%s} else {\n%s}", test, then, other)
}

func (w *writer) workflow(block []statement) string {
	body := w.block(block, map[string]string{"fail": "return err", "return": "return nil"})
	return "version=3 " + body + "--\ntype way int\nconst (goOn way = iota; returnNow; breakNow; continueNow)\n" + strings.Join(w.helpers, "")
}

func TestRandomWorkflowsMayBeRefactoredButNotChanged(t *testing.T) {
	t.Parallel()
	var edits []edit
	for seed := range uint64(25) {
		r := rand.New(rand.NewPCG(seed, 0))
		// The step to change is one that every version reaches.
		block := append(randomBlock(r, 3, false), statement{kind: "step", step: "A"})
		plain := &writer{}
		before := plain.workflow(block)
		edits = append(edits,
			edit{name: fmt.Sprint("refactored ", seed), before: before, after: (&writer{r: r}).workflow(block) + "// refactored"},
			edit{name: fmt.Sprint("changed ", seed), before: before, after: strings.Replace((&writer{r: r, mutate: plain.steps}).workflow(block), "version=3", "version=4", 1), breaks: "step D", older: true})
	}
	judge(t, edits)
}
