// Package graph draws workflows from their code, as Mermaid or as SVG.
package graph

import (
	"fmt"
	"path"
	"strconv"
	"strings"
	"unicode"

	"github.com/sagagen/sagagen/generator/internal/flow"
	"github.com/sagagen/sagagen/generator/internal/model"
)

// Workflow is a workflow to draw.
type Workflow struct {
	*model.Workflow
	Outline []*flow.Item
}

// style is how a card looks. The words are class names in both formats.
type style string

const (
	stepStyle  style = "step"
	pivotStyle style = "pivot"
	undoStyle  style = "undo"
	waitStyle  style = "wait"
	childStyle style = "child"
	minorStyle style = "minor"
	edgeStyle  style = "terminal"
)

// card is what both formats say about an item.
type card struct {
	style       style
	title, note string
	undo        *card
}

func (w Workflow) start() card {
	c := card{style: edgeStyle, title: w.Name}
	if w.Directive.Version > 1 {
		c.title += fmt.Sprint(" v", w.Directive.Version)
	}
	return c
}

var completed = card{style: edgeStyle, title: "completed"}

var minorTitles = map[flow.Kind]string{
	flow.Now: "read the time", flow.Record: "record a value", flow.Commit: "commit: nothing is owed",
	flow.Recurse: "recursive call", flow.Opaque: "unknown function", flow.Continue: "continue with a fresh history",
	flow.Break: "leave the loop", flow.Next: "next round", flow.Return: "return",
}

func (w Workflow) card(it *flow.Item) card {
	name := it.Name
	if it.Package != "" {
		name = path.Base(it.Package) + "." + name
	}
	switch it.Kind {
	case flow.Step:
		return stepCard(name, w.Package.StepOf(it))
	case flow.Child:
		return card{style: childStyle, title: name, note: "child workflow"}
	case flow.Detach:
		return card{style: childStyle, title: name, note: "detached child workflow"}
	case flow.Await:
		return card{style: waitStyle, title: "wait for " + name}
	case flow.Send:
		return card{style: minorStyle, title: "send " + name}
	case flow.Emit:
		return card{style: minorStyle, title: "emit " + name}
	case flow.Sleep:
		return card{style: waitStyle, title: "sleep"}
	case flow.Escalate:
		return card{style: waitStyle, title: "stop for review"}
	case flow.Get:
		return card{style: waitStyle, title: "wait for " + branches(it, " or ")}
	case flow.First:
		return card{style: waitStyle, title: "first of " + branches(it, ", ")}
	case flow.Cancel:
		return card{style: waitStyle, title: "cancel " + branches(it, " or ")}
	case flow.Fail:
		return card{style: undoStyle, title: "fail"}
	case flow.Goto:
		return card{style: minorStyle, title: fmt.Sprint("go to point ", it.N)}
	case flow.Label:
		return card{style: minorStyle, title: fmt.Sprint("point ", it.N)}
	}
	return card{style: minorStyle, title: minorTitles[it.Kind]}
}

func stepCard(name string, s *model.Step) card {
	c := card{style: stepStyle, title: name}
	var notes []string
	switch d := s.Directive; {
	case d.Pivot:
		c.style, notes = pivotStyle, append(notes, "pivot: no way back")
	case d.ReadOnly:
		notes = append(notes, "read-only")
	case d.NoUndo:
		notes = append(notes, "no undo")
	}
	if s.Directive.Idempotent {
		notes = append(notes, "idempotent")
	}
	if s.Tx != model.NoTx {
		notes = append(notes, "transactional")
	}
	if s.Probe != nil {
		notes = append(notes, "probe: "+s.Probe.Name)
	}
	c.note = strings.Join(notes, " · ")
	if s.Compensation != nil {
		c.undo = &card{style: undoStyle, title: s.Compensation.Name}
		if order := s.Compensation.Directive.Order; order != 0 {
			c.undo.note = fmt.Sprint("order ", order)
		}
	}
	return c
}

func branches(it *flow.Item, separator string) string {
	if len(it.Futures) == 0 {
		return "a branch"
	}
	var numbers []string
	for _, n := range it.Futures {
		numbers = append(numbers, strconv.Itoa(n))
	}
	return "branch " + strings.Join(numbers, separator)
}

// when labels arm i of a branch.
func when(it *flow.Item, i int) string {
	switch {
	case it.Kind.Guards() && i > 0:
		return "older runs"
	case it.Kind == flow.Since:
		return fmt.Sprint("since version ", it.N)
	case it.Kind == flow.Patched:
		return fmt.Sprint("patched in version ", it.N)
	case it.Arms[i].When != "":
		return shorten(it.Arms[i].When)
	}
	for j, arm := range it.Arms {
		if j != i && arm.When == "" {
			return ""
		}
	}
	return "otherwise"
}

func frameTitle(it *flow.Item) string {
	switch {
	case it.Kind == flow.Scope:
		return "scope"
	case it.Kind == flow.Go:
		return fmt.Sprint("branch ", it.N)
	case it.Kind == flow.Loop || it.Arms[0].When == "":
		return "repeat"
	case strings.HasPrefix(it.Arms[0].When, "each of "):
		return shorten("for " + it.Arms[0].When)
	}
	return shorten("while " + it.Arms[0].When)
}

// shorten makes a condition one printable line of modest length.
func shorten(s string) string {
	const limit = 44
	runes := []rune(strings.Join(strings.FieldsFunc(s, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " "))
	if len(runes) > limit {
		runes = append(runes[:limit-1], '…')
	}
	return string(runes)
}

// palette gives a style's fill and stroke, on a light and on a dark page.
var palette = []struct {
	style                              style
	fill, stroke, darkFill, darkStroke string
}{
	{stepStyle, "#e8f1fd", "#3b78d4", "#14294a", "#5b9bf0"},
	{pivotStyle, "#f1eafd", "#7d4fd1", "#2b1d4d", "#ad8af5"},
	{undoStyle, "#fdeeea", "#d0553a", "#41201a", "#f0866c"},
	{waitStyle, "#fdf5dc", "#b98a12", "#382d0e", "#dcb13f"},
	{childStyle, "#e4f6ec", "#2b9160", "#11321f", "#4fc088"},
	{minorStyle, "#f5f6f8", "#a3abb6", "#1a2029", "#59636f"},
	{edgeStyle, "#e9ecf0", "#59636f", "#272e38", "#97a1ad"},
}
