package dashboard

import (
	"fmt"
	"strings"

	"github.com/sagagen/sagagen/runtime/engine"
)

// diagram is a run's outline as shapes, from top to bottom. The template writes them as SVG.
type diagram struct {
	Width, Height int
	Lines         string // A path.
	Frames        []box
	Nodes         []node
	Pivots        []box
	Start, End    box

	run     *engine.Run
	stopped map[int]bool
	lines   strings.Builder
}

type box struct {
	X, Y, Width, Height int
	Look                look
}

type node struct {
	box
	Name, Note, Link string
	Undo             look
	Stopped, Fold    bool
}

// In pixels. The template and the style sheet agree with the first three.
const (
	nodeWidth  = 184
	nodeHeight = 52
	undoHeight = 24
	endHeight  = 28
	gap        = 20
	laneGap    = 14
	bend       = 8
	frameSide  = 10
	frameTop   = 26
	pivotRoom  = 34
	margin     = 6
)

func draw(run *engine.Run) *diagram {
	d := &diagram{run: run, stopped: map[int]bool{}}
	for _, stop := range run.Stops {
		d.stopped[stop.Op] = true
	}
	root := outline(run)
	d.measure(root)
	d.Width = max(root.width, nodeWidth) + 2*margin
	middle, y := d.Width/2, margin+endHeight
	d.Start = box{X: middle, Y: margin}
	if root.size > 0 {
		d.line(middle, y, y+gap)
		d.place(root, middle, y+gap)
		y += gap + root.height
	}
	d.line(middle, y, y+gap)
	d.End = box{X: middle, Y: y + gap, Look: statusLooks[run.Status]}
	d.Height, d.Lines = y+gap+endHeight+margin, d.lines.String()
	return d
}

// framed reports whether a part is drawn in a frame. A branch is a lane, and needs one only to say that it did not stand.
func (p *part) framed() bool {
	return p.kind == sequence && p.op != nil && (p.op.Kind == "scope" || p.op.State == "undone" || p.op.State == "failed")
}

func (d *diagram) measure(p *part) {
	for _, q := range p.parts {
		d.measure(q)
		if p.kind == parallel {
			p.width, p.height = p.width+q.width+laneGap, max(p.height, q.height)
		} else {
			p.width, p.height = max(p.width, q.width), p.height+q.height+gap
		}
	}
	switch p.kind {
	case parallel:
		p.width, p.height = p.width-laneGap, p.height+2*gap
	case sequence:
		p.height -= gap
		if p.framed() {
			p.width, p.height = p.width+2*frameSide, p.height+frameTop+frameSide
		}
	default:
		p.width, p.height = nodeWidth, d.node(p).Height
		if p.pivoted() {
			p.height += pivotRoom - gap/2
		}
	}
}

func (p *part) pivoted() bool { return p.kind == leaf && p.op.Pivot && p.op.State == "done" }

// place draws a measured part whose top is centred on a point. Its lines begin there, and end as far below as it is high.
func (d *diagram) place(p *part, middle, top int) {
	bottom := top + p.height
	switch p.kind {
	case sequence:
		y := top
		if p.framed() {
			l := operationLook(p.op)
			l.Text = p.op.Kind + " · " + l.Text
			d.Frames = append(d.Frames, box{middle - p.width/2, top, p.width, p.height, l})
			y += frameTop
		}
		for _, q := range p.parts {
			d.line(middle, top, y)
			d.place(q, middle, y)
			top, y = y+q.height, y+q.height+gap
		}
		d.line(middle, top, bottom)
	case parallel:
		left := middle - p.width/2
		for _, q := range p.parts {
			x := left + q.width/2
			d.elbow(middle, top, x, top+gap, 1)
			d.place(q, x, top+gap)
			d.elbow(middle, bottom, x, top+gap+q.height, -1)
			left += q.width + laneGap
		}
	default:
		n := d.node(p)
		n.X, n.Y = middle-nodeWidth/2, top
		d.Nodes = append(d.Nodes, n)
		d.line(middle, top+n.Height, bottom)
		if p.pivoted() {
			d.Pivots = append(d.Pivots, box{X: middle, Y: bottom - 2})
		}
	}
}

func (d *diagram) line(x, from, to int) {
	if to > from {
		fmt.Fprintf(&d.lines, "M%d %dV%d", x, from, to)
	}
}

// elbow goes sideways from a fork or a join, then down (1) or up (-1) to a lane.
func (d *diagram) elbow(fromX, fromY, toX, toY, way int) {
	r := max(-bend, min(bend, toX-fromX))
	fmt.Fprintf(&d.lines, "M%d %dH%dq%d 0 %d %dV%d", fromX, fromY, toX-r, r, r, way*bend, toY)
}

func (d *diagram) node(p *part) node {
	op := p.op
	n := node{box: box{Width: nodeWidth, Height: nodeHeight}, Link: operationLink(d.run, op.Op)}
	if p.kind == fold {
		n.Fold, n.Name, n.Note, n.Look = true, number(p.size)+" more", "in the timeline", look{quiet, "dots", ""}
		if p.owed > 0 {
			n.Undo = look{quiet, "undo", plural(p.owed, "undo") + " owed"}
		}
	} else {
		n.Name, n.Look, n.Stopped = operationName(op), operationLook(op), d.stopped[op.Op]
		n.Note, n.Undo = note(op, n.Look), undoLook(op, n.Stopped)
		if n.Stopped && n.Look.Tone == busy {
			n.Look, n.Note = look{Tone: warn, Icon: "alert"}, "needs review"
		}
	}
	if n.Undo.Text != "" {
		n.Height += undoHeight
	}
	return n
}

func note(op *engine.Operation, l look) string {
	tries, probed := 0, false
	for _, a := range op.Attempts {
		if a.Role == "step" {
			tries++
		}
		probed = probed || a.Role == "probe" && a.Ending == "success"
	}
	switch {
	case op.Pivot:
		return "pivot · " + l.Text
	case op.From != "":
		return "taken by " + op.From
	case op.Name == "":
		return l.Text
	case op.Kind != "step":
		return op.Kind + " · " + l.Text
	case probed:
		return "found by its probe"
	case tries > 1:
		return l.Text + " · " + plural(tries, "attempt")
	case !op.SettledAt.IsZero() && op.Error == "":
		return "done in " + span(op.SettledAt.Sub(op.CalledAt))
	}
	return l.Text
}

func operationLink(run *engine.Run, op int) string {
	return runLink(run.Workflow, run.ID, "show", op) + "#shown"
}
